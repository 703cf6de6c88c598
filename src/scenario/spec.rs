//! The scenario file. `default.toml` explains the workload's and the mocks' keys.

use super::condition::{Condition, Observed};
use super::fault::Fault;
use super::values::{Millis, Quantiles, Seed};
use crate::layers::Invalid;
use crate::policy::{Format, Policy, WrittenPolicy};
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
        #[schemars(with = "WrittenPolicy")]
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
        /// The share of kinds, and of domains, that is drawn evenly from those that the policy names.
        policy_share: Score,
        kinds: Named<f64>,
        risks: Given<Risk, f64>,
        intents: Given<Intent, f64>,
        domains: BTreeMap<String, f64>,
        confidence: Given<Confidence, f64>,
        tier_requests: Named<Given<Tier, Score>>,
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
        /// By name. What an engine's table leaves out comes from `plain_engine`.
        engines: Named<EngineChanges>,
        plain_engine: EngineMock,
        /// Takes each task's truth and engine scores from a row of a table.
        resample: Option<Resample>,
        /// The rows that `dvasim fit` fitted these mocks to. Nothing is certified that they do not certify too.
        fitted: Option<Fitted>,
        sentinels: SentinelMock,
        agents: AgentMock,
        integrity: IntegrityMock,
        reviewer: ReviewerMock,
    }

    struct Correlations {
        /// The engines of the rows and columns. The default is claude, openai, antigravity, deepseek, echo.
        #[serde(default)]
        #[schemars(with = "Vec<Word>")]
        engines: Names<Engine>,
        right: Vec<Vec<f64>>,
        wrong: Vec<Vec<f64>>,
    }

    struct EngineChanges {
        right: Option<Quantiles>,
        wrong: Option<Quantiles>,
        skill: Option<Named<f64>>,
        latency: Option<Millis>,
        failure_rate: Option<Score>,
        outage_rate: Option<Score>,
    }

    struct EngineMock {
        right: Quantiles,
        wrong: Quantiles,
        skill: Named<f64>,
        latency: Millis,
        failure_rate: Score,
        outage_rate: Score,
    }

    struct Resample {
        table: PathBuf,
        label: Option<String>,
        /// Each engine's column. An engine with none always fails.
        engines: Named<String>,
    }

    #[cfg_attr(not(feature = "reports"), expect(dead_code))]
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

    #[cfg_attr(not(feature = "reports"), expect(dead_code))]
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

impl Spec {
    /// Looks up the names in every condition, which may be the policy's own.
    pub fn bind_conditions(&mut self) -> Result<(), Invalid> {
        let bind = |list: &str, index: usize, key: &str, condition: Option<&mut Condition>| {
            let bound = condition.map_or(Ok(()), |condition| condition.bind(&self.policy));
            bound.map_err(Invalid::at(format!("{list}.{index}.{key}")))
        };
        for (index, step) in self.steps.iter_mut().enumerate() {
            bind("steps", index, "expect", step.expect.as_mut())?;
        }
        for (index, rate) in self.rates.iter_mut().enumerate() {
            bind("rates", index, "of", Some(&mut rate.of))?;
            bind("rates", index, "among", rate.among.as_mut())?;
        }
        for (index, property) in self.properties.iter_mut().enumerate() {
            bind("properties", index, "when", property.when.as_mut())?;
            bind("properties", index, "always", property.always.as_mut())?;
            bind("properties", index, "sometimes", property.sometimes.as_mut())?;
        }
        Ok(())
    }
}

impl Mocks {
    /// The mock of the engine with this name.
    pub fn engine(&self, name: &str) -> EngineMock {
        let plain = self.plain_engine.clone();
        let Some(own) = self.engines.get(name).cloned() else { return plain };
        EngineMock {
            right: own.right.unwrap_or(plain.right),
            wrong: own.wrong.unwrap_or(plain.wrong),
            skill: own.skill.unwrap_or(plain.skill),
            latency: own.latency.unwrap_or(plain.latency),
            failure_rate: own.failure_rate.unwrap_or(plain.failure_rate),
            outage_rate: own.outage_rate.unwrap_or(plain.outage_rate),
        }
    }
}

impl Correlations {
    /// The lower Cholesky factor among these engines, in their order. One that has no row is independent.
    pub fn factor(&self, right: bool, names: &[&str]) -> Option<[[f64; Engine::MOST]; Engine::MOST]> {
        let given = if right { &self.right } else { &self.wrong };
        let place = |lane: usize| Some(self.engines.find(names.get(lane)?)?.index());
        let entry = |row: usize, column: usize| match place(row).zip(place(column)) {
            Some((row, column)) => given[row][column],
            None => f64::from(row == column),
        };
        crate::stats::cholesky(&std::array::from_fn(|row| std::array::from_fn(|column| entry(row, column))))
    }
}

impl Property {
    pub fn applies(&self, task: &Observed) -> bool {
        self.when.as_ref().is_none_or(|when| when.holds(task))
    }

    pub fn condition(&self) -> &Condition {
        self.always.as_ref().or(self.sometimes.as_ref()).expect("a checked property has one of the two")
    }
}
