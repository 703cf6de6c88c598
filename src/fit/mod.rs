//! Fits a scenario's mock engines to a table of real scores, so that faults and policies can be tried on them.

mod correlation;
mod held_out;
mod mocks;
mod rows;

pub use held_out::{HeldOutCheck, Prediction};

use crate::calibrate::sample::SampledTable;
use crate::calibrate::tiers::supply::EngineTable;
use crate::calibrate::{self, ScoredTable};
use crate::error::{InFile, Result};
use crate::files::{self, Guard};
use crate::job::{JobResult, ReportFiles, Watch};
use crate::policy::Override;
use crate::report::numbers::{count, percent};
use crate::report::{Sheet, row};
use crate::scenario::Scenario;
use crate::table::UsedColumns;
use crate::words;
use itertools::Itertools;
use serde::Serialize;
use std::path::{Path, PathBuf};

/// What to fit, and what to call it.
#[derive(Clone, Debug)]
pub struct Options {
    /// The engine that each score column stands for, in order.
    pub engines: Vec<String>,
    /// The error rate that matters, by which a prediction is judged close. The default is each tier's usual alpha.
    pub alpha: Option<f64>,
    /// The scenario's file. The real rows go beside it, with the ending `.rows.csv`.
    pub file: PathBuf,
}

impl Default for Options {
    fn default() -> Self {
        Self { engines: Vec::new(), alpha: None, file: "fitted.toml".into() }
    }
}

impl Options {
    /// The scenario's file, and that of its real rows.
    pub fn outputs(&self) -> [PathBuf; 2] {
        [self.file.clone(), self.file.with_extension("rows.csv")]
    }
}

/// A fitted scenario, and how well such a fit predicts rows that it did not see.
#[derive(Serialize)]
pub struct Fit {
    /// The scenario's file.
    pub file: String,
    /// The file of the real rows. `calibrate` certifies nothing on the scenario that they do not certify.
    pub rows_file: String,
    /// How many independent labelled rows it was fitted to.
    pub rows: usize,
    /// How many rows had no label.
    pub unlabelled: usize,
    /// The truth column.
    pub label_column: Option<String>,
    /// Every column that was read.
    pub columns: UsedColumns,
    /// The same fit on half the rows, against the other half.
    pub held_out: Vec<HeldOutCheck>,
    /// What differs from the documented protocol in the policy that those checks used.
    pub overrides: Vec<Override>,
    /// The scenario's text.
    #[serde(skip)]
    pub scenario: String,
    #[serde(skip)]
    rows_csv: Vec<u8>,
    #[serde(skip)]
    inputs: Vec<PathBuf>,
}

/// Fits the mocks to every labelled row or, with clusters, to one row of each.
pub fn fit(given: &ScoredTable, options: &Options, watch: &Watch) -> Result<Fit> {
    let goals = calibrate::Options {
        alphas: options.alpha.map(|alpha| (None, alpha)).into_iter().collect(),
        ..Default::default()
    };
    goals.check()?;
    let policy = given.setting.policy();
    let table = EngineTable::new(SampledTable::read(given, watch)?, &options.engines, policy, &goals)?;
    let sample = &table.sample;
    let rows = rows::independent_rows(&table, policy).in_file(&sample.name)?;
    let (training, held_out): (Vec<_>, Vec<_>) = rows.iter().enumerate().partition_map(|(place, row)| {
        let is_training = sample.draw("halves", place as u64).is_multiple_of(2);
        if is_training { itertools::Either::Left(*row) } else { itertools::Either::Right(*row) }
    });
    let (whole, half) = rayon::join(|| mocks::scenario(&rows, policy), || mocks::scenario(&training, policy));
    let half = Scenario::parse(&half.in_file(&sample.name)?)?.watched(watch);
    let tiers = table.tiers(policy).into_iter().map(|tier| (tier, goals.alpha(Some(tier)))).collect_vec();
    let held_out = held_out::checks(&half, &held_out, &tiers, policy);
    watch.check()?;

    let [file, rows_file] = options.outputs();
    let rows_csv = rows::csv(&rows, &table.engines, &options.engines);
    let origin = toml::Table::from_iter([
        ("rows".into(), (rows.len() as i64).into()),
        ("table".into(), name_of(&rows_file).into()),
        ("sha256".into(), files::sha256_hex(&rows_csv).into()),
        ("engines".into(), options.engines.clone().into()),
    ]);
    Ok(Fit {
        file: file.display().to_string(),
        rows_file: rows_file.display().to_string(),
        rows: rows.len(),
        unlabelled: sample.table.len() - sample.table.labelled().count(),
        label_column: sample.table.used.label_column(),
        columns: sample.table.used.clone(),
        held_out,
        overrides: given.setting.overrides(),
        scenario: format!("# Written by `dvasim fit`.\n{}\n{ABOUT_ROWS}\n[mocks.fitted]\n{origin}", whole?),
        rows_csv,
        inputs: given.files(),
    })
}

const ABOUT_ROWS: &str =
    "# The real rows. `calibrate` certifies a threshold on this scenario only if they certify it too.";
const HOW_TO_READ: &str = "Below, the same fit on half the rows predicts the other half. A share approved is close within 3 points, and an\n\
    error rate within a fifth of the tier's alpha. OFF means that they differ by more than that, and beyond chance.";

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

impl Fit {
    /// Writes the scenario and its rows where the options said.
    pub fn write(&self, guard: &Guard) -> Result<()> {
        let guard = guard.clone().reading(self.inputs());
        guard.check_all([&self.file, &self.rows_file])?;
        guard.write(Path::new(&self.rows_file), &self.rows_csv)?;
        guard.write(Path::new(&self.file), &self.scenario)
    }

    fn sheet(&self) -> Sheet {
        let cells = |found: &Prediction| {
            let verdict = found.close.map_or("too few rows", |close| if close { "close" } else { "OFF" });
            row![percent(found.predicted), percent(found.held_out), verdict]
        };
        let line = |check: &HeldOutCheck| {
            [row![check.tier, check.threshold], cells(&check.approved), cells(&check.error_rate)].concat()
        };
        let header =
            ["Tier", "Threshold", "Approved: fit", "held out", "", "Error rate: fit", "held out", ""];
        Sheet::new(&header, self.held_out.iter().map(line))
    }
}

impl JobResult for Fit {
    fn job(&self) -> &'static str {
        "fit"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        let fitted = format!(
            "{} is fitted to {} labelled rows ({} had no label). Keep {} beside it: `calibrate` certifies no more on the scenario than those rows do.",
            self.file,
            count(self.rows),
            count(self.unlabelled),
            self.rows_file
        );
        let checks = match self.held_out.is_empty() {
            true => "The fit could not be checked, because no tier approves any of these rows.".into(),
            false => format!("{HOW_TO_READ}\n\n{}", self.sheet()),
        };
        vec![
            fitted,
            checks,
            files::one_line(&self.columns.to_string()).into(),
            words::overrides(&self.overrides),
        ]
    }

    fn files(&self) -> Result<ReportFiles> {
        let named = |path: &str, bytes: &[u8]| (name_of(Path::new(path)), bytes.to_vec());
        Ok(vec![named(&self.file, self.scenario.as_bytes()), named(&self.rows_file, &self.rows_csv)])
    }

    fn inputs(&self) -> Vec<PathBuf> {
        self.inputs.clone()
    }
}
