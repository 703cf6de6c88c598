//! The bodies of requests and replies. The OpenAPI document is made from these.

use crate::pipeline::Note;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::scenario::values::Millis;
use crate::trace::engines::{Output, Role, SentinelVerdict};
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

names! {
    /// `ok` is released. `rejected` can never be: it was refused, halted, or stopped with no call for a human.
    pub(crate) Status "status" { Ok = "ok", NeedsHumanReview = "needs_human_review", Rejected = "rejected" }
}

names! {
    /// An envelope's priority.
    pub(crate) Priority "priority" { Low = "low", Normal = "normal", High = "high" }
}

names! {
    /// A tool that an envelope allows.
    pub(crate) Tool "tool" { Search = "search", Code = "code", Math = "math", Browser = "browser" }
}

names! {
    /// An engine or the code agent, as the universal flow names them.
    pub(crate) Author "engine" {
        Claude = "claude", Openai = "openai", Gpt = "gpt", Antigravity = "antigravity", Gemini = "gemini",
        Deepseek = "deepseek", Echo = "echo", Codex = "codex",
    }
}

/// Text that is not empty.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("minLength" = 1))]
pub(crate) struct Prompt(pub String);

impl TryFrom<String> for Prompt {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        if text.is_empty() { Err("the prompt is empty") } else { Ok(Self(text)) }
    }
}

/// A request, or the universal flow's envelope. Other keys, such as `context` and `skipLedger`, change nothing.
#[derive(Clone, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Ask {
    pub prompt: Prompt,
    pub kind: Option<Kind>,
    pub risk: Option<Risk>,
    #[serde(alias = "tier")]
    pub dva_tier: Option<Tier>,
    pub intent: Option<Intent>,
    pub domain: Option<String>,
    pub priority: Option<Priority>,
    pub allowed_tools: Option<Vec<Tool>>,
    pub user_id: Option<String>,
}

impl Ask {
    pub fn new(prompt: Prompt) -> Self {
        Self {
            prompt,
            kind: None,
            risk: None,
            dva_tier: None,
            intent: None,
            domain: None,
            priority: None,
            allowed_tools: None,
            user_id: None,
        }
    }

    pub fn spec(&self) -> CaseSpec {
        let (prompt, domain) = (Some(self.prompt.0.clone()), self.domain.as_deref().map(domain_name));
        let request = RequestSpec {
            prompt,
            kind: self.kind,
            risk: self.risk,
            tier: self.dva_tier,
            intent: self.intent,
            domain,
        };
        CaseSpec { request: Some(request), ..CaseSpec::default() }
    }
}

macro_rules! replies {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Serialize, JsonSchema)]
        #[serde(rename_all = "camelCase")]
        pub(crate) struct $name { $($(#[$field_meta])* pub $field: $type),* }
    )+};
}

