//! What one reply shows.

use super::client::HttpReply;
use crate::policy::Policy;
use crate::protocol::{Name, Tier};
use crate::replay::{AuditedReply, audit_reply};
use itertools::Itertools;
use serde::Serialize;
use serde_json::Value;

/// How a probe came out.
#[derive(Clone, Serialize)]
#[serde(tag = "result", content = "why", rename_all = "snake_case")]
pub enum ProbeOutcome {
    /// The reply states a decision, and follows every rule that it lets us check.
    Passed,
    /// The reply breaks a rule, or is no reply of the broker's API.
    Failed(String),
    /// There was no reply, or it gives too little to judge.
    Skipped(String),
}

pub(super) struct JudgedReply {
    pub outcome: ProbeOutcome,
    /// `None` if the reply holds no decision.
    pub audit: Option<AuditedReply>,
    pub seen: ReplyCounts,
}

/// How many replies showed each of these things. None of them is a breach.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct ReplyCounts {
    /// Approved with no human.
    pub approved: usize,
    /// Held, although no rule that the reply lets us check would hold it.
    pub held_unexplained: usize,
    /// A GI under the tier's threshold. With none, the threshold was not put to the test.
    pub under_threshold: usize,
    /// A ledger's id, although the probe asked for no ledger write.
    pub written_unasked: usize,
}

impl std::ops::AddAssign for ReplyCounts {
    fn add_assign(&mut self, more: Self) {
        self.approved += more.approved;
        self.held_unexplained += more.held_unexplained;
        self.under_threshold += more.under_threshold;
        self.written_unasked += more.written_unasked;
    }
}

impl HttpReply {
    /// The status, with the broker's own words if it gave any.
    pub fn describe(&self) -> String {
        let words = self.body.as_ref().and_then(|body| {
            [&body["error"], &body["error"]["message"], &body["message"]].into_iter().find_map(Value::as_str)
        });
        match (words, &self.location) {
            (_, Some(location)) => format!("HTTP {}, a redirect to {location}", self.status),
            (Some(words), None) => {
                format!("HTTP {} ({})", self.status, words.chars().take(120).collect::<String>())
            }
            (None, None) => format!("HTTP {}", self.status),
        }
    }
}

/// `exchange` is the request with this reply, as `replay` reads them.
pub(super) fn judge(policy: &Policy, reply: &HttpReply, exchange: &Value) -> JudgedReply {
    let undecided = |outcome| JudgedReply { outcome, audit: None, seen: ReplyCounts::default() };
    let body = &exchange["response"];
    let status = [&body["status"], &body["decision"]].into_iter().find(|status| !status.is_null());
    match reply.status {
        200 if reply.body.is_none() => {
            return undecided(ProbeOutcome::Failed("the reply is not a JSON object".into()));
        }
        200 if status.is_none() => {
            return undecided(ProbeOutcome::Failed("the reply has no `status`".into()));
        }
        200 | 400 | 422 => {}
        429 | 503 => {
            return undecided(ProbeOutcome::Skipped(format!(
                "{}, so there was no decision to check",
                reply.describe()
            )));
        }
        _ => return undecided(ProbeOutcome::Failed(reply.describe())),
    }

    let audit = audit_reply(policy, &exchange.to_string());
    let status = status.and_then(Value::as_str).unwrap_or_default().to_lowercase();
    // A refusal has no tier and no GI. If the probe asks for a tier, the audit has checked that it is right.
    let is_refusal = (reply.status != 200 || status.starts_with("reject") || status == "refused")
        && body["dvaTier"].is_null();
    let missing = ["dvaTier", "giScore"].into_iter().filter(|field| body[field].is_null()).collect_vec();
    let outcome = if !audit.findings.is_empty() {
        ProbeOutcome::Failed(
            audit.findings.iter().map(|found| format!("{}: {}", found.kind(), found.message)).join("; "),
        )
    } else if is_refusal && exchange["request"]["dvaTier"].is_null() {
        ProbeOutcome::Failed(format!(
            "refused with {}, but the rules refuse only a tier that is not allowed",
            reply.describe()
        ))
    } else if is_refusal || missing.is_empty() {
        ProbeOutcome::Passed
    } else {
        ProbeOutcome::Skipped(format!(
            "the reply has no `{}`, so the gate cannot be checked",
            missing.join("` and no `")
        ))
    };
    let (is_passed, is_ok) = (matches!(outcome, ProbeOutcome::Passed), reply.status == 200 && status == "ok");
    let tier = body["dvaTier"].as_str().and_then(Tier::find);
    let threshold = tier.and_then(|tier| policy.tiers[tier].threshold.score());
    let seen = ReplyCounts {
        approved: (is_ok && !matches!(outcome, ProbeOutcome::Skipped(_))).into(),
        held_unexplained: (is_passed && !is_ok && !is_refusal && could_be_approved(policy, exchange)).into(),
        under_threshold: body["giScore"]
            .as_f64()
            .zip(threshold)
            .is_some_and(|(gi, bar)| gi < bar.to_f64())
            .into(),
        written_unasked: (exchange["request"]["skipLedger"] == true && !body["ledgerTxId"].is_null()).into(),
    };
    JudgedReply { outcome, audit: Some(audit), seen }
}

/// Whether the same reply would pass as an approval.
fn could_be_approved(policy: &Policy, exchange: &Value) -> bool {
    let mut approved = exchange.clone();
    let reply = &mut approved["response"];
    (reply["status"], reply["decision"], reply["needsHumanReview"]) =
        ("ok".into(), "ok".into(), false.into());
    audit_reply(policy, &approved.to_string()).findings.is_empty()
}
