//! The bodies of replies. The OpenAPI document is made from these.

use super::requests::Envelope;
use crate::life::Life;
use crate::pipeline::Note;
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use crate::scenario::values::Millis;
use crate::trace::engines::{Output, Role, SentinelVerdict};
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

names! {
    /// `ok` is released. `rejected` can never be: it was refused, halted, or stopped with no call for a human.
    pub(crate) TaskStatus "status" { Ok = "ok", NeedsHumanReview = "needs_human_review", Rejected = "rejected" }
}

/// A decision in one sentence.
pub(crate) fn summary(decision: &Decision) -> String {
    let outcome = decision.outcome;
    match decision.scoring.zip(decision.tier) {
        Some((Scoring { gi, threshold, .. }, tier)) => format!(
            "{outcome} at {tier}, with GI {gi} against a threshold of {threshold}. Reasons: {}.",
            listed(decision.reasons)
        ),
        None if outcome == Outcome::Halted => {
            "halted: nothing is decided until a human resumes the system.".into()
        }
        None if outcome == Outcome::Refused => "refused: the request's kind does not allow that tier.".into(),
        None => format!("{outcome}: no engine answered."),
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

    /// With status 503 while the ledger cannot be written.
    struct Health {
        /// `ok` at /health, and `healthy` or `degraded` at the real broker's paths. Else `unhealthy`.
        status: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        service: &'static str,
        version: &'static str,
        halted: bool,
        enabled_engines: Vec<Word>,
        total_engines: usize,
        /// Virtual time.
        timestamp: String,
    }

    struct EngineList {
        engines: Vec<EngineProfile>,
    }

    struct EngineProfile {
        id: Word,
        cognitive_class: String,
        enabled: bool,
        /// Its weight in FULL's consensus.
        weight: Score,
        tiers: Vec<Tier>,
    }

    struct Classified {
        classification: KindAndRisk,
        task: ClassifiedTask,
        /// Null if the request asks for a tier that its kind does not allow.
        routing_plan: Option<RoutingPlan>,
    }

    struct KindAndRisk {
        kind: Word,
        risk: Risk,
        confidence: Score,
    }

    struct ClassifiedTask {
        prompt: String,
        kind: Word,
        risk: Risk,
    }

    struct RoutingPlan {
        dva_tier: Tier,
        gi_threshold: Score,
        require_consensus: bool,
        engines: Vec<Seat>,
    }

    struct Seat {
        /// The same as `engine`, under the name that the real broker uses on the route.
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<Word>,
        #[serde(skip_serializing_if = "Option::is_none")]
        engine_id: Option<Word>,
        engine: Word,
        role: Role,
        #[serde(skip_serializing_if = "Option::is_none")]
        score: Option<Score>,
        #[serde(skip_serializing_if = "Option::is_none")]
        latency_ms: Option<u32>,
    }

    struct Deliberation {
        task_id: String,
        status: TaskStatus,
        prompt: String,
        kind: Option<Word>,
        risk: Risk,
        /// The effective tier.
        dva_tier: Option<Tier>,
        routed_tier: Option<Tier>,
        gi_score: Option<Score>,
        gi_threshold: Option<Score>,
        require_consensus: bool,
        needs_human_review: bool,
        consensus_summary: String,
        /// Those whose answers counted.
        engines: Vec<Seat>,
        /// Null unless the answer is released.
        answer: Option<String>,
        decision: Outcome,
        #[schemars(with = "Vec<Reason>")]
        reasons: EnumSet<Reason>,
        #[schemars(with = "Vec<Flag>")]
        flags: EnumSet<Flag>,
        /// Those that were reached.
        #[schemars(with = "Vec<Channel>")]
        channels: EnumSet<Channel>,
        /// Always false: there is no cache in front of the gate.
        cache_hit: bool,
        /// The id under which the ledger has the decision.
        #[serde(skip_serializing_if = "Option::is_none")]
        ledger_tx_id: Option<String>,
        /// Virtual time.
        duration_ms: u64,
    }

    /// A deliberation with the further names that clients of /v1/deliberate read.
    struct GeneralDeliberation {
        #[serde(flatten)]
        deliberation: Deliberation,
        deliberation_id: String,
        final_answer: Option<String>,
        routing_mode: &'static str,
        sentinels: Vec<SentinelScore>,
        #[serde(flatten)]
        snake_case: SnakeCaseNames,
        success: bool,
        data: FlowData,
    }

    #[derive(Clone)]
    struct SentinelScore {
        sentinel: Sentinel,
        mii_score: Option<Score>,
    }

    /// What the real broker's workflow sketches read.
    struct FlowData {
        deliberation_id: String,
        decision: TaskStatus,
        gi_score: Option<Score>,
        summary: String,
        answer: Option<String>,
        engine: Option<Word>,
        routing_mode: &'static str,
        task_type: Option<Intent>,
        sentinels: Vec<SentinelScore>,
    }

    /// One envelope's way through the universal flow.
    struct Flow {
        #[serde(flatten)]
        deliberation: Deliberation,
        broker: Aggregate,
        sentinels: SentinelVerdict,
        rules: Vec<Note>,
    }

    /// What /v1/consensus takes.
    struct Aggregate {
        engines: BTreeMap<String, Output>,
        routing_mode: &'static str,
        task_type: Option<Intent>,
        risk_profile: String,
        routed_tier: Option<Tier>,
        envelope: Envelope,
    }

    struct Stats {
        total: u64,
        by_dva_tier: BTreeMap<&'static str, u64>,
        avg_gi_by_tier: BTreeMap<&'static str, Option<Score>>,
        by_decision: BTreeMap<&'static str, u64>,
        pending_reviews: usize,
    }

    struct PendingList {
        total: usize,
        /// The oldest thousand.
        pending: Vec<PendingReview>,
    }

    struct PendingReview {
        task_id: String,
        request: Envelope,
        decision: Outcome,
        gi_score: Option<Score>,
        #[schemars(with = "Vec<Reason>")]
        reasons: EnumSet<Reason>,
    }

    /// What has become of a task so far.
    #[derive(Clone)]
    struct TaskReport {
        task_id: String,
        /// `ok` once it is released, by the gate or by a human.
        status: TaskStatus,
        decision: Outcome,
        dva_tier: Option<Tier>,
        gi_score: Option<Score>,
        #[schemars(with = "Vec<Reason>")]
        reasons: EnumSet<Reason>,
        requester: Option<String>,
        /// The human's verdict.
        action: Option<Verdict>,
        reviewer: Option<String>,
        released: bool,
        /// Null unless it is released.
        answer: Option<String>,
        /// Every channel that was reached.
        #[schemars(with = "Vec<Channel>")]
        channels: EnumSet<Channel>,
        /// Those that were down.
        #[schemars(with = "Vec<Channel>")]
        missed_channels: EnumSet<Channel>,
    }

    /// The real broker's wrapper.
    struct WrappedReport {
        success: bool,
        data: TaskReport,
    }

    struct Reviewed {
        task_id: String,
        action: Verdict,
        reviewer: Option<String>,
        released: bool,
        answer: Option<String>,
        /// Those that this verdict reached.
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
    #[derive(Clone)]
    struct BrokerSettings {
        enabled_engines: Vec<Word>,
        /// The most decisions in one window.
        rate_limit: Option<u32>,
        rate_window_seconds: u64,
        /// The limit, if the window is one second.
        rate_limit_per_second: Option<u32>,
        /// Null unless every tier has the same.
        safe_stop_mode: Option<StopMode>,
    }
}

#[derive(Serialize, JsonSchema)]
pub(crate) struct SnakeCaseNames {
    pub deliberation_id: String,
    pub gi_score: Option<Score>,
    pub routing_mode: &'static str,
    pub duration_ms: u64,
}

impl Standing {
    pub const START: Self = Self { halted: false, step: 1, at: Millis(0) };

    /// Readings move no state here, or one request's answer would depend on those before it.
    pub fn state(self) -> State {
        if self.halted { State::Halted } else { State::Stable }
    }
}

impl TaskStatus {
    pub fn of(decision: &Decision, life: &Life) -> Self {
        if life.is_released() {
            Self::Ok
        } else if life.is_held() && decision.awaits_review() {
            // The list of reviews shows it even if Telegram was down.
            Self::NeedsHumanReview
        } else {
            Self::Rejected
        }
    }
}
