//! The checks that one record needs no other for, on a stretch of consecutive records.

use crate::error::Error;
use crate::protocol::Name;
use crate::replay::conformance::{self, Lack};
use crate::replay::decoder::Decoder;
use crate::replay::exports::{ChainRecords, Chained};
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::record::ForeignRecord;
use crate::replay::source::HashCounts;
use crate::replay::survey::{DecisionIdentity, Observation};
use crate::replay::terms::AuditTerms;
use ed25519_dalek::VerifyingKey;
use enumset::EnumSet;

/// A file with more signers than this lists only the first of them.
pub(super) const KEYS_LISTED_MAX: usize = 100;

/// What some consecutive records came to. Their numbers count from the first of them.
#[derive(Default)]
pub(crate) struct Stretch {
    pub records: u64,
    pub findings: Vec<Finding>,
    pub chain: ChainRecords,
    pub observations: Vec<Observation>,
    pub lacks: Vec<(EnumSet<Lack>, u64)>,
    pub decisions: u64,
    pub checked: bool,
    /// Whether some record may be a breach, for all that can be read of it.
    pub in_doubt: bool,
    pub hashes: HashCounts,
    pub keys: Vec<VerifyingKey>,
    /// The first record that no trusted key signed.
    pub untrusted: Option<u64>,
    pub caveat: Option<&'static str>,
}

#[derive(Clone, Copy)]
pub(crate) struct RecordChecker<'a> {
    pub decoder: Decoder<'a>,
    pub terms: &'a AuditTerms,
}

impl RecordChecker<'_> {
    pub fn add_line(self, stretch: &mut Stretch, line: &[u8]) {
        let Ok(line) = str::from_utf8(line) else {
            return self.add_unreadable(stretch, "the line is not UTF-8 text");
        };
        match self.decoder.read(line, &self.terms.policy) {
            Ok((record, end)) if line[end..].trim().is_empty() => self.add(stretch, record),
            Ok(_) => self.add_unreadable(stretch, "something follows the record on its line"),
            Err(error) => self.add_unreadable(stretch, Error::json(&error, 1).cause()),
        }
    }

    pub fn add_unreadable(self, stretch: &mut Stretch, cause: &str) {
        self.add(
            stretch,
            ForeignRecord { findings: vec![self.unreadable(cause)], ..ForeignRecord::default() },
        );
    }

    /// Records that never had a hash are no less intact for being unreadable.
    pub fn unreadable(self, cause: &str) -> Finding {
        match self.decoder.at_best() {
            Intactness::Unverifiable => Finding::bad_value(cause),
            _ => Finding::damage(Damage::Unreadable, cause),
        }
    }

    #[inline]
    pub fn add(self, stretch: &mut Stretch, mut record: ForeignRecord) {
        stretch.records += 1;
        let is_in_period = self.terms.period.holds(record.time_ms);
        if !is_in_period {
            record.findings.retain(|finding| finding.leaves != Intactness::Intact);
        }
        stretch.in_doubt |= record.findings.iter().any(|finding| finding.code == Damage::Unreadable.name());
        self.check_integrity(stretch, &mut record);
        if let Some(claims) = record.claims.as_ref().filter(|_| is_in_period) {
            let audited = conformance::audit(&self.terms.policy, claims);
            record.findings.extend(audited.findings);
            stretch.checked |= audited.checked;
            stretch.in_doubt |= audited.in_doubt;
            count_lacks(&mut stretch.lacks, audited.lacks, 1);
        }
        let claims = record.claims.as_ref();
        stretch.decisions += u64::from(claims.is_some());
        let identity = || DecisionIdentity {
            id: record.id.as_deref().map(Into::into),
            domain: claims.and_then(|claims| claims.domain.clone()?),
        };
        stretch.observations.push(Observation {
            record: stretch.records,
            time_ms: record.time_ms,
            gi: record.gi,
            tier: claims.and_then(|claims| claims.effective_tier()),
            outcome: claims.map(|claims| claims.ending()),
            is_breach: record.findings.iter().any(|finding| finding.breach.is_some()),
            is_mock: record.is_mock,
            identity: self.terms.keeps_ids.then(|| Box::new(identity())),
        });
        for finding in record.findings {
            stretch.findings.push(finding.at(stretch.records, record.id.as_deref()));
        }
    }

    #[inline]
    fn check_integrity(self, stretch: &mut Stretch, record: &mut ForeignRecord) {
        stretch.hashes.count(record.hash_holds);
        if record.hash_holds == Some(false) {
            record
                .findings
                .push(Finding::damage(Damage::Hash, "an edit: the hash is not that of the record's content"));
        }
        if self.decoder.at_best() == Intactness::Intact {
            if record.link.is_none() && record.hash_holds == Some(true) {
                let message = "it names no parent: its previous hash is not 64 lower-case hex digits";
                record.findings.push(Finding::damage(Damage::Link, message));
            }
            let chained = Chained::new(record.link, record.time_ms, record.filters);
            stretch.chain.push(chained, record.id.as_deref().unwrap_or_default());
        }
        let (signer, trusted) = (record.signed_by.as_deref(), &self.terms.trusted);
        if let Some(key) =
            signer.filter(|key| !stretch.keys.contains(key) && stretch.keys.len() < KEYS_LISTED_MAX)
        {
            stretch.keys.push(*key);
        }
        if !trusted.is_empty() && !signer.is_some_and(|key| trusted.contains(key)) {
            stretch.untrusted.get_or_insert(stretch.records);
        }
        stretch.caveat = stretch.caveat.or(record.caveat);
    }
}

pub(super) fn count_lacks(counts: &mut Vec<(EnumSet<Lack>, u64)>, lacks: EnumSet<Lack>, more: u64) {
    match counts.iter_mut().find(|(known, _)| *known == lacks) {
        Some((_, count)) => *count += more,
        None => counts.push((lacks, more)),
    }
}
