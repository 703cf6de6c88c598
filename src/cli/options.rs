//! Options that several commands share.

use super::output::complain;
use crate::calibrate;
use crate::error::{Error, Result};
use crate::ledger::{Header, Key, Writer};
use crate::policy::{Override, sources};
use crate::protocol::{Engine, Tier};
use crate::report::Recipe;
use crate::scenario::{Overlay, Scenario};
use crate::table::{Columns, Long, Scale};
use itertools::Itertools;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

#[derive(clap::Args)]
#[command(next_help_heading = "Options of every command")]
pub(super) struct Global {
    /// A policy file, or builtin:hardened, laid over the scenario's
    #[arg(long, global = true, value_name = "FILE")]
    pub policy: Option<PathBuf>,
    /// Change one value of the scenario or its policy, such as tiers.FULL.threshold=0.97
    #[arg(long = "set", global = true, value_name = "KEY=VALUE", value_parser = pair::<String>)]
    settings: Vec<(String, String)>,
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
static VARIABLES: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let set = std::env::vars_os()
        .map(|(name, value)| (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned()));
    let is_known = |(name, _): &(String, String)| {
        sources::key_of_variable(name).inspect_err(|error| complain("warning", &error.brief())).is_ok()
    };
    set.filter(|(name, value)| name.starts_with("DVA_") && !value.is_empty())
        .sorted()
        .filter(is_known)
        .collect()
});

fn quoted(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_=./:,".contains(c));
    if is_plain { word.into() } else { shlex::try_quote(word).map_or_else(|_| word.into(), Into::into) }
}

/// A command to paste, with the variables that are in force.
pub(super) fn command_line(words: impl IntoIterator<Item = String>) -> String {
    let variables = VARIABLES.iter().map(|(name, value)| format!("{name}={}", quoted(value)));
    variables.chain(["dvasim".into()]).chain(words.into_iter().map(|word| quoted(&word))).join(" ")
}

/// This process's command, less whatever cannot change the result.
pub(super) fn recipe(overrides: Vec<Override>) -> Recipe {
    let mut words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut kept = Vec::new();
    while let Some(word) = words.next() {
        match word.split('=').next() {
            Some("--threads" | "--out" | "--shard") if !word.contains('=') => drop(words.next()),
            Some("--threads" | "--out" | "--shard" | "--json") => {}
            _ => kept.push(word),
        }
    }
    Recipe { command: command_line(kept), overrides }
}

impl Global {
    pub fn overlay(&self) -> Overlay {
        let flags = [
            ("seed", self.seed.map(|seed| format!("\"{seed}\""))),
            ("decisions", self.decisions.map(|count| count.to_string())),
        ];
        let flags = flags.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?)));
        Overlay {
            policies: self.policy.iter().cloned().collect(),
            variables: VARIABLES.clone(),
            settings: self.settings.iter().cloned().chain(flags).collect(),
        }
    }

    /// The named scenario, or the built-in one, with everything laid over it.
    pub fn scenario(&self, path: Option<&Path>) -> Result<Scenario> {
        Scenario::open(path, &self.overlay())
    }

    /// The flags that give another command the same scenario.
    pub fn flags(&self) -> Vec<String> {
        let policy = self.policy.iter().map(|path| ("--policy", path.display().to_string()));
        let settings = self.settings.iter().map(|(key, value)| ("--set", format!("{key}={value}")));
        let seed = self.seed.map(|seed| ("--seed", seed.to_string()));
        policy.chain(settings).chain(seed).flat_map(|(flag, value)| [flag.into(), value]).collect()
    }
}

#[derive(clap::Args)]
pub(super) struct LedgerOptions {
    /// Record every decision in this ledger
    #[arg(long, value_name = "FILE")]
    pub ledger: Option<PathBuf>,
    /// Sign the ledger with this key; without one, the signatures prove nothing about the author
    #[arg(long, value_name = "FILE", requires = "ledger")]
    key: Option<PathBuf>,
    /// Overwrite the ledger if it exists
    #[arg(long, requires = "ledger")]
    force: bool,
}

