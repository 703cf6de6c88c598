//! Rules A1 to A4: the lattice of agents.

use super::trail::Observer;
use super::{Cause, Remark, Trail};
use crate::policy::{Gate, Rulebook};
use crate::protocol::*;
use enum_map::EnumMap;

/// What the agents' failures leave of the routed tier and of the case's confidence.
pub(super) struct Lattice {
    pub tier: Tier,
    pub confidence: Confidence,
}

/// A1, A2 and A4.
#[inline(always)]
pub(super) fn convene(
    policy: &Rulebook,
    routed: Tier,
    case: &Case,
    trail: &mut Trail<impl Observer>,
) -> Lattice {
    let rules = &policy.tiers[routed];
    let down = rules.agents & case.agents_down;

    let is_partial = !down.is_empty();
    let confidence = if is_partial { case.confidence.lowered() } else { case.confidence };
    trail.flag_if(is_partial, Flag::PartialAnalysis);
    trail.remark_if(is_partial, Remark::PartialAnalysis { routed, down, confidence });

    let too_few = (rules.agents - down).len() < rules.agents_min;
    let tier = if too_few { Tier::Lite } else { routed };
    trail.hold_if(too_few, Cause::TooFewAgents { down, needed: rules.agents_min });
    trail.flag_if(tier != routed, Flag::Downgraded);

    trail.hold_if(case.alerts.contains(Alert::ZeusEscalation), Cause::ZeusEscalation);
    Lattice { tier, confidence }
}

/// A3.
#[inline]
pub fn lattice_gi(gate: &Gate, signals: &EnumMap<IntegrityDomain, u8>) -> Score {
    Score::ONE.minus(gate.lattice_step.times(signals.values().map(|signal| usize::from(*signal)).sum()))
}
