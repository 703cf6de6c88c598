//! Rules R1 to R6: which tier a task goes to.

use super::trail::Observer;
use super::{Cause, Remark, Trail};
use crate::policy::Rulebook;
use crate::protocol::*;
use enumset::EnumSet;

/// `None` if the request asks for a tier that it may not have.
#[inline]
pub fn route(policy: &Rulebook, origin: Origin) -> Option<Route> {
    route_with(policy, origin, &mut Trail::unobserved())
}

#[inline(always)]
pub(super) fn route_with(
    policy: &Rulebook,
    origin: Origin,
    trail: &mut Trail<impl Observer>,
) -> Option<Route> {
    let Request { kind, risk, tier: asked, intent } = match origin {
        Origin::Request(request) => request,
        Origin::Signal(signal) => {
            trail.used_if(true, Rule::R4);
            let tier = policy.routing.signals[signal.severity][signal.confidence];
            return Some(Route { tier, intent: policy.routing.signal_intents[tier] });
        }
    };
    let (usual, allowed) = (usual_tier(policy, kind, risk), allowed_tiers(policy, kind));
    let tier = asked.unwrap_or(usual);
    if !allowed.contains(tier) {
        trail.hold_if(true, Cause::TierNotAllowed { kind, asked: tier, allowed });
        return None;
    }
    if policy.hardening.refuse_lower_tier && tier.scrutiny() < usual.scrutiny() {
        trail.hold_if(true, Cause::TierTooLow { kind, asked: tier, usual });
        return None;
    }
    let is_raised = usual != policy.routing.kinds[kind].default;
    trail.used_if(asked.is_none(), if is_raised { Rule::R2 } else { Rule::R1 });
    trail.used_if(asked.is_some(), Rule::R3);
    trail.remark_if(tier != usual, Remark::TierChosen { kind, asked: tier, usual });
    Some(Route { tier, intent })
}

/// R1 and R2: the tier of a request that asks for none.
#[inline]
pub fn usual_tier(policy: &Rulebook, kind: Kind, risk: Risk) -> Tier {
    let default = policy.routing.kinds[kind].default;
    if risk == Risk::Critical {
        allowed_tiers(policy, kind).iter().max_by_key(|tier| tier.scrutiny()).unwrap_or(default)
    } else {
        default
    }
}

/// R3.
#[inline]
pub fn allowed_tiers(policy: &Rulebook, kind: Kind) -> EnumSet<Tier> {
    policy.routing.kinds[kind].allowed | policy.routing.kinds[kind].default
}

/// R6.
#[inline]
pub fn is_outward(policy: &Rulebook, intent: Intent) -> bool {
    !policy.routing.inward_intents.contains(intent)
}
