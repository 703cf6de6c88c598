//! The options of a command that reads a table.

use super::global::{Global, pair};
use crate::error::{Error, Result};
use crate::table::{Columns, Id, Input, Long, Need, Right, Scale, Truth};
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Tables (a column is a name, or a JSONPath such as scores.judge.value)")]
pub(super) struct TableOptions {
    /// An engine's score column, such as claude=judge_a
    #[arg(long = "engine", value_name = "NAME=COL", value_parser = pair::<String>)]
    engines: Vec<(String, String)>,
    /// The range that the scores are in, such as 1..10, or `any`; one for all the judges, or one for each
    #[arg(long = "scale", value_name = "LOW..HIGH", allow_hyphen_values = true, value_delimiter = ',')]
    pub scales: Vec<Scale>,
    /// The truth column, which says whether each answer was right; several are raters, who vote
    /// [default: the one called correct, label, truth or is_correct]
    #[arg(long, value_name = "COL", value_parser = names)]
    label: Vec<Names>,
    /// What counts as right in the truth column, such as 0, C or '>=4' [default: 1, true or yes]
    #[arg(long, value_name = "VALUE", allow_hyphen_values = true)]
    right: Option<Right>,
    /// Take the truth from this other table, joined by id
    #[arg(long, value_name = "FILE")]
    pub labels: Option<PathBuf>,
    /// The id column of --labels, if it is not called what --id is
    #[arg(long, value_name = "COL", value_parser = names, requires = "labels")]
    labels_id: Vec<Names>,
    /// The column that tells rows apart, or several that do so together [default: id, or another usual name]
    #[arg(long, value_name = "COL", value_parser = names, conflicts_with = "long")]
    id: Vec<Names>,
    /// The table has no ids, whatever its columns are called, so do not look for rows that repeat
    #[arg(long, conflicts_with_all = ["id", "labels", "long"])]
    no_id: bool,
    /// Where the rows are: a JSONPath such as samples or "$[?@.type=='match']", or a workbook's sheet
    #[arg(long, value_name = "PATH")]
    rows: Option<String>,
    /// Read one row for each item and judge, from these three columns; scores are then named by judge
    #[arg(long, value_name = "ID,JUDGE,SCORE", num_args = 0..=1, require_equals = false, default_missing_value = "id,judge,score", value_parser = long_columns)]
    pub long: Option<Long>,
}

/// The columns in one option's value.
#[derive(Clone)]
pub(super) struct Names(Vec<String>);

/// Splits at commas, but not at those inside a JSONPath's brackets.
pub(super) fn names(text: &str) -> Result<Names, &'static str> {
    let (mut depth, mut quote) = (0_usize, None);
    let is_separator = |c: char| {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '\'' | '"') if depth > 0 => quote = Some(c),
            (None, '[') => depth += 1,
            (None, ']') => depth = depth.saturating_sub(1),
            _ => {}
        }
        c == ',' && depth == 0
    };
    let names: Vec<_> = text.split(is_separator).map(|name| name.trim().to_owned()).collect();
    if names.iter().any(String::is_empty) {
        return Err("expected a column's name, or several with commas between them");
    }
    Ok(Names(names))
}

pub(super) fn flat(values: &[Names]) -> Vec<String> {
    values.iter().flat_map(|names| &names.0).cloned().collect()
}

fn long_columns(text: &str) -> Result<Long, &'static str> {
    let columns = names(text)?.0.into_iter().collect_tuple();
    let (id, judge, score) = columns.ok_or("expected three column names, such as id,judge,score")?;
    Ok(Long { id, judge, score })
}

impl Global {
    /// The table at these paths. A path may be the name of one that the caller holds in memory.
    pub fn table(&self, paths: &[impl AsRef<Path>]) -> Input {
        let input = |path: &Path| {
            let in_memory = self.caller.tables.iter().find(|table| Path::new(&table.name()) == path);
            in_memory.cloned().unwrap_or_else(|| Input::path(path))
        };
        Input::joined(paths.iter().map(|path| input(path.as_ref())))
    }
}

impl TableOptions {
    pub fn input(&self, paths: &[impl AsRef<Path>], global: &Global) -> Input {
        global.table(paths).with_rows(self.rows.clone())
    }

    pub fn engine_names(&self) -> Vec<&str> {
        self.engines.iter().map(|(engine, _)| engine.as_str()).collect()
    }

    /// The engines' columns, and then these others.
    pub fn columns(&self, scores: &[String], global: &Global) -> Result<Columns> {
        let scores: Vec<_> = self.engines.iter().map(|(_, column)| column).chain(scores).cloned().collect();
        if let Some(column) = scores[self.engines.len()..].iter().duplicates().next() {
            return Err(Error::new(format!("the score column `{column}` is given twice")));
        }
        Ok(Columns {
            scores,
            scales: self.scales.clone(),
            truth: self.truth(global),
            id: self.id(),
            long: self.long.clone(),
            ..Columns::default()
        })
    }

    pub fn truth(&self, global: &Global) -> Truth {
        Truth {
            columns: flat(&self.label),
            right: self.right.clone(),
            file: self.labels.as_ref().map(|path| global.table(&[path])),
            file_id: flat(&self.labels_id),
            need: Need::Required,
        }
    }

    pub fn id(&self) -> Id {
        Id { columns: flat(&self.id), need: if self.no_id { Need::Ignored } else { Need::Optional } }
    }

    /// The options that were given, for a command to refuse those that it cannot use.
    pub fn given(&self) -> Vec<&'static str> {
        let flags = [
            ("--engine", !self.engines.is_empty()),
            ("--scale", !self.scales.is_empty()),
            ("--label", !self.label.is_empty()),
            ("--right", self.right.is_some()),
            ("--labels", self.labels.is_some()),
            ("--labels-id", !self.labels_id.is_empty()),
            ("--id", !self.id.is_empty()),
            ("--no-id", self.no_id),
            ("--rows", self.rows.is_some()),
            ("--long", self.long.is_some()),
        ];
        flags.into_iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| flag).collect()
    }
}
