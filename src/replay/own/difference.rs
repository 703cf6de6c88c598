//! Names the breach when a recorded result is not the one that the rules give.

use crate::protocol::*;
use crate::replay::finding::{Damage, Direction, Finding};
use serde_json::Value;

/// The rule behind each field of a result.
const RULE_BY_FIELD: [(&str, Rule); 16] = [
    ("routed_tier", Rule::R1),
    ("mii", Rule::M1),
    ("mii_path", Rule::M2),
    ("confidence", Rule::A1),
    ("tier", Rule::R5),
    ("primary", Rule::E0),
    ("consensus", Rule::E0),
    ("gi", Rule::G2),
    ("threshold", Rule::G3),
    ("safe_stop", Rule::S1),
    ("reasons", Rule::H1),
    ("decision", Rule::H2),
    ("flags", Rule::H2),
    ("action", Rule::O1),
    ("released", Rule::H3),
    ("channels", Rule::O2),
];

/// One finding for all the fields that differ, named for the reason that the record ignored, if any.
pub(super) fn difference(decision: &Decision, expected: &Value, recorded: &Value) -> Option<Finding> {
    let differing: Vec<_> =
        RULE_BY_FIELD.iter().filter(|(field, _)| expected[field] != recorded[field]).collect();
    let side = |result: &Value| {
        name::listed(differing.iter().map(|(field, _)| format!("{field} {}", result[field])))
    };
    let (rule, expected, found) = (differing.first()?.1, side(expected), side(recorded));
    let outcome = recorded["decision"].as_str().and_then(Outcome::find).unwrap_or(decision.outcome);
    let direction = Direction::of(
        if recorded["released"] == true { Outcome::Ok } else { outcome }.strictness(),
        decision.outcome.strictness(),
    );
    Some(match (direction, decision.outcome, decision.reasons.iter().next()) {
        (Direction::Laxer, Outcome::NeedsHumanReview | Outcome::Refused, Some(reason)) => {
            Finding::breach(reason, reason.rule(), direction, expected, found)
        }
        (Direction::Laxer, outcome, _) => Finding::breach(outcome, rule, direction, expected, found),
        _ => Finding::breach(Damage::Mismatch, rule, direction, expected, found),
    })
}
