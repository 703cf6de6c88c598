//! The result of an audit.

use super::finding::{Finding, FindingKind, Intactness};
use super::own::ShownDecision;
use super::own::what_if::WhatIf;
use super::source::{Conformance, HashCounts, SharedHistory, Signer, Skipped, Source, UNREAD};
use super::survey::OutcomesByTier;
use super::survey::gi::{GiSeries, GiSpread};
use super::survey::history::ReadingHistory;
use super::survey::sample::ApprovalSample;
use super::times::{Period, Span, timestamp};
use crate::policy::Override;
use crate::words::{count, counted};
use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};
use serde_json::json;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What [`replay`](super::replay) found. It serialises as the command's `--json`.
pub struct Audit {
    /// Every file that was read, or should have been.
    pub sources: Vec<Source>,
    /// Every other file, and why it is not a ledger.
    pub skipped: Vec<Skipped>,
    /// How files that share a history stand to each other.
    pub comparisons: Vec<SharedHistory>,
    /// The range of GI in the period.
    pub gi: GiSpread,
    pub(crate) series: BTreeMap<&'static str, GiSeries>,
    pub(crate) outcomes: OutcomesByTier,
    /// By format.
    pub(crate) histories: BTreeMap<&'static str, ReadingHistory>,
    pub(crate) what_if: Option<WhatIf>,
    pub(crate) sample: Option<ApprovalSample>,
    pub(crate) period: Option<Narrowing>,
    /// Where the policy that other systems' records were held to departs from the documented protocol.
    pub(crate) overrides: Vec<Override>,
    /// The kinds of finding that do not fail the audit, if the user gave any.
    pub(crate) accepted: Option<Vec<String>>,
    pub(crate) fail_if_changed: bool,
    pub(crate) shown: Option<ShownRecord>,
    /// The map's file, and its SHA-256.
    pub(crate) map: Option<(String, String)>,
    pub(crate) command: String,
    pub(crate) inputs: Vec<PathBuf>,
}

/// A period, and how the records fell about it.
pub(crate) struct Narrowing {
    pub period: Period,
    pub outside: u64,
    /// Records with no time, which may lie in the period and so were audited.
    pub undated: u64,
}

pub(crate) struct ShownRecord {
    pub record: u64,
    pub decision: Option<ShownDecision>,
}

impl Audit {
    /// The sources that hold records or should, as against a manifest or an empty page. With none, all of them.
    pub(crate) fn ledgers(&self) -> impl Iterator<Item = &Source> + Clone {
        let counts = |source: &Source| source.records > 0 || source.format == UNREAD;
        let any = self.sources.iter().any(counts);
        self.sources.iter().filter(move |source| counts(source) || !any)
    }

    /// The format of all that was read, or `mixed`.
    pub fn format(&self) -> &'static str {
        let mut known = self.ledgers().map(|source| source.format).filter(|format| *format != UNREAD);
        known.all_equal_value().unwrap_or_else(|several| if several.is_some() { "mixed" } else { UNREAD })
    }

    /// How many records were read.
    pub fn records(&self) -> u64 {
        self.sources.iter().map(|source| source.records).sum()
    }

    /// The worst of the sources' integrity.
    pub fn integrity(&self) -> Intactness {
        self.sources
            .iter()
            .map(|source| source.integrity)
            .max_by_key(|each| each.gravity())
            .unwrap_or(Intactness::Unverifiable)
    }

    /// The worst of the sources' conformance.
    pub fn conformance(&self) -> Conformance {
        self.ledgers()
            .map(|source| source.conformance)
            .max_by_key(|each| each.gravity())
            .unwrap_or(Conformance::Unverifiable)
    }

    /// The least that is known of any source's signer.
    pub fn signer(&self) -> Signer {
        self.ledgers().map(|source| source.signer).max_by_key(|each| each.gravity()).unwrap_or(Signer::None)
    }

    /// Every finding, file by file. Past 100,000 of one kind in one file, they are only counted.
    pub fn findings(&self) -> impl Iterator<Item = &Finding> + Clone {
        self.sources.iter().flat_map(|source| &source.findings)
    }

    /// What could not be checked, and so has not passed.
    pub fn unchecked(&self) -> Vec<String> {
        let skipped =
            (!self.skipped.is_empty()).then(|| format!("Files that were skipped: {}", self.skipped.len()));
        self.unchecked_rules().into_iter().chain(skipped).collect()
    }

    pub(crate) fn unchecked_rules(&self) -> Vec<String> {
        let (counts, all) = (sum(self.sources.iter().flat_map(|source| &source.unchecked)), self.records());
        counts
            .into_iter()
            .map(|(what, records)| format!("{what} ({} of {})", count(records), counted(all, "record")))
            .collect()
    }

    /// What files of these formats cannot show, however sound they are.
    pub fn cannot_prove(&self) -> Vec<&'static str> {
        self.sources.iter().flat_map(|source| &source.cannot_prove).copied().unique().collect()
    }

    pub(crate) fn hashes(&self) -> HashCounts {
        self.sources.iter().map(|source| source.hashes).fold(HashCounts::default(), HashCounts::plus)
    }

    pub(crate) fn dates(&self) -> Option<Span> {
        Span::over(self.sources.iter().filter_map(|source| source.dates))
    }

    pub(crate) fn counts(&self) -> BTreeMap<FindingKind, u64> {
        sum(self.sources.iter().flat_map(|source| &source.counts))
    }

    /// The kinds of finding that fail the audit.
    pub(crate) fn new_kinds(&self) -> Vec<String> {
        let is_accepted = |kind: &String| {
            self.accepted
                .iter()
                .flatten()
                .any(|accepted| format!("{kind} ").starts_with(&format!("{accepted} ")))
        };
        self.counts().keys().map(ToString::to_string).filter(|kind| !is_accepted(kind)).collect()
    }

    /// The skipped files, counted by the folders just inside the one that holds them all.
    pub(crate) fn skipped_by_top_folder(&self) -> BTreeMap<String, usize> {
        let folders =
            || self.skipped.iter().map(|skipped| Path::new(&skipped.file).parent().unwrap_or(Path::new("")));
        let first = folders().next().unwrap_or(Path::new(""));
        let shared = first.ancestors().find(|above| folders().all(|folder| folder.starts_with(above)));
        let depth = shared.map_or(0, |shared| shared.components().count()) + 1;
        let name = |folder: &Path| match folder.components().take(depth).collect::<PathBuf>() {
            top if top.as_os_str().is_empty() => ".".into(),
            top => top.display().to_string(),
        };
        folders().map(name).counts().into_iter().collect()
    }
}

