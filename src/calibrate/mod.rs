//! The main job: the lowest thresholds whose error rate is at most alpha, with confidence 1 - delta.
//!
//! [`calibrate`] takes judges' scores as they are, or finds a threshold for each tier of a policy from a
//! scenario, a table of engines' scores or a ledger. docs/proofs.md proves each guarantee.

mod calibration;
pub(crate) mod claim;
pub(crate) mod judges;
#[cfg(test)]
mod known_truth;
mod open;
mod options;
pub(crate) mod proposal;
pub(crate) mod result;
pub(crate) mod sample;
pub(crate) mod scored;
mod shards;
pub(crate) mod subject;
pub(crate) mod summary;
#[cfg(test)]
mod tests;
pub(crate) mod tiers;

pub use calibration::Calibration;
pub use claim::{Certification, MoreRows};
pub use options::{Cases, Combine, Judging, LabelledLedger, LowerIsBetter, Options, ScoredTable};
pub(crate) use shards::{merge, shard};
pub use summary::ScopeSummary;

use crate::error::{Error, Result};
use crate::job::Watch;
use crate::replay::own::Ledger;
use crate::replay::{LedgerKind, ledger_kind};
use crate::scenario::Scenario;
use crate::table::Labels;
use itertools::Itertools;
use sample::SampledTable;
use tiers::Study;
use tiers::supply::{EngineTable, ForeignRecords, OwnRecords, Simulated, Supply};

/// Certifies thresholds. A threshold that cannot be certified is no error: see [`Calibration::summaries`].
pub fn calibrate(cases: &Cases, options: &Options, watch: &Watch) -> Result<Calibration> {
    options.check()?;
    let mut calibration = match cases {
        Cases::Judges(table, judging) => judges::calibrate(table, judging, options, watch)?,
        Cases::Engines(table, engines) => {
            let rows = EngineTable::new(
                SampledTable::read(table, watch)?,
                engines,
                table.setting.policy(),
                options,
            )?;
            of_tiers(&[&rows], &table.setting, options)?
        }
        Cases::Scenarios(scenarios) => of_scenarios(scenarios, options, watch)?,
        Cases::Ledger(ledger) => {
            let mut calibration = of_ledger(ledger, options, watch)?;
            calibration.sources[0].name = ledger.path.display().to_string();
            calibration
        }
    };
    calibration.inputs.extend(cases.files());
    watch.check().map(|()| calibration)
}

fn of_tiers(supplies: &[&dyn Supply], setting: &Scenario, options: &Options) -> Result<Calibration> {
    let calibration = Study::new(supplies, setting.policy(), options)?.run()?;
    Ok(Calibration { overrides: setting.overrides(), inputs: setting.files(), ..calibration })
}

fn of_scenarios(scenarios: &[Scenario], options: &Options, watch: &Watch) -> Result<Calibration> {
    let first = scenarios.first().ok_or_else(|| Error::new("there is no scenario to calibrate on"))?;
    if let Some(other) = scenarios.iter().find(|other| other.policy() != first.policy()) {
        return Err(Error::new(format!("its policy differs from that of {}", first.name))
            .fix("give both the same with --policy")
            .in_file(&other.name));
    }
    let supplies: Vec<_> = scenarios.iter().map(|scenario| Simulated::new(scenario, watch)).try_collect()?;
    of_tiers(&supplies.iter().map(|supply| supply as &dyn Supply).collect_vec(), first, options)
}

fn of_ledger(given: &LabelledLedger, options: &Options, watch: &Watch) -> Result<Calibration> {
    let LabelledLedger { path, truth, id, overlay, copy } = given;
    let path = copy.as_deref().unwrap_or(path);
    let labels = truth.file.as_ref().map(|file| Labels::read(file, truth, id, watch)).transpose()?;
    let mut setting = Scenario::open(None, overlay)?;
    let seed = setting.spec.seed.0;
    if !matches!(ledger_kind(path)?, Some(LedgerKind::Own)) {
        return of_tiers(&[&ForeignRecords::new(path, labels.as_ref(), seed, watch)?], &setting, options);
    }
    let ledger = Ledger::open(path)?;
    if let Ok(context) = &ledger.context {
        setting = Scenario::over(context.layers.clone(), overlay)?;
    }
    of_tiers(&[&OwnRecords::new(ledger, labels, seed, watch)?], &setting, options)
}
