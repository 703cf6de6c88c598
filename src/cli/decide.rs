//! `dvasim decide`.

use super::global::{Global, Shared};
use super::ledger_options::LedgerOptions;
use super::output::{self, complain};
use super::{Finished, Status};
use crate::decide::{Options, decide, stream};
use crate::error::{Error, ErrorKind, InFile, Result};
use crate::files;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Cases, one JSON object a line; - is standard input
    file: PathBuf,
    /// Add the rules that decided, each with the value seen and the limit
    #[arg(long)]
    explain: bool,
    #[command(flatten)]
    ledger: LedgerOptions,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse_scenario_settings("`decide` simulates nothing")?;
    let guard = global.guard().reading([&args.file]);
    let options = Options { explain: args.explain, ledger: args.ledger.file(), guard };
    if options.ledger.is_none() {
        global.refuse(
            &[Shared::Seed, Shared::Force],
            "without --ledger, `decide` draws nothing and writes no file",
        )?;
    }
    let (scenario, cases) = (global.scenario(None)?, files::open(&args.file)?);
    if !global.caller.prints {
        let decisions = decide(cases, &scenario, &options, global.watch()).in_file(&args.file)?;
        return Ok(Finished::job(decisions, None));
    }

    scenario.overrides().iter().for_each(|each| complain("override", each));
    options
        .ledger
        .iter()
        .filter_map(|file| file.warning(&scenario))
        .for_each(|text| complain("warning", &text));
    // A reader such as `head` may go away. Only a ledger is then worth going on for.
    let print = |lines: &[u8]| match output::write(lines)? || options.ledger.is_some() {
        true => Ok(()),
        false => Err(Error::new("the reader has gone").of_kind(ErrorKind::Cancelled)),
    };
    match stream(cases, &scenario, &options, global.watch(), print) {
        Err(error) if error.kind() != ErrorKind::Cancelled => Err(error.in_file(&args.file)),
        _ => global.watch().check().map(|()| Status::Fine.into()),
    }
}
