//! The scored rows that labels are drawn from, and the rule that scores them.

use crate::calibrate::{Combine, LowerIsBetter};
use crate::certificate::{Combiner, Logistic, ScoringRule};
use crate::error::{Error, InFile, Result};
use crate::job::Watch;
use crate::protocol::Tier;
use crate::scenario::Scenario;
use crate::table::{self, Columns, Input, Need, Table};
use std::path::PathBuf;

/// The truth column of a batch, unless the user names another.
const CORRECT: &str = "correct";

/// A fixed table of scored rows, each with an id, that are drawn as future cases will be.
#[derive(Clone)]
pub struct LabelPool {
    /// The table.
    pub input: Input,
    /// The columns to read. The truth columns are those that a batch leaves empty, and need not exist yet.
    pub columns: Columns,
    /// The score columns in which a lower score means a better answer.
    pub lower_is_better: LowerIsBetter,
    /// How the score columns make one score.
    pub scoring: PoolScoring,
    /// Gives the seed, and the policy of a tier.
    pub setting: Scenario,
    /// The files that the table was made from, if any, which the report must never replace.
    pub made_from: Vec<PathBuf>,
}

/// What a pool's score columns are.
#[derive(Clone, Debug)]
pub enum PoolScoring {
    /// Judges. Several need a way to be combined.
    Judges(Option<Combine>),
    /// The answers of a policy's engines, at one of its tiers.
    Tier {
        /// The tier.
        tier: Tier,
        /// The engine of each column.
        engines: Vec<String>,
    },
}

impl LabelPool {
    /// A pool with one column of scores from 0 to 1.
    pub fn of_score(input: Input, column: &str) -> Self {
        Self {
            input,
            columns: Columns { scores: vec![column.into()], ..Columns::default() },
            lower_is_better: LowerIsBetter::Columns(Vec::new()),
            scoring: PoolScoring::Judges(None),
            setting: Scenario::default(),
            made_from: Vec::new(),
        }
    }

    pub(super) fn tier(&self) -> Option<Tier> {
        if let PoolScoring::Tier { tier, .. } = self.scoring { Some(tier) } else { None }
    }

    pub(super) fn label_columns(&self) -> Vec<String> {
        match &self.columns.truth.columns[..] {
            [] => vec![CORRECT.into()],
            named => named.to_vec(),
        }
    }

    /// The table, with the labels that it already has. However those were chosen, the walk may use them.
    pub(super) fn read(&self, watch: &Watch) -> Result<Table> {
        let mut columns = self.columns.clone();
        if columns.scores.is_empty() && columns.long.is_none() {
            return Err(table::no_score_error(&self.input));
        }
        if columns.group.is_some() {
            return Err(Error::new("a pool is labelled as a whole, so it cannot have groups"));
        }
        columns.id.need = Need::Required;
        let is_named = !columns.truth.columns.is_empty() || columns.truth.file.is_some();
        // Only `correct` is taken for truth unasked: a pool's `label` is often the model's own answer.
        if columns.truth.file.is_none() {
            columns.truth.columns = self.label_columns();
            if !table::has_column(&self.input, &columns.truth.columns[0])? {
                (columns.truth.columns, columns.truth.need) = (Vec::new(), Need::Ignored);
            }
        }
        let mut table = Table::read(&self.input, &columns, watch)?;
        if !is_named && table.truth.iter().all(Option::is_some) {
            table.truth.fill(None);
            table.notes.push(format!(
                "Every row of the pool already has a label in `{CORRECT}`, so this is a rehearsal, and leaves them unread. To use them, run `dvasim calibrate`."
            ));
        }
        Ok(table)
    }

    /// A logistic rule is as yet unfitted.
    pub(super) fn rule(&self, table: &Table) -> Result<ScoringRule> {
        let mut judges = self.lower_is_better.judges(table)?;
        let combine = match (&self.scoring, judges.len()) {
            (PoolScoring::Tier { engines, .. }, count) if engines.len() != count => {
                return Err(Error::new("each score column needs one engine"));
            }
            (PoolScoring::Tier { engines, .. }, _) => {
                judges
                    .iter_mut()
                    .zip(engines)
                    .for_each(|(judge, engine)| judge.engine = Some(engine.clone()));
                Combiner::Policy(Box::new(self.setting.policy().clone()))
            }
            (PoolScoring::Judges(None), 1) => Combiner::Mean,
            (PoolScoring::Judges(None), _) => {
                let error = Error::new("there are several judges")
                    .fix("join them with --combine logistic, mean or min");
                return Err(error.in_file(self.input.name()));
            }
            (PoolScoring::Judges(Some(Combine::Mean | Combine::Min)), 1) => {
                return Err(
                    Error::new("--combine has no effect, because there is one judge").fix("leave it out")
                );
            }
            (PoolScoring::Judges(Some(Combine::Mean)), _) => Combiner::Mean,
            (PoolScoring::Judges(Some(Combine::Min)), _) => Combiner::Min,
            (PoolScoring::Judges(Some(Combine::Logistic)), count) => {
                Combiner::Logistic(Logistic::unfitted(count))
            }
        };
        ScoringRule::new(judges, combine).in_file(self.input.name())
    }
}
