//! `dvasim export`.

use super::finished::{Finished, Status};
use super::global::{Global, Shared::*};
use super::output::{self, complain};
use crate::error::Result;
use crate::export::{Options, Shape, export, export_to};
use crate::job::JobResult;
use std::io::Write;
use std::path::PathBuf;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A ledger that dvasim wrote; - is standard input
    ledger: PathBuf,
    /// event, attestation, civic, csv or parquet
    #[arg(long)]
    format: Shape,
    /// The file to write [default: standard output]
    #[arg(long, value_name = "FILE", required_if_eq("format", "parquet"))]
    out: Option<PathBuf>,
    /// Sign Civic Ledger entries with this key; without one, the signatures prove nothing about the author
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

/// Standard output, on which a reader that has gone is no error.
struct Stdout;

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        output::write(bytes).map(|_| bytes.len()).map_err(std::io::Error::other)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

pub(super) fn run(args: &Args, global: &Global) -> Result<Finished> {
    global.refuse(&[Policy, Set, Seed, Decisions], "a ledger is exported as it was decided")?;
    let options = Options { format: args.format, key: args.key.clone(), force: global.force };
    if let Some(out) = &args.out {
        return Ok(Finished::job(export(&args.ledger, out, &options, global.watch())?, None));
    }
    global.refuse(&[Json, Force], "without --out the records themselves go to standard output")?;
    let exported = export_to(&args.ledger, &mut Stdout, &options, global.watch())?;
    exported.warnings().iter().for_each(|warning| complain("warning", warning));
    Ok(Status::fine_if(exported.is_fine()).into())
}
