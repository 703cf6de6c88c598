//! One file's three answers: is it intact, does it conform, and what could not be checked.

use super::finding::{Finding, FindingKind, Intactness};
use super::times::Span;
use crate::policy::Override;
use crate::protocol::name::names;
use ed25519_dalek::VerifyingKey;
use ed25519_dalek::pkcs8::EncodePublicKey;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

/// Past this many of one kind in one file, findings are counted but not kept.
const LISTED_PER_KIND_MAX: u64 = 100_000;

/// The format of a file that should have been read and could not be.
pub(crate) const UNREAD: &str = "unknown";

names! {
    /// Whether decisions follow the rules.
    pub Conformance "conformance" { Conforms = "conforms", Unverifiable = "unverifiable", Breached = "breached" }
}

names! {
    /// What is known of who wrote a file.
    pub Signer "signer" { Trusted = "trusted", Unchecked = "unchecked", None = "none" }
}

impl Conformance {
    pub(crate) fn gravity(self) -> u8 {
        match self {
            Self::Conforms => 0,
            Self::Unverifiable => 1,
            Self::Breached => 2,
        }
    }
}

impl Signer {
    pub(crate) fn gravity(self) -> u8 {
        match self {
            Self::Trusted => 0,
            Self::Unchecked => 1,
            Self::None => 2,
        }
    }
}

/// One file that was audited.
#[derive(Debug, Serialize)]
pub struct Source {
    /// Its name. A member of an archive has the archive's name in front.
    pub file: String,
    /// The format that its content was recognised as.
    pub format: &'static str,
    /// The SHA-256 of its bytes, in hex.
    pub sha256: String,
    /// How many records it holds.
    pub records: u64,
    /// Whether they are as they were written.
    pub integrity: Intactness,
    /// Whether its decisions follow the rules.
    pub conformance: Conformance,
    /// What is known of who wrote it.
    pub signer: Signer,
    /// How many of its records' hashes hold.
    pub hashes: HashCounts,
    /// The times of its earliest and its latest record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dates: Option<Span>,
    /// The hash of its chain's last record, in hex.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tip: Option<String>,
    /// The keys that signed it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub keys: Vec<SigningKeyId>,
    /// The other files that its hash covers, each with its SHA-256.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub parts: BTreeMap<String, String>,
    /// How many of its chain's records were already read in another page or file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub copies: Option<u64>,
    /// How many of its records are decisions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decisions: Option<u64>,
    /// How many records follow the last signature that holds.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsigned: Option<u64>,
    /// Where a ledger's own policy departs from the documented protocol.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overrides: Vec<Override>,
    /// Whether another file goes on from its tip.
    #[serde(skip)]
    pub(crate) is_continued: bool,
    #[serde(skip)]
    pub(crate) cannot_prove: BTreeSet<&'static str>,
    /// What could not be checked, and on how many records.
    #[serde(skip)]
    pub(crate) unchecked: BTreeMap<&'static str, u64>,
    #[serde(skip)]
    pub(crate) findings: Vec<Finding>,
    #[serde(skip)]
    pub(crate) counts: BTreeMap<FindingKind, u64>,
    /// Of the records in hand, those outside the period, in order. Their breaches are left out.
    #[serde(skip)]
    pub(crate) outside_period: Vec<u64>,
}

names! {
    /// How one file's history stands to another's.
    pub Relation "relation" { Same = "same", Extends = "extends", Subset = "subset", Diverged = "diverged" }
}

/// Two files that share a history.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SharedHistory {
    /// The one that is spoken of.
    pub file: String,
    /// How it stands to the other.
    pub relation: Relation,
    /// The other.
    pub other: String,
}

/// A file that is not a ledger.
#[derive(Debug, Serialize)]
pub struct Skipped {
    /// Its name.
    pub file: String,
    /// What it is instead.
    pub why: &'static str,
}

/// Records by whether their hash holds.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct HashCounts {
    /// The hash is that of the record's content.
    pub verified: u64,
    /// It is not.
    pub failed: u64,
    /// The record has no hash that can be checked.
    pub absent: u64,
}

impl HashCounts {
    pub(crate) fn count(&mut self, holds: Option<bool>) {
        match holds {
            Some(true) => self.verified += 1,
            Some(false) => self.failed += 1,
            None => self.absent += 1,
        }
    }

    pub(crate) fn plus(self, more: Self) -> Self {
        Self {
            verified: self.verified + more.verified,
            failed: self.failed + more.failed,
            absent: self.absent + more.absent,
        }
    }
}

/// A public key, as people compare it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct SigningKeyId {
    /// The Ed25519 key, in hex.
    pub public_key: String,
    /// The SHA-256 of its DER form, as `openssl pkey -pubin -in KEY.pub -outform DER | sha256sum` prints it.
    pub fingerprint: String,
    /// Whether it is one of the trusted keys.
    pub trusted: bool,
}

impl SigningKeyId {
    pub(crate) fn new(key: &VerifyingKey, trusted: &[VerifyingKey]) -> Self {
        let der = key.to_public_key_der().expect("an Ed25519 key has a DER form");
        Self {
            public_key: const_hex::encode(key),
            fingerprint: crate::files::sha256_hex(der.as_bytes()),
            trusted: trusted.contains(key),
        }
    }
}

impl Source {
    pub(crate) fn new(file: &std::path::Path, format: &'static str, integrity: Intactness) -> Self {
        Self {
            file: file.display().to_string(),
            format,
            sha256: String::new(),
            records: 0,
            integrity,
            conformance: Conformance::Unverifiable,
            signer: Signer::None,
            hashes: HashCounts::default(),
            dates: None,
            tip: None,
            keys: Vec::new(),
            parts: BTreeMap::new(),
            copies: None,
            decisions: None,
            unsigned: None,
            overrides: Vec::new(),
            is_continued: false,
            cannot_prove: BTreeSet::new(),
            unchecked: BTreeMap::new(),
            findings: Vec::new(),
            counts: BTreeMap::new(),
            outside_period: Vec::new(),
        }
    }

    pub(crate) fn weaken(&mut self, integrity: Intactness) {
        self.integrity = std::cmp::max_by_key(self.integrity, integrity, |each| each.gravity());
    }

    /// Some rule was checked on some record.
    pub(crate) fn checked(&mut self) {
        if self.conformance == Conformance::Unverifiable {
            self.conformance = Conformance::Conforms;
        }
    }

    pub(crate) fn report(&mut self, finding: Finding) {
        if finding.breach.is_some() {
            if self.outside_period.binary_search(&finding.record).is_ok() {
                return;
            }
            self.conformance = Conformance::Breached;
        }
        self.weaken(finding.leaves);
        let count = self.counts.entry(finding.kind()).or_default();
        *count += 1;
        if *count <= LISTED_PER_KIND_MAX {
            self.findings.push(Finding { file: self.file.clone(), ..finding });
        }
    }
}
