//! Where a policy comes from: the defaults, files that extend each other, and `DVA_*` variables.

use super::Policy;
use crate::error::{Error, Result};
use crate::layers::{self, Document, Layers};
use crate::protocol::Rule;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use toml::{Table, Value};

pub(crate) const DEFAULT: &str = include_str!("default.toml");
pub(crate) const BUILT_IN: [(&str, &str); 2] =
    [("default", DEFAULT), ("hardened", include_str!("hardened.toml"))];
const EXTENDS_DEPTH_MAX: usize = 16;

/// The specification's variables, and the keys that they set.
const VARIABLES: [(&str, &str); 16] = [
    ("DVA_DEFAULT_TIER", "routing.kinds.GENERAL.default"),
    ("DVA_LITE_GI_THRESHOLD", "tiers.LITE.threshold"),
    ("DVA_ONE_GI_THRESHOLD", "tiers.ONE.threshold"),
    ("DVA_FULL_GI_THRESHOLD", "tiers.FULL.threshold"),
    ("DVA_HIVE_GI_THRESHOLD", "tiers.HIVE.threshold"),
    ("DVA_FULL_CONSENSUS_REQUIRED", "consensus.full_required"),
    ("DVA_HIVE_HUMAN_REVIEW_CRITICAL", "review.hive_critical"),
    ("DVA_CONSENSUS_WEIGHT_ACI", "consensus.weights.openai"),
    ("DVA_CONSENSUS_WEIGHT_ENI", "consensus.weights.claude"),
    ("DVA_CONSENSUS_WEIGHT_SXI", "consensus.weights.antigravity"),
    ("DVA_CONSENSUS_WEIGHT_OEI", "consensus.weights.deepseek"),
    ("DVA_CONSENSUS_WEIGHT_MSI", "consensus.weights.echo"),
    ("DVA_SAFE_STOP_ENABLED", "safe_stop.enabled"),
    ("DVA_SAFE_STOP_LOW_CONFIDENCE_HIGH_STAKES", "safe_stop.low_confidence_high_stakes"),
    ("DVA_SAFE_STOP_VIRALITY_THRESHOLD", "safe_stop.velocity_max"),
    ("DVA_LEDGER_WRITE_ENABLED", "output.ledger"),
];

/// The rule that reads each key: the first whose text the key contains.
const RULE_BY_KEY: &[(&str, Rule)] = &[
    ("review_engine_failure", Rule::X1),
    ("review_downgrade", Rule::X2),
    ("refuse_lower_tier", Rule::X3),
    ("review_high_risk_at_hive", Rule::X4),
    ("absolute_dissent", Rule::X5),
    ("notify_on_error", Rule::X6),
    ("inward_intents", Rule::R6),
    ("routing.signal", Rule::R4),
    (".allowed", Rule::R3),
    ("routing.", Rule::R1),
    ("classifier.", Rule::R1),
    ("integrity.weights", Rule::M1),
    ("integrity.reflect_", Rule::M3),
    ("integrity.drift_", Rule::M6),
    ("integrity.", Rule::M2),
    ("agents_min", Rule::A2),
    (".agents", Rule::A1),
    ("lattice_step", Rule::A3),
    ("lite_retry", Rule::E1),
    ("full_answers_min", Rule::E3),
    ("degraded_discount", Rule::E3),
    ("hive_answers_min", Rule::E4),
    ("dissent_gap", Rule::E5),
    ("consensus.weights", Rule::E0),
    ("dissent_penalty", Rule::E0),
    ("hive_min_share", Rule::E0),
    (".engines", Rule::E0),
    ("consensus", Rule::E6),
    ("gate.harm", Rule::G1),
    (".safe_stop", Rule::S2),
    ("safe_stop.", Rule::S1),
    ("review.", Rule::H1),
    ("output.ledger", Rule::O3),
    ("output.", Rule::O2),
];

/// A key whose value is not the documented protocol's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Override {
    key: String,
    value: String,
    documented: Option<String>,
    rule: Rule,
    source: String,
}

impl std::fmt::Display for Override {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { key, value, documented, rule, source } = self;
        write!(f, "{key} = {value} (rule {rule}, ")?;
        documented.iter().try_for_each(|documented| write!(f, "documented {documented}, "))?;
        write!(f, "from {source})")
    }
}

/// Layers that hold the default policy under the key `policy`.
pub(crate) fn defaults() -> Layers {
    static DEFAULTS: LazyLock<Layers> = LazyLock::new(|| {
        let mut layers = Layers::default();
        layers.add(Document::parse("the default policy", DEFAULT).expect("the default is TOML"), &["policy"]);
        layers
    });
    DEFAULTS.clone()
}

/// Opens what an `extends` or `--policy` names: `builtin:NAME`, or a file relative to `folder`.
pub(crate) fn open(name: &Path, folder: &Path, built_in: &[(&str, &str)]) -> Result<(Document, PathBuf)> {
    let path = folder.join(name);
    let text = name.to_string_lossy();
    let explicit = text.strip_prefix("builtin:");
    let known = built_in.iter().find(|(known, _)| *known == explicit.unwrap_or(&text));
    match (known, explicit) {
        (Some((name, text)), _) if explicit.is_some() || !path.is_file() => {
            Ok((Document::parse(&format!("builtin:{name}"), text)?, folder.to_owned()))
        }
        (None, Some(name)) => Err(Error::unknown("built-in", name, built_in.iter().map(|(name, _)| name))),
        _ => Ok((Document::read(&path)?, path.parent().unwrap_or(folder).to_owned())),
    }
}

