//! The options of a command that reads a table.

use super::global::pair;
use crate::error::{Error, Result};
use crate::protocol::Engine;
use crate::table::{Columns, Long, Scale};
use itertools::Itertools;

#[derive(clap::Args)]
#[command(next_help_heading = "Tables")]
pub(super) struct TableOptions {
    /// An engine's score column, such as claude=judge_a
    #[arg(long = "engine", value_name = "NAME=COL", value_parser = pair::<Engine>)]
    engines: Vec<(Engine, String)>,
    /// The truth column, in which 1, true or yes means right [default: correct, label or truth]
    #[arg(long, value_name = "COL")]
    pub label: Option<String>,
    /// The range that the scores are in, such as 1..10
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    pub scale: Option<Scale>,
    /// Read one row for each item and judge, from these three columns; scores are then named by judge
    #[arg(long, value_name = "ID,JUDGE,SCORE", num_args = 0..=1, require_equals = false, default_missing_value = "id,judge,score", value_parser = long_columns)]
    pub long: Option<Long>,
}

fn long_columns(text: &str) -> Result<Long, &'static str> {
    let (id, judge, score) = text
        .split(',')
        .map(String::from)
        .collect_tuple()
        .ok_or("expected three column names, such as id,judge,score")?;
    Ok(Long { id, judge, score })
}

impl TableOptions {
    pub fn engines(&self) -> Result<Vec<Engine>> {
        match self.engines.iter().map(|(engine, _)| engine).duplicates().next() {
            Some(engine) => Err(Error::new(format!("engine `{engine}` is given twice"))),
            None => Ok(self.engines.iter().map(|(engine, _)| *engine).collect()),
        }
    }

    /// The engines' columns, and these others.
    pub fn columns(&self, scores: &[String], keys: Vec<String>) -> Columns {
        let scores = self.engines.iter().map(|(_, column)| column).chain(scores).cloned().collect();
        Columns { label: self.label.clone(), scores, scale: self.scale, keys, long: self.long.clone() }
    }
}
