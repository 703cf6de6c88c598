//! Which rows to label, and how many. Scores are free and labels are dear, so [`label`] asks for labels
//! only above the next threshold that could be certified. The guarantee holds whenever the user stops.
//!
//! ```
//! use dvasim::label::{Options, LabelPool, label_with};
//! use dvasim::table::{Input, TextRows};
//!
//! let rows: String = (0..5000).map(|id| format!("{id},{}\n", f64::from(id) / 5000.0)).collect();
//! let pool = LabelPool::of_score(Input::bytes("pool", format!("id,judge\n{rows}")), "judge");
//! // Stands in for a person: the better half of the answers are right.
//! let ask = |batch: &TextRows| Ok(batch.ids.iter().map(|id| id.parse().ok().map(|id: u32| id >= 2500)).collect());
//! let found = label_with(&pool, &Options::default(), ask, &dvasim::Watch::default())?;
//! assert!(found.cutoff.is_some_and(|cutoff| (0.47..0.6).contains(&cutoff)));
//! # Ok::<(), dvasim::Error>(())
//! ```

mod batch;
mod boundary;
mod forecast;
mod plan;
mod pool;
mod result;
mod session;
mod walk;

pub use forecast::{Ending, NextRows};
pub use pool::{LabelPool, PoolScoring};
pub use result::{Forecast, LabelRound, Step};
pub use walk::{RungTest, Shuffle, Walk, WalkSettings};

use crate::error::{Error, ErrorKind, Result};
use crate::job::Watch;
use crate::table::TextRows;
use session::Session;
use std::path::PathBuf;

const BATCH_ROWS_MAX: usize = 100_000;
/// Under this, a threshold would need more labels than anyone can give.
const ALPHA_MIN: f64 = 1e-4;

/// Says for each row of a batch whether its answer is right, or that it cannot tell.
pub type Labeller = dyn Fn(&TextRows) -> Result<Vec<Option<bool>>> + Send + Sync;

/// The guarantee to aim for, and how to ask for labels.
#[derive(Clone, Debug)]
pub struct Options {
    /// What must stay the same from one round to the next.
    pub walk: WalkSettings,
    /// How many rows a batch has at most.
    pub batch: usize,
    /// The most labels to ask for in all.
    pub budget: Option<usize>,
    /// Holds the plan and the batches. [`label_with`] can do without.
    pub folder: Option<PathBuf>,
    /// The command that repeats this, for the report.
    pub command: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self { walk: WalkSettings::default(), batch: 100, budget: None, folder: None, command: None }
    }
}

impl Options {
    fn check(&self) -> Result<()> {
        let WalkSettings { alpha, delta, start } = self.walk;
        let is_share = |value: &f64| *value > 0.0 && *value < 1.0;
        if ![alpha, delta, start].iter().all(is_share) {
            return Err(Error::new("alpha, delta and start must be above 0 and under 1"));
        }
        if alpha < ALPHA_MIN {
            return Err(
                Error::new(format!("alpha is under the limit of {ALPHA_MIN}")).of_kind(ErrorKind::Limit)
            );
        }
        if !(1..=BATCH_ROWS_MAX).contains(&self.batch) {
            return Err(Error::new(format!("a batch must have from 1 to {BATCH_ROWS_MAX} rows"))
                .of_kind(ErrorKind::Limit));
        }
        Ok(())
    }
}

/// One round: reads the batches in the folder, certifies what their labels allow, and writes the next batch.
pub fn label(pool: &LabelPool, options: &Options, watch: &Watch) -> Result<LabelRound> {
    options.check()?;
    let folder = options.folder.as_deref().ok_or_else(|| Error::new("the batches need a folder"))?;
    let mut session = Session::open(pool, options, watch)?;
    let wanted = session.wanted();
    let Ok(NextRows { rows, .. }) = &wanted else { return LabelRound::new(session, wanted, None) };
    let next = match rows.iter().find_map(|row| session.unanswered.get(row)?.clone()) {
        Some(unfinished) => unfinished,
        None => {
            let text = session.text_of(rows)?;
            session.issue(folder, rows, &text)?
        }
    };
    LabelRound::new(session, wanted, Some(next))
}

/// Round after round, with a function that says for each row of a batch whether its answer is right.
///
/// It ends when more labels cannot help, the budget is spent, or the function leaves a row without a label.
/// With a folder, each batch is saved as it comes back, and a later call goes on from there.
pub fn label_with(
    pool: &LabelPool,
    options: &Options,
    mut labeller: impl FnMut(&TextRows) -> Result<Vec<Option<bool>>>,
    watch: &Watch,
) -> Result<LabelRound> {
    options.check()?;
    if options.folder.is_some() && pool.columns.truth.right.is_some() {
        return Err(Error::new("a function's labels are saved as 1 and 0, which --right would misread")
            .fix("leave it out"));
    }
    let mut session = Session::open(pool, options, watch)?;
    let mut wanted = session.wanted();
    while let Ok(NextRows { rows, .. }) = &wanted {
        watch.check()?;
        let text = session.text_of(rows)?;
        let labels = labeller(&text)?;
        if labels.len() != rows.len() {
            return Err(Error::new(format!(
                "the function gave {} labels for {} rows",
                labels.len(),
                rows.len()
            )));
        }
        for (row, label) in rows.iter().zip(&labels) {
            session.table.truth[*row] = *label;
            match label {
                Some(_) => session.unanswered.remove(row),
                None => session.unanswered.insert(*row, None),
            };
        }
        if let Some(folder) = &options.folder {
            session.issue(folder, rows, &text)?;
        }
        session.fit_if_ready()?;
        wanted = session.wanted();
        if labels.contains(&None) {
            break;
        }
    }
    LabelRound::new(session, wanted, None)
}
