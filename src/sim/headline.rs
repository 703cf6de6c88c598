//! A task and its decision in one line.

use crate::policy::Policy;
use crate::protocol::*;

pub(crate) fn headline(policy: &Policy, case: &Case, decision: &Decision) -> String {
    let what = match case.origin {
        Origin::Request(Request { kind, risk, intent, .. }) => {
            format!("{}, {risk} risk, {intent}", policy.kinds.name(kind))
        }
        Origin::Signal(Signal { severity, confidence }) => {
            format!("signal, {severity} severity, {confidence} confidence")
        }
    };
    match decision.route.zip(decision.tier) {
        Some((route, tier)) if route.tier != tier => {
            format!("{what} -> {}, then {tier}: {}", route.tier, decision.outcome)
        }
        Some((_, tier)) => format!("{what} -> {tier}: {}", decision.outcome),
        None => format!("{what}: {}", decision.outcome),
    }
}
