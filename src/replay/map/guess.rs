//! Guesses at what a log's columns and words mean, from their names and their first values.

use super::LogField;
use crate::protocol::{Intent, Kind, Listed, Name, Risk, Tier};
use crate::replay::survey::LoggedOutcome;
use crate::replay::times::{DateOrder, LogClock};
use crate::table::{self, SampleColumn, Scale};
use itertools::Itertools;
use serde_json::Value;

const GI_WORDS: &[&str] = &["gi", "integrity", "score", "confidence", "conf", "probability", "quality"];

/// Words that a field's column is often named with, likeliest first.
const NAME_WORDS: [(LogField, &[&str]); 11] = [
    (
        LogField::Decision,
        &["decision", "verdict", "outcome", "disposition", "approved", "result", "status", "action"],
    ),
    (LogField::Gi, GI_WORDS),
    (LogField::Tier, &["tier", "lane", "level", "track"]),
    (LogField::Risk, &["risk", "severity", "stakes", "sensitivity", "priority", "impact"]),
    (LogField::Time, &["timestamp", "time", "ts", "at", "datetime", "date", "when", "created"]),
    (LogField::Threshold, &["threshold", "cutoff"]),
    (LogField::Kind, &["kind", "category", "type"]),
    (LogField::Intent, &["intent", "purpose"]),
    (LogField::Domain, &["domain", "topic", "sector", "area", "department"]),
    (LogField::Correct, &["correct", "truth"]),
    (LogField::Id, &["id", "uuid", "ref", "reference", "ticket", "key"]),
];

/// Our word, after the beginnings of words that often mean it. Earlier entries win.
const DECISION_STEMS: [(&[&str], &str); 5] = [
    (
        &["review", "escalat", "hold", "held", "human", "manual", "pending", "queue", "flag", "refer"],
        "needs_human_review",
    ),
    (&["reject", "denied", "deny", "declin", "unapprov", "disapprov", "not"], "rejected"),
    (&["block"], "blocked"),
    (&["error", "fail", "timeout"], "error"),
    (&["auto", "approv", "accept", "allow", "pass", "releas", "ship", "publish"], "ok"),
];
const RISK_STEMS: [(&[&str], &str); 4] = [
    (&["crit", "severe"], "CRITICAL"),
    (&["hi", "major"], "HIGH"),
    (&["med", "mod"], "MEDIUM"),
    (&["lo", "minor"], "LOW"),
];

/// `gateResult`, `gate_result` and `gate.result` all give `gate` and `result`.
fn words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for (before, letter) in std::iter::once(' ').chain(name.chars()).tuple_windows() {
        if before.is_lowercase() && letter.is_uppercase() {
            spaced.push(' ');
        }
        spaced.extend(letter.to_lowercase());
    }
    spaced
        .split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .map(Into::into)
        .collect()
}

