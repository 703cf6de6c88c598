//! Whether a table's rows are in time order. Wrong rows that a sort put together would look like a break.

use super::stream::Scored;
use crate::calibrate::claim::Passed;
use crate::certificate::Certificate;
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::table::{self, Input, Wanted, has_column};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_64;

const TIME_COLUMNS: [&str; 4] = ["time", "timestamp", "created_at", "date"];
/// Fewer rows than this, or fewer with the rarer label, can be in order by chance.
const SORTED_ROWS_MIN: usize = 30;
const RARER_LABEL_MIN: usize = 5;

#[derive(Clone, Copy, PartialEq)]
enum Trend {
    Rises,
    Falls,
    Neither,
}

/// An order that chance would not give.
enum Pattern {
    ByScore,
    /// Either a sort, or a sudden break that came first or last.
    ByLabel,
}

/// Puts each cutoff's decisions in the order in which to test them, and says so if that took anything.
pub(super) fn oldest_first(
    by_cutoff: &mut [Vec<Scored>],
    certificate: &Certificate,
    input: &Input,
    id: &[String],
    watch: &Watch,
) -> Result<Option<String>> {
    let mut by_time = None;
    for column in TIME_COLUMNS {
        if by_time.is_none() && has_column(input, column)? {
            by_time = trend(input, column, watch)?;
            if by_time == Some(Trend::Falls) {
                by_cutoff.iter_mut().for_each(|decisions| decisions.reverse());
                return Ok(Some(format!(
                    "`{column}` shows the newest rows first, so they were read from the last."
                )));
            }
        }
    }
    let pattern = by_cutoff.iter().find_map(|decisions| pattern(decisions));
    let Some(pattern) = pattern.filter(|_| by_time != Some(Trend::Rises)) else { return Ok(None) };
    if let Pattern::ByLabel = pattern {
        let by_id = id.first().map(|column| trend(input, column, watch)).transpose()?.flatten();
        if by_time.or(by_id).is_none_or(|trend| trend == Trend::Rises)
            || is_broken_in_any_order(by_cutoff, certificate)
        {
            return Ok(Some("All the wrong audits are together at one end. That is a sudden break, unless the file was sorted by its labels.".into()));
        }
        return Err(Error::new("all the wrong audits are together at one end, and the times or ids are not in order, so this could be a sudden break or a file that was sorted by its labels")
            .fix("put the oldest rows first, and give them a column `time`"));
    }
    by_cutoff.iter_mut().for_each(|decisions| {
        decisions.sort_by_cached_key(|decision| xxh3_64(&(decision.row as u64).to_le_bytes()))
    });
    Ok(Some("The rows are sorted by their score, not by time, so they were taken in a shuffled order. The result is then valid for one look only. To look again and again, keep the oldest rows first.".into()))
}

fn is_broken_in_any_order(by_cutoff: &[Vec<Scored>], certificate: &Certificate) -> bool {
    certificate.cutoffs.iter().zip(by_cutoff).any(|(cutoff, decisions)| {
        let approved = decisions.iter().filter(|decision| cutoff.approves(decision.score));
        let audits = approved.filter_map(|decision| decision.audit).collect_vec();
        let wrong = audits.iter().filter(|right| !**right).count() as u64;
        Passed { approved: audits.len() as u64, wrong }.is_shown_above(cutoff.alpha, certificate.delta)
    })
}

fn pattern(decisions: &[Scored]) -> Option<Pattern> {
    let labels = decisions.iter().filter_map(|decision| decision.audit).collect_vec();
    let scores = decisions.iter().filter_map(|decision| decision.score).collect_vec();
    let (wrong, audits) = (labels.iter().filter(|right| !**right).count(), labels.len());
    let has_both = audits >= SORTED_ROWS_MIN && wrong.min(audits - wrong) >= RARER_LABEL_MIN;
    let has_several = scores.len() >= SORTED_ROWS_MIN && scores.iter().dedup().nth(2).is_some();
    if has_several && (scores.is_sorted() || scores.iter().rev().is_sorted()) {
        Some(Pattern::ByScore)
    } else {
        (has_both && (labels.is_sorted() || labels.iter().rev().is_sorted())).then_some(Pattern::ByLabel)
    }
}

/// How a column runs, if it varies. Numbers compare as numbers, and `q9` comes before `q10`.
fn trend(input: &Input, column: &str, watch: &Watch) -> Result<Option<Trend>> {
    let starts_with_year =
        |text: &str| text.as_bytes().get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
    let key = |text: &str| match text.parse::<f64>() {
        Ok(number) => Some((number, String::new())),
        Err(_) if starts_with_year(text) => Some((0.0, text.to_owned())),
        // A date such as 31/01/2027 does not sort as text.
        Err(_) => (!TIME_COLUMNS.contains(&column)).then(|| (text.len() as f64, text.to_owned())),
    };
    let keys =
        |batch: table::Batch| Ok((0..batch.len()).filter_map(|row| key(&batch.text(0, row)?)).collect_vec());
    let (mut last, mut rises, mut falls) = (None, false, false);
    table::scan(input, &[Wanted::optional(column)], watch, keys, |keys| {
        for key in keys {
            if let Some(last) = &last {
                (rises, falls) = (rises || key > *last, falls || key < *last);
            }
            last = Some(key);
        }
        Ok(())
    })?;
    Ok(match (rises, falls) {
        (true, false) => Some(Trend::Rises),
        (false, true) => Some(Trend::Falls),
        (true, true) => Some(Trend::Neither),
        (false, false) => None,
    })
}
