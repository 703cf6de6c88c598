//! The keys in which two policies differ. It reads their serialised form, so a new key cannot be missed.

use crate::policy::Policy;
use crate::words::first_few;
use itertools::Itertools;
use toml::{Table, Value};

/// One key, with its value under A and under B. A side that lacks the key has none.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct KeyChange {
    pub path: Vec<String>,
    pub values: [Option<Value>; 2],
}

pub(crate) fn changed_keys(policies: [&Policy; 2]) -> Vec<KeyChange> {
    let mut changes = Vec::new();
    collect(&[], [&policies[0].tree(), &policies[1].tree()], &mut changes);
    changes
}

fn collect(parent: &[String], tables: [&Table; 2], changes: &mut Vec<KeyChange>) {
    for name in tables[0].keys().chain(tables[1].keys()).unique() {
        let path = [parent, std::slice::from_ref(name)].concat();
        match tables.map(|table| table.get(name)) {
            [a, b] if a == b => {}
            [Some(Value::Table(a)), Some(Value::Table(b))] => collect(&path, [a, b], changes),
            values => changes.push(KeyChange { path, values: values.map(Option::<&Value>::cloned) }),
        }
    }
}

/// A path as a TOML file would write it.
pub(crate) fn dotted(path: &[String]) -> String {
    let is_bare = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_' || c == '-')
    };
    let quoted = |name: &String| serde_json::Value::from(name.as_str()).to_string();
    path.iter().map(|name| if is_bare(name) { name.clone() } else { quoted(name) }).join(".")
}

impl KeyChange {
    pub fn value_in<'t>(&self, tree: &'t Table) -> Option<&'t Value> {
        let (first, rest) = self.path.split_first()?;
        rest.iter().try_fold(tree.get(first)?, |node, name| node.get(name))
    }

    /// Gives the key this value in a policy's tree, or removes it.
    pub fn set_in(&self, tree: &mut Table, value: Option<Value>) {
        let (name, parents) = self.path.split_last().expect("a key has a name");
        let parent = parents.iter().try_fold(tree, |table, name| table.get_mut(name)?.as_table_mut());
        match (parent, value) {
            (Some(parent), Some(value)) => drop(parent.insert(name.clone(), value)),
            (Some(parent), None) => drop(parent.remove(name)),
            (None, _) => {}
        }
    }

    /// For a list of names or words: those that only A has, and those that only B has.
    /// `None` if the key is no such list, or if the order of what both have has changed too.
    pub fn entries_changed(&self) -> Option<[Vec<&str>; 2]> {
        let [a, b] = self.values.each_ref().map(|value| {
            value.as_ref()?.as_array()?.iter().map(Value::as_str).collect::<Option<Vec<&str>>>()
        });
        let (a, b) = (a?, b?);
        let (kept_of_a, removed): (Vec<&str>, Vec<&str>) = a.iter().partition(|entry| b.contains(entry));
        let (kept_of_b, added): (Vec<&str>, Vec<&str>) = b.iter().partition(|entry| a.contains(entry));
        (kept_of_a == kept_of_b).then_some([removed, added])
    }

    /// What happened to the key, in a few words: `0.92 -> 0.921`, or `drops "claims"`.
    pub fn summary(&self) -> String {
        if let Some([removed, added]) = self.entries_changed() {
            let parts = [("drops", removed), ("adds", added)];
            let parts = parts.iter().filter(|(_, entries)| !entries.is_empty());
            return parts
                .map(|(verb, entries)| {
                    format!("{verb} {}", first_few(entries.iter().map(|entry| format!("\"{entry}\"")), 4))
                })
                .join("; ");
        }
        let shown = |value: &Option<Value>| match value {
            None => "not set".into(),
            Some(Value::Array(list)) if list.len() > 8 => format!("a list of {}", list.len()),
            Some(value) => value.to_string(),
        };
        format!("{} -> {}", shown(&self.values[0]), shown(&self.values[1]))
    }
}
