//! Holds each scenario and each policy of a suite to its snapshot, and puts the failures into words.

use super::Options;
use super::assertions::{Failure, plain};
use super::policy_snapshot::{self, PolicyChange};
use super::result::{PolicyResult, SuiteResult, TestResult};
use super::snapshot::{self, Mismatch};
use super::stored::{self, StoredSnapshot, identity, place_of};
use crate::error::Result;
use crate::files::Guard;
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::Rule;
use crate::scenario::Scenario;
use crate::sim::TaskId;
use crate::words::{self, counted};
use enumset::EnumSet;
use itertools::Itertools;
use std::path::{Path, PathBuf};

/// One change can break many steps in the same way.
const FAILURES_SHOWN_MAX: usize = 3;
const CHANGED_LINES_SHOWN_MAX: usize = 8;

/// A scenario that has been run.
pub(super) struct Tried {
    pub path: PathBuf,
    pub scenario: Scenario,
    pub exercised: EnumSet<Rule>,
    failures: Vec<Failure>,
    /// Its snapshot as it would be written, if it keeps one.
    text: Option<String>,
    stored: Option<StoredSnapshot>,
    mismatches: Vec<Mismatch>,
    /// The policy file whose change accounts for every mismatch.
    explained_by: Option<String>,
}

impl Tried {
    pub fn run(path: &Path, scenario: Scenario) -> Result<Self> {
        let (mut failures, exercised) = scenario.assert();
        let spec = &scenario.spec;
        let entries = spec.snapshot.unwrap_or(true).then(|| scenario.snapshot_entries());
        let asserts = !spec.rates.is_empty()
            || !spec.properties.is_empty()
            || spec.steps.iter().any(|step| step.expect.is_some());
        if entries.is_none() && !asserts {
            failures.push(plain(
                "the scenario asserts nothing: give it an `expect`, a rate, a property or a snapshot",
            ));
        }
        let stored = if entries.is_some() { StoredSnapshot::read(&place_of(path))? } else { None };
        let compared = stored.as_ref().zip(entries.as_ref());
        let mismatches =
            compared.map(|(stored, entries)| snapshot::mismatches(&stored.body, entries)).unwrap_or_default();
        let text = entries.map(|entries| snapshot::text(&entries));
        Ok(Self {
            path: path.into(),
            scenario,
            exercised,
            failures,
            text,
            stored,
            mismatches,
            explained_by: None,
        })
    }

    pub fn keeps_snapshot(&self) -> bool {
        self.text.is_some()
    }
}

pub(super) struct Runner<'a> {
    pub paths: &'a [PathBuf],
    pub options: &'a Options,
    pub watch: &'a Watch,
    pub result: SuiteResult,
    /// How many scenarios have had their snapshot's difference shown.
    pub differences_shown: usize,
}

