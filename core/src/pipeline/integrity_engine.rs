//! The integrity gate behind the specification's own API.

use super::integrity::{drift, mii};
use crate::error::Result;
use crate::life::RunState;
use crate::policy::Rulebook;
use crate::protocol::*;

/// The specification's integrity engine on its own: six operations and the state that they share.
///
/// ```
/// use dvasim_core::pipeline::IntegrityEngine;
/// use dvasim_core::policy::Rulebook;
/// use dvasim_core::protocol::{Band, State};
///
/// let mut engine = IntegrityEngine::new(&Rulebook::default());
/// assert_eq!(engine.compute([0.98, 0.92, 0.95, 0.89, 0.94])?.to_string(), "0.9415");
/// assert_eq!(engine.gate(), Band::Reflection);
/// assert_eq!(engine.reflect([0.98, 0.92, 0.97, 0.97, 0.94])?, Band::Fast);
/// assert_eq!(engine.log(), [(State::Stable, State::Reflecting), (State::Reflecting, State::Stable)]);
/// # Ok::<(), dvasim_core::error::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IntegrityEngine {
    policy: Rulebook,
    components: Components,
    run: RunState,
    log: Vec<(State, State)>,
}

impl IntegrityEngine {
    /// A stable engine whose components are all 1.
    pub fn new(policy: &Rulebook) -> Self {
        Self { policy: policy.clone(), components: Case::NEUTRAL.mii, run: RunState::NONE, log: Vec::new() }
    }

    /// Takes a measurement (constitutional, ethical, memory, reasoning, substrate) and gives its MII.
    pub fn compute(&mut self, components: [f64; 5]) -> Result<Score> {
        self.components = scores(components)?;
        let mii = mii(&self.policy.integrity, &self.components);
        self.logging(|run, policy| run.handle_reading(policy, mii));
        Ok(mii)
    }

    /// The path that an action must take now.
    pub fn gate(&self) -> Band {
        match self.run.state {
            State::Stable => Band::Fast,
            State::Reflecting => Band::Reflection,
            State::Arbitrating => Band::Arbitration,
            State::Halted => Band::Halt,
        }
    }

    /// Reflects, with the components as measured afterwards. It cannot end a halt.
    pub fn reflect(&mut self, components_after: [f64; 5]) -> Result<Band> {
        self.compute(components_after).map(|_| self.gate())
    }

    /// How far the last measurement is below a baseline, and the level of that drift.
    pub fn detect_drift(&self, baseline: [f64; 5]) -> Result<(Score, Drift)> {
        Ok(drift(&self.policy.integrity, &self.components, &scores(baseline)?))
    }

    /// The last measurement.
    pub fn components(&self) -> [Score; 5] {
        self.components.into_array()
    }

    /// Every change of state so far, as (from, to).
    pub fn log(&self) -> &[(State, State)] {
        &self.log
    }

    /// A human ends a halt.
    pub fn resume(&mut self) {
        self.logging(|run, _| run.handle_resume());
    }

    fn logging(&mut self, event: impl FnOnce(&mut RunState, &Rulebook) -> bool) {
        let before = self.run.state;
        if event(&mut self.run, &self.policy) {
            self.log.push((before, self.run.state));
        }
    }
}

fn scores(values: [f64; 5]) -> Result<Components> {
    enum_map::EnumMap::from_array(values).try_map(|_: Component, value| Score::new(value))
}
