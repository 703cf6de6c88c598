//! The keys in which a policy departs from the documented protocol, and who set each.

use super::Policy;
use crate::layers::{self, Layers};
use crate::protocol::Rule;
use serde::{Deserialize, Serialize};
use toml::Value;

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
    ("engines", Rule::E0),
    ("consensus", Rule::E6),
    ("gate.harm", Rule::G1),
    (".safe_stop", Rule::S2),
    ("safe_stop.", Rule::S1),
    ("review.", Rule::H1),
    ("output.ledger", Rule::O3),
    ("output.", Rule::O2),
];

/// Every ledger of release 0.1.0 records this, which was the default then and so no departure.
const FORMER_DEFAULT: (&str, &str) =
    ("classifier.risks.LOW", r#"["typo*", "summar*", "rename", "format*", "spelling", "translate"]"#);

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

/// Every key that differs from the documented protocol, with the layer that set it.
pub(crate) fn overrides(policy: &Policy, layers: &Layers) -> Vec<Override> {
    let mut open = vec![(vec!["policy".to_owned()], Value::Table(policy.changes()))];
    let mut found = Vec::new();
    while let Some((path, value)) = open.pop() {
        if let Value::Table(table) = value {
            open.extend(table.into_iter().rev().map(|(key, value)| ([&path[..], &[key]].concat(), value)));
            continue;
        }
        let (key, tree) = (layers::dotted(&path[1..]), Value::Table(Policy::default().tree()));
        let source = layers.source_of(&path).map_or("the caller", |(name, _)| name);
        if source == super::sources::RECORDED && (&*key, &*value.to_string()) == FORMER_DEFAULT {
            continue;
        }
        found.push(Override {
            value: value.to_string(),
            documented: path[1..].iter().try_fold(&tree, |node, key| node.get(key)).map(Value::to_string),
            rule: RULE_BY_KEY.iter().find(|(part, _)| key.contains(part)).map_or(Rule::G3, |(_, rule)| *rule),
            source: source.to_owned(),
            key,
        });
    }
    found
}
