//! `dvasim keygen`.

use super::Finished;
use super::global::{Global, Shared::*};
use crate::error::Result;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Where to write the private key
    file: PathBuf,
}

pub(super) fn run(Args { file }: &Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Policy, Set, Seed, Decisions, Threads], "a key is drawn from the system's randomness")?;
    global.refuse(&[Force], "`keygen` replaces no file")?;
    Ok(Finished::job(crate::keygen::keygen(file)?, None))
}
