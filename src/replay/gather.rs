//! Takes each file in turn to the reader for its content, and gathers what they find.

use super::decoder::Decoder;
use super::exports::{ChainFile, Manifest};
use super::finding::{Damage, Finding, Intactness};
use super::foreign::{self, FileTotals, RecordChecker, Stretch};
use super::formats::day_ledger;
use super::gathered::Gathered;
use super::intake::{FileContent, FoundFile, HashedFile, recognise};
use super::map::{self, LogMap, builtin};
use super::own::{Ledger, OwnLedgers};
use super::source::{Skipped, Source, UNREAD};
use super::survey::{Observation, RecordKind, Survey};
use super::terms::AuditTerms;
use crate::error::{Error, ErrorKind, InFile, Result};
use crate::files::written;
use crate::job::Watch;
use crate::parallel::map_in_order;
use crate::table::{self, Input};
use std::collections::HashSet;
use std::path::Path;

/// Files up to this size are read side by side, each on one thread. A larger one gets all the threads.
const SMALL_BYTES_MAX: u64 = 2 << 20;

pub(super) struct AuditGatherer<'a> {
    pub terms: &'a AuditTerms,
    pub map: Option<&'a LogMap>,
    pub watch: &'a Watch,
    pub own: OwnLedgers<'a>,
    pub survey: Survey,
    pub found: Gathered,
}

/// What a worker has made of a file.
enum Examined {
    Read { decoder: Decoder<'static>, stretches: Vec<Stretch>, sha256: String },
    Recognised(FileContent),
}

impl AuditGatherer<'_> {
    pub fn add_all(&mut self, files: &[FoundFile]) -> Result<()> {
        let (terms, has_map, watch) = (self.terms, self.map.is_some(), self.watch);
        let examine = |file| watch.check().map(|()| (file, examine(file, terms, has_map)));
        map_in_order(files.iter(), examine, |(file, examined)| {
            match examined.and_then(|examined| self.add(file, examined)) {
                // One bad file must not hide the rest of its folder.
                Err(error)
                    if !file.is_named
                        && error.file() == Some(&file.label())
                        && error.kind() != ErrorKind::Cancelled =>
                {
                    self.add_unread(file, error.cause(), Intactness::Unverifiable)
                }
                added => added,
            }
        })?;
        self.add_odd_ones_out(files)
    }

    /// Among numbered files, one that is no ledger stands where records should be: a saved error page, say.
    fn add_odd_ones_out(&mut self, files: &[FoundFile]) -> Result<()> {
        let pattern = |name: &str| {
            let (folder, file) = (Path::new(name).parent()?, Path::new(name).file_name()?.to_str()?);
            Some(folder.join(file.replace(|letter: char| letter.is_ascii_digit(), "")))
                .filter(|pattern| pattern != Path::new(name))
        };
        let read = self.found.sources.iter().filter(|source| source.records > 0);
        let series: HashSet<_> = read.filter_map(|source| pattern(&source.file)).collect();
        let is_odd =
            |skipped: &mut Skipped| pattern(&skipped.file).is_some_and(|pattern| series.contains(&pattern));
        let odd: HashSet<_> = self.found.skipped.extract_if(.., is_odd).map(|skipped| skipped.file).collect();
        for file in files.iter().filter(|file| !odd.is_empty() && odd.contains(&file.label())) {
            self.add_unread(
                file,
                "it is numbered like the ledgers beside it, but holds no records",
                Intactness::Unverifiable,
            )?;
        }
        Ok(())
    }

