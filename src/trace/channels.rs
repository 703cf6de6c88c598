//! What each mock channel is sent.

use crate::protocol::name::listed;
use crate::protocol::*;

pub(crate) fn message(channel: Channel, decision: &Decision, human: Option<Verdict>) -> String {
    let (gi, output) = (listed(decision.gi()), decision.tier.map_or("output", super::output_kind));
    let caveats = if decision.action == Action::PublishWithCaveats { ", with caveats" } else { "" };
    let cleared = human.map_or(String::new(), |verdict| format!(", after a human's {verdict}"));
    match channel {
        Channel::Telegram if decision.outcome == Outcome::Halted => {
            "The system is halted, and waits for a human to resume it.".into()
        }
        Channel::Telegram => {
            format!("Please look: {} with GI {gi}, reasons {}.", decision.outcome, listed(decision.reasons))
        }
        Channel::Substack => format!("Post published: {output}, GI {gi}{caveats}{cleared}."),
        Channel::Discord => format!("Update: {output}, GI {gi}{caveats}{cleared}."),
        Channel::Github => format!(
            "Pull request opened with diff and tests{cleared}. Labels: gi:{gi}, sentinels:atlas+aurea+eve, awaiting-human-review."
        ),
        Channel::Livepatch => format!("Patch deployed, GI {gi}{cleared}."),
        Channel::Labs => format!("New reflection for the labs, GI {gi}{cleared}."),
    }
}
