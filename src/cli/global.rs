//! Options that every command parses.

use super::output::complain;
use crate::error::{Error, Result};
use crate::files::Guard;
use crate::job::Watch;
use crate::policy::sources;
use crate::scenario::{Overlay, Scenario, full_key};
use itertools::Itertools;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Global {
    /// A policy file, or builtin:hardened, laid over the scenario's
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Change one value of the scenario or its policy, such as tiers.FULL.threshold=0.97
    #[arg(long = "set", global = true, value_name = "KEY=VALUE", value_parser = pair::<String>)]
    pub settings: Vec<(String, String)>,
    /// The seed of every draw
    #[arg(long, global = true)]
    pub seed: Option<u64>,
    /// How many tasks to simulate
    #[arg(long, global = true, value_name = "N", value_parser = whole_number)]
    pub decisions: Option<u64>,
    /// How many threads to use; results never depend on it
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// Print one JSON document
    #[arg(long, global = true)]
    pub json: bool,
    /// Replace files that dvasim did not write, or that were edited since; never an input, a key or a ledger
    #[arg(long, global = true)]
    pub force: bool,
    #[arg(skip)]
    pub caller: Caller,
    /// The command's words, after the program's name.
    #[arg(skip)]
    pub words: Vec<String>,
}

/// What the caller of a command gives it beside its words.
#[derive(Default)]
pub struct Caller {
    /// The `DVA_*` variables that are in force.
    pub variables: Vec<(String, String)>,
    /// Follows the job, and stops it.
    pub watch: Watch,
    /// Whether a job may print as it goes, in place of keeping all of its result.
    pub prints: bool,
    /// Tables in memory, which the words refer to by their names.
    pub tables: Vec<crate::table::Input>,
    /// Labels the batches of `label`, in place of a person with a spreadsheet.
    pub labeller: Option<std::sync::Arc<crate::label::Labeller>>,
}

/// An option that every command parses, and that only some can use.
#[derive(Clone, Copy)]
pub(super) enum Shared {
    Policy,
    Set,
    Seed,
    Decisions,
    Threads,
    Json,
    Force,
}

pub(super) fn pair<K: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(K, String), String> {
    let (key, value) = text.split_once('=').ok_or("expected NAME=VALUE")?;
    Ok((key.parse().map_err(|error: K::Err| error.to_string())?, value.into()))
}

fn whole_number(text: &str) -> Result<u64, &'static str> {
    let number = text
        .replace('_', "")
        .parse::<f64>()
        .ok()
        .filter(|number| number.fract() == 0.0 && (1.0..=1e12).contains(number));
    number.map(|number| number as u64).ok_or("expected a whole number from 1 to 1e12")
}

pub(super) fn probability(text: &str) -> Result<f64, &'static str> {
    text.strip_suffix('%')
        .map_or(text.into(), |percent| format!("{percent}e-2"))
        .parse()
        .ok()
        .filter(|value| (1e-9..1.0).contains(value))
        .ok_or("expected a number above 0 and under 1")
}

/// The specification's variables that are set. Any other `DVA_*` may be a slip, or another program's.
pub(super) fn variables() -> Vec<(String, String)> {
    let set = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    let is_known = |(name, _): &(String, String)| {
        sources::key_of_variable(name).inspect_err(|error| complain("warning", &error.brief())).is_ok()
    };
    set.filter(|(name, value)| name.starts_with("DVA_") && !value.is_empty())
        .sorted()
        .filter(is_known)
        .collect()
}

impl Global {
    /// A command to paste, with the variables that are in force.
    pub fn command_line(&self, words: impl IntoIterator<Item = String>) -> String {
        crate::words::command_line(&self.caller.variables, words)
    }

    /// This command, less whatever cannot change its result.
    pub fn repeatable(&self) -> String {
        let (mut words, mut kept) = (self.words.iter(), Vec::new());
        while let Some(word) = words.next() {
            match word.split('=').next() {
                Some("--threads" | "--out" | "--shard") if !word.contains('=') => drop(words.next()),
                Some("--threads" | "--out" | "--shard" | "--json" | "--force") => {}
                _ => kept.push(word.clone()),
            }
        }
        self.command_line(kept)
    }

    /// Fails if one of these options was given. `because` ends the sentence "--seed has no effect, because".
    pub fn refuse(&self, options: &[Shared], because: &str) -> Result<()> {
        for option in options {
            let (flag, is_given) = match option {
                Shared::Policy => ("--policy", self.policy.is_some()),
                Shared::Set => ("--set", !self.settings.is_empty()),
                Shared::Seed => ("--seed", self.seed.is_some()),
                Shared::Decisions => ("--decisions", self.decisions.is_some()),
                Shared::Threads => ("--threads", self.threads.is_some()),
                Shared::Json => ("--json", self.json),
                Shared::Force => ("--force", self.force),
            };
            if is_given {
                return Err(
                    Error::new(format!("{flag} has no effect, because {because}")).fix("leave it out")
                );
            }
        }
        Ok(())
    }

    /// For a command that simulates nothing: fails on `--decisions`, and on a `--set` of a scenario's key.
    pub fn refuse_scenario_settings(&self, because: &str) -> Result<()> {
        self.refuse(&[Shared::Decisions], because)?;
        match self.settings.iter().find(|(key, _)| !full_key(key).starts_with("policy.")) {
            Some((key, _)) => Err(Error::new(format!("--set {key} has no effect, because {because}"))
                .fix("set only the policy's keys")),
            None => Ok(()),
        }
    }

    /// Fails if `--set`, `--seed` or `--decisions` sets one of these keys, or a key within one.
    pub fn refuse_settings(&self, keys: &[&str], because: &str) -> Result<()> {
        let within = |key: &str| format!("{}.", full_key(key).to_lowercase());
        let set = self.settings.iter().map(|(key, _)| (format!("--set {key}"), key.as_str()));
        let flags = [("seed", self.seed), ("decisions", self.decisions)];
        let flags = flags.into_iter().filter_map(|(key, value)| value.and(Some((format!("--{key}"), key))));
        match set
            .chain(flags)
            .find(|(_, given)| keys.iter().any(|key| within(given).starts_with(&within(key))))
        {
            Some((option, _)) => {
                Err(Error::new(format!("{option} has no effect, because {because}")).fix("leave it out"))
            }
            None => Ok(()),
        }
    }

    pub fn watch(&self) -> &Watch {
        &self.caller.watch
    }

    pub fn guard(&self) -> Guard {
        Guard::new(self.force).reading(&self.policy)
    }

    pub fn overlay(&self) -> Overlay {
        let flags = [
            ("seed", self.seed.map(|seed| format!("\"{seed}\""))),
            ("decisions", self.decisions.map(|count| count.to_string())),
        ];
        let flags = flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Overlay {
            policies: self.policy.iter().cloned().collect(),
            variables: self.caller.variables.clone(),
            settings: self.settings.iter().cloned().chain(flags).collect(),
        }
    }

    /// The named scenario, or the built-in one, with everything laid over it.
    pub fn scenario(&self, path: Option<&Path>) -> Result<Scenario> {
        Scenario::open(path, &self.overlay())
    }
}
