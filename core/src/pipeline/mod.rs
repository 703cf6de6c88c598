//! The rules of one decision, written once.
//!
//! Each file holds one group of rules as small functions of named facts. [`decide`] calls them in
//! order, and an audit of someone else's record calls those whose facts the record states.

pub mod agents;
pub mod engines;
mod explain;
pub mod gate;
pub mod integrity;
mod integrity_engine;
pub mod output;
pub mod review;
pub mod routing;
pub mod safe_stop;
pub mod trail;

pub use crate::life::RunState;
pub use explain::{Explained, Note, deciding_note, explain};
pub use integrity_engine::IntegrityEngine;
pub use trail::Trail;

use crate::error::{Error, Result};
use crate::policy::Rulebook;
use crate::protocol::*;
use enumset::EnumSet;
use trail::{Cause, Observer, Remark};

/// A request that asked for a tier that it may not have.
pub const REFUSED: Decision = Decision {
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

// The stages are inlined into the simulator's loop, which is compiled again for wider instructions.
#[inline(always)]
pub fn decide(policy: &Rulebook, case: &Case, run: &RunState) -> Decision {
    decide_with(policy, case, run, &mut Trail::unobserved())
}

/// Everything after routing. A table's rows enter here, once for each tier.
#[inline(always)]
pub fn decide_routed(policy: &Rulebook, case: &Case, run: &RunState, route: Route) -> Decision {
    decide_routed_with(policy, case, run, route, &mut Trail::unobserved())
}

#[inline(always)]
pub fn decide_with(
    policy: &Rulebook,
    case: &Case,
    run: &RunState,
    trail: &mut Trail<impl Observer>,
) -> Decision {
    match routing::route_with(policy, case.origin, trail) {
        Some(route) => decide_routed_with(policy, case, run, route, trail),
        None => REFUSED,
    }
}

#[inline(always)]
pub fn decide_routed_with(
    policy: &Rulebook,
    case: &Case,
    run: &RunState,
    route: Route,
    trail: &mut Trail<impl Observer>,
) -> Decision {
    let integrity = integrity::measure(&policy.integrity, case, run, trail);
    let early = Decision {
        reasons: EnumSet::empty(),
        route: Some(route),
        tier: Some(route.tier),
        integrity: Some(integrity),
        ..REFUSED
    };
    if integrity::halts(integrity, run, trail) {
        return Decision { outcome: Outcome::Halted, flags: trail.flags, notifies: true, ..early };
    }
    integrity::arbitrate(integrity, trail);

    let lattice = agents::convene(policy, route.tier, case, trail);
    let answers = engines::consult(policy, lattice.tier, case, trail);
    let (tier, confidence, panel) = (answers.attendance.tier, lattice.confidence, answers.panel);
    let early = Decision { tier: Some(tier), confidence: Some(confidence), panel, ..early };
    trail.used_if(tier != route.tier, Rule::R5);
    let Some(joint) = answers.joint else {
        trail.observer.ended_early();
        let notifies = output::notifies_of_error(policy, trail);
        return Decision { outcome: Outcome::Error, flags: trail.flags, notifies, ..early };
    };

    gate::sentinels(&policy.gate, case, trail);
    let (gi, source) = gate::gi(&policy.gate, joint.consensus, case, trail);
    let limits = gate::Limits::new(policy, tier, answers.attendance.discount, route.intent, case.domain);
    let held_before_gate = answers.attendance.blocked | !trail.reasons.is_empty();
    limits.judge(gi, source, trail);
    let stops = safe_stop::Stops::new(policy, tier, case, confidence, gi);
    let safe_stop = stops.judge(trail);
    let always_reviewed = review::judge(policy, route, case, trail);

    let outcome = review::outcome(answers.attendance.blocked, safe_stop, trail.reasons);
    trail.remark_if(outcome == Outcome::Ok, Remark::Passed { gi, source, limits });
    let held_at_any_gi = held_before_gate | always_reviewed | stops.holds_at_any_gi();
    Decision {
        outcome,
        reasons: trail.reasons,
        flags: trail.flags,
        scoring: Some(Scoring {
            primary: joint.primary,
            consensus: joint.consensus,
            gi,
            threshold: limits.threshold(),
        }),
        safe_stop,
        action: output::action(policy, outcome, safe_stop, route.intent, confidence),
        notifies: output::notifies(outcome, trail.reasons),
        destinations: output::destinations(policy, route.intent, gi, trail.flags, case.patch),
        ok_up_to: either(held_at_any_gi, None, limits.passes_up_to(gi)),
        ..early
    }
}

impl Rulebook {
    /// Decides one case that stands alone, given as JSON in the form that `dvasim decide` reads.
    pub fn decide(&self, case_json: &str) -> Result<Decision> {
        let spec: CaseSpec = serde_json::from_str(case_json).map_err(|error| Error::json(&error, 1))?;
        Ok(decide(self, &spec.standalone(self)?, &RunState::NONE))
    }
}
