//! Audits one file of another system's records: workers check stretches of it, and one pass adds them up.

mod lists;
mod stretch;

pub(crate) use stretch::{RecordChecker, Stretch};

use super::exports::ChainRecords;
use super::finding::{Damage, Finding, Intactness};
use super::intake::{FoundFile, HashedFile, RecordLayout};
use super::source::{Conformance, Signer, SigningKeyId, Source};
use super::survey::{RecordKind, Survey};
use crate::error::{InFile, Result};
use crate::files::{self, Block, Blocks};
use crate::parallel::map_in_order;
use std::path::Path;
use stretch::{KEYS_LISTED_MAX, count_lacks};

/// Reads a file of JSON records, and gives its SHA-256.
pub(super) fn read(
    file: &FoundFile,
    layout: &RecordLayout,
    checker: RecordChecker,
    mut sink: impl FnMut(Stretch) -> Result<()> + Send,
) -> Result<String> {
    let mut stored = HashedFile::open(file)?;
    let text = files::decoded(&mut stored);
    match layout {
        RecordLayout::Lines => {
            let check = |block: Result<Block>| {
                let mut stretch = Stretch::default();
                match block {
                    Ok(block) => {
                        block.filled_lines().for_each(|(_, line)| checker.add_line(&mut stretch, line))
                    }
                    Err(error) => checker.add_unreadable(
                        &mut stretch,
                        &format!("{}, so nothing after it was read", error.cause()),
                    ),
                }
                Ok(stretch)
            };
            map_in_order(Blocks::new(text), check, &mut sink)
        }
        RecordLayout::Sequence => lists::read(text, None, checker, sink),
        RecordLayout::List(opening) => lists::read(text, Some(opening), checker, sink),
    }
    .in_file(&file.name)?;
    stored.sha256()
}

/// A file's stretches, added up in order.
pub(super) struct FileTotals<'a> {
    checker: RecordChecker<'a>,
    source: Source,
    all: Stretch,
    chain: Vec<ChainRecords>,
}

impl<'a> FileTotals<'a> {
    pub fn new(name: &Path, checker: RecordChecker<'a>) -> Self {
        let source = Source::new(name, checker.decoder.name(), checker.decoder.at_best());
        Self { checker, source, all: Stretch::default(), chain: Vec::new() }
    }

    pub fn add(&mut self, mut stretch: Stretch, survey: &mut Survey) {
        let (before, source, all) = (self.source.records, &mut self.source, &mut self.all);
        source.records += stretch.records;
        source.hashes = source.hashes.plus(stretch.hashes);
        for finding in stretch.findings {
            source.report(Finding { record: before + finding.record, ..finding });
        }
        stretch.observations.iter_mut().for_each(|observation| observation.record += before);
        let kind =
            if self.checker.decoder.is_of_readings() { RecordKind::Readings } else { RecordKind::Foreign };
        survey.add(source, kind, &self.checker.terms.policy, stretch.observations);
        stretch.lacks.into_iter().for_each(|(lacks, count)| count_lacks(&mut all.lacks, lacks, count));
        if self.checker.decoder.at_best() == Intactness::Intact {
            self.chain.push(stretch.chain);
        }
        all.decisions += stretch.decisions;
        all.checked |= stretch.checked;
        all.in_doubt |= stretch.in_doubt;
        stretch.keys.retain(|key| !all.keys.contains(key) && all.keys.len() < KEYS_LISTED_MAX);
        all.keys.extend(stretch.keys);
        all.untrusted = all.untrusted.or(stretch.untrusted.map(|record| before + record));
        all.caveat = all.caveat.or(stretch.caveat);
    }

    pub fn finish(self, sha256: String) -> (Source, Vec<ChainRecords>) {
        let Self { checker: RecordChecker { decoder, terms }, mut source, all, chain } = self;
        source.sha256 = sha256;
        source.cannot_prove.extend([decoder.cannot_prove()].into_iter().chain(all.caveat));
        for (lacks, count) in all.lacks {
            lacks.iter().for_each(|lack| *source.unchecked.entry(lack.describe()).or_default() += count);
        }
        if all.decisions > 0 {
            source.decisions = Some(all.decisions);
        } else {
            note_no_decisions(&mut source);
        }
        if all.checked && !all.in_doubt && source.conformance != Conformance::Breached {
            source.checked();
        }
        if source.hashes.absent > 0 {
            source.weaken(Intactness::Unverifiable);
            source
                .unchecked
                .insert("Integrity: the record has no hash that can be checked", source.hashes.absent);
        }
        // Where hashes are optional and no record has one, there was nothing to break.
        if decoder.at_best() != Intactness::Intact
            && source.hashes.verified + source.hashes.failed == 0
            && source.counts.keys().all(|kind| kind.code != "hash")
        {
            source.integrity = Intactness::Unverifiable;
        }
        source.keys = all.keys.iter().map(|key| SigningKeyId::new(key, &terms.trusted)).collect();
        if !all.keys.is_empty() {
            let is_trusted = !terms.trusted.is_empty() && all.untrusted.is_none();
            source.signer = if is_trusted { Signer::Trusted } else { Signer::Unchecked };
        }
        if let Some(record) = all.untrusted {
            let finding =
                if all.keys.is_empty() { unsigned() } else { unsigned().leaving(Intactness::Broken) };
            source.report(finding.at(record, None));
        }
        (source, chain)
    }
}

pub(super) fn note_no_decisions(source: &mut Source) {
    if source.records > 0 {
        source.unchecked.insert("Every rule of the protocol: the records are not decisions", source.records);
    }
}

/// A file that nobody signed is no less intact for that.
pub(super) fn unsigned() -> Finding {
    Finding::damage(Damage::Signature, "this is the first record that no trusted key signed")
        .leaving(Intactness::Intact)
}
