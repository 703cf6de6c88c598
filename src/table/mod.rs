//! Tables of real scores with known truth, from CSV, Parquet or JSON Lines.

mod cells;
mod delimited;
mod json_lines;
#[cfg(feature = "cli")]
mod parquet;

pub(crate) use cells::Scale;

use crate::error::{Error, InFile, Result};
use crate::files;
use crate::protocol::Score;
use cells::Cell;
use std::collections::HashMap;
use std::io::Read;
use std::path::Path;

/// Truth columns that are found without being named, first choice first.
const USUAL_LABELS: [&str; 4] = ["correct", "label", "truth", "is_correct"];

/// Which columns to read.
#[derive(Clone, Default)]
pub(crate) struct Columns {
    pub label: Option<String>,
    /// Score columns or, in a long table, judges.
    pub scores: Vec<String>,
    pub scale: Option<Scale>,
    /// Columns that sort rows into named sets, such as groups and clusters.
    pub keys: Vec<String>,
    pub long: Option<Long>,
}

/// The columns of a table with one row for each item and judge.
#[derive(Clone)]
pub(crate) struct Long {
    pub id: String,
    pub judge: String,
    pub score: String,
}

pub(crate) struct Table {
    pub score_names: Vec<String>,
    /// By column, then row. A blank is `None`.
    pub scores: Vec<Vec<Option<Score>>>,
    /// Whether each row's answer was right, where that is known.
    pub truth: Vec<Option<bool>>,
    pub keys: Vec<Key>,
    pub sha256: String,
}

/// A column of names, with each row's index into them.
#[derive(Default)]
pub(crate) struct Key {
    pub names: Vec<String>,
    pub of_row: Vec<u32>,
}

impl Table {
    pub fn read(path: &Path, columns: &Columns) -> Result<Self> {
        let mut bytes = Vec::new();
        if path == "-" {
            std::io::stdin().read_to_end(&mut bytes).in_file(path)?;
        } else {
            bytes = std::fs::read(path).in_file(path)?;
        }
        Self::parse(&bytes, columns).in_file(path)
    }

    pub fn parse(bytes: &[u8], columns: &Columns) -> Result<Self> {
        let Some(long) = &columns.long else { return Self::parse_wide(bytes, columns) };
        let keys = [&columns.keys[..], &[long.id.clone(), long.judge.clone()]].concat();
        let as_stored = Columns { scores: vec![long.score.clone()], keys, long: None, ..columns.clone() };
        Self::parse_wide(bytes, &as_stored)?.widen(&columns.scores)
    }

    fn parse_wide(bytes: &[u8], columns: &Columns) -> Result<Self> {
        let (sha256, parts) = rayon::join(|| files::sha256_hex(bytes), || read_rows(bytes, columns));
        let parts = parts?;
        let truth: Vec<_> = parts.iter().map(|part| &part.truth[..]).collect::<Vec<_>>().concat();
        if truth.is_empty() {
            return Err(Error::new("the table has no rows"));
        }
        let scores =
            |column| parts.iter().map(|part| &part.scores[column] as &[_]).collect::<Vec<_>>().concat();
        let key = |column| Key::of(parts.iter().flat_map(|part| &part.keys[column] as &[String]));
        Ok(Self {
            score_names: columns.scores.clone(),
            scores: (0..columns.scores.len()).map(scores).collect(),
            keys: (0..columns.keys.len()).map(key).collect(),
            truth,
            sha256,
        })
    }

    /// Turns a long table, whose last two keys are the id and the judge, into one row an id.
    fn widen(mut self, judges: &[String]) -> Result<Self> {
        let (judge, id) = (self.keys.pop().unwrap_or_default(), self.keys.pop().unwrap_or_default());
        let items = id.names.len();
        let score_names = if judges.is_empty() { judge.names.clone() } else { judges.to_vec() };
        if score_names.len() > 100 {
            return Err(Error::new("the table has more judges than the limit of 100"));
        }
        let wanted = |name: &String| locate("judge", name, &judge.names);
        let wanted: Vec<_> = score_names.iter().map(wanted).collect::<Result<_>>()?;
        let mut scores = vec![vec![None; items]; wanted.len()];
        let (mut truth, mut first_row) = (vec![None; items], vec![None; items]);
        for (row, (&item, &by)) in id.of_row.iter().zip(&judge.of_row).enumerate() {
            let (item, by) = (item as usize, by as usize);
            let clash = |what: &str| {
                Error::new(format!("id `{}` has {what}", id.names[item])).at(format!("row {}", row + 1))
            };
            let first = *first_row[item].get_or_insert(row);
            if self.keys.iter().any(|key| key.of_row[row] != key.of_row[first]) {
                return Err(clash("two different groups or clusters"));
            }
            if self.truth[row].is_some_and(|label| *truth[item].get_or_insert(label) != label) {
                return Err(clash("two different labels"));
            }
            for (column, _) in scores.iter_mut().zip(&wanted).filter(|(_, judge)| **judge == by) {
                if column[item].replace(self.scores[0][row]).is_some() {
                    return Err(clash(&format!("two scores from `{}`", judge.names[by])));
                }
            }
        }
        self.keys
            .iter_mut()
            .for_each(|key| key.of_row = first_row.iter().flatten().map(|row| key.of_row[*row]).collect());
        let scores =
            scores.into_iter().map(|column| column.into_iter().map(Option::flatten).collect()).collect();
        Ok(Self { score_names, scores, truth, ..self })
    }

