//! Which columns a reader is asked for, and how they are found among those that a table has.

use super::batch::{Batch, Column, Slot};
use super::cell::folded;
use super::formats::json_cells;
use super::path::SplitPath;
use crate::error::{Error, Result};

/// The name under which JSON offers a whole row, for a path that starts with no key.
pub(super) const WHOLE_ROW: &str = "$";

/// A column to read, by its name in any letter case or, if no column has that name, by JSONPath.
#[derive(Clone)]
pub struct Wanted {
    pub(super) name: String,
    presence: Presence,
    /// The column that the path starts in, and the path from there.
    path: Option<(String, SplitPath)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Presence {
    Required,
    Optional,
    /// A usual name, which the user did not give. No spelling of it is better than another.
    Guessed,
}

impl Wanted {
    /// A column that every file must have.
    pub fn required(name: impl Into<String>) -> Self {
        Self::new(name.into(), Presence::Required)
    }

    /// A column that is blank where a file lacks it.
    pub fn optional(name: impl Into<String>) -> Self {
        Self::new(name.into(), Presence::Optional)
    }

    pub(super) fn guessed(name: &str) -> Self {
        Self { name: name.into(), presence: Presence::Guessed, path: None }
    }

    fn new(name: String, presence: Presence) -> Self {
        let path = SplitPath::parse(&name).ok().filter(|_| name.contains(['$', '.', '['])).map(|mut path| {
            let root = if path.names.is_empty() { WHOLE_ROW.into() } else { path.names.remove(0) };
            (root, path)
        });
        Self { name, presence, path }
    }

    pub(super) fn is_required(&self) -> bool {
        self.presence == Presence::Required
    }

    fn reads(&self, column: &str) -> bool {
        is_same_name(&self.name, column)
            || self.path.as_ref().is_some_and(|(root, _)| is_same_name(root, column))
    }

    /// The error for a table that lacks this column.
    pub(super) fn missing<'a>(&self, known: impl IntoIterator<Item = &'a String>) -> Error {
        match SplitPath::parse(&self.name) {
            Err(error) if self.name.starts_with('$') => error,
            _ => Error::unknown("column", &self.name, known.into_iter().take(40)),
        }
    }

    fn column_in(&self, batch: &mut Batch) -> Result<Column> {
        let mut column = named(batch, &self.name, self.presence != Presence::Guessed)?;
        let Some((root, path)) = &self.path else { return Ok(column) };
        if !column.slots.is_empty() && !column.slots.contains(&Slot::Absent) {
            return Ok(column);
        }
        let roots = named(batch, root, true)?.slots;
        column.slots.resize(batch.len(), Slot::Absent);
        for (row, root) in roots.into_iter().enumerate() {
            if column.slots[row] == Slot::Absent {
                let place = batch.place(row);
                column.slots[row] = follow(path, root, &mut batch.text)
                    .map_err(|error| error.at(format!("column `{}`", self.name)).at(place))?;
            }
        }
        if column.slots.iter().all(|slot| *slot == Slot::Absent) {
            column.slots.clear();
        }
        Ok(column)
    }
}

pub(super) fn is_same_name(a: &str, b: &str) -> bool {
    let (a, b) = (a.trim(), b.trim());
    a.eq_ignore_ascii_case(b) || !(a.is_ascii() && b.is_ascii()) && folded(a) == folded(b)
}

/// The column of this name. Rows of JSON may each spell it their own way, so it is settled row by row.
fn named(batch: &Batch, name: &str, exact_wins: bool) -> Result<Column> {
    let spellings: Vec<_> = batch.columns.iter().filter(|column| is_same_name(&column.name, name)).collect();
    let slot = |row: usize| {
        let present = spellings.iter().filter(|column| column.slots[row] != Slot::Absent);
        let has_exact = exact_wins && present.clone().any(|column| column.name == name);
        let mut found = present.filter(|column| !has_exact || column.name == name);
        match (found.next(), found.next()) {
            (first, None) => Ok(first.map_or(Slot::Absent, |column| column.slots[row])),
            _ => Err(Error::new(format!("more than one column is called `{name}`"))
                .fix("rename or remove all but one")),
        }
    };
    match spellings[..] {
        [only] => Ok(only.clone()),
        [] => Ok(Column { name: name.into(), slots: Vec::new() }),
        _ => Ok(Column { name: name.into(), slots: (0..batch.len()).map(slot).collect::<Result<_>>()? }),
    }
}

fn follow(path: &SplitPath, root: Slot, text: &mut Vec<u8>) -> Result<Slot> {
    if !matches!(root, Slot::Text(..)) || path.names.is_empty() && path.rest.is_none() {
        return Ok(root);
    }
    let json = json_cells::with_plain_numbers(root.cell(text).text().trim().to_owned());
    match &path.find(&json)?[..] {
        [] => Ok(Slot::Absent),
        [value] => json_cells::stored(value, text),
        several => Err(Error::new(format!("the path leads to {} values in this row", several.len()))
            .fix("narrow it with an index such as [0], or a filter such as [?@.name=='accuracy']")),
    }
}

/// What is asked of one file.
pub(super) struct ColumnRequest {
    pub wanted: Vec<Wanted>,
    /// Whether every column of the file follows the wanted ones.
    pub everything: bool,
    /// Whether a row that cannot be read is delivered with its fault, and is no error.
    pub keeps_faults: bool,
    /// Columns with one value for the whole file.
    pub constants: Vec<(String, String)>,
}

impl ColumnRequest {
    /// Whether a reader has to deliver this column.
    pub fn takes(&self, column: &str) -> bool {
        self.everything && column != WHOLE_ROW || self.names(column)
    }

    /// Whether this column is asked for by name.
    pub fn names(&self, column: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted.reads(column))
    }

    /// Records why a row cannot be read, or fails if such rows were not asked for.
    pub fn note_fault(&self, faults: &mut Vec<(usize, String)>, row: usize, error: Error) -> Result<()> {
        if !self.keeps_faults {
            return Err(error);
        }
        faults.push((row, error.cause().into()));
        Ok(())
    }

    /// How many of the wanted columns a header has, or an error if it lacks a required one.
    pub fn fit(&self, header: &[String]) -> Result<usize> {
        let mut count = 0;
        for wanted in &self.wanted {
            if header.iter().any(|name| wanted.reads(name)) {
                count += 1;
            } else if wanted.is_required() && !self.constants.iter().any(|(name, _)| wanted.reads(name)) {
                return Err(wanted.missing(header.iter().filter(|name| !name.is_empty())));
            }
        }
        Ok(count)
    }

    /// Puts the columns that a reader delivered in the order in which they were asked for.
    pub fn arrange(&self, mut batch: Batch) -> Result<Batch> {
        for (name, value) in &self.constants {
            if self.takes(name) && !batch.columns.iter().any(|column| column.name == *name) {
                let slots = vec![Slot::store(value.as_bytes(), &mut batch.text)?; batch.len()];
                batch.columns.push(Column { name: name.clone(), slots });
            }
        }
        let mut columns: Vec<_> =
            self.wanted.iter().map(|wanted| wanted.column_in(&mut batch)).collect::<Result<_>>()?;
        if self.everything {
            columns.extend(batch.columns.into_iter().filter(|column| column.name != WHOLE_ROW));
        }
        Ok(Batch { columns, ..batch })
    }
}
