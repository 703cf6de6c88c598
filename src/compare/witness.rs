//! Tries cases under both policies, and keeps the plainest that each edit is to blame for.

use super::dial::{Dial, KnownEdges};
use super::edits::{Difference, Edit};
use super::judge::{Ruling, TaskStart, approves, handling};
use crate::pipeline::RunState;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::search::{complexity, shrink};
use enum_map::EnumMap;
use std::collections::HashMap;

const RULINGS_IN_DEPTH_MAX: u64 = 6_000_000;

names! {
    /// How a case is treated under B, beside A.
    pub Direction "direction" {
        Laxer = "laxer",
        Stricter = "stricter",
        LessGuarded = "less_guarded",
        Other = "other",
    }
}

impl Direction {
    pub(super) fn flips_approval(self) -> bool {
        matches!(self, Self::Laxer | Self::Stricter)
    }

    fn of([a, b]: &[Option<Ruling>; 2]) -> Option<Self> {
        match (approves(a), approves(b)) {
            (false, true) => Some(Self::Laxer),
            (true, false) => Some(Self::Stricter),
            _ if handling(a) == handling(b) => None,
            _ if handling(a).zip(handling(b)).is_some_and(|(a, b)| b.is_less_guarded_than(&a)) => {
                Some(Self::LessGuarded)
            }
            _ => Some(Self::Other),
        }
    }
}

/// A start, with what each policy makes of it.
#[derive(Clone, Copy)]
pub(super) struct ProbeTask<'a> {
    pub start: TaskStart<'a>,
    pub origins: [Option<Origin>; 2],
}

#[derive(Clone, Copy)]
pub(super) struct Witness<'a> {
    pub task: ProbeTask<'a>,
    pub case: Case<'a>,
    pub complexity: u32,
}

/// The plainest case in each direction.
pub(super) type Witnesses<'a> = EnumMap<Direction, Option<Witness<'a>>>;

impl Difference {
    pub(super) fn task<'a>(&self, start: TaskStart<'a>) -> ProbeTask<'a> {
        ProbeTask { start, origins: self.judges.each_ref().map(|judge| judge.origin(start)) }
    }

    pub(super) fn rulings(&self, task: &ProbeTask, case: &Case) -> [Option<Ruling>; 2] {
        [0, 1].map(|side| self.judges[side].rule(task.origins[side], case, &RunState::NONE))
    }

    pub(super) fn shrunk<'a>(
        &self,
        edit: &Edit,
        direction: Direction,
        mut witness: Witness<'a>,
    ) -> Witness<'a> {
        let shows = |task: &ProbeTask, case: &Case| {
            let rulings = self.rulings(task, case);
            Direction::of(&rulings) == Some(direction)
                && edit.at(task.start).blame(case, &rulings).contains(&true)
        };
        let mut cases = shrink([witness.case], self.seating.all(), |[case]| shows(&witness.task, case));
        for simplify in START_SIMPLIFICATIONS {
            let mut start = witness.task.start;
            simplify(&mut start);
            if shows(&self.task(start), &cases[0]) {
                witness.task = self.task(start);
            }
        }
        // Without the engines that only one policy has, both policies can read the same case.
        let mut portable = cases[0];
        for seat in self.judges[0].taken_seats() ^ self.judges[1].taken_seats() {
            portable.take_down(seat);
        }
        if shows(&witness.task, &portable) {
            cases = [portable];
        }
        Witness { case: cases[0], ..witness }
    }
}

const START_SIMPLIFICATIONS: [fn(&mut TaskStart); 2] = [
    |start| {
        if let TaskStart::Request { intent, .. } = start {
            *intent = Intent::Research;
        }
    },
    |start| {
        if let TaskStart::Request { risk: Some(risk), .. } = start {
            *risk = Risk::Low;
        }
    },
];

/// An edit, with what its hybrids make of one start.
pub(super) struct Suspect<'a> {
    edit: &'a Edit,
    origins: [Option<Origin>; 2],
}

impl Edit {
    pub fn at(&self, start: TaskStart) -> Suspect<'_> {
        Suspect { edit: self, origins: self.hybrids.each_ref().map(|hybrid| hybrid.as_ref()?.origin(start)) }
    }
}

