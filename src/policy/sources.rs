//! Where a policy comes from: the defaults, files that extend each other, and `DVA_*` variables.

pub(crate) use super::overrides::overrides;
use super::{Policy, WrittenPolicy};
use crate::error::{Error, Result};
use crate::layers::{self, Document, Layers};
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use toml::Value;

pub(crate) const DEFAULT: &str = dvasim_core::policy::DOCUMENTED;
pub(crate) const BUILT_IN: [(&str, &str); 2] =
    [("default", DEFAULT), ("hardened", include_str!("hardened.toml"))];
/// The name of the layer that a ledger's own policy makes.
pub(crate) const RECORDED: &str = "the ledger";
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
    let policy = read_recorded(layers)?;
    policy.check_satisfiable().map_err(|invalid| layers.blame(invalid))?;
    Ok(policy)
}

/// A policy that was in force, which must open even if some tier could never decide.
pub(crate) fn read_recorded(layers: &Layers) -> Result<Policy> {
    #[derive(Deserialize)]
    struct Root {
        policy: WrittenPolicy,
    }
    let Root { policy } = layers.read()?;
    policy.try_into().map(Policy).map_err(|invalid| layers.blame(invalid))
}
