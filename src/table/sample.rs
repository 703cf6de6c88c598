//! A look at a table's first rows, to tell the user what could be read from it.

use super::batch::Batch;
use super::cell::Cell;
use super::formats::json_cells;
use super::parsed::{USUAL_IDS, USUAL_LABELS};
use super::path::{quoted, step};
use super::request::is_same_name;
use super::scan::Scan;
use super::{Input, Scale, Wanted};
use crate::error::{Error, Result};
use itertools::Itertools;
use serde_json::Value;

const ROWS_MAX: usize = 200;
const COLUMNS_MAX: usize = 500;
/// Members by which the items of a list are usually told apart.
const ITEM_NAMES: [&str; 3] = ["name", "key", "type"];

/// What the first rows of a table hold.
#[derive(Clone, Debug, Default)]
pub struct Sample {
    /// If the table is one JSON document and no rows were named, the path of its largest list of objects.
    /// The columns are then those of that list.
    pub rows: Option<String>,
    /// The paths of that document's other lists of objects.
    pub other_lists: Vec<String>,
    /// Each column and, inside JSON, each path to a plain value.
    pub columns: Vec<SampleColumn>,
}

/// One column of a [`Sample`].
#[derive(Clone, Debug)]
pub struct SampleColumn {
    /// Its name or path.
    pub name: String,
    /// Its values that are not empty.
    pub values: Vec<String>,
}

/// Looks at the first rows of a table.
pub fn sample(input: &Input) -> Result<Sample> {
    let batch = Scan { everything: true, keeps_faults: true, ..Scan::new(input, &[]) }.first()?;
    let mut other_lists = if input.rows.is_none() { lists_by_size(&batch) } else { Vec::new() };
    if let Some(rows) = other_lists.pop() {
        return Ok(Sample {
            rows: Some(rows.clone()),
            other_lists,
            ..sample(&input.clone().with_rows(Some(rows)))?
        });
    }
    let mut sample = Sample::default();
    for column in 0..batch.columns.len() {
        let name = batch.name(column);
        for row in 0..batch.len().min(ROWS_MAX) {
            match nested(&batch, column, row) {
                Some(value) => sample.add_leaves(first_step(name), &value),
                None => sample.add(name, &batch.cell(column, row).text()),
            }
        }
    }
    Ok(sample)
}

/// Whether JSON holds a list of rows: at its top, or under a key that starts with none of `other_keys`.
pub fn holds_rows(input: &Input, other_keys: &[&str]) -> bool {
    let scan = Scan { everything: true, ..Scan::new(input, &[]) };
    let Ok(batch) = scan.first() else { return false };
    let is_other = |path: &String| other_keys.iter().any(|key| path.starts_with(key));
    lists_by_size(&batch).pop().map_or(!batch.is_one_document && !batch.is_empty(), |path| !is_other(&path))
}

fn first_step(name: &str) -> String {
    step(name).strip_prefix('.').map_or_else(|| format!("${}", step(name)), Into::into)
}

fn nested(batch: &Batch, column: usize, row: usize) -> Option<Value> {
    let text = batch.text(column, row).filter(|text| text.starts_with(['{', '[']))?;
    serde_json::from_str(&json_cells::with_plain_numbers(text.into())).ok()
}

/// The paths of one document's lists of objects, largest last.
fn lists_by_size(batch: &Batch) -> Vec<String> {
    fn lists(path: String, value: &Value, found: &mut Vec<(usize, String)>) {
        match value {
            Value::Array(items) if items.first().is_some_and(Value::is_object) => {
                found.push((value.to_string().len(), path));
            }
            Value::Object(members) => {
                members.iter().for_each(|(name, value)| lists(path.clone() + &step(name), value, found))
            }
            _ => {}
        }
    }
    let mut found = Vec::new();
    for column in (0..batch.columns.len()).filter(|_| batch.is_one_document) {
        lists(first_step(batch.name(column)), &nested(batch, column, 0).unwrap_or_default(), &mut found);
    }
    found.into_iter().sorted().map(|(_, path)| path).collect()
}