/// A document and all that it extends, base first, each with the folder that it lies in.
pub(crate) fn lineage(
    first: (Document, PathBuf),
    built_in: &[(&str, &str)],
) -> Result<Vec<(Document, PathBuf)>> {
    let mut line = vec![first];
    loop {
        let depth = line.len();
        let (document, folder) = &mut line[0];
        let parent = match document.table.remove("extends") {
            None => return Ok(line),
            Some(_) if depth > EXTENDS_DEPTH_MAX => Err(Error::new(format!(
                "`extends` forms a loop, or goes deeper than the limit of {EXTENDS_DEPTH_MAX}"
            ))),
            Some(Value::String(name)) => open(name.as_ref(), folder, built_in),
            Some(_) => Err(Error::new("expected a file name or `builtin:NAME`")),
        };
        let parent = parent.map_err(|error| document.fault("extends", Error::new(error)))?;
        line.insert(0, parent);
    }
}

pub(crate) fn add_document(layers: &mut Layers, document: Document, folder: &Path) -> Result<()> {
    for (document, _) in lineage((document, folder.to_owned()), &BUILT_IN)? {
        layers.add(document, &["policy"]);
    }
    Ok(())
}

pub(crate) fn add_file(layers: &mut Layers, name: &Path) -> Result<()> {
    let (document, folder) = open(name, Path::new(""), &BUILT_IN)?;
    add_document(layers, document, &folder)
}

/// Sets a `DVA_*` variable of the specification.
pub(crate) fn add_variable(layers: &mut Layers, name: &str, text: &str) -> Result<()> {
    let key = key_of_variable(name)?;
    let switch = !(name.contains("THRESHOLD") || name.contains("WEIGHT"));
    let value = match text.trim().to_lowercase().as_str() {
        "1" | "yes" | "on" if switch => true.into(),
        "0" | "no" | "off" if switch => false.into(),
        _ => layers::typed_value(text),
    };
    layers.set(name, &format!("policy.{key}"), value)
}

pub(crate) fn key_of_variable(name: &str) -> Result<&'static str> {
    let known = VARIABLES.iter().find(|(known, _)| *known == name);
    known
        .map(|(_, key)| *key)
        .ok_or_else(|| Error::unknown("variable", name, VARIABLES.map(|(known, _)| known)))
}

pub(crate) fn read(layers: &Layers) -> Result<Policy> {
    #[derive(Deserialize)]
    struct Root {
        policy: Policy,
    }
    let Root { policy } = layers.read()?;
    policy.check().map_err(|invalid| layers.blame(invalid))?;
    Ok(policy)
}

impl Default for Policy {
    fn default() -> Self {
        static DOCUMENTED: LazyLock<Policy> =
            LazyLock::new(|| read(&defaults()).expect("the default is valid"));
        DOCUMENTED.clone()
    }
}

impl Policy {
    /// Reads a TOML or JSON policy file, or `builtin:hardened`, over the defaults.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let mut layers = defaults();
        add_file(&mut layers, path.as_ref())?;
        read(&layers)
    }

    /// Reads TOML or JSON text over the defaults.
    pub fn parse(text: &str) -> Result<Self> {
        let mut layers = defaults();
        add_document(&mut layers, Document::parse("policy", text)?, Path::new(""))?;
        read(&layers)
    }

    /// The whole policy, as a file that [`Policy::load`] reads.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a policy is a TOML table")
    }

    /// What differs from the documented protocol, as a policy file would give it.
    pub(crate) fn changes(&self) -> Table {
        if *self == Policy::default() {
            Table::new()
        } else {
            layers::changes(&self.tree(), &Policy::default().tree(), None)
        }
    }

    pub(crate) fn tree(&self) -> Table {
        Table::try_from(self).expect("a policy is a TOML table")
    }
}

/// Every key that differs from the documented protocol, with the layer that set it.
pub(crate) fn overrides(policy: &Policy, layers: &Layers) -> Vec<Override> {
    let mut open = vec![(vec!["policy".to_owned()], Value::Table(policy.changes()))];
    let mut found = Vec::new();
    while let Some((path, value)) = open.pop() {
        if let Value::Table(table) = value {
            open.extend(table.into_iter().rev().map(|(key, value)| ([&path[..], &[key]].concat(), value)));
            continue;
        }
        let (key, tree) = (path[1..].join("."), Value::Table(Policy::default().tree()));
        found.push(Override {
            value: value.to_string(),
            documented: path[1..].iter().try_fold(&tree, |node, key| node.get(key)).map(Value::to_string),
            rule: RULE_BY_KEY.iter().find(|(part, _)| key.contains(part)).map_or(Rule::G3, |(_, rule)| *rule),
            source: layers.source_of(&path).map_or("the caller", |(name, _)| name).to_owned(),
            key,
        });
    }
    found
}
