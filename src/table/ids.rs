//! Rows that repeat are not independent, and would be counted as more evidence than they are.

use super::Key;
use super::parsed::NO_ID;
use hashbrown::{HashMap, HashSet};
use rayon::prelude::*;

/// Ids are sorted this many at a time, so that the check needs little memory of its own.
const SHARE_ROWS: usize = 1 << 19;

/// Two rows with one id.
pub(super) struct Repeat {
    pub rows: [usize; 2],
    /// How many rows have the id of an earlier row.
    pub count: usize,
}

/// The first id that repeats, other than within one cluster.
pub(super) fn first_repeat(ids: &[u64], cluster: Option<&Key>) -> Option<Repeat> {
    let repeated = repeated(ids);
    if repeated.is_empty() {
        return None;
    }
    let (mut first_rows, mut found) = (HashMap::new(), None);
    for (row, id) in ids.iter().enumerate().filter(|(_, id)| repeated.contains(*id)) {
        let first = *first_rows.entry(id).or_insert(row);
        if first != row && cluster.is_none_or(|cluster| cluster.of_row[first] != cluster.of_row[row]) {
            found.get_or_insert(Repeat { rows: [first, row], count: 0 }).count += 1;
        }
    }
    found
}

fn repeated(ids: &[u64]) -> HashSet<u64> {
    let shares = ids.len().div_ceil(SHARE_ROWS).next_power_of_two().min(16) as u64;
    let in_share = |share: u64| {
        let mut sorted: Vec<_> =
            ids.iter().copied().filter(|id| id & (shares - 1) == share && *id != NO_ID).collect();
        sorted.sort_unstable();
        sorted.chunk_by(u64::eq).filter(|run| run.len() > 1).map(|run| run[0]).collect::<Vec<_>>()
    };
    (0..shares).into_par_iter().map(in_share).collect::<Vec<_>>().into_iter().flatten().collect()
}
