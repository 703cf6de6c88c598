//! Audits one file of another system's records, whatever their format.

use super::Settings;
use super::chain::Link;
use super::conformance::{self, Lack};
use super::finding::{Damage, Finding};
use super::formats::{Format, HEARTBEAT, Record};
use super::gi_log::GiLog;
use super::hashing::HashedFile;
use super::source::{Conformance, Intactness, Signer, Source};
use super::split;
use crate::error::{Error, InFile, Result};
use crate::files::{self, Block};
use crate::parallel::map_in_order;
use crate::protocol::{Score, Tier};
use enumset::EnumSet;
use std::path::Path;

/// A record of a chain, kept for the checks that span records and files.
pub(crate) struct Chained {
    pub link: Option<Link>,
    pub time_ms: Option<i64>,
    /// Where its id ends in [`Chain::ids`].
    id_end: usize,
}

/// A chain's records in file order. Ids share one buffer, as there may be millions.
#[derive(Default)]
pub(crate) struct Chain {
    pub records: Vec<Chained>,
    ids: String,
}

impl Chain {
    pub fn id(&self, index: usize) -> &str {
        &self.ids
            [index.checked_sub(1).map_or(0, |before| self.records[before].id_end)..self.records[index].id_end]
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Beat {
    pub time_ms: i64,
    pub gi: f64,
    pub is_mock: bool,
}

/// What some consecutive records came to. Their numbers count from the first of them.
#[derive(Default)]
pub(crate) struct Part {
    pub records: u64,
    pub findings: Vec<Finding>,
    pub chain: Chain,
    pub beats: Vec<Beat>,
    /// Each record's id, tier and GI, if the settings ask for them.
    pub scored: Vec<(String, Option<Tier>, Score)>,
    gi: Vec<(Option<i64>, u64, f64)>,
    lacks: Vec<(EnumSet<Lack>, u64)>,
    checked: bool,
    in_doubt: bool,
    unhashed: u64,
    signed: u64,
    untrusted: Option<u64>,
    caveat: Option<&'static str>,
}

impl Part {
    /// Findings about the record before.
    pub fn of_findings(findings: Vec<Finding>) -> Self {
        Self { findings, ..Self::default() }
    }
}

pub(crate) struct Reader<'a> {
    pub format: &'static Format,
    pub settings: &'a Settings,
}

impl Reader<'_> {
    pub fn add(&self, part: &mut Part, record: Result<Record, String>) {
        part.records += 1;
        let unreadable = |cause| Record {
            findings: vec![Finding::damage(Damage::Unreadable, cause)],
            ..Record::default()
        };
        let Record { id, gi, time_ms, hash_holds, link, signed_by, caveat, claims, is_mock, mut findings } =
            record.unwrap_or_else(unreadable);
        match hash_holds {
            Some(true) => {}
            Some(false) => findings
                .push(Finding::damage(Damage::Hash, "an edit: the hash is not that of the record's content")),
            None => part.unhashed += 1,
        }
        let is_chained = self.format.at_best == Intactness::Intact;
        if is_chained && link.is_none() && findings.is_empty() {
            findings.push(Finding::damage(
                Damage::Link,
                "it names no parent: its previous hash is not 64 lower-case hex digits",
            ));
        }
        if let Some(claims) = &claims {
            let audited = conformance::audit(&self.settings.policy, claims);
            findings.extend(audited.findings);
            part.checked |= audited.checked;
            part.in_doubt |= audited.in_doubt;
            count_lacks(&mut part.lacks, audited.lacks, 1);
        }
        part.signed += u64::from(signed_by.is_some());
        if self.settings.trust.is_some() && signed_by != self.settings.trust {
            part.untrusted.get_or_insert(part.records);
        }
        part.caveat = part.caveat.or(caveat);
        part.findings.extend(findings.into_iter().map(|finding| finding.at(part.records, id.as_deref())));
        part.gi.extend(gi.map(|gi| (time_ms, part.records, gi)));
        if let (true, Some(id), Some(gi)) = (self.settings.keeps_scores, &id, gi) {
            part.scored.push((
                id.to_string(),
                claims.and_then(|claims| claims.tier.or(claims.routed)),
                Score::clamped(gi),
            ));
        }
        if is_chained {
            part.chain.ids.push_str(id.as_deref().unwrap_or_default());
            part.chain.records.push(Chained { link, time_ms, id_end: part.chain.ids.len() });
        } else if self.format.name == HEARTBEAT.name {
            part.beats.extend(time_ms.zip(gi).map(|(time_ms, gi)| Beat { time_ms, gi, is_mock }));
        }
    }

