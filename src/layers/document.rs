//! One TOML or JSON document, which can say on which line a value stands.

use super::{known_key, same_key};
use crate::error::{Error, ErrorKind, Result};
use crate::files;
use itertools::Itertools;
use serde_json::value::RawValue;
use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

/// No table of settings is this wide, and merging compares every pair of keys.
const KEYS_MAX: usize = 2000;
/// A document takes about 70 times its size in memory while it is read.
const BYTES_MAX: usize = 16 << 20;

#[derive(Clone)]
pub(crate) struct Document {
    pub name: String,
    pub table: Table,
    text: Arc<str>,
    /// Where `table` lies in `text`.
    within: Option<&'static str>,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let text = files::read_text(path)?;
        if text.trim().is_empty() {
            return Err(Error::new("the file is empty")
                .fix("to mean the defaults, write `format = 1`")
                .in_file(path));
        }
        Self::parse(&path.display().to_string(), &text)
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        if text.len() > BYTES_MAX {
            let error = Error::new("a scenario or policy is larger than the limit of 16 MiB")
                .of_kind(ErrorKind::Limit);
            return Err(error
                .fix("use `repeat` for steps that are alike, or give the cases to `dvasim decide`")
                .in_file(name));
        }
        let table = if is_json(text) {
            serde_json::from_str(text).map_err(|error| Error::json(&error, 1))
        } else {
            text.parse::<Table>().map_err(|error| {
                let line = files::line_at(text.as_bytes(), error.span().map_or(0, |span| span.start));
                Error::new(error.message()).at(format!("line {line}"))
            })
        };
        let table = table.and_then(|table| check_keys(&table).map(|()| table));
        Ok(Self {
            name: name.into(),
            table: table.map_err(|e| e.in_file(name))?,
            text: text.into(),
            within: None,
        })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// A table of this document as a document of its own.
    pub fn part(&self, key: &'static str, table: Table) -> Self {
        Self { name: self.name.clone(), table, text: self.text.clone(), within: Some(key) }
    }

    /// An error about one of the document's top-level keys.
    pub fn fault(&self, key: &str, error: Error) -> Error {
        let line = self.line_of(&[key.into()]).unwrap_or(1);
        error.at(format!("line {line}, `{key}`")).in_file(&self.name)
    }

    pub(super) fn holds(&self, keys: &[String]) -> bool {
        let Some((first, rest)) = keys.split_first() else { return true };
        fn entry<'a>(table: &'a Table, key: &str) -> Option<&'a Value> {
            table.get(known_key(table, key)?)
        }
        let found = entry(&self.table, first).and_then(|top| {
            rest.iter().try_fold(top, |node, key| match node {
                Value::Table(table) => entry(table, key),
                _ => node.get(key.parse::<usize>().ok()?),
            })
        });
        found.is_some()
    }

    pub(super) fn line_of(&self, keys: &[String]) -> Option<u64> {
        let keys = self.within.into_iter().chain(keys.iter().map(String::as_str));
        let offset =
            if is_json(&self.text) { json_offset(&self.text, keys) } else { toml_offset(&self.text, keys) };
        Some(files::line_at(self.text.as_bytes(), offset?))
    }
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

/// Refuses two spellings of one key, of which merging would silently keep one.
fn check_keys(table: &Table) -> Result<()> {
    if table.len() > KEYS_MAX {
        return Err(Error::new(format!("a table has more keys than the limit of {KEYS_MAX}")));
    }
    if let Some((a, b)) =
        table.keys().collect_vec().into_iter().tuple_combinations().find(|(a, b)| same_key(a, b))
    {
        return Err(Error::new(format!("`{a}` is given twice, the second time as `{b}`")));
    }
    let mut tables = table.iter().filter_map(|(key, value)| Some((key, value.as_table()?)));
    tables.try_for_each(|(key, table)| check_keys(table).map_err(|error| error.at(format!("in `{key}`"))))
}

fn toml_offset<'a>(text: &str, mut keys: impl Iterator<Item = &'a str>) -> Option<usize> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let found = keys.try_fold((0, &root), |(_, node), key| {
        let child = match node {
            DeValue::Table(table) => table.iter().find(|(name, _)| same_key(name.get_ref(), key))?.1,
            _ => node.get(key.parse::<usize>().ok()?)?,
        };
        Some((child.span().start, child.get_ref()))
    });
    Some(found?.0)
}

fn json_offset<'a>(text: &str, mut keys: impl Iterator<Item = &'a str>) -> Option<usize> {
    let found = keys.try_fold(text, |node, key| {
        let child = match serde_json::from_str::<BTreeMap<String, &RawValue>>(node) {
            Ok(object) => object.into_iter().find(|(name, _)| same_key(name, key))?.1,
            Err(_) => *serde_json::from_str::<Vec<&RawValue>>(node).ok()?.get(key.parse::<usize>().ok()?)?,
        };
        Some(child.get())
    })?;
    Some(found.as_ptr().addr() - text.as_ptr().addr())
}
