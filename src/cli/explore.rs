//! `dvasim explore`.

use super::Finished;
use super::global::{Global, Shared};
use crate::error::Result;
use crate::explore::{Options, explore};
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A scenario that gives the policy, the mocks and properties of your own [default: the built-in one]
    scenario: Option<PathBuf>,
    /// Write each finding as a scenario, and their ids as findings.txt
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A file of finding ids, one a line, that do not fail the run
    #[arg(long, value_name = "FILE")]
    accept: Option<PathBuf>,
    /// How many seeded runs over time to try
    #[arg(long, value_name = "N", default_value_t = Options::default().swarm_runs, value_parser = clap::value_parser!(u64).range(..=1_000_000))]
    swarm: u64,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    if args.out.is_none() {
        global.refuse(&[Shared::Force], "nothing is written without --out")?;
    }
    global.refuse_settings(&["decisions"], "the policy and --swarm decide how much is searched")?;
    global.refuse_settings(&["description", "snapshot", "learn", "rates"], "the search does not read it")?;
    if args.swarm == 0 {
        let of_runs = ["seed", "workload", "mocks", "steps", "faults"];
        global.refuse_settings(&of_runs, "with --swarm 0 nothing is simulated")?;
    }
    let options = Options { accept: args.accept.clone(), swarm_runs: args.swarm };
    let mut found = explore(&global.scenario(args.scenario.as_deref())?, &options, global.watch())?;
    if let Some(out) = &args.out {
        found.note_folder(out);
    }
    Ok(Finished::job(found, args.out.clone()))
}
