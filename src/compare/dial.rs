//! A dial turns some of a case's numbers from their worst to their best.
//!
//! Bisection finds each setting at which either policy's handling changes, to the last decimal place. The search
//! therefore needs no knowledge of how the rules combine scores, and no change is too small for it.

use crate::protocol::*;
use enumset::EnumSet;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Dial {
    /// These engines' scores.
    Engines(EnumSet<Engine>),
    /// Every engine's score, with each keeping its distance from the highest.
    EnginesInStep,
    /// The agents' signals.
    Signals,
    Harm,
    /// These components of the MII, as first measured and after a reflection.
    Integrity {
        first: EnumSet<Component>,
        after: EnumSet<Component>,
    },
    /// Every component, with each keeping its distance from the highest.
    IntegrityInStep,
}

const SIGNAL_MAX: u64 = 5;

impl Dial {
    pub fn turned<'a>(self, case: &Case<'a>, level: Score) -> Case<'a> {
        let mut case = *case;
        match self {
            Self::Engines(engines) => {
                for engine in engines {
                    case.engines[engine] = case.engines[engine].and(Some(level));
                    case.retries[engine] = case.retries[engine].and(Some(level));
                }
            }
            Self::EnginesInStep => move_in_step(case.engines.values_mut().flatten().collect(), level),
            Self::Signals => {
                let most = SIGNAL_MAX * case.signals.len() as u64;
                let mut points = Score::ONE.minus(level).nanos() * most / Score::SCALE;
                for signal in case.signals.values_mut() {
                    *signal = points.min(SIGNAL_MAX) as u8;
                    points -= u64::from(*signal);
                }
            }
            Self::Harm => case.harm = Score::ONE.minus(level),
            Self::Integrity { first, after } => {
                first.iter().for_each(|component| case.mii[component] = level);
                after.iter().for_each(|component| case.mii_after_reflection[component] = level);
            }
            Self::IntegrityInStep => {
                move_in_step(case.mii.values_mut().collect(), level);
                case.mii_after_reflection = case.mii;
            }
        }
        case
    }
}

fn move_in_step(scores: Vec<&mut Score>, level: Score) {
    let highest = scores.iter().map(|score| **score).max().unwrap_or_default();
    for score in scores {
        *score = level.minus(highest.minus(*score));
    }
}

/// The settings of one dial that have stood at an edge before, in order. Most edges recur, and trying these
/// first finds them in a few steps instead of thirty.
#[derive(Default)]
pub(super) struct KnownEdges(Vec<Score>);

impl KnownEdges {
    /// Both ends, and both sides of each edge at which `look` changes, from the lowest setting up.
    pub fn find<T: Copy + PartialEq>(&mut self, mut look: impl FnMut(Score) -> T) -> Vec<Score> {
        let mut found = vec![Score::ZERO];
        let mut low = (Score::ZERO, look(Score::ZERO));
        let mut ahead = vec![(Score::ONE, look(Score::ONE))];
        while let Some(&high) = ahead.last() {
            if low.1 != high.1 {
                if let Some(middle) = self.between(low.0, high.0) {
                    ahead.push((middle, look(middle)));
                    continue;
                }
                found.extend([low.0, high.0]);
                self.remember(low.0);
                self.remember(high.0);
            }
            low = high;
            ahead.pop();
        }
        found.push(Score::ONE);
        found.dedup();
        found
    }

    fn between(&self, low: Score, high: Score) -> Option<Score> {
        let known = &self.0[self.0.partition_point(|at| *at <= low)..self.0.partition_point(|at| *at < high)];
        let halfway = Score::from_nanos(low.nanos().midpoint(high.nanos()));
        known.get(known.len() / 2).copied().or((halfway != low).then_some(halfway))
    }

    fn remember(&mut self, level: Score) {
        if let Err(place) = self.0.binary_search(&level) {
            self.0.insert(place, level);
        }
    }
}
