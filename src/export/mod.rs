//! Writes our ledger's decisions in the specification's record shapes, or as a table.

mod rows;
mod shapes;

use crate::error::{Error, InFile, Result};
use crate::files::Guard;
use crate::job::{JobResult, Watch};
use crate::ledger::Key;
use crate::parallel::map_in_order;
use crate::protocol::name::names;
use crate::replay::own::{Context, Ledger};
use crate::replay::{Conformance, Intactness, Source};
use crate::report::decisions::{self, DecisionRow, Parquet, RowGroup};
use rows::NumberedRows;
use shapes::Shaper;
use std::io::Write;
use std::path::{Path, PathBuf};

/// Few enough that their text stays in the processor's cache.
const ROWS_PER_TEXT: usize = 512;
const ROWS_PER_ROW_GROUP: usize = 20_000;

names! {
    /// What `export` can write.
    pub Shape "export format" {
        Event = "event" | "dva-event" | "dva_event",
        Attestation = "attestation",
        Civic = "civic" | "civic-entry" | "civic_entry",
        Csv = "csv",
        Parquet = "parquet",
    }
}

/// How to export.
#[derive(Clone, Debug)]
pub struct Options {
    /// The shape of the records.
    pub format: Shape,
    /// The private key that signs Civic Ledger entries. Without one, they prove nothing about the author.
    pub key: Option<PathBuf>,
    /// Let the export replace a file that dvasim did not write.
    pub force: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { format: Shape::Csv, key: None, force: false }
    }
}

/// What was exported.
#[derive(Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// How many decisions the ledger has.
    pub records: u64,
    /// The file that was written. There is none for a stream, or if the ledger fails its audit.
    pub file: Option<String>,
    /// Whether the ledger is broken or breaches its policy. What went to a stream must then be discarded.
    pub fails_audit: bool,
    /// The first things that the audit found, such as a missing seal.
    pub findings: Vec<String>,
    #[serde(skip)]
    caveat: Option<&'static str>,
    #[serde(skip)]
    ledger: PathBuf,
}

/// Audits a ledger, and writes its decisions to a file unless it fails. `-` is standard input.
pub fn export(ledger: &Path, out: &Path, options: &Options, watch: &Watch) -> Result<Exported> {
    let mut file = Guard::new(options.force).reading([ledger]).reading(&options.key).stage(out)?;
    let mut exported = export_to(ledger, &mut file, options, watch).in_file(out)?;
    // An export has no chain, so it must not pass on what the chain would have shown.
    if !exported.fails_audit {
        file.finish()?;
        exported.file = Some(out.display().to_string());
    }
    Ok(exported)
}

/// As [`export`], but writes to a stream as the audit goes on.
pub fn export_to(
    path: &Path,
    out: &mut (dyn Write + Send),
    options: &Options,
    watch: &Watch,
) -> Result<Exported> {
    if options.key.is_some() && options.format != Shape::Civic {
        return Err(
            Error::new("--key has no effect, because only the civic format is signed").fix("leave it out")
        );
    }
    let (ledger, _while_it_is_read) = Ledger::take_in(path)?;
    let context = ledger.context.as_ref().map_err(Error::new).in_file(path)?;
    let key = Key::new(options.key.as_deref(), context.header.seed.parse().unwrap_or(0))?;
    let source = Exporter { ledger: &ledger, context, key: &key, watch }.write(options.format, out)?;
    let findings = source.findings.iter().map(|found| format!("record {}: {}", found.record, found.message));
    Ok(Exported {
        records: source.decisions.unwrap_or(0),
        file: None,
        fails_audit: source.integrity == Intactness::Broken || source.conformance == Conformance::Breached,
        findings: findings.take(5).collect(),
        caveat: key.source.caveat().filter(|_| options.format == Shape::Civic),
        ledger: path.into(),
    })
}

struct Exporter<'a> {
    ledger: &'a Ledger,
    context: &'a Context,
    key: &'a Key,
    watch: &'a Watch,
}

fn unnumbered(rows: &NumberedRows) -> Vec<&DecisionRow> {
    rows.iter().map(|(_, row)| &**row).collect()
}

impl Exporter<'_> {
    fn write(&self, shape: Shape, out: &mut (dyn Write + Send)) -> Result<Source> {
        let policy = &self.context.policy;
        match shape {
            Shape::Event => self.json_lines(out, |shaper, text| shaper.event(text)),
            Shape::Attestation => self.json_lines(out, |shaper, text| shaper.attestation(text)),
            Shape::Civic => self.json_lines(out, |shaper, text| shaper.civic_entry(self.key, text)),
            Shape::Csv => {
                out.write_all(&decisions::csv_header(policy))?;
                let lines = |rows: &_| decisions::csv(policy, &unnumbered(rows));
                self.in_batches(ROWS_PER_TEXT, lines, |text| Ok(out.write_all(&text)?))
            }
            Shape::Parquet => {
                let mut table = Parquet::new(policy, out)?;
                let group = |rows: &_| RowGroup::of(policy, &unnumbered(rows));
                let source = self.in_batches(ROWS_PER_ROW_GROUP, group, |group| table.write(&group))?;
                table.finish().map(|()| source)
            }
        }
    }

    fn json_lines(
        &self,
        out: &mut (dyn Write + Send),
        shape: impl Fn(Shaper, &mut Vec<u8>) + Sync,
    ) -> Result<Source> {
        let lines = |rows: &NumberedRows| {
            let mut text = Vec::with_capacity(rows.len() * 1536);
            for (record, row) in rows {
                shape(Shaper { policy: &self.context.policy, record: *record, row }, &mut text);
                text.push(b'\n');
            }
            text
        };
        self.in_batches(ROWS_PER_TEXT, lines, |text| Ok(out.write_all(&text)?))
    }

    /// The audit goes on while earlier rows are shaped and written.
    fn in_batches<T>(
        &self,
        size: usize,
        shape: impl Fn(&NumberedRows) -> T + Sync,
        write: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<Source> {
        let (ready, batches) = std::sync::mpsc::sync_channel(2);
        let send = move |rows: NumberedRows| {
            self.watch.advance(rows.len() as u64);
            self.watch.check()?;
            ready.send(rows).map_err(|_| Error::new("the export has stopped"))
        };
        std::thread::scope(|scope| {
            let auditor = scope.spawn(|| rows::read(self.ledger, self.context, size, send));
            map_in_order(batches.into_iter(), |rows| Ok(shape(&rows)), write)?;
            auditor.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

impl JobResult for Exported {
    fn job(&self) -> &'static str {
        "export"
    }

    fn is_fine(&self) -> bool {
        self.findings.is_empty()
    }

    fn paragraphs(&self) -> Vec<String> {
        match &self.file {
            Some(file) => vec![format!("Wrote {} records to {file}.", self.records)],
            None => vec!["No file was written.".into()],
        }
    }

    fn warnings(&self) -> Vec<String> {
        let ledger = self.ledger.display();
        let failure = format!(
            "{ledger} fails its audit, so no export of it can be relied on. `dvasim replay` says why."
        );
        let findings = self.findings.iter().map(|finding| format!("{ledger}: {finding}"));
        let caveat = self.caveat.map(|caveat| format!("{caveat} Use --key."));
        caveat.into_iter().chain(findings).chain(self.fails_audit.then_some(failure)).collect()
    }

    fn inputs(&self) -> Vec<PathBuf> {
        vec![self.ledger.clone()]
    }
}
