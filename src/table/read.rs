//! A table of scores, with what is known of each row's truth.

use super::copies::times_copied;
use super::gather::{TableReading, id_of};
use super::long::{Items, Unfit};
use super::parsed::{ColumnPlan, NO_ID, ParsedRows};
use super::scan::Scan;
use super::{Columns, Input, Key, Labels, Need, Scale, UsedColumns, Wanted};
use crate::error::{Error, Result};
use crate::job::Watch;
use crate::protocol::Score;
use itertools::Itertools;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::mem::take;
use xxhash_rust::xxh3::xxh3_128;

/// Judges' scores, with what is known of each row's truth. Every column has one entry a row.
#[derive(Clone, Default)]
pub struct Table {
    /// The name of each score column.
    pub score_names: Vec<String>,
    /// The scale of each score column.
    pub scales: Vec<Scale>,
    /// By column, then row, in the judge's own units. A blank is NaN.
    pub scores: Vec<Vec<f64>>,
    /// Whether each row's answer was right, where that is known.
    pub truth: Vec<Option<bool>>,
    /// Each row's [`id_hash`](super::id_hash), if every row has an id. Ids repeat only within a cluster.
    pub ids: Option<Vec<u64>>,
    /// Each row's group.
    pub group: Option<Key>,
    /// Each row's cluster.
    pub cluster: Option<Key>,
    /// The columns that were read.
    pub used: UsedColumns,
    /// What the user should be told about the reading, in whole sentences.
    pub notes: Vec<String>,
    /// The SHA-256 of the stored bytes or, for a frame, of the values that were read.
    pub sha256: String,
    /// What was asked of the input, so that a second reading finds the same header and rows.
    wanted: Vec<Wanted>,
    /// In a long table, each item's first row.
    first_rows: Option<Vec<usize>>,
}

/// Some rows of a table, with every column as text.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TextRows {
    /// The name of each column.
    pub names: Vec<String>,
    /// Each row's number among the input's rows, from 0.
    pub positions: Vec<usize>,
    /// Each row's id, or an empty text if the table has none.
    pub ids: Vec<String>,
    /// By row, then column.
    pub cells: Vec<Vec<String>>,
}

impl Table {
    /// Reads these columns. It is an error if a row could be lost, misread or counted twice.
    pub fn read(input: &Input, columns: &Columns, watch: &Watch) -> Result<Self> {
        let plan = ColumnPlan::new(columns, &[])?;
        let reading = TableReading { input, plan: &plan, watch };
        let (mut rows, sha256) = reading.gather(|_| {})?;
        let mut table = Self {
            score_names: columns.scores.clone(),
            group: columns.group.as_ref().map(|_| take(&mut rows.group).finish()),
            cluster: columns.cluster.as_ref().map(|_| take(&mut rows.cluster).finish()),
            wanted: plan.wanted.clone(),
            ..Self::default()
        };
        if columns.long.is_some() {
            table.widen(&mut rows, &reading)?;
        } else if plan.id_need == Need::Required {
            reading.refuse_repeats(
                &rows,
                None,
                "remove the repeats, or name the columns that together tell rows apart, as in --id id,epoch",
            )?;
        } else {
            reading.refuse_repeats(&rows, table.cluster.as_ref(), &repeat_fix(&rows.id_names))?;
        }
        if columns.truth.file.is_none() {
            reading.require_truth(&rows)?;
        }
        table.used = UsedColumns {
            scores: table.score_names.clone(),
            labels: rows.truth_names,
            right: columns.truth.right.clone(),
            id: rows.id_names,
            group: columns.group.clone(),
            cluster: columns.cluster.clone(),
            ..UsedColumns::default()
        };
        table.scales = (0..rows.scores.len()).map(|column| plan.scale(column)).collect();
        (table.scores, table.truth) = (rows.scores, rows.truth);
        table.ids = Some(rows.ids).filter(|ids| !ids.is_empty() && !ids.contains(&NO_ID));
        if let Some(file) = columns.truth.file.as_ref().filter(|_| columns.truth.need != Need::Ignored) {
            let labels = Labels::read(file, &columns.truth, &table.used.id, watch)?;
            rows.ties = labels.ties;
            table.join(labels, input)?;
        }
        if table.ids.is_none() && table.cluster.is_none() && plan.id_need == Need::Optional {
            table.refuse_copies(input)?;
            if table.used.id.is_empty() {
                table.notes.push(
                    "The table has no id column, so we could not check that no case is in it twice.".into(),
                );
            }
        }
        table.notes.extend(rows.overruled_truth.map(|name| {
            format!("The table's own column `{name}` was not used, as the labels come from another table.")
        }));
        table.note_labels(rows.ties);
        table.sha256 = sha256.unwrap_or_else(|| table.digest(true));
        Ok(table)
    }

    fn widen(&mut self, rows: &mut ParsedRows, reading: &TableReading) -> Result<()> {
        let items = Items::new(&rows.ids, take(&mut rows.judge).finish());
        let widened = items.widen(rows, [self.group.as_mut(), self.cluster.as_mut()], reading.plan.columns);
        self.score_names = widened.map_err(|unfit| match unfit {
            Unfit::Clash { row, what } => {
                reading.blame(row, &rows.id_names, |id| Error::new(format!("id `{id}` has {what}")))
            }
            Unfit::Other(error) => error.in_file(reading.input.name()),
        })?;
        self.first_rows = Some(items.first_rows);
        Ok(())
    }

