//! The `merge` job: join the shards of a simulation or of a calibration.

use crate::calibrate::{self, Calibration};
use crate::error::{Error, Result};
use crate::files;
use crate::job::Watch;
use crate::run::{self, RunResult};
use serde::Deserialize;
use std::path::{Path, PathBuf};

/// Exactly what the job would have given without shards.
pub enum Merged {
    /// The shards were of `run`.
    Run(Box<RunResult>),
    /// The shards were of `calibrate`.
    Calibration(Box<Calibration>),
}

/// Joins every shard of one job, and refuses any that is missing, repeated or from another job.
pub fn merge(shards: &[PathBuf], watch: &Watch) -> Result<Merged> {
    let (first, others) = shards.split_first().ok_or_else(|| Error::new("there are no shards to merge"))?;
    let command = command_of(first)?;
    for path in others {
        if command_of(path)? != command {
            let cause = format!("this is not a shard of `{command}`, as {} is", first.display());
            return Err(Error::new(cause).in_file(path));
        }
    }
    Ok(match command.as_str() {
        "run" => Merged::Run(Box::new(run::merge(first, others)?)),
        "calibrate" => Merged::Calibration(Box::new(calibrate::merge(first, others, watch)?)),
        other => return Err(Error::unknown("command", other, ["run", "calibrate"]).in_file(first)),
    })
}

fn command_of(shard: &Path) -> Result<String> {
    #[derive(Deserialize)]
    struct Head {
        command: String,
    }
    let head: Head =
        files::read_json(shard).map_err(|error| error.fix("give the files that --shard wrote"))?;
    Ok(head.command)
}
