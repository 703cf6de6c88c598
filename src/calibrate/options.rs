//! What to calibrate, and what guarantee to aim for.

use crate::certificate::Judge;
use crate::error::{Error, Result};
use crate::protocol::Tier;
use crate::protocol::name::names;
use crate::scenario::{Overlay, Scenario};
use crate::table::{self, Columns, Scale, Table, Truth};
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// The guarantee to aim for, and what else to work out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The highest error rate to allow among approvals, for one tier or for all. A tier's own wins.
    /// Judges' scores can have several, each with its own result. See [`Options::alpha`] for the defaults.
    pub alphas: Vec<(Option<Tier>, f64)>,
    /// The chance that the guarantee fails, for all thresholds together.
    pub delta: f64,
    /// Give each domain, or each group of a table, a threshold of its own.
    pub per_domain: bool,
    /// Also certify a scenario's publish gate, at this alpha.
    pub publish_alpha: Option<f64>,
    /// Fit FULL's weights and the dissent gap on one part of the data, and certify on the other.
    pub fit_weights: bool,
    /// What one wrong approval costs, in reviews.
    pub wrong_cost: f64,
    /// The largest share of a scope's cases that may go without approval.
    pub review_cap: Option<f64>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            alphas: Vec::new(),
            delta: 0.05,
            per_domain: false,
            publish_alpha: None,
            fit_weights: false,
            wrong_cost: 10.0,
            review_cap: None,
        }
    }
}

impl Options {
    /// A tier's alpha, or that of a score with no tier. The defaults are 0.10, 0.07, 0.05 and 0.02 for LITE
    /// to HIVE, and 0.05 for a score.
    pub fn alpha(&self, tier: Option<Tier>) -> f64 {
        let given = |wanted: Option<Tier>| self.alphas.iter().find(|(named, _)| *named == wanted);
        let default = match tier {
            Some(Tier::Lite) => 0.10,
            Some(Tier::One) => 0.07,
            Some(Tier::Full) | None => 0.05,
            Some(Tier::Hive) => 0.02,
        };
        given(tier).or(given(None)).map_or(default, |(_, alpha)| *alpha)
    }

    /// The command checks these as it parses. A library's caller has no such guard.
    pub(crate) fn check(&self) -> Result<()> {
        let alphas = self.alphas.iter().map(|(_, alpha)| ("alpha", *alpha));
        let optional = [("publish_alpha", self.publish_alpha), ("review_cap", self.review_cap)];
        let given = optional.into_iter().filter_map(|(name, share)| Some((name, share?)));
        for (name, share) in alphas.chain(given).chain([("delta", self.delta)]) {
            if !(1e-9..1.0).contains(&share) {
                return Err(Error::new(format!("{name} is {share}, and must be above 0 and under 1")));
            }
        }
        if self.delta >= 0.5 {
            return Err(Error::new(format!(
                "delta is {}, which is the chance that the guarantee fails",
                self.delta
            ))
            .fix("for 95% confidence, give --delta 0.05"));
        }
        if !(0.0..1e12).contains(&self.wrong_cost) {
            return Err(Error::new(format!("wrong_cost is {}, and must be 0 or more", self.wrong_cost)));
        }
        Ok(())
    }
}

/// Where the cases come from.
pub enum Cases {
    /// Simulated ones. The thresholds must hold in each of the scenarios, which share one policy.
    Scenarios(Vec<Scenario>),
    /// A table of judges' scores, which are compared with one threshold and meet no other rule.
    Judges(Box<ScoredTable>, Judging),
    /// A table whose score columns are these engines' answers, in order. Each row goes through every tier.
    Engines(Box<ScoredTable>, Vec<String>),
    /// Recorded decisions.
    Ledger(Box<LabelledLedger>),
}

impl Cases {
    /// One column of scores from 0 to 1, in a table whose truth column has a usual name.
    pub fn of_score(table: table::Input, column: &str) -> Self {
        let columns = Columns { scores: vec![column.into()], ..Columns::default() };
        Self::Judges(Box::new(ScoredTable::new(table, columns)), Judging::default())
    }

    /// The files that the cases and their labels are read from.
    pub(super) fn files(&self) -> Vec<PathBuf> {
        let of_labels = |truth: &Truth| truth.file.as_ref().map(table::Input::files).unwrap_or_default();
        match self {
            Self::Scenarios(scenarios) => scenarios.iter().flat_map(Scenario::files).collect(),
            Self::Judges(table, _) | Self::Engines(table, _) => table.files(),
            Self::Ledger(ledger) => [vec![ledger.path.clone()], of_labels(&ledger.truth)].concat(),
        }
    }
}

