//! `dvasim compare`.

use super::Finished;
use super::global::{Global, Shared};
use crate::compare::{Metric, Options, compare};
use crate::error::Result;
use crate::job::JobResult;
use std::path::PathBuf;

/// Keys of a scenario that bear only on what follows a decision, or on other commands.
pub(super) const UNREAD_BY_DECISIONS: [&str; 5] = ["description", "snapshot", "learn", "rates", "properties"];

#[derive(clap::Args)]
pub(super) struct Args {
    /// The policy or scenario as it was, such as builtin:default
    a: PathBuf,
    /// The policy or scenario as it would be
    b: PathBuf,
    /// The workload on which two policies are compared; its own policy is left out [default: the built-in scenario]
    #[arg(long, value_name = "FILE")]
    scenario: Option<PathBuf>,
    /// Exit 1 if any case is found that A holds and B approves
    #[arg(long)]
    fail_if_laxer: bool,
    /// Exit 1 if B is laxer where the workload never went, or has clearly more of these than A: wrong_approvals (if none is named), reviews, latency_ms, engine_calls
    #[arg(long, value_name = "METRICS", num_args = 0..=1, require_equals = true, value_delimiter = ',', default_missing_value = "wrong_approvals")]
    fail_if_worse: Vec<Metric>,
    /// Write a comment for a pull request
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    if args.markdown.is_none() {
        global.refuse(&[Shared::Force], "nothing is written without --markdown")?;
    }
    global.refuse_settings(&UNREAD_BY_DECISIONS, "no decision depends on it")?;
    global.guard().reading([&args.a, &args.b]).reading(&args.scenario).check_all(&args.markdown)?;
    let options = Options {
        scenario: args.scenario.clone(),
        overlay: global.overlay(),
        fail_if_laxer: args.fail_if_laxer,
        fail_if_worse: args.fail_if_worse.clone(),
    };
    let found = compare(&args.a, &args.b, &options, global.watch())?;
    if let Some(path) = &args.markdown {
        global.guard().reading(found.inputs()).write(path, found.markdown())?;
    }
    Ok(Finished::job(found, None))
}
