//! One row for each cluster, where labels come in over time. Batch folders of format 1 depend on the draw.

use crate::table::Table;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// Of these rows, one of each cluster, drawn evenly by the seed and their ids. With no clusters, all of them.
pub(crate) fn one_of_each_cluster(table: &Table, rows: impl Iterator<Item = usize>, seed: u64) -> Vec<usize> {
    let Some(cluster) = &table.cluster else { return rows.collect() };
    let mut kept = vec![None; cluster.names.len()];
    for row in rows {
        let id = table.ids.as_ref().map_or(row as u64, |ids| ids[row]);
        // Salted, or a large cluster's row would also come early in a shuffle by the same seed.
        let draw = xxh3_64_with_seed([*b"cluster ", id.to_le_bytes()].as_flattened(), seed);
        let least = kept[cluster.of_row[row] as usize].get_or_insert((draw, row));
        *least = (draw, row).min(*least);
    }
    kept.into_iter().flatten().map(|(_, row)| row).collect()
}