    /// Each row that has a label, with it.
    pub fn labelled(&self) -> impl Iterator<Item = (usize, bool)> + Clone {
        self.truth.iter().enumerate().filter_map(|(row, truth)| Some((row, (*truth)?)))
    }
}

impl Key {
    /// Joins names that differ only in letter case, under their first spelling.
    pub fn in_any_case(self) -> Self {
        let mut spellings = HashMap::new();
        let first: Vec<_> =
            self.names.iter().map(|name| *spellings.entry(name.to_lowercase()).or_insert(name)).collect();
        Self::of(self.of_row.iter().map(|index| first[*index as usize]))
    }

    fn of<'a>(values: impl Iterator<Item = &'a String>) -> Self {
        let (mut key, mut known) = (Self::default(), HashMap::new());
        for value in values {
            key.of_row.push(*known.entry(value).or_insert_with(|| {
                key.names.push(value.clone());
                key.names.len() as u32 - 1
            }));
        }
        key
    }
}

fn read_rows<'a>(bytes: &[u8], columns: &'a Columns) -> Result<Vec<Rows<'a>>> {
    if bytes.starts_with(b"PAR1") {
        #[cfg(feature = "cli")]
        return parquet::read(bytes, columns).map(|rows| vec![rows]);
        #[cfg(not(feature = "cli"))]
        return Err(Error::new("reading Parquet needs the `cli` feature"));
    }
    if bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"\x1f\x8b") {
        return Err(Error::new("this is a workbook or an archive").fix("save the table as CSV or Parquet"));
    }
    let (text, ..) = encoding_rs::UTF_8.decode(bytes);
    match text.trim_start().chars().next() {
        None => Err(Error::new("the table is empty")),
        Some('{') => json_lines::read(&text, columns),
        Some('[') if text.trim_start()[1..].trim_start().starts_with('{') => {
            Err(Error::new("the table is a JSON array").fix("write one object a line"))
        }
        Some(_) => delimited::read(&text, columns),
    }
}

/// The position of a name among those known: as written, or else in any letter case.
fn locate(what: &str, name: &str, known: &[String]) -> Result<usize> {
    let loose = |text: &str| text.trim().to_lowercase();
    let mut found: Vec<_> = (0..known.len()).filter(|index| loose(&known[*index]) == loose(name)).collect();
    if found.len() > 1 && found.iter().any(|index| known[*index] == name) {
        found.retain(|index| known[*index] == name);
    }
    match found[..] {
        [index] => Ok(index),
        [] => Err(Error::unknown(what, name, known.iter().take(40))),
        _ => Err(Error::new(format!("more than one {what} is called `{name}`"))),
    }
}

impl Columns {
    /// Where each wanted column is in a header: the label, then the scores, then the keys.
    fn positions(&self, header: &[String]) -> Result<Vec<usize>> {
        let others = self.scores.iter().chain(&self.keys).map(|name| locate("column", name, header));
        let others: Vec<_> = others.collect::<Result<_>>()?;
        let label = match &self.label {
            Some(name) => locate("column", name, header)?,
            None => (USUAL_LABELS.iter().find_map(|name| locate("column", name, header).ok())).ok_or_else(
                || {
                    Error::unknown("column", USUAL_LABELS[0], header.iter().take(40))
                        .fix("name the truth column with --label")
                },
            )?,
        };
        if others[..self.scores.len()].contains(&label) {
            return Err(Error::new(format!(
                "column `{}` cannot be both a score and the truth",
                header[label]
            )));
        }
        Ok([vec![label], others].concat())
    }
}

/// Rows as a reader gathers them.
struct Rows<'a> {
    columns: &'a Columns,
    truth: Vec<Option<bool>>,
    scores: Vec<Vec<Option<Score>>>,
    keys: Vec<Vec<String>>,
}

impl<'a> Rows<'a> {
    fn new(columns: &'a Columns) -> Self {
        let (scores, keys) = (vec![Vec::new(); columns.scores.len()], vec![Vec::new(); columns.keys.len()]);
        Self { columns, truth: Vec::new(), scores, keys }
    }

    /// Adds a row. `cell` is asked for each wanted column, in the order of [`Columns::positions`].
    #[inline]
    fn push<'c>(&mut self, cell: impl Fn(usize) -> Cell<'c>) -> Result<()> {
        let within = |name: &str| format!("column `{name}`");
        let label = cell(0).truth();
        self.truth.push(label.map_err(|error| {
            error.at(self.columns.label.as_deref().map_or("the truth column".into(), within))
        })?);
        for (index, (column, name)) in self.scores.iter_mut().zip(&self.columns.scores).enumerate() {
            column.push(cell(1 + index).score(self.columns.scale).map_err(|error| error.at(within(name)))?);
        }
        for (index, (column, name)) in self.keys.iter_mut().zip(&self.columns.keys).enumerate() {
            column.push(cell(1 + self.scores.len() + index).key().map_err(|error| error.at(within(name)))?);
        }
        Ok(())
    }
}
