//! The rules of one decision, written once, with no I/O, clock or randomness.
//!
//! Each file holds one group of rules as small functions of named facts. [`decide`] calls them in
//! order, and an audit of someone else's record calls those whose facts the record states.

pub(crate) mod agents;
pub(crate) mod engines;
mod explain;
pub(crate) mod gate;
pub(crate) mod integrity;
pub(crate) mod output;
pub(crate) mod review;
pub(crate) mod routing;
pub(crate) mod safe_stop;

pub use explain::Note;
pub(crate) use explain::{Explained, deciding_note, explain};
pub use integrity::IntegrityEngine;

use crate::policy::{Policy, set_of};
use crate::protocol::*;
use enumset::EnumSet;

/// What a case meets of its run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RunState {
    pub state: State,
    /// The components from which drift is measured.
    pub healthy: Components,
}

impl RunState {
    /// For a case that stands alone: nothing can fall below zero, so it has no drift.
    pub const NONE: Self = Self { state: State::Stable, healthy: Components::from_array([Score::ZERO; 5]) };
}

pub(crate) const REFUSED: Decision = Decision {
    outcome: Outcome::Refused,
    reasons: enumset::enum_set!(Reason::TierNotAllowed),
    flags: EnumSet::empty(),
    route: None,
    tier: None,
    integrity: None,
    confidence: None,
    panel: Panel { asked: EnumSet::empty(), counted: EnumSet::empty(), dissenters: EnumSet::empty() },
    scoring: None,
    safe_stop: None,
    action: Action::LogOnly,
    notifies: false,
    destinations: EnumSet::empty(),
    ok_up_to: None,
};

#[inline(always)]
pub(crate) fn decide(policy: &Policy, case: &Case, run: &RunState) -> Decision {
    let Some(route) = routing::route(policy, case.origin) else { return REFUSED };
    decide_routed(policy, case, run, route)
}

/// Everything after routing. A table's rows enter here, once for each tier.
#[inline(always)]
pub(crate) fn decide_routed(policy: &Policy, case: &Case, run: &RunState, route: Route) -> Decision {
    let risk = case.origin.risk();
    let (integrity, reflected) = integrity::measure(&policy.integrity, case, run);
    let mut decision = Decision {
        outcome: Outcome::Halted,
        reasons: EnumSet::empty(),
        flags: set_of([(Flag::Reflected, reflected)]),
        route: Some(route),
        tier: Some(route.tier),
        integrity: Some(integrity),
        notifies: true,
        ..REFUSED
    };
    if integrity.band == Band::Halt || run.state == State::Halted {
        return decision;
    }

    let lattice = agents::convene(policy, route.tier, case);
    let answers = engines::consult(policy, lattice.tier, case);
    decision.flags |= lattice.flags | answers.flags;
    decision.tier = Some(answers.tier);
    decision.confidence = Some(lattice.confidence);
    decision.panel = answers.panel;
    let Some(joint) = answers.joint else {
        return Decision { outcome: Outcome::Error, notifies: output::notifies_of_error(policy), ..decision };
    };

    let (sentinel_reasons, sentinel_flags) = gate::sentinels(&policy.gate, case);
    let gi = gate::gi(joint.consensus, agents::lattice_gi(&policy.gate, &case.signals), case);
    let limits = gate::Limits::new(policy, answers.tier, answers.discount, route.intent, case.domain);
    let stops = safe_stop::Stops::new(policy, answers.tier, case, lattice.confidence);
    let reasons_at_any_gi = lattice.reasons
        | answers.reasons
        | sentinel_reasons
        | set_of([(Reason::Arbitration, integrity.band == Band::Arbitration)])
        | review::reasons(policy, route, case.origin.kind(), risk, case.domain);
    let held_at_any_gi = answers.blocked | !reasons_at_any_gi.is_empty() | !stops.triggers.is_empty();
    let stops = stops.with_floor(gi);

    decision.flags |= sentinel_flags;
    decision.reasons = reasons_at_any_gi | limits.reasons(gi) | stops.reasons();
    decision.scoring = Some(Scoring {
        primary: joint.primary,
        consensus: joint.consensus,
        gi,
        threshold: limits.threshold(),
    });
    decision.safe_stop = stops.recorded();
    decision.outcome = review::outcome(answers.blocked, decision.safe_stop, decision.reasons);
    decision.action = output::action(policy, &decision, route.intent, lattice.confidence);
    decision.notifies = output::notifies(decision.outcome, decision.reasons);
    decision.destinations = output::destinations(policy, route.intent, gi, decision.flags, case.patch);
    decision.ok_up_to = std::hint::select_unpredictable(held_at_any_gi, None, limits.passes_up_to(gi));
    decision
}

/// M5: the state that a decision leaves behind. A refused request measures nothing.
#[inline]
pub(crate) fn state_after(met: State, decision: &Decision) -> State {
    decision.integrity.map_or(met, |found| integrity::next_state(met, found.band))
}

impl Policy {
    /// Decides one case that stands alone, given as JSON in the form that `dvasim decide` reads.
    pub fn decide(&self, case_json: &str) -> crate::Result<Decision> {
        let spec: CaseSpec =
            serde_json::from_str(case_json).map_err(|error| crate::Error::json(&error, 1))?;
        Ok(decide(self, &spec.standalone(|prompt| self.classify(prompt))?, &RunState::NONE))
    }
}
