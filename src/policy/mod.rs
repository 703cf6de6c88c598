//! The policy: every number and table that the rules use. `default.toml` documents each key.

mod classifier;
pub(crate) mod sources;
mod values;

pub(crate) use classifier::{Classification, Classifier};
pub use sources::Override;
pub(crate) use values::{Bar, ByDomain, Format, Roster};

use crate::layers::{Invalid, require};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Declares a table of settings whose keys are all known.
macro_rules! settings {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)?
    })+) => {$(
        $(#[$meta])*
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields, expecting = "a table of settings")]
        $visibility struct $name {
            $($(#[$field_meta])* pub(crate) $field: $type),*
        }
    )+};
}

pub(crate) use settings;

settings! {
    /// Every number and table of the protocol. The default is the protocol as documented.
    pub struct Policy {
        format: Format,
        routing: Routing,
        integrity: IntegrityRules,
        #[schemars(with = "Given<Tier, TierRules>")]
        tiers: EnumMap<Tier, TierRules>,
        consensus: Consensus,
        gate: Gate,
        safe_stop: SafeStopRules,
        review: Review,
        output: Output,
        hardening: Hardening,
        classifier: Classifier,
    }

    pub(crate) struct Routing {
        #[schemars(with = "Vec<Intent>")]
        inward_intents: EnumSet<Intent>,
        #[schemars(with = "Given<Tier, Intent>")]
        signal_intents: EnumMap<Tier, Intent>,
        #[schemars(with = "Given<Kind, KindRoute>")]
        kinds: EnumMap<Kind, KindRoute>,
        #[schemars(with = "Given<Risk, Given<Confidence, Tier>>")]
        signals: EnumMap<Risk, EnumMap<Confidence, Tier>>,
    }

    pub(crate) struct KindRoute {
        default: Tier,
        #[schemars(with = "Vec<Tier>")]
        allowed: EnumSet<Tier>,
    }

    pub(crate) struct IntegrityRules {
        #[schemars(with = "Given<Component, Score>")]
        weights: Components,
        fast_from: Score,
        reflection_from: Score,
        arbitration_from: Score,
        #[schemars(with = "Vec<Risk>")]
        reflect_risks: EnumSet<Risk>,
        #[schemars(with = "Vec<Alert>")]
        reflect_alerts: EnumSet<Alert>,
        drift_warning: Score,
        drift_critical: Score,
    }

    pub(crate) struct TierRules {
        threshold: Bar,
        #[schemars(with = "BTreeMap<String, Bar>")]
        domains: ByDomain<Bar>,
        #[schemars(with = "Vec<Engine>")]
        engines: Roster,
        #[schemars(with = "Vec<Agent>")]
        agents: EnumSet<Agent>,
        agents_min: usize,
        #[schemars(with = "Vec<Risk>")]
        consensus_risks: EnumSet<Risk>,
        safe_stop: StopMode,
    }

    pub(crate) struct Consensus {
        #[schemars(with = "Given<Engine, Score>")]
        weights: EnumMap<Engine, Score>,
        dissent_penalty: Score,
        hive_min_share: Score,
        lite_retry: bool,
        full_answers_min: usize,
        degraded_discount: Score,
        hive_answers_min: usize,
        dissent_gap: Score,
        answers_min: usize,
        full_required: bool,
        hive_agree_min: usize,
        hive_classes_min: usize,
        #[schemars(with = "Given<Engine, Class>")]
        classes: EnumMap<Engine, Class>,
    }

    pub(crate) struct Gate {
        lattice_step: Score,
        harm_review: Score,
        harm_flag: Score,
        publish: Score,
        code: Score,
        #[schemars(with = "BTreeMap<String, Score>")]
        domains: ByDomain<Score>,
    }

    pub(crate) struct SafeStopRules {
        enabled: bool,
        low_confidence_high_stakes: bool,
        #[schemars(with = "Vec<Risk>")]
        high_stakes: EnumSet<Risk>,
        velocity_max: Velocity,
        gi_floor: Score,
        #[schemars(with = "Given<Trigger, StopAction>")]
        actions: EnumMap<Trigger, StopAction>,
    }

    pub(crate) struct Review {
        hive_critical: bool,
        #[schemars(with = "Vec<Tier>")]
        high_risk_tiers: EnumSet<Tier>,
        #[serde(deserialize_with = "values::lower_case")]
        high_risk_domains: Vec<String>,
        deploy: bool,
    }

    pub(crate) struct Output {
        substack_from: Score,
        ledger: bool,
        #[schemars(with = "Given<Intent, Vec<Channel>>")]
        channels: EnumMap<Intent, EnumSet<Channel>>,
    }

    pub(crate) struct Hardening {
        review_engine_failure: bool,
        review_downgrade: bool,
        refuse_lower_tier: bool,
        review_high_risk_at_hive: bool,
        absolute_dissent: bool,
        notify_on_error: bool,
    }
}

impl Policy {
    /// Checks what no single value can.
    pub(crate) fn check(&self) -> Result<(), Invalid> {
        let IntegrityRules { weights, fast_from, reflection_from, arbitration_from, .. } = &self.integrity;
        for (table, weights) in
            [("integrity", weights.as_slice()), ("consensus", self.consensus.weights.as_slice())]
        {
            let sum: u64 = weights.iter().map(|weight| weight.nanos()).sum();
            let cause = format!("the weights sum to {}, and must sum to 1", sum as f64 / 1e9);
            require(sum == Score::SCALE, format!("policy.{table}.weights"), cause)?;
        }
        require(
            arbitration_from <= reflection_from && reflection_from <= fast_from,
            "policy.integrity",
            "the bands must be in order: arbitration_from, reflection_from, fast_from",
        )?;
        let in_order = self.integrity.drift_warning <= self.integrity.drift_critical;
        require(in_order, "policy.integrity", "drift_warning must not be above drift_critical")
    }

    /// A prompt's kind and risk.
    pub(crate) fn classify(&self, prompt: &str) -> (Kind, Risk) {
        let found = self.classifier.classify(prompt, &self.routing);
        (found.kind, found.risk)
    }

    /// The hardening rules that are switched on.
    pub(crate) fn hardening_rules(&self) -> EnumSet<Rule> {
        let on = &self.hardening;
        set_of([
            (Rule::X1, on.review_engine_failure),
            (Rule::X2, on.review_downgrade),
            (Rule::X3, on.refuse_lower_tier),
            (Rule::X4, on.review_high_risk_at_hive),
            (Rule::X5, on.absolute_dissent),
            (Rule::X6, on.notify_on_error),
        ])
    }
}

/// The members whose condition holds. It has no branches, which the hot path could not predict.
#[inline(always)]
pub(crate) fn set_of<T: enumset::EnumSetType>(members: impl IntoIterator<Item = (T, bool)>) -> EnumSet<T> {
    let with = |set, (member, holds)| {
        set | std::hint::select_unpredictable(holds, EnumSet::only(member), EnumSet::empty())
    };
    members.into_iter().fold(EnumSet::empty(), with)
}
