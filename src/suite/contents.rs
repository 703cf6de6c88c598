//! What a suite's folders hold: scenarios, policies and snapshots.

use super::stored::{StoredSnapshot, identity, place_of};
use crate::error::Result;
use crate::files;
use crate::layers::Document;
use crate::scenario::{self, Overlay, Scenario};
use rayon::prelude::*;
use serde::de::IgnoredAny;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub(super) struct Contents {
    pub scenarios: Vec<PathBuf>,
    pub policies: Vec<PathBuf>,
    snapshots: Vec<PathBuf>,
}

impl Contents {
    /// A file that is named is a scenario. In a folder, schemas, certificates and names that start with `_` are not.
    pub fn of(paths: &[PathBuf]) -> Result<Self> {
        let mut contents = Self::default();
        for (path, is_named) in files::walk(paths)? {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match &*files::extension(&path) {
                _ if is_named => contents.scenarios.push(path),
                "snap" => contents.snapshots.push(path),
                "json" if is_certificate_or_plan(&path) => {}
                "toml" | "json" if is_policy(&path) => contents.policies.push(path),
                "toml" | "json" if !name.starts_with('_') && !name.ends_with(".schema.json") => {
                    contents.scenarios.push(path);
                }
                _ => {}
            }
        }
        Ok(contents)
    }

    /// Opens each scenario. A file with no keys of its own looks like one, until another names it as its policy.
    pub fn open_scenarios(&mut self, overlay: &Overlay) -> Vec<Result<Scenario>> {
        let opened: Vec<_> =
            self.scenarios.par_iter().map(|path| Scenario::open(Some(path), overlay)).collect();
        let named = opened.iter().flatten().flat_map(|scenario| &scenario.policy_files);
        let named: HashSet<_> = named.map(|path| identity(path)).collect();
        let mut scenarios = Vec::new();
        for (path, scenario) in std::mem::take(&mut self.scenarios).into_iter().zip(opened) {
            if named.contains(&identity(&path)) {
                self.policies.push(path);
            } else {
                self.scenarios.push(path);
                scenarios.push(scenario);
            }
        }
        scenarios
    }

    /// The snapshots that belong to none of these files, and to no other tool.
    pub fn orphans<'a>(&self, owners: impl Iterator<Item = &'a Path>) -> Vec<&PathBuf> {
        let owned: HashSet<_> = owners.map(|owner| identity(&place_of(owner))).collect();
        let is_foreign =
            |path: &Path| matches!(StoredSnapshot::read(path), Ok(Some(stored)) if stored.is_another_tools());
        self.snapshots.iter().filter(|path| !owned.contains(&identity(path)) && !is_foreign(path)).collect()
    }
}

fn is_policy(path: &Path) -> bool {
    Document::read(path).is_ok_and(|document| scenario::is_policy(&document))
}

/// A team commits these beside its policy. Each has a key that no scenario has.
fn is_certificate_or_plan(path: &Path) -> bool {
    let keys = files::read_json::<BTreeMap<String, IgnoredAny>>(path);
    keys.is_ok_and(|keys| keys.contains_key("cutoffs") || keys.contains_key("pool_fingerprint"))
}