fn by_stem(theirs: &str, stems: &[(&[&str], &'static str)]) -> Option<&'static str> {
    let words = Some(words(theirs)).filter(|words| words.len() <= 4)?;
    let fits = |stem: &&str| words.iter().any(|word| word.starts_with(stem));
    stems.iter().find(|(stems, _)| stems.iter().any(fits)).map(|(_, ours)| *ours)
}

/// Our word for one of the log's, if there is a likely one.
pub(super) fn our_word(field: LogField, theirs: &str) -> Option<&'static str> {
    fn among<T: Name>(theirs: &str) -> Option<&'static str> {
        let words = words(theirs);
        T::find(&words.join("_")).or_else(|| words.iter().find_map(|word| T::find(word))).map(T::name)
    }
    match field {
        LogField::Decision => match &*theirs.to_lowercase() {
            "true" | "yes" => Some("ok"),
            "false" | "no" => Some("needs_human_review"),
            _ => LoggedOutcome::parse(theirs)
                .ok()
                .map(LoggedOutcome::name)
                .or_else(|| by_stem(theirs, &DECISION_STEMS)),
        },
        LogField::Risk => among::<Risk>(theirs).or_else(|| by_stem(theirs, &RISK_STEMS)),
        LogField::Tier => among::<Tier>(theirs),
        LogField::Kind => Kind::PROTOCOL
            .iter()
            .copied()
            .find(|kind| words(kind) == words(theirs) || words(kind).first() == Some(&theirs.to_lowercase())),
        LogField::Intent => among::<Intent>(theirs),
        _ => None,
    }
}

pub(super) fn number(text: &str) -> Option<f64> {
    let has_digits = text.contains(|letter: char| letter.is_ascii_digit());
    table::parse_score(text.trim_end_matches('%'), Scale::Any).ok()?.filter(|_| has_digits)
}

/// How likely it is that the column holds the field. Zero is not at all.
fn likelihood(field: LogField, usual: &[&str], column: &SampleColumn) -> usize {
    let words = words(&column.name);
    let by_name =
        usual.iter().position(|word| words.iter().any(|own| own == word)).map_or(0, |rank| 20 - rank);
    let values = &column.values;
    let mostly =
        |holds: &dyn Fn(&str) -> bool| 2 * values.iter().filter(|value| holds(value)).count() > values.len();
    let is_time = |text: &str| {
        let clock = |order| LogClock { pattern: None, order: Some(order), zone: jiff::tz::TimeZone::UTC };
        [DateOrder::DayFirst, DateOrder::MonthFirst]
            .into_iter()
            .any(|order| clock(order).read_ms(text).is_some())
    };
    let is_fraction = |text: &str| number(text).is_some_and(|number| 0.0 < number && number < 1.0);
    match field {
        LogField::Gi | LogField::Threshold if !mostly(&|text| number(text).is_some()) => 0,
        LogField::Gi if words.iter().any(|word| word == "threshold") => 0,
        LogField::Gi => by_name + 5 * usize::from(mostly(&is_fraction)),
        LogField::Time if mostly(&is_time) => {
            by_name + 10 * usize::from(by_name > 0 || !mostly(&|text| number(text).is_some()))
        }
        LogField::Time => by_name / 2,
        LogField::Id => {
            by_name
                + 4 * usize::from(
                    values.len() > 2
                        && values.iter().all_unique()
                        && values.iter().all(|text| !text.contains([' ', '.'])),
                )
        }
        LogField::Decision | LogField::Tier | LogField::Risk | LogField::Kind | LogField::Intent => {
            let is_switch = mostly(&|text| matches!(text, "true" | "false"));
            let by_values = mostly(&|text| our_word(field, text).is_some()) && (by_name > 0 || !is_switch);
            if mostly(&is_fraction) { 0 } else { by_name + 15 * usize::from(by_values) }
        }
        _ => by_name,
    }
}

/// A column for each field that seems to have one. No column is given to two fields.
pub(super) fn fields(columns: &[SampleColumn]) -> Vec<(LogField, &SampleColumn)> {
    let pairs = NAME_WORDS.iter().cartesian_product(columns);
    let rated = pairs.map(|((field, usual), column)| (likelihood(*field, usual, column), *field, column));
    let mut chosen: Vec<(LogField, &SampleColumn)> = Vec::new();
    for (_, field, column) in
        rated.filter(|(rating, ..)| *rating > 0).sorted_by_key(|(rating, ..)| std::cmp::Reverse(*rating))
    {
        if chosen.iter().all(|(taken, used)| *taken != field && used.name != column.name) {
            chosen.push((field, column));
        }
    }
    chosen.sort_by_key(|(field, _)| *field);
    chosen
}

fn names_a_decision(name: &str) -> bool {
    words(name).last().is_some_and(|word| {
        ["decision", "verdict", "outcome", "disposition", "approved", "released"].contains(&&**word)
    })
}

/// Whether a value says, whatever its column is called, that something was approved or held.
fn tells_a_decision(name: &str, value: &str) -> bool {
    let is_a_state = words(name)
        .last()
        .is_some_and(|word| ["status", "result", "action", "state", "gate"].contains(&&**word));
    let is_plain = ["approved", "auto approved", "needs human review", "escalated", "rejected"]
        .contains(&&*words(value).join(" "));
    is_plain
        || is_a_state
            && !matches!(value, "true" | "false")
            && !matches!(our_word(LogField::Decision, value), None | Some("error"))
}

/// Whether a record that has a GI says what was decided, and so is more than a reading.
pub(crate) fn holds_a_decision(record: &Value) -> bool {
    fn decides(name: &str, value: &Value, is_nested: bool) -> bool {
        names_a_decision(name)
            || match value {
                Value::Object(members) => members.iter().any(|(name, value)| decides(name, value, true)),
                // A heartbeat reports that the parts of its system are `ok`.
                Value::String(text) => {
                    text.len() <= 40 && !(is_nested && text == "ok") && tells_a_decision(name, text)
                }
                _ => false,
            }
    }
    let is_of_a_request =
        |name: &str| ["tier", "dva_tier", "dvaTier", "risk", "intent", "prompt"].contains(&name);
    let mut members = record.as_object().into_iter().flatten();
    members.any(|(name, value)| is_of_a_request(name) || decides(name, value, false))
}

/// Whether a table has scored decisions, which an audit of its folder must not pass over.
pub(crate) fn is_decision_log(columns: &[SampleColumn]) -> bool {
    let decides = |column: &SampleColumn| {
        names_a_decision(&column.name)
            || column
                .values
                .iter()
                .take(20)
                .any(|value| value.len() <= 40 && tells_a_decision(&column.name, value))
    };
    let places = |column: &SampleColumn| {
        let by_name = words(&column.name).iter().any(|word| word == "tier");
        by_name && !column.values.is_empty() || likelihood(LogField::Gi, GI_WORDS, column) > 5
    };
    columns.iter().any(decides) && columns.iter().any(places)
}

/// As [`is_decision_log`], for one JSON record. A test's expected result is no decision.
pub(crate) fn is_logged_decision(record: &Value, levels: u32) -> bool {
    fn add_leaves(name: &str, value: &Value, levels: u32, leaves: &mut Vec<SampleColumn>) {
        match value {
            Value::Object(members) if levels > 0 && !name.ends_with(".expected") => {
                members.iter().for_each(|(key, member)| {
                    add_leaves(&format!("{name}.{key}"), member, levels - 1, leaves)
                });
            }
            Value::Object(_) | Value::Array(_) | Value::Null => {}
            Value::String(text) => {
                leaves.push(SampleColumn { name: name.into(), values: vec![text.clone()] })
            }
            plain => leaves.push(SampleColumn { name: name.into(), values: vec![plain.to_string()] }),
        }
    }
    let mut leaves = Vec::new();
    add_leaves("", record, levels, &mut leaves);
    is_decision_log(&leaves)
}
