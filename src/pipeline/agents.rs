//! Rules A1 to A4: the lattice of agents.

use crate::policy::{Gate, Policy, set_of};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;

pub(crate) struct Lattice {
    pub tier: Tier,
    pub confidence: Confidence,
    pub reasons: EnumSet<Reason>,
    pub flags: EnumSet<Flag>,
}

/// A1, A2 and A4.
#[inline]
pub(crate) fn convene(policy: &Policy, routed: Tier, case: &Case) -> Lattice {
    let rules = &policy.tiers[routed];
    let partial = !rules.agents.is_disjoint(case.agents_down);
    let too_few = (rules.agents - case.agents_down).len() < rules.agents_min;
    Lattice {
        tier: if too_few { Tier::Lite } else { routed },
        confidence: Confidence::ALL[(case.confidence as usize).saturating_sub(usize::from(partial))],
        reasons: set_of([
            (Reason::TooFewAgents, too_few),
            (Reason::ZeusEscalation, case.alerts.contains(Alert::ZeusEscalation)),
        ]),
        flags: set_of([
            (Flag::PartialAnalysis, partial),
            (Flag::Downgraded, too_few & (routed > Tier::Lite)),
        ]),
    }
}

/// A3.
#[inline]
pub(crate) fn lattice_gi(gate: &Gate, signals: &EnumMap<IntegrityDomain, u8>) -> Score {
    Score::ONE.minus(gate.lattice_step.times(signals.values().map(|signal| usize::from(*signal)).sum()))
}