replies! {
    /// Why a request was not served.
    struct Problem {
        error: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        task_id: Option<String>,
    }

    struct Health {
        status: &'static str,
        version: &'static str,
    }

    struct Classified {
        classification: crate::policy::Classification,
        /// Null if the request asks for a tier that its kind does not allow.
        routing_plan: Option<RoutingPlan>,
    }

    struct RoutingPlan {
        dva_tier: Tier,
        gi_threshold: Score,
        require_consensus: bool,
        engines: Vec<Seat>,
    }

    struct Seat {
        engine: Engine,
        role: Role,
        #[serde(skip_serializing_if = "Option::is_none")]
        score: Option<Score>,
    }

    struct Deliberation {
        task_id: String,
        status: Status,
        kind: Option<Kind>,
        risk: Risk,
        /// The effective tier.
        dva_tier: Option<Tier>,
        routed_tier: Option<Tier>,
        gi_score: Option<Score>,
        gi_threshold: Option<Score>,
        require_consensus: bool,
        needs_human_review: bool,
        /// Those whose answers counted.
        engines: Vec<Seat>,
        /// Null unless the answer is released.
        answer: Option<String>,
        decision: Outcome,
        #[schemars(with = "Vec<Reason>")]
        reasons: EnumSet<Reason>,
        #[schemars(with = "Vec<Flag>")]
        flags: EnumSet<Flag>,
        #[schemars(with = "Vec<Channel>")]
        channels: EnumSet<Channel>,
    }

    /// One envelope's way through the universal flow.
    struct Flow {
        #[serde(flatten)]
        deliberation: Deliberation,
        broker: Aggregate,
        sentinels: SentinelVerdict,
        rules: Vec<Note>,
    }

    struct Aggregate {
        engines: BTreeMap<&'static str, Output>,
        routing_mode: &'static str,
        task_type: Option<Intent>,
        risk_profile: String,
    }

    struct Stats {
        total: u64,
        by_dva_tier: BTreeMap<&'static str, u64>,
        avg_gi_by_tier: BTreeMap<&'static str, Option<Score>>,
        by_decision: BTreeMap<&'static str, u64>,
        pending_reviews: usize,
        /// The oldest pending reviews that were let go, to keep memory bounded.
        dropped_reviews: u64,
    }

    struct PendingList {
        total: usize,
        /// The oldest thousand.
        pending: Vec<PendingReview>,
    }

    struct PendingReview {
        task_id: String,
        request: Ask,
        decision: Outcome,
        gi_score: Option<Score>,
        #[schemars(with = "Vec<Reason>")]
        reasons: EnumSet<Reason>,
    }

    struct Reviewed {
        task_id: String,
        action: Verdict,
        released: bool,
        answer: Option<String>,
        #[schemars(with = "Vec<Channel>")]
        channels: EnumSet<Channel>,
        /// The new task, after `rerun`.
        rerun: Option<Deliberation>,
    }

    struct Inbox {
        total: u64,
        /// The newest thousand, oldest first.
        messages: Vec<Message>,
    }

    struct Message {
        task_id: String,
        text: String,
    }

    /// What scripts and admin calls can change.
    #[derive(Clone, Copy)]
    struct Standing {
        halted: bool,
        /// The step and the virtual time at which faults' windows are read.
        step: u32,
        at: Millis,
    }

    /// Fixed when the server starts.
    #[derive(Clone, Copy)]
    struct BrokerSettings {
        #[schemars(with = "Vec<Engine>")]
        enabled_engines: EnumSet<Engine>,
        rate_limit_per_second: Option<u32>,
        /// Null if each tier has its own.
        safe_stop_mode: Option<StopMode>,
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Review {
    pub action: Verdict,
    /// For `edit`: the text to release.
    pub answer: Option<String>,
    /// For `rerun`: what to change.
    pub parameters: Option<Parameters>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameters {
    pub prompt: Option<Prompt>,
    pub kind: Option<Kind>,
    pub risk: Option<Risk>,
    pub dva_tier: Option<Tier>,
    pub intent: Option<Intent>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Clock {
    #[schemars(range(max = 65535))]
    #[serde(default, deserialize_with = "whole_number")]
    pub step: Option<std::num::NonZeroU16>,
    /// Virtual seconds since the start.
    #[schemars(range(max = 4_294_967_295u32))]
    #[serde(default, deserialize_with = "whole_number")]
    pub at_seconds: Option<u32>,
}

/// To JSON Schema, `5.0` is an integer too.
fn whole_number<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(
    from: D,
) -> Result<Option<T>, D::Error> {
    use serde::de::IntoDeserializer;
    let read = |number: f64| match number.fract() {
        0.0 => T::deserialize((number as i64).into_deserializer()),
        _ => T::deserialize(number.into_deserializer()),
    };
    Option::<f64>::deserialize(from)?.map(read).transpose()
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Candidates {
    /// An engine's last output counts.
    #[serde(alias = "engines")]
    pub outputs: Vec<Candidate>,
    pub envelope: Option<Ask>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Candidate {
    pub engine: Author,
    pub answer: String,
    /// The mock engine scores an output that has none.
    pub score: Option<Score>,
}
