//! The way from A to B in the smallest steps that still give a valid policy.
//!
//! A step is to blame for a case if making it alone in A, or undoing it alone in B, changes how that case is
//! decided. The second test finds the steps that matter only together.

use super::judge::{SeatedPolicy, Seating};
use super::keys::{KeyChange, changed_keys};
use crate::policy::Policy;
use itertools::Itertools;
use toml::{Table, Value};

/// Two policies, and what lies between them.
pub(crate) struct Difference {
    pub(super) seating: Seating,
    pub(super) judges: [SeatedPolicy; 2],
    pub keys: Vec<KeyChange>,
    pub(super) edits: Vec<Edit>,
}

pub(super) struct Edit {
    /// Indexes of the keys that it touches.
    pub keys: Vec<usize>,
    pub subject: EditScope,
    /// A with it made, and B with it undone, where those are valid policies.
    pub hybrids: [Option<SeatedPolicy>; 2],
    /// It is the whole difference, which comes last and stands by for a case that no smaller step accounts for.
    pub is_whole: bool,
}

/// Which cases an edit can bear on. This only saves time, where a policy has hundreds of domains or words.
#[derive(Clone, PartialEq)]
pub(super) enum EditScope {
    Anything,
    Domain(String),
    /// Prompts that hold this term, which is in lower case and without its `*`.
    Word {
        stem: String,
        is_whole: bool,
    },
    AnyPrompt,
}

impl EditScope {
    pub fn covers_prompt(&self, prompt: Option<&str>) -> bool {
        match self {
            Self::Anything | Self::Domain(_) => true,
            Self::Word { stem, .. } => prompt.is_some_and(|prompt| prompt.to_lowercase().contains(stem)),
            Self::AnyPrompt => prompt.is_some(),
        }
    }

    pub fn covers_domain(&self, domain: Option<&str>) -> bool {
        !matches!(self, Self::Domain(name) if domain != Some(name))
    }

    pub fn is_about_prompts(&self) -> bool {
        matches!(self, Self::Word { .. } | Self::AnyPrompt)
    }
}

/// A key's whole value, or one entry of its list.
#[derive(Clone, Copy)]
struct KeyPart<'a> {
    key: usize,
    change: &'a KeyChange,
    entry: Option<&'a str>,
}

impl KeyPart<'_> {
    /// Makes this piece of a tree as it is on one side.
    fn take_from(&self, side: usize, tree: &mut Table) {
        let wanted = self.change.values[side].as_ref();
        let Some(entry) = self.entry else { return self.change.set_in(tree, wanted.cloned()) };
        let list = |value: Option<&Value>| value.and_then(Value::as_array).cloned().unwrap_or_default();
        let mut entries = list(self.change.value_in(tree));
        entries.retain(|other| other.as_str() != Some(entry));
        if let Some(place) = list(wanted).iter().position(|other| other.as_str() == Some(entry)) {
            entries.insert(place.min(entries.len()), entry.into());
        }
        self.change.set_in(tree, Some(entries.into()));
    }

    fn subject(&self) -> EditScope {
        match (&self.change.path[..], self.entry) {
            ([section, ..], Some(term)) if section == "classifier" => {
                EditScope::Word { stem: stem(term), is_whole: !term.contains('*') }
            }
            ([section, ..], None) if section == "classifier" => EditScope::AnyPrompt,
            ([.., list], Some(name)) if list == "high_risk_domains" => EditScope::Domain(name.into()),
            ([.., table, name], None) if table == "domains" => EditScope::Domain(name.clone()),
            _ => EditScope::Anything,
        }
    }

    fn parent(&self) -> &[String] {
        &self.change.path[..self.change.path.len() - 1]
    }
}

/// `None` if no policy file could say this.
pub(super) fn policy_of(tree: Table) -> Option<Policy> {
    tree.try_into().ok().filter(|policy: &Policy| policy.check_satisfiable().is_ok())
}

pub(super) fn stem(term: &str) -> String {
    term.trim_matches('*').to_lowercase()
}

impl Difference {
    pub fn new(policies: [&Policy; 2]) -> Self {
        let (seating, keys) = (Seating::new(policies), changed_keys(policies));
        let edits = edits(policies, &keys, &seating);
        Self {
            judges: policies.map(|policy| SeatedPolicy::new(policy.clone(), &seating)),
            seating,
            keys,
            edits,
        }
    }

    pub fn policies(&self) -> [&Policy; 2] {
        self.judges.each_ref().map(|judge| &judge.policy)
    }
}

fn edits(policies: [&Policy; 2], keys: &[KeyChange], seating: &Seating) -> Vec<Edit> {
    let trees = policies.map(Policy::tree);
    let edit = |pieces: &[KeyPart]| {
        let hybrids = [0, 1].map(|side| {
            let mut tree = trees[side].clone();
            pieces.iter().for_each(|piece| piece.take_from(1 - side, &mut tree));
            Some(SeatedPolicy::new(policy_of(tree)?, seating))
        });
        let subject = pieces.iter().map(KeyPart::subject).all_equal_value().unwrap_or(EditScope::Anything);
        let keys = pieces.iter().map(|piece| piece.key).unique().collect();
        hybrids.iter().any(Option::is_some).then_some(Edit { keys, subject, hybrids, is_whole: false })
    };
    let mut edits = Vec::new();
    let mut keep_valid = |groups: Vec<Vec<_>>| {
        let mut left = Vec::new();
        for group in groups {
            match edit(&group) {
                Some(valid) => edits.push(valid),
                None => left.extend(group),
            }
        }
        left
    };
    // What cannot change alone changes with its table, as weights do, or else with all the others that cannot.
    let left = keep_valid(keys.iter().enumerate().flat_map(pieces).map(|piece| vec![piece]).collect());
    let left = keep_valid(left.chunk_by(|a, b| a.parent() == b.parent()).map(<[_]>::to_vec).collect());
    let left = if left.is_empty() { left } else { keep_valid(vec![left]) };
    if edits.len() > 1 || !left.is_empty() {
        let hybrids = [1, 0].map(|side| Some(SeatedPolicy::new(policies[side].clone(), seating)));
        let only_prompts = left.is_empty() && edits.iter().all(|edit| edit.subject.is_about_prompts());
        let subject = if only_prompts { EditScope::AnyPrompt } else { EditScope::Anything };
        edits.push(Edit { keys: (0..keys.len()).collect(), subject, hybrids, is_whole: true });
    }
    edits
}

fn pieces((key, change): (usize, &KeyChange)) -> Vec<KeyPart<'_>> {
    match change.entries_changed() {
        Some(entries) => {
            entries.concat().into_iter().map(|entry| KeyPart { key, change, entry: Some(entry) }).collect()
        }
        None => vec![KeyPart { key, change, entry: None }],
    }
}
