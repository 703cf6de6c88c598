//! Truth in a table of its own, to be joined by id.

use super::gather::TableReading;
use super::parsed::ColumnPlan;
use super::{Columns, Id, Input, Need, Place, Truth, UsedColumns, id_hash};
use crate::error::Result;
use crate::job::Watch;
use hashbrown::HashMap;
use sha2::{Digest, Sha256};

/// Whether each answer was right, by its id.
#[derive(Clone, Debug)]
pub struct Labels {
    /// The columns that were read.
    pub used: UsedColumns,
    /// Rows on which the raters were evenly split. Each counts as wrong.
    pub ties: usize,
    rows: Vec<(u64, Option<bool>, Place)>,
    by_id: HashMap<u64, bool>,
}

impl Labels {
    /// Reads the columns that `truth` names from `input`, whatever its `file` is. The ids are in
    /// `truth.file_id`, or else in `likely_id` or a column with a usual name. No id may repeat.
    pub fn read(input: &Input, truth: &Truth, likely_id: &[String], watch: &Watch) -> Result<Self> {
        let columns = Columns {
            truth: Truth { file: None, need: Need::Required, ..truth.clone() },
            id: Id { columns: truth.file_id.clone(), need: Need::Required },
            ..Columns::default()
        };
        let reading = TableReading { input, plan: &ColumnPlan::new(&columns, likely_id)?, watch };
        let mut places = Vec::new();
        let (all, sha256) = reading.gather(|batch| places.extend_from_slice(&batch.places))?;
        reading.require_truth(&all)?;
        reading.refuse_repeats(
            &all,
            None,
            "keep one row for each id; give several raters a column each, and name them all in --label",
        )?;
        let rows: Vec<_> = itertools::multizip((all.ids, all.truth, places)).collect();
        let by_id: HashMap<_, _> = rows.iter().filter_map(|(id, truth, _)| Some((*id, (*truth)?))).collect();
        let of_content = || {
            let sum =
                by_id.iter().map(|(id, right)| id.rotate_left(u32::from(*right))).fold(0, u64::wrapping_add);
            const_hex::encode(Sha256::digest(sum.to_le_bytes()))
        };
        let used = UsedColumns {
            labels: all.truth_names,
            right: truth.right.clone(),
            labels_file: Some(input.name()),
            labels_sha256: Some(sha256.unwrap_or_else(of_content)),
            id: all.id_names,
            ..UsedColumns::default()
        };
        Ok(Self { used, ties: all.ties, rows, by_id })
    }

    /// The label of an id, if it has one.
    pub fn get(&self, id: &str) -> Option<bool> {
        self.of_hash(id_hash(id))
    }

    /// The label of the id with this [`id_hash`].
    pub fn of_hash(&self, id: u64) -> Option<bool> {
        self.by_id.get(&id).copied()
    }

    /// How many ids have a label.
    pub fn len(&self) -> usize {
        self.by_id.len()
    }

    /// Whether no id has a label.
    pub fn is_empty(&self) -> bool {
        self.by_id.is_empty()
    }

    /// Each row's [`id_hash`], label and place, blank labels included.
    pub fn iter(&self) -> impl Iterator<Item = (u64, Option<bool>, Place)> {
        self.rows.iter().copied()
    }
}
