//! The real rows of a fit, which are kept beside its scenario.

use crate::calibrate::Options;
use crate::calibrate::claim::Conclusion;
use crate::calibrate::tiers::Study;
use crate::calibrate::tiers::supply::EngineTable;
use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::{Engine, Score};
use enum_map::EnumMap;
use itertools::Itertools;

#[derive(Clone, Copy)]
pub(super) struct FitRow {
    pub scores: EnumMap<Engine, Option<Score>>,
    pub right: bool,
}

/// The independent labelled rows, in an order that the table's own does not change.
pub(super) fn independent_rows(table: &EngineTable, policy: &Policy) -> Result<Vec<FitRow>> {
    let sample = &table.sample;
    if sample.table.truth.contains(&None) && !table.tiers(policy).is_empty() {
        let results = Study::new(&[table], policy, &Options::default())?.run()?.results;
        if results.iter().any(|result| matches!(result.conclusion, Conclusion::Withheld(_))) {
            return Err(Error::new("whether a row has a label depends on its scores, so the labelled rows are a biased sample")
                .fix("label a random sample, or name each row's chance of having been labelled with --label-chance"));
        }
    }
    let kept = match sample.table.cluster {
        Some(_) => sample.one_of_each_cluster(&(0..sample.table.len() as u32).collect_vec()),
        None => sample.table.labelled().map(|(row, _)| row as u32).collect(),
    };
    let fit_row = |row: u32| FitRow {
        scores: table.case(row).engines,
        right: sample.table.truth[row as usize] == Some(true),
    };
    Ok(kept
        .into_iter()
        .map(fit_row)
        .sorted_unstable_by_key(|row| (row.scores.into_array(), row.right))
        .collect())
}

/// A column for each engine, named for it, and `correct`.
pub(super) fn csv(rows: &[FitRow], engines: &[Engine], names: &[String]) -> Vec<u8> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    let header = names.iter().cloned().chain(["correct".into()]).collect_vec();
    let cells = |row: &FitRow| {
        let scores = engines
            .iter()
            .map(|engine| row.scores[*engine].map(|score| score.to_string()).unwrap_or_default());
        scores.chain([u8::from(row.right).to_string()]).collect_vec()
    };
    [header]
        .into_iter()
        .chain(rows.iter().map(cells))
        .for_each(|record| writer.write_record(record).expect("memory takes any write"));
    writer.into_inner().expect("memory takes any write")
}
