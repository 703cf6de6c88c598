//! Audits recorded ledgers, ours and other systems': are they intact, do their decisions follow the
//! rules, and what could not be checked.

mod chain;
mod conformance;
mod copies;
pub(crate) mod finding;
pub(crate) mod foreign;
pub(crate) mod formats;

pub(crate) mod gi_log;
mod hashing;
pub(crate) mod history;
pub(crate) mod own;
pub(crate) mod recognise;
mod source;
mod split;
mod tips;
pub(crate) mod what_if;

pub(crate) use source::{Conformance, Intactness, Signer, Source};
pub(crate) use tips::Tip;

use crate::error::{Error, InFile, Result};
use crate::policy::{Policy, sources};
use crate::protocol::{Score, Tier};
use finding::{Damage, Finding, FindingKind};
use foreign::{Beat, Chain, Reader};
use gi_log::{GiLog, Series, Spread};
use history::History;
use itertools::Itertools;
use own::{Entry, Ledger};
use recognise::Recognised;
use serde::Serialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use what_if::WhatIf;

#[derive(Default)]
pub(crate) struct Settings {
    /// What other systems' records are held to.
    pub policy: Policy,
    /// Laid over our own ledger's policy, to see what would change.
    pub what_if: Option<PathBuf>,
    pub trust: Option<ed25519_dalek::VerifyingKey>,
    pub tip: Option<Tip>,
    /// Whether to keep each record's id, tier and GI, for calibration.
    pub keeps_scores: bool,
    /// Whether to leave out our own ledger's SHA-256 as a whole file, which is a tenth of the work.
    pub skips_file_hash: bool,
}

#[derive(Serialize)]
pub(crate) struct Skipped {
    pub file: String,
    pub why: String,
}

pub(crate) struct Audit {
    pub sources: Vec<Source>,
    pub skipped: Vec<Skipped>,
    pub gi: Spread,
    pub series: BTreeMap<&'static str, Series>,
    pub history: Option<History>,
    pub what_if: Option<WhatIf>,
    pub scored: Vec<(String, Option<Tier>, Score)>,
}

/// An audit under way.
#[derive(Default)]
struct Gathered {
    sources: Vec<Source>,
    skipped: Vec<Skipped>,
    gi: GiLog,
    chains: Vec<(usize, Chain)>,
    beats: Vec<Beat>,
    witnesses: Vec<(PathBuf, Recognised)>,
    what_if: Option<WhatIf>,
    holds_tip: bool,
    scored: Vec<(String, Option<Tier>, Score)>,
}

/// Audits files, and every file in folders. A file that is named must be a ledger.
pub(crate) fn audit(paths: &[PathBuf], settings: &Settings) -> Result<Audit> {
    let mut all = Gathered::default();
    for (path, is_named) in crate::files::walk(paths)? {
        match recognise::recognise(&path)? {
            Recognised::Other(why) if is_named => {
                return Err(Error::new(why)
                    .fix("docs/audit.md lists the formats that replay reads")
                    .in_file(path));
            }
            Recognised::Empty if is_named => return Err(Error::new("it is empty").in_file(path)),
            Recognised::Empty
                if ["json", "jsonl", "ndjson", "dat"].contains(&&*crate::files::extension(&path)) =>
            {
                all.add_damaged(&path, "it is empty".into())?
            }
            Recognised::Empty => all.skip(&path, "it is empty".into()),
            Recognised::Other(why) => all.skip(&path, why),
            Recognised::Damaged(why) => all.add_damaged(&path, why)?,
            Recognised::OwnLedger => all.add_own(&path, settings)?,
            Recognised::Lines(format) => all.add_foreign(&path, Reader { format, settings }, None)?,
            Recognised::List(format, start) => {
                all.add_foreign(&path, Reader { format, settings }, Some(start))?
            }
            witness => all.witnesses.push((path, witness)),
        }
    }
    all.finish(paths, settings)
}

impl Gathered {
    fn skip(&mut self, path: &Path, why: String) {
        self.skipped.push(Skipped { file: path.display().to_string(), why });
    }

    fn add_damaged(&mut self, path: &Path, why: String) -> Result<()> {
        let mut source = Source::new(path, "unknown", Intactness::Broken);
        source.sha256 = hashing::HashedFile::open(path, true)?.sha256().in_file(path)?;
        source.report(Finding::damage(Damage::Unreadable, why).at(1, None));
        self.sources.push(source);
        Ok(())
    }

    fn add_own(&mut self, path: &Path, settings: &Settings) -> Result<()> {
        let ledger = Ledger::open(path)?;
        let mut policies = None;
        if let (Some(file), Ok(context)) = (&settings.what_if, &ledger.context) {
            let mut layers = context.layers.clone();
            sources::add_file(&mut layers, file)?;
            let other = sources::read(&layers)?;
            self.what_if.get_or_insert_default().overrides = sources::overrides(&other, &layers);
            policies = Some((&context.policy, other));
        }
        let redecide = |record, entry: &Entry| match (entry, &policies) {
            (Entry::Decided(old), Some((recorded, other))) => {
                Some(what_if::redecide(recorded, other, record, old))
            }
            _ => None,
        };
        let (file, what_if) = (path.display().to_string(), &mut self.what_if);
        let (source, holds_tip) = ledger.audit(settings, &mut self.gi, redecide, |redecided| {
            redecided.into_iter().for_each(|each| what_if.get_or_insert_default().add(&file, each));
            Ok(())
        })?;
        self.holds_tip |= holds_tip;
        self.sources.push(source);
        Ok(())
    }