    pub fn line<'t>(&self, line: &'t [u8]) -> Result<Record<'t>, String> {
        let line = str::from_utf8(line).map_err(|_| "the line is not UTF-8 text")?;
        match (self.format.read)(line).map_err(|error| Error::json(&error, 1).cause().to_owned())? {
            (record, end) if line[end..].trim().is_empty() => Ok(record),
            _ => Err("something follows the record on its line".into()),
        }
    }

    /// `list_start` is `None` for JSON Lines.
    pub fn audit(&self, path: &Path, list_start: Option<usize>, gi: &mut GiLog) -> Result<(Source, Part)> {
        let (mut source, mut all) =
            (Source::new(path, self.format.name, self.format.at_best), Part::default());
        let mut file = HashedFile::open(path, true)?;
        if let Some(start) = list_start {
            let sink = |part| absorb(&mut source, &mut all, part, gi);
            split::read_list(self, files::decoded(&mut file), start, sink).in_file(path)?;
        } else {
            let read = |block: Result<Block>| {
                let mut part = Part::default();
                match block {
                    Ok(block) => {
                        block.filled_lines().for_each(|(_, line)| self.add(&mut part, self.line(line)))
                    }
                    Err(error) => {
                        self.add(&mut part, Err(format!("{}, so nothing after it was read", error.cause())))
                    }
                }
                Ok(part)
            };
            map_in_order(file.blocks(), read, |part| {
                absorb(&mut source, &mut all, part, gi);
                Ok(())
            })?;
        }
        source.sha256 = file.sha256().in_file(path)?;
        self.conclude(&mut source, &all);
        Ok((source, all))
    }

    pub fn conclude(&self, source: &mut Source, all: &Part) {
        source.cannot_prove.extend([Some(self.format.cannot_prove), all.caveat].into_iter().flatten());
        for (lack, count) in
            all.lacks.iter().flat_map(|(lacks, count)| lacks.iter().map(move |lack| (lack, count)))
        {
            *source.unchecked.entry(lack.describe()).or_default() += count;
        }
        if all.lacks.is_empty() {
            source
                .unchecked
                .insert("Every rule of the protocol: the records are not decisions", source.records);
        }
        if all.in_doubt {
            source.conformance = source.conformance.max(Conformance::Unverifiable);
        }
        if all.unhashed > 0 {
            source.weaken(Intactness::Unverifiable);
            source.unchecked.insert("Integrity: the record has no hash that can be checked", all.unhashed);
        }
        if all.signed > 0 {
            source.signer = if self.settings.trust.is_some() && all.untrusted.is_none() {
                Signer::Trusted
            } else {
                Signer::Unchecked
            };
        }
        if let Some(record) = all.untrusted {
            source.report(
                Finding::damage(
                    Damage::Signature,
                    "this is the first record that the trusted key did not sign",
                )
                .at(record, None),
            );
        }
    }
}

fn count_lacks(counts: &mut Vec<(EnumSet<Lack>, u64)>, lacks: EnumSet<Lack>, more: u64) {
    match counts.iter_mut().find(|(known, _)| *known == lacks) {
        Some((_, count)) => *count += more,
        None => counts.push((lacks, more)),
    }
}

/// Adds the next part of a file to its source, and to all that came before.
pub(crate) fn absorb(source: &mut Source, all: &mut Part, part: Part, gi: &mut GiLog) {
    let before = source.records;
    source.records += part.records;
    part.findings
        .into_iter()
        .for_each(|finding| source.report(Finding { record: before + finding.record, ..finding }));
    if part.checked {
        source.checked();
    }
    gi.add(source.format, part.gi.into_iter().map(|(time_ms, record, gi)| (time_ms, before + record, gi)));
    part.lacks.into_iter().for_each(|(lacks, count)| count_lacks(&mut all.lacks, lacks, count));
    let ids_before = all.chain.ids.len();
    all.chain.records.extend(
        part.chain.records.into_iter().map(|record| Chained { id_end: ids_before + record.id_end, ..record }),
    );
    all.chain.ids.push_str(&part.chain.ids);
    all.beats.extend(part.beats);
    all.scored.extend(part.scored);
    all.unhashed += part.unhashed;
    all.in_doubt |= part.in_doubt;
    all.signed += part.signed;
    all.untrusted = all.untrusted.or(part.untrusted.map(|record| before + record));
    all.caveat = all.caveat.or(part.caveat);
}