    fn join(&mut self, labels: Labels, input: &Input) -> Result<()> {
        self.truth = self.ids.iter().flatten().map(|id| labels.of_hash(*id)).collect();
        let (file, joined) = (labels.used.labels_file.clone().unwrap_or_default(), self.labelled().count());
        if joined == 0 && !labels.is_empty() {
            let (theirs, ours) = (labels.used.id.join(","), self.used.id.join(","));
            return Err(Error::new(format!(
                "no labelled id in column `{theirs}` is in column `{ours}` of {}",
                input.name()
            ))
            .fix("name the columns that match with --id and --labels-id")
            .in_file(file));
        }
        if joined < labels.len() {
            let (unused, all) = (labels.len() - joined, labels.len());
            self.notes.push(format!("{unused} of the {all} labels in {file} have an id that the table lacks, so they were not used."));
        }
        let UsedColumns { labels, labels_file, labels_sha256, .. } = labels.used;
        self.used = UsedColumns { labels, labels_file, labels_sha256, ..take(&mut self.used) };
        Ok(())
    }

    fn refuse_copies(&self, input: &Input) -> Result<()> {
        let Some(times) = times_copied(self) else { return Ok(()) };
        let cause = format!(
            "the table holds its rows {times} times over, and copies would count as more evidence than they are"
        );
        Err(Error::new(cause)
            .fix("remove the copies or, if these are different cases after all, give --no-id")
            .in_file(input.name()))
    }

    fn note_labels(&mut self, ties: usize) {
        if ties > 0 {
            self.notes.push(format!(
                "The raters were evenly split on {ties} of the rows. Each of those counts as wrong."
            ));
        }
        if let Some(right) = &self.used.right
            && let Ok(all) = self.truth.iter().flatten().all_equal_value()
        {
            let how_many = if *all { "Every" } else { "No" };
            self.notes.push(format!("{how_many} labelled row counts as right under --right {right}. Check that this is what you meant."));
        }
    }

    /// How many rows it has.
    pub fn len(&self) -> usize {
        self.truth.len()
    }

    /// Whether it has no rows, which is never so of a table that was read.
    pub fn is_empty(&self) -> bool {
        self.truth.is_empty()
    }

    /// A score in the judge's own units, or `None` for a blank.
    #[inline]
    pub fn value(&self, column: usize, row: usize) -> Option<f64> {
        Some(self.scores[column][row]).filter(|value| !value.is_nan())
    }

    /// A score mapped onto 0..1. There is none for a blank, or on [`Scale::Any`].
    #[inline]
    pub fn score(&self, column: usize, row: usize) -> Option<Score> {
        self.scales[column].score(self.scores[column][row])
    }

    /// Each row that has a label, with it.
    pub fn labelled(&self) -> impl Iterator<Item = (usize, bool)> + Clone {
        self.truth.iter().enumerate().filter_map(|(row, truth)| Some((row, (*truth)?)))
    }

    /// A hash of the ids, scores, groups and clusters, whatever the format and the order of the rows.
    pub fn fingerprint(&self) -> String {
        self.digest(false)
    }

    fn digest(&self, with_truth: bool) -> String {
        let hash_row = |bytes: &mut Vec<u8>, row: usize| {
            bytes.clear();
            bytes.extend(self.ids.as_ref().map_or(NO_ID, |ids| ids[row]).to_le_bytes());
            for column in 0..self.scores.len() {
                bytes.extend(self.value(column, row).map_or(u64::MAX, f64::to_bits).to_le_bytes());
            }
            for key in self.group.iter().chain(&self.cluster) {
                bytes.extend_from_slice(key.name(row).as_bytes());
                bytes.push(0);
            }
            bytes.extend(self.truth[row].filter(|_| with_truth).map(u8::from));
            xxh3_128(bytes)
        };
        let hashes = (0..self.len()).into_par_iter().with_min_len(1 << 14).map_init(Vec::new, hash_row);
        const_hex::encode(Sha256::digest(hashes.reduce(|| 0, u128::wrapping_add).to_le_bytes()))
    }

    /// Reads every column of these rows from the same input again, in the order given.
    pub fn text_of(&self, input: &Input, rows: &[usize], watch: &Watch) -> Result<TextRows> {
        let stored = |row: &usize| self.first_rows.as_ref().map_or(*row, |first_rows| first_rows[*row]);
        let scan = Scan { everything: true, ..Scan::new(input, &self.wanted) };
        let positions = rows.iter().map(stored).collect_vec();
        let picked = scan.pick(&positions, watch)?;
        let all = picked.iter().flat_map(|row| &row.cells[self.wanted.len()..]);
        let names = all.map(|(name, _)| name).unique().cloned().collect_vec();
        let cells = picked.iter().map(|row| {
            let own = &row.cells[self.wanted.len()..];
            let cell = |name| own.iter().find(|(column, _)| column == name).map(|(_, text)| text.clone());
            names.iter().map(|name| cell(name).unwrap_or_default()).collect()
        });
        let ids = picked.iter().map(|row| id_of(row, &self.used.id)).collect();
        Ok(TextRows { cells: cells.collect(), names, positions, ids })
    }
}

fn repeat_fix(id_names: &[String]) -> String {
    let id = id_names.first().map_or("id", String::as_str);
    format!(
        "remove the repeats; or, if rows with one id belong together, give --cluster {id}; or, if the column is no id, give --id COL or --no-id"
    )
}
