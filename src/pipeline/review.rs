//! Rules H1 and H2: when a human must look, and the decision. H3 is [`Decision::released`].

use crate::policy::{Policy, set_of};
use crate::protocol::*;
use enumset::EnumSet;
use std::hint::select_unpredictable;

/// H1.
#[inline]
pub(crate) fn reasons(
    policy: &Policy,
    route: Route,
    kind: Option<Kind>,
    risk: Risk,
    domain: Option<&str>,
) -> EnumSet<Reason> {
    set_of([
        (Reason::Critical, is_critical(kind, Some(risk)) & reviews_critical(policy, route.tier)),
        (Reason::HighRisk, is_high_risk(policy, route.tier, risk)),
        (Reason::HighRiskDomain, domain.is_some_and(|domain| is_high_risk_domain(policy, domain))),
        (Reason::Deploy, is_deploy(policy, route.intent)),
    ])
}

#[inline]
pub(crate) fn is_critical(kind: Option<Kind>, risk: Option<Risk>) -> bool {
    (risk == Some(Risk::Critical)) | (kind == Some(Kind::CriticalDecision))
}

#[inline]
pub(crate) fn reviews_critical(policy: &Policy, routed: Tier) -> bool {
    (routed != Tier::Hive) | policy.review.hive_critical
}

/// H1, and X4.
#[inline]
pub(crate) fn is_high_risk(policy: &Policy, routed: Tier, risk: Risk) -> bool {
    let hardened = policy.hardening.review_high_risk_at_hive & (routed == Tier::Hive);
    (risk == Risk::High) & (policy.review.high_risk_tiers.contains(routed) | hardened)
}

#[inline]
pub(crate) fn is_high_risk_domain(policy: &Policy, domain: &str) -> bool {
    policy.review.high_risk_domains.iter().any(|listed| listed == domain)
}

#[inline]
pub(crate) fn is_deploy(policy: &Policy, intent: Intent) -> bool {
    policy.review.deploy & (intent == Intent::Deploy)
}

/// H2, for a case that reached the gate.
#[inline]
pub(crate) fn outcome(blocked: bool, stop: Option<SafeStop>, reasons: EnumSet<Reason>) -> Outcome {
    let stopped = stop.map_or(StopAction::EscalateHuman, |stop| stop.action) != StopAction::EscalateHuman;
    let outcome = select_unpredictable(reasons.is_empty(), Outcome::Ok, Outcome::NeedsHumanReview);
    select_unpredictable(blocked, Outcome::Blocked, select_unpredictable(stopped, Outcome::SafeStop, outcome))
}
