//! Rules M1 to M6: the Mobius Integrity Index, its bands, reflection and drift.

use super::RunState;
use crate::policy::{IntegrityRules, Policy};
use crate::protocol::*;

/// M1.
#[inline]
pub(crate) fn mii(rules: &IntegrityRules, components: &Components) -> Score {
    let products =
        rules.weights.values().zip(components.values()).map(|(weight, value)| weight.nanos() * value.nanos());
    Score::from_nanos(products.sum::<u64>() / Score::SCALE)
}

/// M2.
#[inline]
pub(crate) fn band(rules: &IntegrityRules, mii: Score) -> Band {
    let bands_above =
        [rules.fast_from, rules.reflection_from, rules.arbitration_from].map(|from| usize::from(mii < from));
    Band::ALL[bands_above.iter().sum::<usize>()]
}

/// M6: the weighted fall below the healthy values, and its level.
#[inline]
pub(crate) fn drift(rules: &IntegrityRules, now: &Components, healthy: &Components) -> (Score, Drift) {
    let fall = mii(rules, &Components::from_fn(|component| healthy[component].minus(now[component])));
    (fall, Drift::ALL[usize::from(fall > rules.drift_warning) + usize::from(fall > rules.drift_critical)])
}

/// M3: the MII that stands, and whether a reflection ran.
#[inline(always)]
pub(crate) fn measure(rules: &IntegrityRules, case: &Case, run: &RunState) -> (Integrity, bool) {
    let first = mii(rules, &case.mii);
    let (_, drift) = drift(rules, &case.mii, &run.healthy);
    let called_for = (first < rules.fast_from)
        | rules.reflect_risks.contains(case.origin.risk())
        | !rules.reflect_alerts.is_disjoint(case.alerts)
        | (drift != Drift::Normal);
    let reflected = called_for & (first >= rules.arbitration_from) & (run.state != State::Halted);
    let mii = if reflected { mii(rules, &case.mii_after_reflection) } else { first };
    (Integrity { mii, band: band(rules, mii), drift }, reflected)
}

/// M5: the state follows the band, but only a human ends a halt.
#[inline]
pub(crate) fn next_state(state: State, band: Band) -> State {
    if state == State::Halted { state } else { State::ALL[band as usize] }
}

/// The specification's integrity engine on its own: six operations and the state that they share.
///
/// ```
/// use dvasim::{Band, IntegrityEngine, Policy, State};
///
/// let mut engine = IntegrityEngine::new(&Policy::default());
/// assert_eq!(engine.compute([0.98, 0.92, 0.95, 0.89, 0.94])?.to_string(), "0.9415");
/// assert_eq!(engine.gate(), Band::Reflection);
/// assert_eq!(engine.reflect([0.98, 0.92, 0.97, 0.97, 0.94])?, Band::Fast);
/// assert_eq!(engine.log(), [(State::Stable, State::Reflecting), (State::Reflecting, State::Stable)]);
/// # Ok::<(), dvasim::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct IntegrityEngine {
    rules: IntegrityRules,
    components: Components,
    state: State,
    log: Vec<(State, State)>,
}

impl IntegrityEngine {
    /// A stable engine whose components are all 1.
    pub fn new(policy: &Policy) -> Self {
        Self {
            rules: policy.integrity.clone(),
            components: Case::NEUTRAL.mii,
            state: State::Stable,
            log: Vec::new(),
        }
    }

    /// Takes a measurement (constitutional, ethical, memory, reasoning, substrate) and gives its MII.
    pub fn compute(&mut self, components: [f64; 5]) -> crate::Result<Score> {
        self.components = scores(components)?;
        let mii = mii(&self.rules, &self.components);
        self.enter(next_state(self.state, band(&self.rules, mii)));
        Ok(mii)
    }

    /// The path that an action must take now.
    pub fn gate(&self) -> Band {
        Band::ALL[self.state as usize]
    }

    /// Reflects, with the components as measured afterwards. It cannot end a halt.
    pub fn reflect(&mut self, components_after: [f64; 5]) -> crate::Result<Band> {
        self.compute(components_after).map(|_| self.gate())
    }

    /// How far the last measurement is below a baseline, and the level of that drift.
    pub fn detect_drift(&self, baseline: [f64; 5]) -> crate::Result<(Score, Drift)> {
        Ok(drift(&self.rules, &self.components, &scores(baseline)?))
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
        if self.state == State::Halted {
            self.enter(State::Stable);
        }
    }

    fn enter(&mut self, state: State) {
        if state != self.state {
            self.log.push((std::mem::replace(&mut self.state, state), state));
        }
    }
}

fn scores(values: [f64; 5]) -> crate::Result<Components> {
    enum_map::EnumMap::from_array(values).try_map(|_: Component, value| Score::new(value))
}