impl LedgerOptions {
    pub fn open(&self, scenario: &Scenario, header: fn(&Scenario, &Key) -> Header) -> Result<Option<Writer>> {
        let Some(path) = &self.ledger else { return Ok(None) };
        if !scenario.policy().output.ledger {
            complain(
                "warning",
                &format!("the policy has the ledger switched off, so {} is not written", path.display()),
            );
            return Ok(None);
        }
        let key = Key::new(self.key.as_deref(), scenario.spec.seed.0)?;
        key.source.caveat().into_iter().for_each(|caveat| complain("note", &format!("{caveat} Use --key.")));
        Writer::create(path, self.force, &header(scenario, &key), key).map(Some)
    }
}

/// Refuses to write over a file that is being read.
pub(super) fn check_apart(input: &Path, output: Option<&Path>) -> Result<()> {
    match output.filter(|output| {
        input.canonicalize().is_ok_and(|input| output.canonicalize().is_ok_and(|output| input == output))
    }) {
        Some(output) => Err(Error::new("this is also the input").fix("choose another name").in_file(output)),
        None => Ok(()),
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Tables")]
pub(super) struct TableOptions {
    /// An engine's score column, such as claude=judge_a
    #[arg(long = "engine", value_name = "NAME=COL", value_parser = pair::<Engine>)]
    engines: Vec<(Engine, String)>,
    /// The truth column, in which 1, true or yes means right [default: correct, label or truth]
    #[arg(long, value_name = "COL")]
    pub label: Option<String>,
    /// The range that the scores are in, such as 1..10
    #[arg(long, value_name = "LOW..HIGH", allow_hyphen_values = true)]
    pub scale: Option<Scale>,
    /// Read one row for each item and judge, from these three columns; scores are then named by judge
    #[arg(long, value_name = "ID,JUDGE,SCORE", num_args = 0..=1, require_equals = false, default_missing_value = "id,judge,score", value_parser = long_columns)]
    pub long: Option<Long>,
}

fn long_columns(text: &str) -> Result<Long, &'static str> {
    let (id, judge, score) = text
        .split(',')
        .map(String::from)
        .collect_tuple()
        .ok_or("expected three column names, such as id,judge,score")?;
    Ok(Long { id, judge, score })
}

impl TableOptions {
    pub fn engines(&self) -> Result<Vec<Engine>> {
        match self.engines.iter().map(|(engine, _)| engine).duplicates().next() {
            Some(engine) => Err(Error::new(format!("engine `{engine}` is given twice"))),
            None => Ok(self.engines.iter().map(|(engine, _)| *engine).collect()),
        }
    }

    /// The engines' columns, and these others.
    pub fn columns(&self, scores: &[String], keys: Vec<String>) -> Columns {
        let scores = self.engines.iter().map(|(_, column)| column).chain(scores).cloned().collect();
        Columns { label: self.label.clone(), scores, scale: self.scale, keys, long: self.long.clone() }
    }
}

#[derive(clap::Args)]
pub(super) struct Guarantee {
    /// The highest error rate among auto-approved decisions: A for every tier, or TIER=A
    /// [default: 0.10, 0.07, 0.05 and 0.02 for LITE to HIVE; 0.05 for one score]
    #[arg(long = "alpha", value_name = "A", value_delimiter = ',', value_parser = tier_alpha)]
    alphas: Vec<(Option<Tier>, f64)>,
    /// The chance that the guarantee fails, for all thresholds together
    #[arg(long, value_name = "D", default_value_t = 0.05, value_parser = probability)]
    delta: f64,
}

fn tier_alpha(text: &str) -> Result<(Option<Tier>, f64), String> {
    let (tier, alpha) = if text.contains('=') {
        pair(text).map(|(tier, alpha)| (Some(tier), alpha))?
    } else {
        (None, text.into())
    };
    Ok((tier, probability(&alpha)?))
}

impl Guarantee {
    pub fn options(&self) -> calibrate::Options {
        // A tier's own alpha wins over one for all, in whichever order they were given.
        let alphas = self.alphas.iter().copied().sorted_by_key(|(tier, _)| tier.is_some()).collect();
        calibrate::Options { alphas, delta: self.delta, ..Default::default() }
    }
}
