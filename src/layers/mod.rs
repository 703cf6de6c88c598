//! Settings built from layers, where later ones win and every value remembers where it came from.

mod document;

pub(crate) use document::Document;

use crate::error::{Error, Result};
use crate::protocol::{Engine, Name};
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// Tables of relative shares: naming some entries means that the others do not occur. Any table
/// of domains is replaced whole too, or no later layer could take a domain's threshold away.
const REPLACED: [&str; 4] = ["kinds", "risks", "intents", "confidence"];
/// Lists that add to the ones they extend. The newer entries come first.
const JOINED: [&str; 2] = ["faults", "properties"];

#[derive(Clone, Default)]
pub(crate) struct Layers {
    merged: Table,
    sources: Vec<Source>,
}

#[derive(Clone)]
enum Source {
    /// A document, whose root lies at `mount` in the merged tree.
    Document {
        document: Document,
        mount: Vec<String>,
    },
    Setting {
        name: String,
        path: Vec<String>,
    },
}

/// A value that reads well but makes no sense, at a dotted path.
pub(crate) struct Invalid {
    pub path: String,
    pub error: Error,
}

/// Fails with the cause at the path, unless the condition holds.
pub(crate) fn require(holds: bool, path: impl ToString, cause: impl ToString) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid { path: path.to_string(), error: Error::new(cause.to_string()) }) }
}

impl Layers {
    pub fn add(&mut self, document: Document, mount: &[&str]) {
        let nested = |table, key: &&str| Table::from_iter([(key.to_string(), Value::Table(table))]);
        merge(&mut self.merged, mount.iter().rev().fold(document.table.clone(), nested), None);
        self.sources
            .push(Source::Document { document, mount: mount.iter().map(|key| key.to_string()).collect() });
    }

    /// Sets the value at a dotted path, in which a number indexes a list.
    pub fn set(&mut self, name: &str, dotted: &str, value: Value) -> Result<()> {
        let path = split(dotted);
        let mut root = Value::Table(std::mem::take(&mut self.merged));
        let slot = (path.len() <= 16).then_some(&mut root).and_then(|root| {
            path.iter().try_fold(root, |node, key| match node {
                Value::Table(table) => {
                    let key = known_key(table, key).unwrap_or(key).clone();
                    Some(table.entry(key).or_insert(Table::new().into()))
                }
                Value::Array(list) => list.get_mut(key.parse::<usize>().ok()?),
                _ => None,
            })
        });
        let found = slot.map(|slot| *slot = value);
        if let Value::Table(table) = root {
            self.merged = table;
        }
        self.sources.push(Source::Setting { name: name.into(), path });
        found.ok_or_else(|| Error::new(format!("there is no setting `{dotted}`")).in_file(name))
    }

    /// The name of each document, which is its path if it came from a file.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(|source| match source {
            Source::Document { document, .. } => Some(document.name.as_str()),
            Source::Setting { .. } => None,
        })
    }

    pub fn merged(&self) -> &Table {
        &self.merged
    }

    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(self.merged.clone()).map_err(|error| {
            let path = error.path().to_string().replace('[', ".").replace(']', "");
            self.blame(Invalid { path, error: Error::new(error.inner().message()) })
        })
    }

    /// Adds the file and line that gave the value.
    pub fn blame(&self, Invalid { path, error }: Invalid) -> Error {
        let keys = split(&path);
        let error = error.at(format!("`{path}`"));
        // A missing key has no source, so its parent's stands in.
        match (1..=keys.len()).rev().find_map(|length| self.source_of(&keys[..length])) {
            Some((name, Some(line))) => error.at(format!("line {line}")).in_file(name),
            Some((name, None)) => error.in_file(name),
            None => error,
        }
    }

    /// The last source that gave this path, with the line if it has lines.
    pub fn source_of(&self, keys: &[String]) -> Option<(&str, Option<u64>)> {
        let mut keys = keys.to_vec();
        self.sources.iter().rev().find_map(|source| match source {
            Source::Setting { name, path } => {
                path.iter().zip(&keys).all(|(a, b)| same_key(a, b)).then_some((name.as_str(), None))
            }
            Source::Document { document, mount } => {
                let inside = keys.strip_prefix(&mount[..])?;
                if document.holds(inside) {
                    return Some((document.name.as_str(), document.line_of(inside)));
                }
                let own = document.table.get(&keys[0]).filter(|_| JOINED.contains(&&*keys[0]))?.as_array()?;
                keys[1] = keys.get(1)?.parse::<usize>().ok()?.checked_sub(own.len())?.to_string();
                None
            }
        })
    }
}

pub(crate) fn split(dotted: &str) -> Vec<String> {
    dotted.split('.').map(|key| key.trim().to_owned()).collect()
}

/// A value as typed on a command line or in the environment: TOML if it is that, or else text.
pub(crate) fn typed_value(text: &str) -> Value {
    let text = text.trim();
    (text.parse().ok())
        .or_else(|| text.parse::<f64>().ok().map(Value::Float))
        .or_else(|| text.to_lowercase().parse::<bool>().ok().map(Value::Boolean))
        .unwrap_or_else(|| text.into())
}

fn same_key(a: &str, b: &str) -> bool {
    a.eq_ignore_ascii_case(b) || Engine::find(a).is_some_and(|engine| Engine::find(b) == Some(engine))
}

fn known_key<'a>(table: &'a Table, key: &str) -> Option<&'a String> {
    table.keys().find(|known| same_key(known, key))
}

fn merge(base: &mut Table, layer: Table, parent: Option<&str>) {
    let base_keys: Vec<_> = layer.keys().map(|key| known_key(base, key).unwrap_or(key).clone()).collect();
    for (key, (_, value)) in base_keys.into_iter().zip(layer) {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(old)), Value::Table(new)) if !is_replaced(parent, &key) => {
                merge(old, new, Some(&key))
            }
            (Some(Value::Array(old)), Value::Array(new)) if parent.is_none() && JOINED.contains(&&*key) => {
                old.splice(..0, new);
            }
            (_, value) => drop(base.insert(key, value)),
        }
    }
}

/// The least table that, laid over `base`, gives `table`.
pub(crate) fn changes(table: &Table, base: &Table, parent: Option<&str>) -> Table {
    let change = |(key, value): (&String, &Value)| match (value, base.get(key)) {
        (value, Some(old)) if value == old => None,
        (Value::Table(new), Some(Value::Table(old))) if !is_replaced(parent, key) => {
            Some((key.clone(), changes(new, old, Some(key)).into()))
        }
        _ => Some((key.clone(), value.clone())),
    };
    table.iter().filter_map(change).collect()
}

fn is_replaced(parent: Option<&str>, key: &str) -> bool {
    key == "domains" || parent == Some("workload") && REPLACED.contains(&key)
}