    fn add(&mut self, file: &FoundFile, examined: Examined) -> Result<()> {
        let content = match examined {
            Examined::Read { decoder, stretches, sha256 } => {
                return self.add_stretches(file, decoder, stretches, sha256);
            }
            Examined::Recognised(content) => content,
        };
        if let Some(map) = self.map.filter(|_| may_be_a_log(file, &content)) {
            match self.add_log(file, map) {
                Err(error) if error.kind() == ErrorKind::Cancelled => return Err(error),
                Err(_) if matches!(content, FileContent::Records(decoder, _) if !decoder.is_of_readings()) => {
                }
                // A file that has the map's column of decisions was meant to be read, whatever else it looks like.
                Err(error) if map.is_meant_for(&table_input(file)?) => return Err(error.in_file(&file.name)),
                Err(error) if file.is_named && !matches!(content, FileContent::Records(..)) => {
                    return Err(error);
                }
                Err(_) => {}
                added => return added,
            }
        }
        match content {
            FileContent::OwnLedger => {
                let ledger = Ledger::of(file.clone())?;
                let source = self.own.audit(&ledger, &mut self.survey, self.watch)?;
                self.found.ledgers.push((self.found.sources.len(), ledger));
                self.found.sources.push(source);
            }
            FileContent::Records(decoder, layout) => {
                let checker = RecordChecker { decoder, terms: self.terms };
                let mut totals = FileTotals::new(&file.name, checker);
                let sha256 = foreign::read(file, &layout, checker, |stretch| {
                    self.watch.advance(stretch.records);
                    totals.add(stretch, &mut self.survey);
                    self.watch.check()
                })?;
                self.add_totals(totals, sha256);
            }
            FileContent::DayLedger => self.add_day(file)?,
            FileContent::Manifest => self.found.manifests.push(Manifest::read(file)?),
            FileContent::ChainInfo => self.found.chain_infos.push(file.clone()),
            FileContent::Empty if file.is_named => return Err(Error::new("it is empty").in_file(&file.name)),
            FileContent::Empty => self.add_unread(file, "it is empty", Intactness::Broken)?,
            FileContent::DamagedLedger(why) => self.add_unread(file, &why, Intactness::Broken)?,
            FileContent::Unreadable(why) => self.add_unread(file, &why, Intactness::Unverifiable)?,
            FileContent::Other(why) if !file.is_named => self.skip(file, why),
            FileContent::Table | FileContent::DecisionLog | FileContent::Other(_) => {
                self.add_table(file, content)?
            }
        }
        Ok(())
    }

    fn add_stretches(
        &mut self,
        file: &FoundFile,
        decoder: Decoder,
        stretches: Vec<Stretch>,
        sha256: String,
    ) -> Result<()> {
        let mut totals = FileTotals::new(&file.name, RecordChecker { decoder, terms: self.terms });
        for stretch in stretches {
            self.watch.advance(stretch.records);
            totals.add(stretch, &mut self.survey);
        }
        self.add_totals(totals, sha256);
        Ok(())
    }

    fn add_totals(&mut self, totals: FileTotals, sha256: String) {
        let (source, stretches) = totals.finish(sha256);
        if !stretches.is_empty() && source.records > 0 {
            self.found.exports.files.push(ChainFile { source: self.found.sources.len(), stretches });
        }
        self.found.sources.push(source);
    }

    /// Adds nothing unless the whole log can be read.
    fn add_log(&mut self, file: &FoundFile, map: &LogMap) -> Result<()> {
        let log = map.open(&table_input(file)?, self.watch)?;
        let (checker, mut stretches) =
            (RecordChecker { decoder: Decoder::Mapped(&log.map), terms: self.terms }, Vec::new());
        let check = |records: &mut dyn Iterator<Item = Result<_, String>>| {
            let mut stretch = Stretch::default();
            for record in records {
                match record {
                    Ok(record) => checker.add(&mut stretch, record),
                    Err(cause) => checker.add_unreadable(&mut stretch, &cause),
                }
            }
            stretch
        };
        log.read(&self.terms.policy, self.watch, check, |stretch| {
            stretches.push(stretch);
            Ok(())
        })?;
        if stretches.is_empty() {
            return Err(Error::new("the log has no rows").in_file(&file.name));
        }
        self.add_stretches(file, checker.decoder, stretches, HashedFile::open(file)?.sha256()?)
    }

    /// A file that is no ledger, and may be a log.
    fn add_table(&mut self, file: &FoundFile, content: FileContent) -> Result<()> {
        if !file.is_named && written::report_of(&file.path).is_some() {
            self.skip(file, "it is part of a report that dvasim wrote");
            return Ok(());
        }
        let refusal = |why: &str| {
            Error::new(why).fix("docs/audit.md lists the formats that replay reads").in_file(&file.name)
        };
        let sample = match (table::sample(&table_input(file)?), &content) {
            (Err(_), FileContent::Other(why)) => return Err(refusal(why)),
            (sample, _) => sample?,
        };
        let names: Vec<_> = sample.columns.iter().map(|column| column.name.clone()).collect();
        if let Some(map) = builtin::of_table(&names, &self.terms.policy) {
            return self.add_log(file, &map);
        }
        if file.is_named {
            let starter =
                map::starter_map(&sample, matches!(content, FileContent::Table), &self.terms.policy);
            return Err(match (starter, content) {
                (Some(starter), _) => needs_a_map(starter).in_file(&file.name),
                (None, FileContent::Other(why)) => refusal(why),
                (None, _) => refusal("it is a table with no decisions"),
            });
        }
        let has_hashes = names
            .iter()
            .any(|name| ["event_hash", "block_hash", "attestation_hash"].contains(&name.as_str()));
        if has_hashes {
            self.add_unread(
                file,
                "it holds a ledger's records as a table, whose hashes cannot be checked",
                Intactness::Unverifiable,
            )
        } else if matches!(content, FileContent::DecisionLog) || map::is_decision_log(&sample.columns) {
            let why =
                "it holds decisions, under field names that need a map: replay it alone for a starter map";
            self.add_unread(file, why, Intactness::Unverifiable)
        } else {
            self.skip(file, "it is a table with no decisions");
            Ok(())
        }
    }

