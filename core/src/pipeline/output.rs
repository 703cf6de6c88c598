//! Rules O1 and O2: the action and the channels. O3, the ledger, belongs to [`crate::life`].

use super::Trail;
use super::routing::is_outward;
use super::trail::Observer;
use crate::policy::Rulebook;
use crate::protocol::*;
use enumset::EnumSet;

/// O1.
#[inline]
pub fn action(
    policy: &Rulebook,
    outcome: Outcome,
    stop: Option<SafeStop>,
    intent: Intent,
    confidence: Confidence,
) -> Action {
    let is_sure = confidence == Confidence::High;
    let if_published = either(is_sure, Action::Publish, Action::PublishWithCaveats);
    let if_kept = either(is_sure & (outcome == Outcome::NeedsHumanReview), Action::Warn, Action::LogOnly);
    let is_published = (outcome == Outcome::Ok) & is_outward(policy, intent);
    either(stop.is_some(), Action::SafeStop, either(is_published, if_published, if_kept))
}

/// O2: whether Telegram hears of a case that reached the gate.
#[inline]
pub fn notifies(outcome: Outcome, reasons: EnumSet<Reason>) -> bool {
    (outcome == Outcome::Blocked) | !reasons.is_empty()
}

/// X6.
pub(super) fn notifies_of_error(policy: &Rulebook, trail: &mut Trail<impl Observer>) -> bool {
    trail.used_if(policy.hardening.notify_on_error, Rule::X6);
    policy.hardening.notify_on_error
}

/// O2: where a released answer goes.
#[inline]
pub fn destinations(
    policy: &Rulebook,
    intent: Intent,
    gi: Score,
    flags: EnumSet<Flag>,
    patch: bool,
) -> EnumSet<Channel> {
    let is_unfit = (gi < policy.output.substack_from) | flags.contains(Flag::Flagged);
    policy.output.channels[intent] - only_if(is_unfit, Channel::Substack) - only_if(!patch, Channel::Github)
}