impl Suspect<'_> {
    /// Whether making the edit in A changes the case as going to B does, and whether undoing it in B does.
    pub fn blame(&self, case: &Case, rulings: &[Option<Ruling>; 2]) -> [bool; 2] {
        let is_about_approval = approves(&rulings[0]) != approves(&rulings[1]);
        [0, 1].map(|side| {
            let Some(hybrid) = &self.edit.hybrids[side] else { return false };
            let ruling = hybrid.rule(self.origins[side], case, &RunState::NONE);
            if is_about_approval {
                approves(&ruling) != approves(&rulings[side])
            } else {
                handling(&ruling) != handling(&rulings[side])
            }
        })
    }
}

pub(super) struct Trials<'a> {
    pub difference: &'a Difference,
    /// By edit.
    pub plainest: Vec<Witnesses<'a>>,
    pub cases: u64,
    /// How often an edit has been put to the test, which costs as much as a case.
    blames: u64,
    edges: HashMap<Dial, KnownEdges>,
    /// The last start that showed a difference, and the edits that can bear on it. Reading a prompt is slow.
    suspects: Option<(TaskStart<'a>, Vec<(usize, Suspect<'a>)>)>,
}

impl<'a> Trials<'a> {
    pub fn new(difference: &'a Difference) -> Self {
        Self {
            difference,
            plainest: vec![EnumMap::default(); difference.edits.len()],
            cases: 0,
            blames: 0,
            edges: HashMap::new(),
            suspects: None,
        }
    }

    /// Policies that differ in nearly everything offer more cases than anyone would wait for.
    pub fn is_over_budget(&self) -> bool {
        self.cases + self.blames > RULINGS_IN_DEPTH_MAX
    }

    pub fn try_case(&mut self, task: &ProbeTask<'a>, case: &Case<'a>) -> [Option<Ruling>; 2] {
        self.cases += 1;
        let rulings = self.difference.rulings(task, case);
        let Some(direction) = Direction::of(&rulings) else { return rulings };
        let witness = Witness { task: *task, case: *case, complexity: self.complexity(task, case) };
        let only_words = self.is_over_budget() && task.start.prompt().is_some();
        self.suspects.take_if(|(start, _)| *start != task.start);
        let (_, suspects) = self.suspects.get_or_insert_with(|| {
            let edits = self.difference.edits.iter().enumerate();
            let edits = edits.filter(|(_, edit)| edit.subject.covers_prompt(task.start.prompt()));
            let edits =
                edits.filter(|(_, edit)| !only_words || edit.subject.is_about_prompts() || edit.is_whole);
            (task.start, edits.map(|(index, edit)| (index, edit.at(task.start))).collect())
        });
        for (index, suspect) in
            suspects.iter().filter(|(_, suspect)| suspect.edit.subject.covers_domain(case.domain))
        {
            let plainest = &mut self.plainest[*index];
            let flips_approval =
                plainest[Direction::Laxer].is_some() || plainest[Direction::Stricter].is_some();
            let is_wanted =
                plainest[direction].as_ref().is_none_or(|best| witness.complexity < best.complexity)
                    && (direction.flips_approval() || !flips_approval);
            self.blames += u64::from(is_wanted);
            if is_wanted && suspect.blame(case, &rulings).contains(&true) {
                plainest[direction] = Some(witness);
            }
        }
        rulings
    }

    /// Tries the case at every edge along a dial.
    pub fn turn(&mut self, task: &ProbeTask<'a>, case: &Case<'a>, dial: Dial) {
        let (difference, cases) = (self.difference, &mut self.cases);
        let mut differs = false;
        let levels = self.edges.entry(dial).or_default().find(|level| {
            *cases += 1;
            let [a, b] = difference.rulings(task, &dial.turned(case, level)).each_ref().map(handling);
            differs |= a != b;
            [a, b]
        });
        for level in levels.into_iter().filter(|_| differs) {
            self.try_case(task, &dial.turned(case, level));
        }
    }

    fn complexity(&self, task: &ProbeTask, case: &Case) -> u32 {
        let origin = task.origins[1].or(task.origins[0]).unwrap_or(case.origin);
        let wording = match task.start {
            TaskStart::Request { prompt: Some(prompt), kind, risk, .. } => {
                50 * (1 + u32::from(kind.is_some()) + u32::from(risk.is_some())) + 5 * prompt.len() as u32
            }
            _ => 0,
        };
        // A request of a kind that one policy lacks is the last resort, as `decide` cannot confirm it.
        let unreadable = 100_000 * u32::from(task.origins.contains(&None));
        complexity(&Case { origin, ..*case }, self.difference.seating.all()) + wording + unreadable
    }
}