    fn add_day(&mut self, file: &FoundFile) -> Result<()> {
        let (mut source, time_ms) = day_ledger::audit(&file.path, &file.name)?;
        source.sha256 = HashedFile::open(file)?.sha256()?;
        let day = Observation { record: 1, time_ms, ..Observation::default() };
        self.survey.add(&mut source, RecordKind::Foreign, &self.terms.policy, vec![day]);
        foreign::note_no_decisions(&mut source);
        if !self.terms.trusted.is_empty() {
            source.report(foreign::unsigned().at(1, None));
        }
        self.found.sources.push(source);
        Ok(())
    }

    /// A file that may hold records, none of which could be checked.
    fn add_unread(&mut self, file: &FoundFile, why: &str, integrity: Intactness) -> Result<()> {
        let mut source = Source::new(&file.name, UNREAD, integrity);
        if file.fault.is_none() || file.path.is_file() {
            source.sha256 = HashedFile::open(file).and_then(HashedFile::sha256).unwrap_or_default();
        }
        source.report(Finding::damage(Damage::Unreadable, why).leaving(integrity).at(1, None));
        self.found.sources.push(source);
        Ok(())
    }

    fn skip(&mut self, file: &FoundFile, why: &'static str) {
        if file.name.file_name().is_none_or(|name| name != written::RECORD_NAME) {
            self.found.skipped.push(Skipped { file: file.label(), why });
        }
    }
}

fn examine(file: &FoundFile, terms: &AuditTerms, has_map: bool) -> Result<Examined> {
    if let Some(fault) = &file.fault {
        return Ok(Examined::Recognised(FileContent::Unreadable(fault.clone())));
    }
    let content = recognise(file)?;
    match &content {
        FileContent::Records(decoder, layout)
            if file.bytes <= SMALL_BYTES_MAX && !(has_map && may_be_a_log(file, &content)) =>
        {
            let mut stretches = Vec::new();
            let sha256 =
                foreign::read(file, layout, RecordChecker { decoder: *decoder, terms }, |stretch| {
                    stretches.push(stretch);
                    Ok(())
                })?;
            Ok(Examined::Read { decoder: *decoder, stretches, sha256 })
        }
        _ => Ok(Examined::Recognised(content)),
    }
}

/// Whether the user's map is tried on it. A map never takes the place of a check of hashes.
fn may_be_a_log(file: &FoundFile, content: &FileContent) -> bool {
    match content {
        FileContent::Records(decoder, _) => decoder.at_best() == Intactness::Unverifiable,
        FileContent::Table | FileContent::DecisionLog => {
            file.is_named || written::report_of(&file.path).is_none()
        }
        FileContent::Unreadable(_) => file.fault.is_none(),
        FileContent::Other(_) => {
            file.is_named
                || ["json", "jsonl", "ndjson", "log"].contains(&&*crate::files::extension(&file.name))
        }
        FileContent::DamagedLedger(_) => file.is_named,
        FileContent::OwnLedger
        | FileContent::DayLedger
        | FileContent::Manifest
        | FileContent::ChainInfo
        | FileContent::Empty => false,
    }
}

fn needs_a_map(starter: String) -> Error {
    Error::new("this log is in no format that dvasim knows, so it needs a map of its fields")
        .fix("save the starter map as map.toml, check its guesses, and run again with --map map.toml")
        .with_draft(starter)
}

fn table_input(file: &FoundFile) -> Result<Input> {
    if file.path == file.name {
        return Ok(Input::path(&file.path));
    }
    Ok(Input::bytes(file.label(), std::fs::read(&file.path).in_file(&file.name)?))
}