/// A table of scores with known truth, and how its rows came to be there.
#[derive(Clone)]
pub struct ScoredTable {
    /// The table.
    pub input: table::Input,
    /// A map, as for `replay`, through which the table is read if it is a log of decisions.
    pub map: Option<PathBuf>,
    /// The columns to read.
    pub columns: Columns,
    /// The score columns in which a lower score means a better answer.
    pub lower_is_better: LowerIsBetter,
    /// The most rows that a cluster can ever have. With it the guarantee weights rows alike, and not clusters.
    pub cluster_max: Option<u64>,
    /// A column with each row's chance of having been labelled, where that was not the same for all.
    pub label_chance: Option<String>,
    /// Gives the policy that the proposal starts from, and the seed.
    pub setting: Scenario,
}

impl ScoredTable {
    /// Independent rows, under the documented protocol.
    pub fn new(input: table::Input, columns: Columns) -> Self {
        Self {
            input,
            map: None,
            columns,
            lower_is_better: LowerIsBetter::Columns(Vec::new()),
            cluster_max: None,
            label_chance: None,
            setting: Scenario::default(),
        }
    }

    pub(crate) fn files(&self) -> Vec<PathBuf> {
        let labels = self.columns.truth.file.iter().flat_map(table::Input::files);
        self.input
            .files()
            .into_iter()
            .chain(labels)
            .chain(self.map.clone())
            .chain(self.setting.files())
            .collect()
    }
}

/// Which scores measure harm, as a hallucination score does.
#[derive(Clone, Debug)]
pub enum LowerIsBetter {
    /// Every score column.
    All,
    /// Only these.
    Columns(Vec<String>),
}

impl LowerIsBetter {
    /// The table's score columns, each with its scale and its direction.
    pub(crate) fn judges(&self, table: &Table) -> Result<Vec<Judge>> {
        let mut judges = Self::unturned(table);
        let names = match self {
            Self::All => &table.score_names,
            Self::Columns(names) => names,
        };
        for name in names {
            let judge = judges.iter_mut().find(|judge| judge.column.eq_ignore_ascii_case(name));
            judge.ok_or_else(|| Error::unknown("score column", name, &table.score_names))?.lower_is_better =
                true;
        }
        Ok(judges)
    }

    /// The table's score columns, in all of which higher is better.
    pub(super) fn unturned(table: &Table) -> Vec<Judge> {
        let judge = |(column, scale): (&String, &Scale)| Judge { scale: *scale, ..Judge::new(column) };
        table.score_names.iter().zip(&table.scales).map(judge).collect()
    }
}

names! {
    /// How several judges' scores become one.
    pub Combine "way to combine" {
        /// The mean of the judges that answered.
        Mean = "mean",
        /// The worst of them.
        Min = "min",
        /// The chance of being right, by a model that is fitted on a quarter of the rows.
        Logistic = "logistic",
    }
}

/// How judges' scores are used.
#[derive(Clone, Debug, Default)]
pub struct Judging {
    /// Needed if there are several judges.
    pub combine: Option<Combine>,
    /// The threshold in use today, in the table's own units, to compare the result with.
    pub threshold: Option<f64>,
    /// What it costs to ask each judge, in the order of the score columns. It may be empty.
    pub prices: Vec<f64>,
    /// With [`Combine::Logistic`], certify the best panel of this many judges in place of them all.
    pub keep: Option<usize>,
}

/// A ledger, and where its truth is.
pub struct LabelledLedger {
    /// One of our ledgers, or another system's records.
    pub path: PathBuf,
    /// With a file, the labels that are joined to the records by id.
    pub truth: Truth,
    /// The id columns of that file, if they have no usual name.
    pub id: Vec<String>,
    /// Laid over the ledger's own policy, or over the documented protocol if it has none.
    pub overlay: Overlay,
    /// The content, if `path` is a pipe that has been read.
    pub(crate) copy: Option<tempfile::TempPath>,
}

impl LabelledLedger {
    /// A ledger that holds its own truth, as a simulated one does.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            truth: Truth::default(),
            id: Vec::new(),
            overlay: Overlay::default(),
            copy: None,
        }
    }
}
