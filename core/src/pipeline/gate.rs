//! Rules G1 to G3: the sentinels, GI and the threshold that it must reach.

use super::agents::lattice_gi;
use super::routing::is_outward;
use super::trail::Observer;
use super::{Cause, Trail};
use crate::policy::{Bar, Gate, Rulebook};
use crate::protocol::*;
use enumset::EnumSet;

/// G1.
#[inline(always)]
pub(super) fn sentinels(gate: &Gate, case: &Case, trail: &mut Trail<impl Observer>) {
    let failed = set_of(case.sentinels.iter().map(|(sentinel, reply)| (sentinel, reply.is_none())));
    let (is_harmful, is_flagged) = (case.harm >= gate.harm_review, case.harm >= gate.harm_flag);
    trail.hold_if(!failed.is_empty() | is_harmful, Cause::Sentinel { failed, harm: case.harm });
    trail.flag_if(is_flagged, Flag::Flagged);
    trail.used_if(is_flagged, Rule::G1);
}

/// Which score was the least, and so became GI.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum GiSource {
    Consensus,
    Sentinel(Sentinel),
    Lattice,
}

/// G2.
#[inline(always)]
pub(super) fn gi(
    gate: &Gate,
    consensus: Score,
    case: &Case,
    trail: &mut Trail<impl Observer>,
) -> (Score, GiSource) {
    let lattice = lattice_gi(gate, &case.signals);
    let sentinels = case.sentinels.values().map(|reply| reply.unwrap_or(Score::ONE));
    let gi = sentinels.fold(consensus.min(lattice), Score::min);
    trail.used_if(gi < consensus, Rule::G2);
    trail.used_if(gi < consensus && gi == lattice, Rule::A3);
    let source = match case.sentinels.iter().find(|(_, reply)| **reply == Some(gi)) {
        _ if gi == consensus => GiSource::Consensus,
        Some((sentinel, _)) => GiSource::Sentinel(sentinel),
        None => GiSource::Lattice,
    };
    (gi, source)
}

/// G3: the limits of which the greatest is the threshold.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub tier: Bar,
    pub discount: Score,
    pub domain: Score,
    pub outward: Score,
    effective_tier: Tier,
    intent: Intent,
}

/// Which limit is the threshold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Binding {
    Tier(Tier),
    Domain,
    CodeGate,
    PublishGate,
}

impl Limits {
    #[inline(always)]
    pub fn new(policy: &Rulebook, tier: Tier, discount: Score, intent: Intent, domain: Option<&str>) -> Self {
        let gate = either(intent == Intent::Code, policy.gate.code, policy.gate.publish);
        Self {
            tier: policy.tiers[tier].domains.get(domain).unwrap_or(policy.tiers[tier].threshold),
            discount,
            domain: policy.gate.domains.get(domain).unwrap_or_default(),
            outward: either(is_outward(policy, intent), gate, Score::ZERO),
            effective_tier: tier,
            intent,
        }
    }

    #[inline]
    fn of_tier(&self) -> Score {
        self.tier.score().map_or(Score::ONE, |tier| tier.minus(self.discount))
    }

    #[inline]
    pub fn threshold(&self) -> Score {
        self.of_tier().max(self.domain).max(self.outward)
    }

    pub fn binding(&self) -> Binding {
        match self.threshold() {
            threshold if threshold == self.of_tier() => Binding::Tier(self.effective_tier),
            threshold if threshold == self.domain => Binding::Domain,
            _ if self.intent == Intent::Code => Binding::CodeGate,
            _ => Binding::PublishGate,
        }
    }

    #[inline(always)]
    pub(super) fn judge<O: Observer>(&self, gi: Score, source: GiSource, trail: &mut Trail<O>) {
        let (reviews_all, threshold) = (self.tier == Bar::Review, self.threshold());
        trail.hold_if(reviews_all, Cause::ReviewAll { gi, source, tier: self.effective_tier });
        trail.hold_if(!reviews_all & (gi < threshold), Cause::BelowThreshold { gi, source, limits: *self });
        trail.used_if(gi.distance(threshold) <= Score::STEP, Rule::N1);
        trail.used_if(self.of_tier() < threshold && self.outward == threshold, Rule::R6);
    }

    /// The reasons that this GI is given.
    pub fn reasons(&self, gi: Score) -> EnumSet<Reason> {
        let mut trail = Trail::unobserved();
        self.judge(gi, GiSource::Consensus, &mut trail);
        trail.reasons
    }

    /// The highest threshold of the tier that this GI would pass, if the other limits let it.
    #[inline]
    pub fn passes_up_to(&self, gi: Score) -> Option<Score> {
        (gi >= self.domain.max(self.outward)).then_some(gi.plus(self.discount))
    }
}
