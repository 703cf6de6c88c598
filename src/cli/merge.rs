//! `dvasim merge`.

use super::Finished;
use super::global::{Global, Shared::*};
use crate::error::{Error, Result};
use crate::merge::{Merged, merge};
use crate::report::calibration::FOLDER;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Every shard of one job
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// For a calibration, the report's folder [default: calibration]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Policy, Set, Seed, Decisions], "the shards already hold their scenario and policy")?;
    match merge(&args.files, global.watch())? {
        Merged::Calibration(calibration) => {
            Ok(Finished::job(*calibration, Some(args.out.clone().unwrap_or(FOLDER.into()))))
        }
        Merged::Run(_) if args.out.is_some() => {
            Err(Error::new("--out has no effect, because shards of `run` make no report").fix("leave it out"))
        }
        Merged::Run(result) => {
            global.refuse(&[Force], "shards of `run` make no report")?;
            Ok(Finished::job(*result, None))
        }
    }
}
