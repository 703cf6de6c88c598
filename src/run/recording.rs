//! A simulation that writes a ledger, a table, or both as it goes.

use super::Options;
use crate::error::{InFile, Result};
use crate::ledger::{Header, RunRecorder};
use crate::parallel::map_in_order;
use crate::report::decisions::{Parquet, RowGroup, Rows};
use crate::sim::{Merge, Simulation, Tally};
use std::ops::Range;

/// A ledger's batch fits in the processor's cache. A Parquet row group is better large.
const LEDGER_BATCH_DECISIONS: u64 = 500;
const PARQUET_BATCH_DECISIONS: u64 = 20_000;

/// Also returns the ledger's last hash.
pub(super) fn record<'a>(
    simulation: &'a Simulation<'a>,
    options: &Options,
) -> Result<(Tally, Option<String>)> {
    let (scenario, policy) = (simulation.world.scenario, simulation.policy);
    let keys = options.ledger.iter().filter_map(|ledger| ledger.key.as_ref());
    let guard = options.guard.clone().reading(scenario.files()).reading(keys);
    guard.check_all(options.ledger.iter().map(|ledger| &ledger.path).chain(&options.parquet))?;

    let table_path = options.parquet.clone().unwrap_or_default();
    let mut file = options.parquet.as_deref().map(|path| guard.stage(path)).transpose()?;
    let mut table = file.as_mut().map(|file| Parquet::new(policy, file)).transpose()?;
    let mut ledger = match &options.ledger {
        Some(ledger) => ledger.create(&guard, scenario, Header::for_runs)?,
        None => None,
    };
    let (has_table, has_ledger, mut all) = (table.is_some(), ledger.is_some(), Tally::new(scenario));
    let size = if has_table { PARQUET_BATCH_DECISIONS } else { LEDGER_BATCH_DECISIONS };
    let play = |runs: Range<u64>| {
        scenario.progress.check()?;
        let recorder = has_ledger.then(|| RunRecorder::new(policy, runs.start, size as usize));
        let mut heard = (Tally::new(scenario), (recorder, has_table.then(|| Rows::new(policy))));
        simulation.play(runs, &mut heard);
        let (tally, (recorder, rows)) = heard;
        let group = rows.map(|rows| RowGroup::new(policy, &rows.rows));
        Ok((tally, recorder.map(|recorder| recorder.batch), group))
    };
    map_in_order(simulation.batches(simulation.runs(), size), play, |(tally, records, group)| {
        all.merge(tally);
        if let Some((ledger, records)) = ledger.as_mut().zip(records) {
            ledger.append(&records)?;
        }
        if let Some((table, group)) = table.as_mut().zip(group) {
            table.write(&group).in_file(&table_path)?;
        }
        Ok(())
    })?;
    table.map_or(Ok(()), Parquet::finish).in_file(&table_path)?;
    file.map_or(Ok(()), |file| file.finish())?;
    Ok((all, ledger.as_mut().map(|ledger| ledger.seal()).transpose()?))
}
