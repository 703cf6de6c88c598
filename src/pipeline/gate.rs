//! Rules G1 to G3: the sentinels, GI and the threshold that it must reach.

use super::routing::is_outward;
use crate::policy::{Bar, Gate, Policy, set_of};
use crate::protocol::*;
use enumset::EnumSet;
use std::hint::select_unpredictable;

/// G1.
#[inline]
pub(crate) fn sentinels(gate: &Gate, case: &Case) -> (EnumSet<Reason>, EnumSet<Flag>) {
    let failed = case.sentinels.values().fold(false, |failed, reply| failed | reply.is_none());
    (
        set_of([(Reason::Sentinel, failed | (case.harm >= gate.harm_review))]),
        set_of([(Flag::Flagged, case.harm >= gate.harm_flag)]),
    )
}

/// G2.
#[inline]
pub(crate) fn gi(consensus: Score, lattice: Score, case: &Case) -> Score {
    case.sentinels
        .values()
        .fold(consensus.min(lattice), |least, reply| least.min(reply.unwrap_or(Score::ONE)))
}

/// G3: the limits of which the greatest is the threshold.
pub(crate) struct Limits {
    pub tier: Bar,
    pub discount: Score,
    pub domain: Score,
    pub outward: Score,
}

impl Limits {
    #[inline(always)]
    pub fn new(policy: &Policy, tier: Tier, discount: Score, intent: Intent, domain: Option<&str>) -> Self {
        let gate = select_unpredictable(intent == Intent::Code, policy.gate.code, policy.gate.publish);
        Self {
            tier: policy.tiers[tier].domains.get(domain).unwrap_or(policy.tiers[tier].threshold),
            discount,
            domain: policy.gate.domains.get(domain).unwrap_or_default(),
            outward: select_unpredictable(is_outward(policy, intent), gate, Score::ZERO),
        }
    }

    #[inline]
    pub fn threshold(&self) -> Score {
        self.tier
            .score()
            .map_or(Score::ONE, |tier| tier.minus(self.discount))
            .max(self.domain)
            .max(self.outward)
    }

    #[inline]
    pub fn reasons(&self, gi: Score) -> EnumSet<Reason> {
        let review_all = self.tier == Bar::Review;
        set_of([
            (Reason::ReviewAll, review_all),
            (Reason::BelowThreshold, !review_all & (gi < self.threshold())),
        ])
    }

    /// The highest threshold of the tier that this GI would pass, if the other limits let it.
    #[inline]
    pub fn passes_up_to(&self, gi: Score) -> Option<Score> {
        (gi >= self.domain.max(self.outward)).then_some(gi.plus(self.discount))
    }
}
