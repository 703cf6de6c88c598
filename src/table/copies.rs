//! Files and rows that were copied, where there are no ids to show it.

use super::Table;
use super::input::{Part, PartContent, StoredBytes};
use crate::error::{Error, InFile, Result};
use hashbrown::HashMap;
use itertools::Itertools;
use sha2::{Digest, Sha256};

/// About this many rows are looked at. Equal rows are all in or all out, so their counts stay true.
const LOOKED_AT: usize = 1 << 12;
/// Fewer different rows could all come in pairs by chance.
const DIFFERENT_ROWS_MIN: usize = 30;

/// How many times the table holds each of its rows, if that is more than once for all of them.
///
/// Only rows with a score of four or more decimals count, since coarse scores repeat by nature. Rows drawn
/// at random, even with replacement, do not all come in multiples of one number.
pub(super) fn times_copied(table: &Table) -> Option<usize> {
    let one_in = table.len().div_ceil(LOOKED_AT).next_power_of_two() as u64;
    let mut counts = HashMap::new();
    for row in 0..table.len() {
        let scores = table.scores.iter().map(|column| column[row]);
        let mix = |hash: u64, score: f64| {
            (hash.rotate_left(26) ^ score.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
        };
        let hash = scores.clone().fold(0, mix);
        if (hash >> 32) & (one_in - 1) == 0 && scores.clone().any(is_fine_grained) {
            *counts.entry((hash, table.truth[row])).or_insert(0) += 1;
        }
    }
    let times = counts.values().copied().fold(0, greatest_common_divisor);
    (counts.len() >= DIFFERENT_ROWS_MIN && times > 1).then_some(times)
}

fn is_fine_grained(score: f64) -> bool {
    (score * 1000.0 - (score * 1000.0).round()).abs() > 1e-6
}

fn greatest_common_divisor(a: usize, b: usize) -> usize {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Refuses two files with the same bytes, as when one is named twice or was downloaded twice.
pub(super) fn refuse_twins(parts: &[&Part]) -> Result<()> {
    let mut files = Vec::new();
    for part in parts {
        if let PartContent::Stored(stored @ StoredBytes::File(path)) = &part.content {
            files.push((path.metadata().in_file(path)?.len(), part, stored));
        }
    }
    let sizes = files.iter().map(|(size, ..)| *size).counts();
    let mut seen = HashMap::new();
    for (_, part, stored) in files.into_iter().filter(|(size, ..)| sizes[size] > 1) {
        let mut hasher = Sha256::new();
        stored.feed(&mut hasher).in_file(&part.name)?;
        if let Some(first) = seen.insert((hasher.finalize().to_vec(), &part.partitions), &part.name) {
            return Err(Error::new(format!(
                "the file is the same as {first}, so its rows would count twice"
            ))
            .fix("give only one of them")
            .in_file(&part.name));
        }
    }
    Ok(())
}
