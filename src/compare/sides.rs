//! Reads the two sides of a comparison, each once, so that either can come from a pipe.

use super::keys::{changed_keys, dotted};
use crate::error::{Error, Result};
use crate::layers::Document;
use crate::policy::{Override, Policy, sources};
use crate::scenario::{self, Overlay, Scenario};
use std::path::{Path, PathBuf};

/// A policy in a world, or a scenario.
pub(super) struct Contender {
    pub scenario: Scenario,
    pub overrides: Vec<Override>,
    pub files: Vec<PathBuf>,
    pub is_policy: bool,
    /// The policy without the variables and settings that both sides share.
    as_written: Option<Policy>,
}

pub(super) fn read(paths: [&Path; 2], world: Option<&Path>, overlay: &Overlay) -> Result<[Contender; 2]> {
    let world = world.map(|path| Scenario::open(Some(path), overlay)).transpose()?;
    let [a, b] = paths.map(|path| Contender::read(path, world.as_ref(), overlay));
    let (a, mut b) = (a?, b?);
    if world.is_some() && !a.is_policy && !b.is_policy {
        return Err(
            Error::new("--scenario has no effect, because both sides are scenarios").fix("leave it out")
        );
    }
    let steps = [&a, &b].map(|side| side.scenario.steps_per_run());
    if steps[0] != steps[1] {
        let cause = format!(
            "its runs have {} steps and the other's have {}, so they cannot be paired",
            steps[1], steps[0]
        );
        return Err(Error::new(cause)
            .fix("give both the same with --set workload.steps_per_run=N")
            .in_file(paths[1]));
    }
    refuse_hidden_changes(&a, &b)?;
    b.scenario.spec.seed = a.scenario.spec.seed;
    Ok([a, b])
}

impl Contender {
    fn read(path: &Path, world: Option<&Scenario>, overlay: &Overlay) -> Result<Self> {
        let (document, folder) = match path.to_str() {
            Some("builtin:quiet" | "quiet") if !path.exists() => {
                (Document::parse("builtin:quiet", "extends = 'builtin:quiet'")?, PathBuf::new())
            }
            _ => sources::open(path, Path::new(""), &sources::BUILT_IN)?,
        };
        let is_policy = is_policy(&document, &folder);
        let open = |overlay: &Overlay| {
            if !is_policy {
                return Scenario::from_document(Some((document.clone(), folder.clone())), overlay);
            }
            // Never over the world's policy: that would fill the keys that one side lacks with the other's values.
            let mut layers = sources::defaults();
            overlay.policies.iter().try_for_each(|base| sources::add_file(&mut layers, base))?;
            sources::add_document(&mut layers, document.clone(), &folder)?;
            let own = if world.is_some() { overlay.of_policy() } else { overlay.clone() };
            Scenario::over(layers, &Overlay { policies: Vec::new(), ..own })
        };
        let own = open(overlay)?.satisfiable()?;
        let (overrides, mut files) = (own.overrides(), own.files());
        let scenario = match world.filter(|_| is_policy) {
            Some(world) => world.with_values([("policy", own.policy().tree().into())])?,
            None => own,
        };
        files.extend(scenario.files());
        let as_written = open(&Overlay::default()).ok().map(|bare| bare.policy().clone());
        Ok(Self { scenario, overrides, files, is_policy, as_written })
    }
}

/// A file that only extends another is whatever that one is.
fn is_policy(document: &Document, folder: &Path) -> bool {
    let lineage = sources::lineage((document.clone(), folder.to_owned()), &sources::BUILT_IN);
    let is_bare = |document: &Document| document.table.keys().all(|key| key == "format");
    match lineage {
        Ok(lineage) => lineage.iter().all(|(document, _)| scenario::is_policy(document) || is_bare(document)),
        Err(_) => scenario::is_policy(document),
    }
}

/// A variable or a setting gives both sides one value, and the comparison would then pass without seeing a change.
fn refuse_hidden_changes(a: &Contender, b: &Contender) -> Result<()> {
    let (Some(written_a), Some(written_b)) = (&a.as_written, &b.as_written) else { return Ok(()) };
    let seen = changed_keys([a.scenario.policy(), b.scenario.policy()]);
    let written = changed_keys([written_a, written_b]);
    let Some(hidden) = written.iter().find(|change| seen.iter().all(|seen| seen.path != change.path)) else {
        return Ok(());
    };
    let key = dotted(&hidden.path);
    Err(Error::new(format!(
        "the policies differ in `{key}`, but an option or a variable gives both one value"
    ))
    .fix("leave out that --set or --policy, or unset the DVA_* variable"))
}
