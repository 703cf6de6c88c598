//! Rules O1 and O2: the action and the channels. O3, the ledger, belongs to whoever delivers.

use super::routing::is_outward;
use crate::policy::{Policy, set_of};
use crate::protocol::*;
use enumset::EnumSet;
use std::hint::select_unpredictable as select;

/// O1.
#[inline]
pub(crate) fn action(policy: &Policy, decision: &Decision, intent: Intent, confidence: Confidence) -> Action {
    let sure = confidence == Confidence::High;
    let publish = select(sure, Action::Publish, Action::PublishWithCaveats);
    let hold = select(sure & (decision.outcome == Outcome::NeedsHumanReview), Action::Warn, Action::LogOnly);
    let action = select(decision.is_approved() & is_outward(policy, intent), publish, hold);
    select(decision.safe_stop.is_some(), Action::SafeStop, action)
}

/// O2: whether Telegram hears of a case that reached the gate.
#[inline]
pub(crate) fn notifies(outcome: Outcome, reasons: EnumSet<Reason>) -> bool {
    (outcome == Outcome::Blocked) | !reasons.is_empty()
}

/// X6.
pub(crate) fn notifies_of_error(policy: &Policy) -> bool {
    policy.hardening.notify_on_error
}

/// O2: where a released answer goes.
#[inline]
pub(crate) fn destinations(
    policy: &Policy,
    intent: Intent,
    gi: Score,
    flags: EnumSet<Flag>,
    patch: bool,
) -> EnumSet<Channel> {
    let unfit = (gi < policy.output.substack_from) | flags.contains(Flag::Flagged);
    policy.output.channels[intent] - set_of([(Channel::Substack, unfit), (Channel::Github, !patch)])
}
