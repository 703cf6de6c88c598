//! `dvasim export`.

use super::Status;
use super::options::{Global, check_apart};
use super::output::{self, complain};
use crate::error::{Error, InFile, Result};
use crate::export::{self, Row, Shape};
use crate::files::Staged;
use crate::ledger::Key;
use crate::replay::Intactness;
use crate::replay::own::{Context, Ledger};
use crate::replay::{LedgerKind, ledger_kind};
use crate::report::decisions::{self, Parquet, RowGroup};
use rayon::prelude::*;
use std::io::Write;
use std::path::PathBuf;

/// Few enough that their text stays in the cache, and in memory that the allocator keeps.
const ROWS_PER_TASK: usize = 64;

#[derive(clap::Args)]
pub(super) struct Args {
    /// A ledger that dvasim wrote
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

pub(super) fn run(args: &Args, global: &Global) -> Result<Status> {
    check_apart(&args.ledger, args.out.as_deref())?;
    if ledger_kind(&args.ledger)? != Some(LedgerKind::Own) {
        return Err(Error::new("this is not a ledger that dvasim wrote")
            .fix("write one with `dvasim run --ledger FILE`")
            .in_file(&args.ledger));
    }
    let ledger = Ledger::open_unhashed(&args.ledger)?;
    let key = Key::new(
        args.key.as_deref(),
        ledger.context.as_ref().ok().and_then(|context| context.header.seed.parse().ok()).unwrap_or(0),
    )?;
    key.source
        .caveat()
        .filter(|_| args.format == Shape::Civic)
        .into_iter()
        .for_each(|caveat| complain("note", &format!("{caveat} Use --key.")));
    let mut file = args.out.as_deref().map(Staged::new).transpose()?;
    let out: &mut (dyn Write + Send) = if let Some(file) = &mut file { file } else { &mut Stdout };
    let source = write(args, &ledger, &key, out).in_file(&args.ledger)?;

    // An export has no chain, so it must not pass on what the chain would have shown.
    if source.integrity == Intactness::Broken || source.conformance == crate::replay::Conformance::Breached {
        let lost = if file.is_some() { "nothing was exported" } else { "this export cannot be relied on" };
        complain(
            "error",
            &Error::new(format!("the ledger fails its audit, so {lost}"))
                .fix("see why with `dvasim replay`")
                .in_file(&args.ledger),
        );
        return Ok(Status::FoundSomething);
    }
    source
        .findings
        .iter()
        .for_each(|finding| complain("warning", &format!("{}: {}", finding.file, finding.message)));
    if let Some((file, path)) = file.zip(args.out.as_ref()) {
        file.finish()?;
        let records = source.decisions.unwrap_or(0);
        global.show(&serde_json::json!({"records": records, "file": path.to_string_lossy()}), || {
            vec![format!("Wrote {records} records to {}.", path.display())]
        })?;
    }
    Ok(Status::fine_if(source.findings.is_empty()))
}

fn table_rows(context: &Context, rows: &[Row]) -> Vec<decisions::Row> {
    let convert = |row: &Row| {
        let life = crate::life::Life::undisturbed(&context.policy, &row.decision, row.human());
        let mut line = decisions::Row::new(row.id.clone(), &row.case(context), &row.decision, life);
        (line.run, line.at_ms, line.truth) = (row.run, row.at_ms, row.truth);
        line
    };
    rows.iter().map(convert).collect()
}

fn write(
    args: &Args,
    ledger: &Ledger,
    key: &Key,
    out: &mut (dyn Write + Send),
) -> Result<crate::replay::Source> {
    let name = args.out.clone().unwrap_or_else(|| "standard output".into());
    let policy = &ledger.context.as_ref().map_err(Error::new)?.policy;
    if args.format == Shape::Parquet {
        let mut table = Parquet::new(policy, out)?;
        let source = export::rows(ledger, 20_000, |context, rows| {
            table.write(&RowGroup::new(policy, &table_rows(context, rows))).in_file(&name)
        })?;
        return table.finish().in_file(&name).map(|()| source);
    }
    if args.format == Shape::Csv {
        out.write_all(&decisions::csv(policy, &[], true)).in_file(&name)?;
    }
    export::rows(ledger, 16 * ROWS_PER_TASK, |context, rows| {
        let text = |rows: &[Row]| match args.format {
            Shape::Csv => decisions::csv(policy, &table_rows(context, rows), false),
            shape => rows.iter().fold(Vec::with_capacity(rows.len() * 1536), |mut text, row| {
                shape.write(context, key, row, &mut text);
                text
            }),
        };
        rows.par_chunks(ROWS_PER_TASK)
            .map(text)
            .collect::<Vec<_>>()
            .iter()
            .try_for_each(|text| out.write_all(text))
            .in_file(&name)
    })
}
