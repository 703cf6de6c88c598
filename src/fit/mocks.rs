//! The scenario's text: the base error rate, each engine's scores by truth, the correlations between them,
//! and missing scores as failures.

use super::correlation::correlations;
use super::rows::FitRow;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::Score;
use itertools::Itertools;

const QUANTILES: usize = 200;
const ROWS_OF_EACH_TRUTH_MIN: usize = 20;
/// Correlations are estimated from at most this many rows of each truth.
const CORRELATION_ROWS_MAX: usize = 100_000;

const PREAMBLE: &str = r#"format = 1
extends = "builtin:quiet"  # everything but the engines is neutral, as it is for a table's rows

[workload]
regular_arrivals = false
kinds = { MEMORY_RECALL = 1, GENERAL = 1, CIVIC_POLICY = 2 }  # a quarter of the tasks for each tier
tier_requests = { CIVIC_POLICY = { HIVE = 0.5 } }
"#;

pub(super) fn scenario(rows: &[FitRow], policy: &Policy) -> Result<String> {
    let by_truth = [("right", true), ("wrong", false)]
        .map(|(name, truth)| (name, rows.iter().filter(|row| row.right == truth).collect_vec()));
    if by_truth.iter().any(|(_, rows)| rows.len() < ROWS_OF_EACH_TRUTH_MIN) {
        let least = ROWS_OF_EACH_TRUTH_MIN;
        return Err(Error::new(format!(
            "a fit needs {least} right and {least} wrong answers in each half of the table"
        )));
    }
    let share_of_rows = |count: usize| Score::clamped(count as f64 / rows.len() as f64);
    let mut lines = vec![format!("{PREAMBLE}wrong_rate = {}\n", share_of_rows(by_truth[1].1.len()))];
    let names = policy.engines.iter().map(|engine| policy.engines.name(engine)).collect_vec();
    lines.push(format!("[mocks.correlations]\nengines = {names:?}"));
    for (truth, rows) in &by_truth {
        let some = rows.iter().copied().step_by(rows.len().div_ceil(CORRELATION_ROWS_MAX)).collect_vec();
        let matrix = correlations(&some);
        let among_engines = matrix[..names.len()].iter().map(|row| &row[..names.len()]).collect_vec();
        lines.push(format!("{truth} = {among_engines:?}"));
    }
    for (engine, name) in policy.engines.iter().zip(names) {
        let blanks = rows.iter().filter(|row| row.scores[engine].is_none()).count();
        lines.push(format!("\n[mocks.engines.{name:?}]\nfailure_rate = {}", share_of_rows(blanks)));
        for (truth, rows) in &by_truth {
            let scores = rows.iter().filter_map(|row| row.scores[engine]).sorted_unstable().collect_vec();
            if !scores.is_empty() {
                lines.push(format!("{truth} = [\n{}]", quantiles(&scores)));
            }
        }
    }
    // Engines of a team's own exist only under the policy that names them.
    if !policy.engines.is_protocol() {
        lines.push(format!("\n{}", toml::Table::from_iter([("policy".into(), policy.changes().into())])));
    }
    Ok(lines.join("\n") + "\n")
}

/// Ten to a line.
fn quantiles(sorted: &[Score]) -> String {
    let quantiles = (0..=QUANTILES)
        .map(|step| sorted[(step * (sorted.len() - 1) + QUANTILES / 2) / QUANTILES])
        .collect_vec();
    quantiles.chunks(10).map(|ten| format!("  {},\n", ten.iter().join(", "))).join("")
}
