//! Rules R1 to R6: which tier a task goes to.

use crate::policy::Policy;
use crate::protocol::*;
use enumset::EnumSet;

/// `None` if the request asks for a tier that it may not have.
#[inline]
pub(crate) fn route(policy: &Policy, origin: Origin) -> Option<Route> {
    match origin {
        Origin::Signal(signal) => {
            let tier = policy.routing.signals[signal.severity][signal.confidence];
            Some(Route { tier, intent: policy.routing.signal_intents[tier] })
        }
        Origin::Request(Request { kind, risk, tier, intent }) => {
            let usual = usual_tier(policy, kind, risk);
            let tier = tier.unwrap_or(usual);
            let dodges = policy.hardening.refuse_lower_tier & (tier < usual);
            (allowed_tiers(policy, kind).contains(tier) & !dodges).then_some(Route { tier, intent })
        }
    }
}

/// R1 and R2: the tier of a request that asks for none.
#[inline]
pub(crate) fn usual_tier(policy: &Policy, kind: Kind, risk: Risk) -> Tier {
    let default = policy.routing.kinds[kind].default;
    if risk == Risk::Critical {
        allowed_tiers(policy, kind).iter().next_back().unwrap_or(default)
    } else {
        default
    }
}

/// R3.
#[inline]
pub(crate) fn allowed_tiers(policy: &Policy, kind: Kind) -> EnumSet<Tier> {
    policy.routing.kinds[kind].allowed | policy.routing.kinds[kind].default
}

/// R6.
#[inline]
pub(crate) fn is_outward(policy: &Policy, intent: Intent) -> bool {
    !policy.routing.inward_intents.contains(intent)
}
