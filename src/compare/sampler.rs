//! Seeded random cases, with uneven scores and several things amiss at once.
//!
//! A weight that moved by a billionth changes GI in about one case in a hundred, and then by a billionth. Moving
//! all the scores of such a case in step carries that difference onto a threshold.

use super::dial::Dial;
use super::edits::Difference;
use super::judge::approves;
use super::witness::{ProbeTask, Trials};
use crate::protocol::*;
use crate::search::mishaps;
use crate::sim::Worlds;
use crate::sim::draws::{Dice, Purpose, below};
use enumset::EnumSet;

const CASES: usize = 12_000;
/// How many times as many cases a task may get, while its numbers differ only in cases that neither policy approves.
const PATIENCE: usize = 30;
/// For each task and dial, how many cases whose numbers differ are moved onto a threshold.
const TURNS_MAX: u32 = 4;

pub(super) struct CaseSampler {
    cases_per_task: usize,
    draws: u64,
}

impl CaseSampler {
    pub fn new(tasks: usize) -> Self {
        Self { cases_per_task: CASES.div_ceil(tasks.max(1)), draws: 0 }
    }

    /// `base` is a case that some policy approves, if the task has one.
    pub fn try_near<'a>(
        &mut self,
        trials: &mut Trials<'a>,
        task: &ProbeTask<'a>,
        base: Case<'a>,
        domains: &[Option<&'a str>],
    ) {
        let difference = trials.difference;
        let is_approvable = |case: &Case| difference.rulings(task, case).iter().any(approves);
        let (can_be_approved, mut numbers_differ, mut turns) = (is_approvable(&base), false, [0; 2]);
        for index in 0..self.cases_per_task * PATIENCE {
            let is_extra = index >= self.cases_per_task;
            if is_extra && !(can_be_approved && numbers_differ && turns == [0; 2]) {
                return;
            }
            let mut case = self.uneven(difference, base);
            if !is_extra {
                self.add_mishaps(difference, &mut case, domains);
            }
            let [Some(a), Some(b)] = trials.try_case(task, &case) else { continue };
            let dials = [(Dial::EnginesInStep, a.gi != b.gi), (Dial::IntegrityInStep, a.mii != b.mii)];
            for ((dial, differs), turns) in dials.into_iter().zip(&mut turns) {
                numbers_differ |= differs;
                if differs && *turns < TURNS_MAX && is_approvable(&dial.turned(&case, Score::ONE)) {
                    *turns += 1;
                    trials.turn(task, &case, dial);
                }
            }
        }
    }

    fn below(&mut self, count: u64) -> u64 {
        self.draws += 1;
        below(Dice::new(0, Worlds::Main).rare(Purpose::Swarm, [self.draws, 0, 0]), count)
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len() as u64) as usize]
    }

    fn one_in(&mut self, count: u64) -> bool {
        self.below(count) == 0
    }

    fn uneven<'a>(&mut self, difference: &Difference, mut case: Case<'a>) -> Case<'a> {
        let spread = Score::clamped(self.pick(&[0.01, 0.03, 0.1, 0.3])).nanos();
        for seat in difference.seating.all() {
            case.engines[seat] =
                case.engines[seat].and(Some(Score::from_nanos(Score::SCALE - self.below(spread))));
        }
        if self.one_in(3) {
            case.mii = case.mii.map(|_, _| Score::from_nanos(Score::SCALE - self.below(spread)));
            case.mii_after_reflection = case.mii;
        }
        case
    }

    fn add_mishaps<'a>(&mut self, difference: &Difference, case: &mut Case<'a>, domains: &[Option<&'a str>]) {
        for seat in difference.seating.all().iter().filter(|_| self.one_in(10)) {
            case.take_down(seat);
        }
        if self.one_in(2) {
            case.domain = self.pick(domains);
        }
        if self.one_in(4) {
            case.agents_down = EnumSet::<Agent>::all().iter().filter(|_| self.one_in(3)).collect();
        }
        while self.one_in(4) {
            *case = self.pick(&mishaps(case, &difference.policies()));
        }
    }
}
