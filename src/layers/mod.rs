//! Settings built from layers, where later ones win and every value remembers where it came from.

mod document;
mod roster;

pub(crate) use document::Document;
pub(crate) use dvasim_core::policy::{Invalid, require};

use crate::error::{Error, Result};
use crate::protocol::same_name as same_key;
use serde::de::DeserializeOwned;
use toml::{Table, Value};

/// Tables of relative shares: naming some entries means that the others do not occur. Any table
/// of domains is replaced whole too, or no later layer could take a domain's threshold away.
const REPLACED: [&str; 4] = ["kinds", "risks", "intents", "confidence"];
/// Lists that add to the ones they extend. The newer entries come first.
const JOINED: [&str; 2] = ["faults", "properties"];
/// In any other list, this stands for the entries that it would have replaced.
const INHERITED: &str = "...";

#[derive(Clone, Default)]
pub(crate) struct Layers {
    merged: Table,
    sources: Vec<Layer>,
}

#[derive(Clone)]
enum Layer {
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

impl Layers {
    pub fn add(&mut self, document: Document, mount: &[&str]) {
        if mount == ["policy"] {
            self.forget_dropped_engines(&document.table);
        }
        let nested = |table, key: &&str| Table::from_iter([(key.to_string(), Value::Table(table))]);
        merge(&mut self.merged, mount.iter().rev().fold(document.table.clone(), nested), None);
        self.sources
            .push(Layer::Document { document, mount: mount.iter().map(|key| key.to_string()).collect() });
    }

    /// Sets the value at a dotted path, in which a number indexes a list.
    pub fn set(&mut self, name: &str, dotted: &str, value: Value) -> Result<()> {
        let path = self.keys_of(dotted);
        if path == ["policy", "engines"] {
            self.forget_dropped_engines(&Table::from_iter([("engines".into(), value.clone())]));
        }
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
        let found = slot.map(|slot| replace(slot, value));
        if let Value::Table(table) = root {
            self.merged = table;
        }
        self.sources.push(Layer::Setting { name: name.into(), path });
        found.ok_or_else(|| Error::new(format!("there is no setting `{dotted}`")).in_file(name))
    }

    fn forget_dropped_engines(&mut self, layer: &Table) {
        if let Some(Value::Table(policy)) = self.merged.get_mut("policy") {
            roster::forget_dropped_engines(policy, layer);
        }
    }

    /// A dotted path's keys. A key that exists needs no quotes for its own dots, as in `weights.gpt-4.1`.
    fn keys_of(&self, dotted: &str) -> Vec<String> {
        let (parts, mut keys, mut table) = (split(dotted), Vec::new(), Some(&self.merged));
        let engines = self.merged.get("policy").and_then(|policy| policy.get("engines")?.as_array());
        let is_engine = |key: &str| engines.into_iter().flatten().any(|name| name.as_str() == Some(key));
        let mut rest = &parts[..];
        while !rest.is_empty() {
            let exists =
                |key: &str| is_engine(key) || table.is_some_and(|table| known_key(table, key).is_some());
            let length =
                (1..=rest.len().min(8)).rfind(|length| exists(&rest[..*length].join("."))).unwrap_or(1);
            let key = rest[..length].join(".");
            table = table.and_then(|table| table.get(known_key(table, &key)?)?.as_table());
            keys.push(key);
            rest = &rest[length..];
        }
        keys
    }

    /// The name of each document, which is its path if it came from a file.
    pub fn documents(&self) -> impl Iterator<Item = &str> {
        self.sources.iter().filter_map(|source| match source {
            Layer::Document { document, .. } => Some(document.name.as_str()),
            Layer::Setting { .. } => None,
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
        let keys = self.keys_of(&path);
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
            Layer::Setting { name, path } => {
                path.iter().zip(&keys).all(|(a, b)| same_key(a, b)).then_some((name.as_str(), None))
            }
            Layer::Document { document, mount } => {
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

/// The keys of a dotted path. As in TOML, a key in double quotes may hold dots.
pub(crate) fn split(dotted: &str) -> Vec<String> {
    let mut is_quoted = false;
    let is_boundary = |c| {
        is_quoted ^= c == '"';
        c == '.' && !is_quoted
    };
    dotted.split(is_boundary).map(|key| key.trim().trim_matches('"').to_owned()).collect()
}

/// The path that [`split`] takes apart into these keys.
pub(crate) fn dotted(keys: &[String]) -> String {
    let quoted = |key: &String| if key.contains('.') { format!("\"{key}\"") } else { key.clone() };
    itertools::join(keys.iter().map(quoted), ".")
}

/// A value as typed on a command line or in the environment: TOML if it is that, or else text.
pub(crate) fn typed_value(text: &str) -> Value {
    let text = text.trim();
    (text.parse().ok())
        .or_else(|| text.parse::<f64>().ok().map(Value::Float))
        .or_else(|| text.to_lowercase().parse::<bool>().ok().map(Value::Boolean))
        .unwrap_or_else(|| text.into())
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
            (_, value) => replace(base.entry(key).or_insert(false.into()), value),
        }
    }
}

fn replace(old: &mut Value, mut new: Value) {
    if let Value::Array(list) = &mut new
        && let Some(place) = list.iter().position(|entry| entry.as_str() == Some(INHERITED))
    {
        list.splice(place..=place, old.as_array().into_iter().flatten().cloned());
    }
    *old = new;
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
