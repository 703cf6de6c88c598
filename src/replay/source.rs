//! One file's three answers: is it intact, does it conform, and what could not be checked.

use super::finding::{Damage, Finding, FindingKind};
use crate::policy::Override;
use crate::protocol::Name;
use crate::protocol::name::names;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Past this many of one kind in one file, findings are counted but not kept.
const LISTED_PER_KIND_MAX: u64 = 100_000;

names! {
    /// Best first.
    pub(crate) Intactness "integrity" {
        Intact = "intact", Partial = "partial", RecordsOnly = "records_only", Unverifiable = "unverifiable",
        Broken = "broken",
    }
}

names! {
    /// Best first.
    pub(crate) Conformance "conformance" { Conforms = "conforms", Unverifiable = "unverifiable", Breached = "breached" }
}

names! {
    /// Best first.
    pub(crate) Signer "signer" { Trusted = "trusted", Unchecked = "unchecked", None = "none" }
}

#[derive(Serialize)]
pub(crate) struct Source {
    pub file: String,
    pub format: &'static str,
    pub sha256: String,
    pub records: u64,
    pub integrity: Intactness,
    pub conformance: Conformance,
    pub signer: Signer,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decisions: Option<u64>,
    /// Records after the last signature that holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsigned: Option<u64>,
    /// Where a ledger's own policy departs from the documented protocol.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    #[serde(skip)]
    pub cannot_prove: BTreeSet<&'static str>,
    /// What could not be checked, and on how many records.
    #[serde(skip)]
    pub unchecked: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    pub findings: Vec<Finding>,
    #[serde(skip)]
    pub counts: BTreeMap<FindingKind, u64>,
}

impl Source {
    pub fn new(file: &std::path::Path, format: &'static str, integrity: Intactness) -> Self {
        Self {
            file: file.display().to_string(),
            format,
            sha256: String::new(),
            records: 0,
            integrity,
            conformance: Conformance::Unverifiable,
            signer: Signer::None,
            decisions: None,
            unsigned: None,
            overrides: Vec::new(),
            cannot_prove: BTreeSet::new(),
            unchecked: BTreeMap::new(),
            findings: Vec::new(),
            counts: BTreeMap::new(),
        }
    }

    pub fn weaken(&mut self, integrity: Intactness) {
        self.integrity = self.integrity.max(integrity);
    }

    /// Some rule was checked on some record.
    pub fn checked(&mut self) {
        if self.conformance == Conformance::Unverifiable {
            self.conformance = Conformance::Conforms;
        }
    }

    pub fn report(&mut self, finding: Finding) {
        match Damage::find(finding.code) {
            _ if finding.breach.is_some() => self.conformance = Conformance::Breached,
            Some(Damage::Truncated) => self.weaken(Intactness::Partial),
            Some(Damage::TimeOrder | Damage::Mismatch) => {}
            _ => self.weaken(Intactness::Broken),
        }
        let count = self.counts.entry(finding.kind()).or_default();
        *count += 1;
        if *count <= LISTED_PER_KIND_MAX {
            self.findings.push(Finding { file: self.file.clone(), ..finding });
        }
    }
}
