//! `dvasim init`.

use super::Finished;
use super::global::{Global, Shared::*};
use crate::error::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// The folder to write them in
    #[arg(default_value = ".")]
    folder: PathBuf,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Policy, Set, Seed, Decisions, Threads], "`init` always writes the same files")?;
    Ok(Finished::job(crate::suite::init(&args.folder, global.force)?, None))
}
