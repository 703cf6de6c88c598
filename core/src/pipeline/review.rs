//! Rules H1 and H2: when a human must look, and the decision. H3 is [`Outcome::released`].

use super::trail::Observer;
use super::{Cause, Trail};
use crate::policy::Rulebook;
use crate::protocol::*;
use enumset::EnumSet;

/// H1. Returns whether any of its reasons holds.
#[inline(always)]
pub(super) fn judge(policy: &Rulebook, route: Route, case: &Case, trail: &mut Trail<impl Observer>) -> bool {
    let (kind, risk, routed) = (case.origin.kind(), case.origin.risk(), route.tier);
    let critical = is_critical(kind, Some(risk)) & reviews_critical(policy, routed);
    let high_risk = is_high_risk(policy, routed, risk);
    let domain = case.domain.is_some_and(|domain| is_high_risk_domain(policy, domain));
    let deploy = is_deploy(policy, route.intent);
    trail.hold_if(critical, Cause::Critical { risk });
    trail.hold_if(high_risk, Cause::HighRisk { routed });
    trail.used_if(high_risk && !policy.review.high_risk_tiers.contains(routed), Rule::X4);
    trail.hold_if(domain, Cause::HighRiskDomain);
    trail.hold_if(deploy, Cause::Deploy);
    critical | high_risk | domain | deploy
}

#[inline]
pub fn is_critical(kind: Option<Kind>, risk: Option<Risk>) -> bool {
    (risk == Some(Risk::Critical)) | (kind == Some(Kind::CriticalDecision))
}

#[inline]
pub fn reviews_critical(policy: &Rulebook, routed: Tier) -> bool {
    policy.review.hive_critical || routed != Tier::Hive
}

/// H1, and X4.
#[inline]
pub fn is_high_risk(policy: &Rulebook, routed: Tier, risk: Risk) -> bool {
    let hardened = policy.hardening.review_high_risk_at_hive && routed == Tier::Hive;
    (risk == Risk::High) & (policy.review.high_risk_tiers.contains(routed) | hardened)
}

#[inline]
pub fn is_high_risk_domain(policy: &Rulebook, domain: &str) -> bool {
    policy.review.high_risk_domains.iter().any(|listed| listed == domain)
}

#[inline]
pub fn is_deploy(policy: &Rulebook, intent: Intent) -> bool {
    policy.review.deploy && intent == Intent::Deploy
}

/// H2, for a case that reached the gate.
#[inline]
pub fn outcome(blocked: bool, stop: Option<SafeStop>, reasons: EnumSet<Reason>) -> Outcome {
    if blocked {
        Outcome::Blocked
    } else if stop.map_or(StopAction::EscalateHuman, |stop| stop.action) != StopAction::EscalateHuman {
        Outcome::SafeStop
    } else {
        either(reasons.is_empty(), Outcome::Ok, Outcome::NeedsHumanReview)
    }
}
