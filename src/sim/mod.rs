//! Seeded mocks and injected faults, driving the pipeline through independent runs in parallel.

mod backdrop;
mod cast;
mod chances;
mod disturb;
pub(crate) mod draws;
mod faults;
mod headline;
mod history;
mod integrity;
mod run;
mod scorers;
#[cfg(feature = "reports")]
pub(crate) mod shard;
mod summary;
mod task;
#[cfg(test)]
mod tests;
mod workload;
mod world;

pub(crate) use crate::life::Silence;
pub(crate) use draws::Worlds;
pub(crate) use faults::Moment;
pub(crate) use headline::headline;
pub(crate) use history::{History, Played};
#[cfg(feature = "reports")]
pub(crate) use summary::SetCounts;
pub(crate) use summary::Tally;
pub use summary::{Summary, TierSummary};
pub use task::TaskId;
pub(crate) use task::{Event, Listener, Task, engine_calls};
#[cfg(feature = "http")]
pub(crate) use world::Pins;
pub(crate) use world::World;

use crate::parallel;
use crate::pipeline::integrity::{band, mii};
use crate::policy::Policy;
use crate::protocol::{Band, Channel};
use crate::scenario::Scenario;
use crate::scenario::fault::{Actor, Family};
use enumset::EnumSet;
use std::ops::Range;

/// What `run` simulates when the scenario does not say.
pub(crate) const DECISIONS_DEFAULT: u64 = 100_000;

/// Partial results that join exactly, in any order.
pub(crate) trait Merge {
    fn merge(&mut self, other: Self);
}

impl Merge for u64 {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl Merge for crate::stats::Ratio {
    fn merge(&mut self, other: Self) {
        *self += other;
    }
}

impl<T: Merge> Merge for Vec<T> {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

impl<T: Merge, const N: usize> Merge for [T; N] {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

impl<K: enum_map::Enum, T: Merge> Merge for enum_map::EnumMap<K, T> {
    fn merge(&mut self, other: Self) {
        self.values_mut().zip(other.into_values()).for_each(|(mine, theirs)| mine.merge(theirs));
    }
}

impl<A: Merge, B: Merge> Merge for (A, B) {
    fn merge(&mut self, other: Self) {
        self.0.merge(other.0);
        self.1.merge(other.1);
    }
}

/// Implements [`Merge`] field by field.
macro_rules! merge_fields {
    ($type:ty: $($field:ident),+) => {
        impl $crate::sim::Merge for $type {
            fn merge(&mut self, other: Self) {
                $($crate::sim::Merge::merge(&mut self.$field, other.$field);)+
            }
        }
    };
}

pub(crate) use merge_fields;

/// A world, a policy and a number of decisions.
pub(crate) struct Simulation<'a> {
    pub world: World<'a>,
    pub policy: &'a Policy,
    pub decisions: u64,
    always_monitors: bool,
    outlets_can_fail: bool,
}

fn outlets() -> EnumSet<Actor> {
    Channel::actors(EnumSet::all()) | Actor::Ledger
}

impl<'a> Simulation<'a> {
    pub fn new(scenario: &'a Scenario, policy: &'a Policy, worlds: Worlds, decisions: u64) -> Self {
        let world = World::new(scenario, worlds);
        let resting = band(&policy.integrity, mii(&policy.integrity, &scenario.spec.mocks.integrity.healthy));
        let always_monitors = world.faults.linger() || resting != Band::Fast;
        Self {
            always_monitors,
            outlets_can_fail: world.faults.can_strike(outlets()),
            world,
            policy,
            decisions,
        }
    }

    /// The scenario under its own policy.
    pub fn of(scenario: &'a Scenario, decisions_default: u64) -> Self {
        Self::new(scenario, scenario.policy(), Worlds::Main, scenario.decisions_or(decisions_default))
    }

    fn steps_per_run(&self) -> u64 {
        self.world.scenario.steps_per_run().into()
    }

    pub fn runs(&self) -> Range<u64> {
        0..self.decisions.div_ceil(self.steps_per_run())
    }

    /// Plays some runs in order. The last run of all may be short.
    pub fn play(&'a self, runs: Range<u64>, listener: &mut impl Listener<'a>) {
        let mut played = 0;
        for run in runs {
            let steps = (self.decisions - run * self.steps_per_run()).min(self.steps_per_run());
            run::play(self, run, steps as u32, listener);
            played += steps;
        }
        self.world.scenario.progress.advance(played);
    }

    /// Splits runs into batches of about this many decisions.
    pub fn batches(
        &self,
        runs: Range<u64>,
        decisions: u64,
    ) -> impl Iterator<Item = Range<u64>> + Clone + Send + use<> {
        let size = decisions.div_ceil(self.steps_per_run());
        runs.clone().step_by(size as usize).map(move |first| first..(first + size).min(runs.end))
    }

    /// Does some work on batches of runs in parallel, with one accumulator a thread.
    pub fn fold<T: Merge + Send>(
        &self,
        runs: Range<u64>,
        start: impl Fn() -> T + Sync,
        work: impl Fn(&mut T, Range<u64>) + Sync,
    ) -> T {
        let watch = &self.world.scenario.progress;
        let batches = self.batches(runs, 20_000).take_while(|_| watch.check().is_ok());
        let mut parts = parallel::fold(batches, start, work).into_iter();
        let mut all = parts.next().expect("this thread always works");
        parts.for_each(|part| all.merge(part));
        all
    }

    /// Plays runs in parallel, and joins what the listeners heard.
    pub fn gather<L: Listener<'a> + Merge + Send>(
        &'a self,
        runs: Range<u64>,
        start: impl Fn() -> L + Sync,
    ) -> L {
        self.fold(runs, start, |listener, batch| self.play(batch, listener))
    }

    pub fn summary(&'a self) -> Summary {
        self.gather(self.runs(), || Tally::new(self.world.scenario)).summary()
    }

    /// The channels, and the ledger, that are down at a moment.
    #[inline]
    pub fn outlets_down(&self, moment: Moment) -> EnumSet<Actor> {
        if !self.outlets_can_fail {
            return EnumSet::empty();
        }
        self.world.faults.down_among(outlets(), moment)
    }
}

impl Scenario {
    /// Simulates the scenario on rayon's threads.
    pub fn run(&self) -> Summary {
        Simulation::of(self, DECISIONS_DEFAULT).summary()
    }
}