impl Sample {
    fn add(&mut self, name: &str, value: &str) {
        let index = self.columns.iter().position(|column| column.name == name).unwrap_or(self.columns.len());
        if index == self.columns.len() && index < COLUMNS_MAX && !name.is_empty() {
            self.columns.push(SampleColumn { name: name.into(), values: Vec::new() });
        }
        if let Some(column) = self.columns.get_mut(index).filter(|_| !value.is_empty()) {
            column.values.push(value.into());
        }
    }

    fn add_leaves(&mut self, path: String, value: &Value) {
        match value {
            Value::Object(members) => {
                members.iter().for_each(|(name, value)| self.add_leaves(path.clone() + &step(name), value))
            }
            Value::Array(items) => {
                for (index, item) in items.iter().enumerate().take(20) {
                    match ITEM_NAMES.iter().find_map(|key| Some((key, item.get(key)?.as_str()?))) {
                        Some((key, name)) => {
                            self.add_leaves(format!("{path}[?@.{key}=={}]", quoted(name)), item)
                        }
                        None if index == 0 => self.add_leaves(format!("{path}[0]"), item),
                        None => {}
                    }
                }
            }
            Value::Null => self.add(&path, ""),
            Value::String(text) => self.add(&path, text),
            plain => self.add(&path, &plain.to_string()),
        }
    }

    fn rows_hint(&self) -> Option<String> {
        self.rows.as_ref().map(|rows| format!("say where the rows are with --rows \"{rows}\""))
    }
}

impl SampleColumn {
    fn fits(&self, scale: Scale) -> bool {
        let scores: Result<Vec<_>> =
            self.values.iter().map(|value| Cell::Text(value.as_bytes()).score(scale)).collect();
        scores.is_ok_and(|scores| scores.iter().any(|score| !score.is_nan()))
    }
}

/// The error for a table that was given with no score column. It lists the columns that could be scores.
pub fn no_score_error(input: &Input) -> Error {
    let sample = match sample(input) {
        Ok(sample) => sample,
        Err(error) => return error,
    };
    let is_usual = |name: &str| USUAL_IDS.iter().chain(&USUAL_LABELS).any(|usual| is_same_name(usual, name));
    let numeric = sample.columns.iter().filter(|column| column.fits(Scale::Any) && !is_usual(&column.name));
    // What is called a score comes first, then what runs from 0 to 1.
    let likeliest = numeric
        .sorted_by_key(|column| (!column.name.to_lowercase().contains("score"), !column.fits(Scale::UNIT)));
    let names = likeliest.take(20).map(|column| format!("`{}`", column.name)).join(", ");
    let found = if names.is_empty() {
        "none of its first rows holds a number".into()
    } else {
        format!("these could be scores: {names}")
    };
    let fix = "give --score COL, or --engine NAME=COL for each engine";
    Error::new(format!("a table needs its score columns named, and {found}"))
        .fix(sample.rows_hint().map_or(fix.into(), |hint| format!("{hint}, and {fix}")))
        .in_file(input.name())
}

/// The error for a column that no row has. It lists those that the first rows do have.
pub(super) fn missing(input: &Input, wanted: &Wanted) -> Error {
    let sample = sample(input).unwrap_or_default();
    if let Some(hint) = sample.rows_hint() {
        return Error::new(format!(
            "the file is one JSON document, which has no `{}` at its top",
            wanted.name
        ))
        .fix(hint);
    }
    // Of many paths, those most like the one that was given are the ones worth showing.
    let mut names = sample.columns.into_iter().map(|column| column.name).collect_vec();
    if names.len() > 40 {
        names
            .sort_by_cached_key(|name| std::cmp::Reverse(strsim::jaro_winkler(name, &wanted.name).to_bits()));
    }
    wanted.missing(&names)
}
