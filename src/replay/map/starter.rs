//! A first map for a log, made of guesses for its owner to check.

use super::{LogField, guess};
use crate::policy::Policy;
use crate::protocol::{Intent, Name, Outcome, Risk, Tier};
use crate::table::{Sample, SampleColumn};
use itertools::Itertools;

const WORDS_LISTED_MAX: usize = 30;
const COLUMNS_LISTED_MAX: usize = 40;

/// The fields that most rules need, and what each one is.
const MAIN_FIELDS: [(LogField, &str); 9] = [
    (LogField::Id, "what identifies the decision"),
    (LogField::Time, "when it was made"),
    (LogField::Kind, "what the request was about"),
    (LogField::Risk, "how much was at stake"),
    (LogField::Intent, "what was to be done with the answer"),
    (LogField::Domain, "its subject, such as health"),
    (LogField::Tier, "how much scrutiny it got"),
    (LogField::Gi, "the score that was compared with the threshold"),
    (LogField::Decision, "what was decided; ok means released with no human"),
];

fn quoted(text: &str) -> String {
    // JSON's escapes are TOML's too, and keep the text on one line.
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007f")
}

/// `None` if a file that is not plainly a table shows no sign of being a log either.
pub(crate) fn starter_map(sample: &Sample, is_table: bool, policy: &Policy) -> Option<String> {
    let guessed = guess::fields(&sample.columns);
    let column_of = |wanted| guessed.iter().find(|(field, _)| *field == wanted).map(|(_, column)| *column);
    if sample.columns.len() < 2
        || !is_table && column_of(LogField::Gi).or(column_of(LogField::Decision)).is_none()
    {
        return None;
    }
    let mut lines =
        vec!["# Every line is a guess: check each one. A field that is left out is not checked.".to_owned()];
    lines.extend(sample.rows.iter().map(|rows| format!("rows = {}", quoted(rows))));
    lines
        .extend(sample.other_lists.iter().map(|rows| format!("# That leaves out the list {}", quoted(rows))));
    let scores = column_of(LogField::Gi)
        .into_iter()
        .flat_map(|column| &column.values)
        .filter(|value| !value.ends_with('%'));
    let highest = scores.filter_map(|value| guess::number(value)).fold(0.0, f64::max);
    let top = [10, 100, 1000].into_iter().find(|top| highest > 1.0 && highest <= f64::from(*top));
    lines.extend(top.map(|top| format!("scale = \"0..{top}\"")));
    lines.push("\n[fields]".into());
    for (field, meaning) in MAIN_FIELDS {
        lines.push(match column_of(field) {
            Some(column) => format!("{field} = {}  # {meaning}", quoted(&column.name)),
            None => format!("# {field} = \"\"  # {meaning}"),
        });
    }
    for (field, column) in
        guessed.iter().filter(|(field, _)| MAIN_FIELDS.iter().all(|(main, _)| main != field))
    {
        lines.push(format!("{field} = {}", quoted(&column.name)));
    }
    let unused =
        sample.columns.iter().filter(|column| guessed.iter().all(|(_, used)| used.name != column.name));
    let unused = unused.take(COLUMNS_LISTED_MAX).map(|column| quoted(&column.name)).join(", ");
    lines.extend((!unused.is_empty()).then(|| format!("# The log also has: {unused}")));
    for (field, column) in &guessed {
        lines.extend(word_table(*field, column, policy));
    }
    Some(lines.join("\n") + "\n")
}

/// The log's words that are not ours already. One with no guess is left as a comment, and so will be a finding.
fn word_table(field: LogField, column: &SampleColumn, policy: &Policy) -> Vec<String> {
    let ours = match field {
        LogField::Kind => policy.kinds.iter().map(|kind| policy.kinds.name(kind)).collect(),
        LogField::Risk => Risk::NAMES.to_vec(),
        LogField::Intent => Intent::NAMES.to_vec(),
        LogField::Tier => Tier::NAMES.to_vec(),
        LogField::Decision => [Outcome::NAMES, &["rejected"]].concat(),
        _ => return Vec::new(),
    };
    let theirs = column.values.iter().map(|word| word.trim()).unique_by(|word| word.to_lowercase());
    let foreign = theirs.filter(|word| !ours.iter().any(|ours| ours.eq_ignore_ascii_case(word)));
    let line = |word| match guess::our_word(field, word) {
        Some(ours) => format!("{} = \"{ours}\"", quoted(word)),
        None => format!("# {} = \"\"", quoted(word)),
    };
    let lines = foreign.sorted().take(WORDS_LISTED_MAX).map(line).collect_vec();
    if lines.is_empty() {
        return lines;
    }
    [vec![format!("\n[values.{field}]  # ours are {}", ours.join(", "))], lines].concat()
}
