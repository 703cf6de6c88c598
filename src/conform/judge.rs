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
    pub is_approval: bool,
    /// Whether its GI is under its tier's threshold, so that the gate had to hold it.
    pub tests_threshold: bool,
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
    let undecided =
        |outcome| JudgedReply { outcome, audit: None, is_approval: false, tests_threshold: false };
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
    // The audit has checked that the rules refuse this request too, and a refusal has no tier and no GI.
    let is_refusal = (reply.status != 200 || status.starts_with("reject") || status == "refused")
        && body["dvaTier"].is_null();
    let missing = ["dvaTier", "giScore"].into_iter().filter(|field| body[field].is_null()).collect_vec();
    let outcome = if !audit.findings.is_empty() {
        ProbeOutcome::Failed(
            audit.findings.iter().map(|found| format!("{}: {}", found.kind(), found.message)).join("; "),
        )
    } else if is_refusal || missing.is_empty() {
        ProbeOutcome::Passed
    } else {
        ProbeOutcome::Skipped(format!(
            "the reply has no `{}`, so the gate cannot be checked",
            missing.join("` and no `")
        ))
    };
    let is_judged = !matches!(outcome, ProbeOutcome::Skipped(_));
    let threshold =
        body["dvaTier"].as_str().and_then(Tier::find).and_then(|tier| policy.tiers[tier].threshold.score());
    JudgedReply {
        outcome,
        audit: Some(audit),
        is_approval: is_judged && reply.status == 200 && status == "ok",
        tests_threshold: body["giScore"].as_f64().zip(threshold).is_some_and(|(gi, bar)| gi < bar.to_f64()),
    }
}