fn sum<'a, K: Ord + Copy + 'a>(counts: impl Iterator<Item = (&'a K, &'a u64)>) -> BTreeMap<K, u64> {
    counts.fold(BTreeMap::new(), |mut sums, (key, count)| {
        *sums.entry(*key).or_default() += count;
        sums
    })
}

impl Serialize for Audit {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        let kinds: BTreeMap<_, _> =
            self.counts().into_iter().map(|(kind, count)| (kind.to_string(), count)).collect();
        let by_outcome = |counts: &BTreeMap<super::survey::LoggedOutcome, u64>| -> serde_json::Value {
            counts.iter().map(|(outcome, count)| (outcome.name(), *count)).collect()
        };
        let period = self.period.as_ref().map(|Narrowing { period, outside, undated }| {
            json!({"since": period.since_ms.map(timestamp), "until": period.until_ms.map(timestamp), "outside": outside, "undated": undated})
        });
        let mut head = json!({
            "version": crate::VERSION,
            "format": self.format(),
            "records": self.records(),
            "integrity": self.integrity(),
            "conformance": self.conformance(),
            "signer": self.signer(),
            "hashes": self.hashes(),
            "dates": self.dates(),
            "period": period,
            "cannot_prove": self.cannot_prove(),
            "unchecked": self.unchecked(),
            "gi": self.gi,
            "decisions_by_tier": self.outcomes.iter().map(|(tier, counts)| (*tier, by_outcome(counts))).collect::<serde_json::Value>(),
            "finding_counts": kinds,
            "new_kinds": self.new_kinds(),
            "overrides": self.overrides,
            "map": self.map.as_ref().map(|(file, sha256)| json!({"file": file, "sha256": sha256})),
            "comparisons": self.comparisons,
            "sample": self.sample,
            "skipped_by_folder": self.skipped_by_top_folder(),
        });
        if let Some(ShownRecord { record, decision }) = &self.shown {
            head["record"] = json!(record);
            head["case"] = json!(decision.as_ref().map(|shown| &shown.case));
            head["decision"] = json!(decision.as_ref().map(|shown| &shown.result));
            head["explain"] = json!(decision.iter().flat_map(|shown| &shown.notes).collect_vec());
            head["record_findings"] =
                json!(self.findings().filter(|finding| finding.record == *record).collect_vec());
            head["change"] = json!(self.what_if.as_ref().and_then(|what_if| what_if.change_at(*record)));
        }
        // The long lists are written straight out, with no copy in memory.
        let mut document = to.serialize_map(None)?;
        head.as_object()
            .into_iter()
            .flatten()
            .try_for_each(|(key, value)| document.serialize_entry(key, value))?;
        document.serialize_entry("skipped", &self.skipped)?;
        document.serialize_entry("sources", &self.sources)?;
        document.serialize_entry("findings", &self.findings().collect_vec())?;
        document.serialize_entry("heartbeats", &self.histories.get("heartbeat"))?;
        let others: BTreeMap<_, _> =
            self.histories.iter().filter(|(format, _)| **format != "heartbeat").collect();
        document.serialize_entry("other_readings", &others)?;
        document.serialize_entry("what_if", &self.what_if)?;
        document.end()
    }
}