impl Runner<'_> {
    /// `users` are the scenarios that run under this policy file.
    pub fn check_policy(&mut self, path: &Path, policy: &Policy, users: Vec<&mut Tried>) -> Result<()> {
        let (name, place) = (path.display().to_string(), place_of(path));
        let stored = StoredSnapshot::read(&place)?;
        let accepted = stored.as_ref().map(|stored| policy_snapshot::accepted(stored, &place));
        let mut changes = Vec::new();
        let mut lines = match accepted {
            Some(Ok(accepted)) if accepted.tree() == policy.tree() => Vec::new(),
            Some(Ok(accepted)) => {
                let mut change = PolicyChange::new(&accepted, policy, self.watch)?;
                if !self.options.update {
                    users.into_iter().try_for_each(|user| measure(&mut change, user, &name))?;
                }
                let mut lines = change.lines(self.options.diff);
                lines.extend(change.flipped_task().map(|(scenario, id)| self.to_see(scenario, id)));
                changes = change.changes;
                lines
            }
            Some(Err(error)) => vec![error.to_string()],
            None => self.first_look(&place, policy)?,
        };
        if !lines.is_empty() && self.options.update {
            self.accept(path, &policy_snapshot::text(policy), stored.as_ref())?;
            lines.clear();
        }
        self.result.policies.push(PolicyResult { name: name.clone(), passed: lines.is_empty(), changes });
        if !lines.is_empty() {
            lines.push(self.to_accept());
            self.result.tests.push(TestResult::new(name, lines));
        }
        Ok(())
    }

    /// With nothing accepted yet, the documented protocol is what a reviewer would measure against.
    fn first_look(&self, place: &Path, policy: &Policy) -> Result<Vec<String>> {
        let mut lines = vec![format!("there is no snapshot {} of this policy yet", place.display())];
        if !self.options.update {
            let changes = crate::compare::changes(&Policy::default(), policy, self.watch)?;
            // What `compare` says of a domain or a word is the hardest to see in the file.
            let laxer = changes.iter().rev().filter_map(|change| {
                Some(format!(
                    "  {}: {}",
                    change.key,
                    change.examples.get(&crate::compare::Direction::Laxer)?.sentence
                ))
            });
            let laxer = laxer.collect_vec();
            if !laxer.is_empty() {
                lines.push(format!(
                    "Beside the documented protocol, it is laxer in {}, such as:",
                    counted(laxer.len(), "key")
                ));
                lines.extend(laxer.into_iter().take(if self.options.diff {
                    usize::MAX
                } else {
                    FAILURES_SHOWN_MAX
                }));
            }
        }
        Ok(lines)
    }

    /// `may_update` is false for a snapshot that two files share.
    pub fn check_scenario(&mut self, tried: &Tried, may_update: bool) -> Result<()> {
        let name = &tried.scenario.name;
        let shown = if self.options.diff { usize::MAX } else { FAILURES_SHOWN_MAX };
        let mut lines = Vec::new();
        for Failure { message, task } in tried.failures.iter().take(shown) {
            lines.push(message.clone());
            lines.extend(task.map(|id| self.to_see(name, id)));
        }
        if tried.failures.len() > shown {
            lines.push(format!("and {}", counted(tried.failures.len() - shown, "more failure")));
        }
        let mut is_repetition = false;
        match (&tried.text, &tried.stored) {
            (None, _) => {}
            (Some(_), Some(_)) if tried.mismatches.is_empty() => {}
            (Some(text), stored) if self.options.update && may_update => {
                self.accept(&tried.path, text, stored.as_ref())?
            }
            (Some(_), None) => lines.push(format!(
                "there is no snapshot {}: accept one with --update, or set `snapshot = false`",
                place_of(&tried.path).display()
            )),
            (Some(_), Some(_)) => match tried.explained_by.as_ref().filter(|_| !self.options.diff) {
                Some(policy) => {
                    is_repetition = lines.is_empty();
                    lines.push(format!("the snapshot differs, because {policy} changed"));
                }
                None => {
                    is_repetition = lines.is_empty() && self.differences_shown >= shown;
                    self.differences_shown += 1;
                    lines.extend(self.difference(name, &tried.mismatches));
                }
            },
        }
        self.result.tests.push(TestResult { is_repetition, ..TestResult::new(name, lines) });
        Ok(())
    }

    fn difference(&self, name: &str, mismatches: &[Mismatch]) -> Vec<String> {
        let mut lines = vec!["the snapshot differs (- accepted, + now):".to_owned()];
        if self.options.diff {
            lines.extend(mismatches.iter().flat_map(|mismatch| mismatch.lines.clone()));
        } else {
            let first = mismatches[0].lines.iter().enumerate();
            let changed = first.filter(|(index, line)| *index == 0 || !line.starts_with(' ')).collect_vec();
            lines.extend(changed.iter().take(CHANGED_LINES_SHOWN_MAX).map(|(_, line)| (*line).clone()));
            if mismatches.len() > 1 || changed.len() > CHANGED_LINES_SHOWN_MAX {
                lines.push("That is not all that differs, and --diff shows the rest.".into());
            }
        }
        lines.push(mismatches[0].task.map_or_else(|| self.to_accept(), |id| self.to_see(name, id)));
        lines
    }

    /// A snapshot of ours is replaced even if it was edited, as a merge does. Any other file is someone's own.
    fn accept(&mut self, owner: &Path, text: &str, stored: Option<&StoredSnapshot>) -> Result<()> {
        let guard = Guard::new(self.options.force || stored.is_some_and(StoredSnapshot::is_ours));
        guard.reading(&self.result.inputs).write_unrecorded(&place_of(owner), stored::with_header(text))?;
        self.result.updated.push(owner.display().to_string());
        Ok(())
    }

    pub fn check_orphan(&mut self, path: &Path) -> Result<()> {
        let name = path.display().to_string();
        let is_ours = matches!(StoredSnapshot::read(path), Ok(Some(stored)) if stored.is_ours());
        if self.options.update && is_ours {
            Guard::new(true).reading(&self.result.inputs).check(path)?;
            std::fs::remove_file(path).map_err(|error| crate::Error::from(error).in_file(path))?;
            self.result.removed.push(name);
        } else {
            let cause = "no scenario uses this snapshot, so what it records is not being checked";
            let fix = if is_ours { "delete the snapshot with --update" } else { "delete the snapshot" };
            let lines =
                vec![cause.into(), format!("Restore its scenario or, if that is gone for good, {fix}.")];
            self.result.tests.push(TestResult::new(name, lines));
        }
        Ok(())
    }

    /// Fails each snapshot that several files would keep, and returns those files.
    pub fn check_shared<'p>(&mut self, owners: &[&'p Path]) -> Vec<&'p Path> {
        let places = owners.iter().map(|owner| (identity(&place_of(owner)), *owner)).into_group_map();
        let shared = places.into_values().filter(|owners| owners.len() > 1).sorted().collect_vec();
        for owners in &shared {
            let names = owners.iter().map(|owner| owner.display()).join(" and ");
            let cause =
                format!("{names} share this snapshot, so each would overwrite the other's: rename one");
            self.result.tests.push(TestResult::new(place_of(owners[0]).display(), vec![cause]));
        }
        shared.concat()
    }

    fn to_see(&self, scenario: &str, id: TaskId) -> String {
        let (run, step) = ((id.run + 1).to_string(), id.step.to_string());
        format!(
            "to see it: {}",
            self.command(["run", scenario, "--trace", "--run", &run, "--step", &step].map(String::from))
        )
    }

    fn to_accept(&self) -> String {
        let paths = self.paths.iter().map(|path| path.display().to_string());
        format!(
            "to accept it: {}",
            self.command(["test".into()].into_iter().chain(paths).chain(["--update".into()]))
        )
    }

    fn command(&self, words: impl IntoIterator<Item = String>) -> String {
        let overlay = &self.options.overlay;
        let policies =
            overlay.policies.iter().flat_map(|path| ["--policy".into(), path.display().to_string()]);
        let settings =
            overlay.settings.iter().flat_map(|(key, value)| ["--set".into(), format!("{key}={value}")]);
        words::command_line(&overlay.variables, words.into_iter().chain(policies).chain(settings))
    }
}

/// Adds a scenario to what a change of policy does, and notes if the change is all that sets it apart from its snapshot.
fn measure(change: &mut PolicyChange, user: &mut Tried, policy: &str) -> Result<()> {
    if let Some(before) = change.measure(&user.scenario)?
        && let Some(stored) = user.stored.as_ref().filter(|_| !user.mismatches.is_empty())
        && snapshot::mismatches(&stored.body, &before.snapshot_entries()).is_empty()
    {
        user.explained_by = Some(policy.into());
    }
    Ok(())
}