    fn add_foreign(&mut self, path: &Path, reader: Reader, list_start: Option<usize>) -> Result<()> {
        let (source, found) = reader.audit(path, list_start, &mut self.gi)?;
        if !found.chain.records.is_empty() {
            self.chains.push((self.sources.len(), found.chain));
        }
        self.beats.extend(found.beats);
        self.scored.extend(found.scored);
        self.sources.push(source);
        Ok(())
    }

    fn finish(mut self, paths: &[PathBuf], settings: &Settings) -> Result<Audit> {
        let exports = copies::Export::group(std::mem::take(&mut self.chains), &self.sources);
        copies::check(&exports, &mut self.sources);
        if let Some(Tip(tip)) =
            settings.tip.filter(|tip| !self.holds_tip && !exports.iter().any(|export| export.holds(&tip.0)))
        {
            let chained = |source: &&mut Source| {
                [own::FORMAT, formats::CIVIC.name, formats::RESERVE.name].contains(&source.format)
            };
            let last = self
                .sources
                .iter_mut()
                .rfind(chained)
                .ok_or_else(|| Error::new("--tip needs a ledger that has a chain"))?;
            let message =
                format!("a cut tail or a rewrite: no record has the tip's hash {}", const_hex::encode(tip));
            last.report(Finding::damage(Damage::Truncated, message).at(last.records, None));
        }
        for (path, witness) in std::mem::take(&mut self.witnesses) {
            if matches!(witness, Recognised::Manifest) {
                tips::check_manifest(&path, &exports, &mut self.sources)?;
            } else if !tips::check_info(&path, &exports, &mut self.sources)? {
                self.skip(&path, "it describes a Civic Ledger, and no export of one was given".into());
            }
        }
        if self.sources.is_empty() {
            let why = self.skipped.first().map_or("there are no files".into(), |skipped| {
                format!("of {}, {}", skipped.file, skipped.why)
            });
            return Err(Error::new(format!("no ledger was found: {why}")).in_file(&paths[0]));
        }
        self.sources.iter_mut().for_each(|source| source.findings.sort_by_key(|finding| finding.record));
        Ok(Audit {
            sources: self.sources,
            skipped: self.skipped,
            gi: self.gi.readings.spread(),
            series: self.gi.series,
            history: History::new(&settings.policy, self.beats),
            what_if: self.what_if,
            scored: self.scored,
        })
    }
}

impl Audit {
    /// The sources that hold records, as against a manifest. With none, all of them.
    fn ledgers(&self) -> impl Iterator<Item = &Source> {
        let any = self.sources.iter().any(|source| source.records > 0);
        self.sources.iter().filter(move |source| source.records > 0 || !any)
    }

    pub fn format(&self) -> &'static str {
        self.ledgers().map(|source| source.format).all_equal_value().unwrap_or("mixed")
    }

    pub fn records(&self) -> u64 {
        self.sources.iter().map(|source| source.records).sum()
    }

    /// The worst over the sources.
    pub fn verdicts(&self) -> (Intactness, Conformance, Signer) {
        (
            self.sources.iter().map(|source| source.integrity).max().unwrap_or(Intactness::Unverifiable),
            self.ledgers().map(|source| source.conformance).max().unwrap_or(Conformance::Unverifiable),
            self.ledgers().map(|source| source.signer).max().unwrap_or(Signer::None),
        )
    }

    pub fn findings(&self) -> impl Iterator<Item = &Finding> {
        self.sources.iter().flat_map(|source| &source.findings)
    }

    pub fn counts(&self) -> BTreeMap<FindingKind, u64> {
        sum(self.sources.iter().flat_map(|source| &source.counts))
    }

    pub fn unchecked(&self) -> Vec<String> {
        let counts = sum(self.sources.iter().flat_map(|source| &source.unchecked));
        counts
            .into_iter()
            .map(|(what, records)| format!("{what} ({records} of {} records)", self.records()))
            .chain(
                (!self.skipped.is_empty())
                    .then(|| format!("Files that were skipped: {}", self.skipped.len())),
            )
            .collect()
    }

    pub fn cannot_prove(&self) -> Vec<&'static str> {
        self.sources.iter().flat_map(|source| &source.cannot_prove).copied().unique().collect()
    }

    /// `more` is an object of further fields.
    pub fn to_json(&self, more: serde_json::Value) -> impl Serialize {
        #[derive(Serialize)]
        struct Json<'a> {
            #[serde(flatten)]
            head: serde_json::Value,
            #[serde(flatten)]
            more: serde_json::Value,
            sources: &'a [Source],
            findings: Vec<&'a Finding>,
            heartbeats: &'a Option<History>,
            what_if: &'a Option<WhatIf>,
        }
        let (integrity, conformance, signer) = self.verdicts();
        let kinds: BTreeMap<_, _> =
            self.counts().into_iter().map(|(kind, count)| (kind.to_string(), count)).collect();
        let head = serde_json::json!({
            "format": self.format(), "records": self.records(), "integrity": integrity, "conformance": conformance, "signer": signer,
            "cannot_prove": self.cannot_prove(), "unchecked": self.unchecked(), "gi": self.gi, "finding_counts": kinds, "skipped": self.skipped,
        });
        Json {
            head,
            more,
            sources: &self.sources,
            findings: self.findings().collect(),
            heartbeats: &self.history,
            what_if: &self.what_if,
        }
    }
}

fn sum<'a, K: Ord + Copy + 'a>(counts: impl Iterator<Item = (&'a K, &'a u64)>) -> BTreeMap<K, u64> {
    counts.fold(BTreeMap::new(), |mut sums, (key, count)| {
        *sums.entry(*key).or_default() += count;
        sums
    })
}
