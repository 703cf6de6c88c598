//! The scenario file. `default.toml` explains the workload's and the mocks' keys.

use super::condition::{Condition, Observed};
use super::fault::Fault;
use super::values::{Millis, Quantiles, Seed};
use crate::policy::{Format, Policy};
use crate::protocol::*;
use enum_map::EnumMap;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::PathBuf;

macro_rules! tables {
    ($($(#[$meta:meta])* struct $name:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)? })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "a table of settings")]
        pub(crate) struct $name { $($(#[$field_meta])* pub $field: $type),* }
    )+};
}

tables! {
    /// A dvasim scenario.
    struct Spec {
        #[serde(rename = "format")]
        _format: Format,
        /// What the scenario shows.
        #[serde(rename = "description")]
        _description: Option<String>,
        seed: Seed,
        /// How many tasks to simulate. With steps, the default is one run.
        decisions: Option<u64>,
        /// Whether `dvasim test` compares a snapshot. The default is true.
        snapshot: Option<bool>,
        workload: Workload,
        mocks: Mocks,
        policy: Policy,
        #[serde(default)]
        steps: Vec<Step>,
        #[serde(default)]
        faults: Vec<Fault>,
        #[serde(default)]
        rates: Vec<Rate>,
        #[serde(default)]
        properties: Vec<Property>,
        learn: Learn,
    }

    struct Workload {
        /// Tasks in one run. The default is the script's length or, with no steps, 20.
        steps_per_run: Option<u32>,
        arrival_gap: Millis,
        regular_arrivals: bool,
        wrong_rate: Score,
        signal_rate: Score,
        tier_request_rate: Score,
        viral_rate: Score,
        kinds: Given<Kind, f64>,
        risks: Given<Risk, f64>,
        intents: Given<Intent, f64>,
        domains: BTreeMap<String, f64>,
        confidence: Given<Confidence, f64>,
        tier_requests: Given<Kind, Given<Tier, Score>>,
        #[schemars(with = "Given<Alert, Score>")]
        alerts: EnumMap<Alert, Score>,
    }

    struct Mocks {
        correlation: Score,
        /// The engines' latent correlations by truth, in place of `correlation`.
        correlations: Option<Correlations>,
        run_spread: Score,
        timeout: Millis,
        retry_backoff: Millis,
        latency_spread: Score,
        service_latency: Millis,
        patch_failure_rate: Score,
        harm: Quantiles,
        #[schemars(with = "Given<Engine, EngineMock>")]
        engines: EnumMap<Engine, EngineMock>,
        /// Takes each task's truth and engine scores from a row of a table.
        resample: Option<Resample>,
        /// The rows that `dvasim fit` fitted these mocks to. Nothing is certified that they do not certify too.
        fitted: Option<Fitted>,
        sentinels: SentinelMock,
        agents: AgentMock,
        integrity: IntegrityMock,
        reviewer: ReviewerMock,
    }

    /// Rows and columns are claude, openai, antigravity, deepseek, echo.
    struct Correlations {
        right: [[f64; 5]; 5],
        wrong: [[f64; 5]; 5],
    }

    struct EngineMock {
        right: Quantiles,
        wrong: Quantiles,
        skill: Given<Kind, f64>,
        latency: Millis,
        failure_rate: Score,
        outage_rate: Score,
    }

    struct Resample {
        table: PathBuf,
        label: Option<String>,
        /// Each engine's column. An engine with none always fails.
        engines: Given<Engine, String>,
    }

    struct Fitted {
        rows: u64,
        /// A table with a column for each engine, named for it. Release 0.1.0 kept none.
        table: Option<PathBuf>,
        sha256: Option<String>,
        #[serde(default)]
        engines: Vec<String>,
    }

    struct SentinelMock {
        right: Quantiles,
        wrong: Quantiles,
        failure_rate: Score,
    }

    struct AgentMock {
        failure_rate: Score,
        signal_levels: [f64; 6],
    }

    struct IntegrityMock {
        checks: std::num::NonZeroU8,
        violation_rate: Score,
        similarity_min: Score,
        memory_delta_max: Score,
        memory_threshold: Score,
        reasoning_fault_max: Score,
        vote_min: Score,
        reflection_gain: Score,
        #[schemars(with = "Given<Component, Score>")]
        healthy: Components,
        monitor_every: Millis,
    }

    struct ReviewerMock {
        delay: Millis,
        error_rate: Score,
        edit_rate: Score,
        rerun_rate: Score,
        absent_rate: Score,
        capacity: u32,
        resume_every: Millis,
    }

    struct Learn {
        cycles: u32,
        runs: u64,
        apply: bool,
    }

    /// A scripted task. What it pins wins over the mocks and the faults.
    struct Step {
        name: Option<String>,
        /// Its number in the run, from 1. The default is the next one.
        step: Option<u32>,
        /// How many tasks in a row it stands for.
        repeat: Option<u32>,
        /// When it arrives. The clock never goes back.
        at: Option<Millis>,
        /// A human ends any halt just before it.
        #[serde(default)]
        resume: bool,
        #[serde(default)]
        case: CaseSpec,
        /// What the actors answer if the human asks for a rerun.
        #[serde(default)]
        rerun: CaseSpec,
        expect: Option<Condition>,
    }

    /// A share that must lie in a range, with 99% confidence.
    struct Rate {
        name: String,
        of: Condition,
        among: Option<Condition>,
        between: [Score; 2],
    }

    /// Something that holds for every task, or for at least one.
    struct Property {
        name: String,
        when: Option<Condition>,
        always: Option<Condition>,
        sometimes: Option<Condition>,
    }
}

/// The keys of the schema that loading removes before the rest is read.
#[derive(JsonSchema)]
#[schemars(title = "dvasim scenario", deny_unknown_fields)]
#[expect(dead_code, reason = "only its schema is used")]
struct File {
    /// A scenario file, or `builtin:quiet`, whose settings this one starts from.
    extends: Option<String>,
    #[schemars(rename = "$schema")]
    schema: Option<String>,
    #[schemars(flatten)]
    spec: Spec,
}

/// The JSON Schema of a scenario file, for editors.
pub(crate) fn schema() -> serde_json::Value {
    let mut schema = schemars::generate::SchemaSettings::draft07()
        .into_generator()
        .into_root_schema_for::<File>()
        .to_value();
    schema["required"] = serde_json::json!([]);
    let extends = schema["properties"]["extends"].clone();
    schema["definitions"]["Policy"]["properties"]["extends"] = extends;
    schema["properties"]["policy"] =
        serde_json::json!({"anyOf": [{"type": "string"}, {"$ref": "#/definitions/Policy"}]});
    // Every other table is laid over the defaults, so a file may leave out any of its keys.
    let whole = ["Fault", "Rate", "Property", "Signal", "Resample", "Correlations"];
    for (name, table) in schema["definitions"].as_object_mut().into_iter().flatten() {
        if let Some(table) = table.as_object_mut().filter(|_| !whole.contains(&name.as_str())) {
            table.remove("required");
        }
    }
    schema
}

impl Property {
    pub fn applies(&self, task: &Observed) -> bool {
        self.when.as_ref().is_none_or(|when| when.holds(task))
    }

    pub fn condition(&self) -> &Condition {
        self.always.as_ref().or(self.sometimes.as_ref()).expect("a checked property has one of the two")
    }
}
