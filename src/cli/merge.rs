//! `dvasim merge`.

use super::options::Global;
use super::{Finished, Status};
use crate::error::{Error, Result};
use crate::files;
use crate::sim::Tally;
use crate::sim::shard::Partial;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Every shard of one job
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// For a calibration, the report's folder [default: calibration]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub(super) fn write_shard<O: Serialize, T>(
    partial: &Partial<O, T>,
    out: &Path,
    global: &Global,
) -> Result<Status> {
    files::write_whole(out, serde_json::to_vec(partial).expect("results serialise"))?;
    let text = || {
        vec![format!(
            "Wrote shard {} to {}. Join them all with `dvasim merge`.",
            String::from(partial.shard),
            out.display()
        )]
    };
    global
        .show(&serde_json::json!({"shard": partial.shard, "file": out.to_string_lossy()}), text)
        .map(|()| Status::Fine)
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    #[derive(Deserialize)]
    struct Head {
        command: String,
    }
    let command = |path: &PathBuf| {
        files::read_json::<Head>(path)
            .map(|head| head.command)
            .map_err(|error| error.fix("give the files that --shard wrote"))
    };
    let (first, others) = args.files.split_first().expect("clap requires one");
    let kind = command(first)?;
    for path in others {
        if command(path)? != kind {
            return Err(Error::new(format!("this is not a shard of `{kind}`, as {} is", first.display()))
                .in_file(path));
        }
    }
    if kind == "run" {
        let (job, tally) = Partial::<String, Tally>::join(first, others)?;
        return super::run::show(&tally.summary(), &job.options, &job.overrides, None, global)
            .map(Finished::from);
    }
    let calibration = crate::calibrate::merge(first, others, global.watch())?;
    Ok(Finished::job(
        calibration,
        Some(args.out.clone().unwrap_or(crate::report::calibration::FOLDER.into())),
    ))
}
