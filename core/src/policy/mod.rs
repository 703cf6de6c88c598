//! The policy: every number and table that the rules use. `default.toml` documents each key.

mod check;
mod classifier;
mod engines;
mod values;

pub use check::{Invalid, require};
pub use classifier::{Classification, Classifier};
pub use engines::{Classes, Keyed, Roster};
pub use values::{Bar, ByDomain, Format};

use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The documented protocol, as a policy file.
pub const DOCUMENTED: &str = include_str!("default.toml");

/// Declares a table of settings whose keys are all known.
macro_rules! settings {
    ($($(#[$meta:meta])* $visibility:vis struct $name:ident {
        $($(#[$field_meta:meta])* $field:ident: $type:ty),* $(,)?
    })+) => {$(
        #[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
        $(#[$meta])*
        #[serde(deny_unknown_fields, expecting = "a table of settings")]
        $visibility struct $name {
            $($(#[$field_meta])* pub $field: $type),*
        }
    )+};
}

use settings;

/// Every number and table of the protocol. The default is the protocol as documented.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "WrittenPolicy")]
#[non_exhaustive]
pub struct Rulebook {
    pub format: Format,
    pub engines: Names<Engine>,
    /// The keys of `routing.kinds`.
    #[serde(skip)]
    pub kinds: Names<Kind>,
    pub routing: Routing,
    pub integrity: IntegrityRules,
    pub tiers: EnumMap<Tier, TierRules>,
    pub consensus: Consensus,
    pub gate: Gate,
    pub safe_stop: SafeStopRules,
    pub review: Review,
    pub output: Output,
    pub hardening: Hardening,
    pub classifier: Classifier,
}

settings! {
    /// A policy as read, before its names are looked up and its values checked against each other.
    #[schemars(rename = "Policy")]
    pub struct WrittenPolicy {
        format: Format,
        #[serde(default)]
        #[schemars(with = "Vec<Word>")]
        engines: Names<Engine>,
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

    pub struct Routing {
        #[schemars(with = "Vec<Intent>")]
        inward_intents: EnumSet<Intent>,
        #[schemars(with = "Given<Tier, Intent>")]
        signal_intents: EnumMap<Tier, Intent>,
        #[schemars(with = "Named<KindRoute>")]
        kinds: Keyed<Kind, KindRoute>,
        #[schemars(with = "Given<Risk, Given<Confidence, Tier>>")]
        signals: EnumMap<Risk, EnumMap<Confidence, Tier>>,
    }

    pub struct KindRoute {
        default: Tier,
        #[serde(default)]
        #[schemars(with = "Vec<Tier>")]
        allowed: EnumSet<Tier>,
    }

    pub struct IntegrityRules {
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

    pub struct TierRules {
        threshold: Bar,
        #[schemars(with = "BTreeMap<String, Bar>")]
        domains: ByDomain<Bar>,
        #[serde(default)]
        #[schemars(with = "Vec<Word>")]
        engines: Roster,
        #[schemars(with = "Vec<Agent>")]
        agents: EnumSet<Agent>,
        agents_min: usize,
        #[schemars(with = "Vec<Risk>")]
        consensus_risks: EnumSet<Risk>,
        safe_stop: StopMode,
    }

    pub struct Consensus {
        #[schemars(with = "Named<Score>")]
        weights: Keyed<Engine, Score>,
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
        #[schemars(with = "Named<Word>")]
        classes: Classes,
    }

    pub struct Gate {
        lattice_step: Score,
        harm_review: Score,
        harm_flag: Score,
        publish: Score,
        code: Score,
        #[schemars(with = "BTreeMap<String, Score>")]
        domains: ByDomain<Score>,
    }

    pub struct SafeStopRules {
        enabled: bool,
        low_confidence_high_stakes: bool,
        #[schemars(with = "Vec<Risk>")]
        high_stakes: EnumSet<Risk>,
        velocity_max: Velocity,
        gi_floor: Score,
        #[schemars(with = "Given<Trigger, StopAction>")]
        actions: EnumMap<Trigger, StopAction>,
    }

    pub struct Review {
        hive_critical: bool,
        #[schemars(with = "Vec<Tier>")]
        high_risk_tiers: EnumSet<Tier>,
        #[serde(deserialize_with = "values::lower_case")]
        high_risk_domains: Vec<String>,
        deploy: bool,
    }

    pub struct Output {
        substack_from: Score,
        ledger: bool,
        #[schemars(with = "Given<Intent, Vec<Channel>>")]
        channels: EnumMap<Intent, EnumSet<Channel>>,
    }

    pub struct Hardening {
        review_engine_failure: bool,
        review_downgrade: bool,
        refuse_lower_tier: bool,
        review_high_risk_at_hive: bool,
        absolute_dissent: bool,
        notify_on_error: bool,
    }
}

impl WrittenPolicy {
    /// Its tables are not yet lined up with its engines and kinds.
    fn into_rulebook(self) -> Rulebook {
        Rulebook {
            format: self.format,
            engines: self.engines,
            kinds: Names::default(),
            routing: self.routing,
            integrity: self.integrity,
            tiers: self.tiers,
            consensus: self.consensus,
            gate: self.gate,
            safe_stop: self.safe_stop,
            review: self.review,
            output: self.output,
            hardening: self.hardening,
            classifier: self.classifier,
        }
    }
}

impl Default for Rulebook {
    fn default() -> Self {
        static PARSED: std::sync::LazyLock<Rulebook> =
            std::sync::LazyLock::new(|| toml::from_str(DOCUMENTED).expect("the documented policy is valid"));
        PARSED.clone()
    }
}

impl Rulebook {
    /// Every domain that the policy treats specially, in name order.
    pub fn domains(&self) -> std::collections::BTreeSet<&str> {
        let by_tier = self.tiers.values().flat_map(|tier| tier.domains.0.keys());
        by_tier
            .chain(self.gate.domains.0.keys())
            .chain(&self.review.high_risk_domains)
            .map(String::as_str)
            .collect()
    }

    /// The hardening rules that are switched on.
    pub fn hardening_rules(&self) -> EnumSet<Rule> {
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
