//! `dvasim ask`.

use super::finished::Finished;
use super::global::{Global, Shared::*};
use crate::error::Result;
use crate::protocol::{Intent, Risk, Tier};
use crate::serve::ask::{Options, ask};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The request's text
    prompt: String,
    /// The task's kind [default: from the prompt]
    #[arg(long)]
    kind: Option<String>,
    /// The task's risk [default: from the prompt]
    #[arg(long)]
    risk: Option<Risk>,
    /// Ask for a tier
    #[arg(long)]
    tier: Option<Tier>,
    /// What to do with the answer [default: research]
    #[arg(long)]
    intent: Option<Intent>,
    /// The task's domain, such as finance
    #[arg(long)]
    domain: Option<String>,
    /// The scenario whose mocks answer [default: the built-in one]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
}

pub(super) fn run(args: Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Decisions, Threads], "`ask` makes one decision")?;
    global.refuse(&[Force], "`ask` writes no file")?;
    global.refuse_settings(&super::serve::KEYS_OF_RUNS, "the prompt is the only task")?;
    let Args { prompt, kind, risk, tier, intent, domain, scenario } = args;
    let options = Options { prompt, kind, risk, tier, intent, domain };
    Ok(Finished::job(ask(&global.scenario(scenario.as_deref())?, &options, global.watch())?, None))
}
