//! The specification's Civic Ledger entry. It gives no recipe for the hash, so only ours are checked.

use super::*;
use crate::ledger::KeySource;
use crate::ledger::line::from_hex;
use crate::protocol::{Channel, Intent, Name, Tier};
use crate::replay::finding::Damage;
use ed25519_dalek::{Signature, VerifyingKey};
use enumset::EnumSet;

/// The `hash_of` of a record whose hash covers its own bytes up to the `,"hash"`.
pub(crate) const STORED_BYTES: &str = "preceding_bytes";

pub(crate) const FORMAT: CodedFormat = CodedFormat {
    name: "civic_entry",
    at_best: Intactness::RecordsOnly,
    cannot_prove: "Civic Ledger entries have no chain: they cannot prove that none was deleted or reordered.",
    recognises: |record| has_keys(record, &["sentinels", "gi", "channels", "hash"]),
    read: |text, _| first(text, convert),
};

/// The fields after `signature` are not the specification's, but our exports have them.
#[derive(Deserialize)]
struct CivicEntry<'a> {
    #[serde(borrow)]
    id: Cow<'a, str>,
    timestamp: Option<&'a RawValue>,
    gi: Option<Gi>,
    intent: Option<&'a str>,
    channels: EnumSet<Channel>,
    hash: Option<&'a str>,
    signature: Option<&'a str>,
    hash_of: Option<&'a str>,
    public_key: Option<&'a str>,
    key_source: Option<KeySource>,
    dva_tier: Option<Tier>,
    decision: Option<StatedOutcome>,
    human_review: Option<HumanReview>,
}

pub(crate) fn signed_message(hash: &str) -> String {
    format!("dvasim civic entry 1 {hash}")
}

/// Whether a hash made our way holds, and what follows it. `None` for anyone else's.
pub(super) fn stored_hash<'a>(
    stored: &'a str,
    hash_of: Option<&str>,
    hash: Option<&str>,
) -> Option<(bool, &'a str)> {
    let split = || {
        let (covered, rest) = stored.rsplit_once(",\"hash\":\"")?;
        Some((
            hash?.strip_prefix("sha256:")? == crate::files::sha256_hex(covered.as_bytes()),
            rest.split_once('"')?.1,
        ))
    };
    hash_of.map(|recipe| split().filter(|_| recipe == STORED_BYTES).unwrap_or_default())
}

fn signer(entry: &CivicEntry) -> Option<VerifyingKey> {
    let key = VerifyingKey::from_bytes(&from_hex(entry.public_key?.as_bytes())?).ok()?;
    let signature = Signature::from_bytes(&from_hex(entry.signature?.strip_prefix("ed25519:")?.as_bytes())?);
    key.verify_strict(signed_message(entry.hash?).as_bytes(), &signature).ok().map(|()| key)
}

fn convert<'a>(entry: CivicEntry<'a>, stored: &str) -> ForeignRecord<'a> {
    let only_signature =
        |tail: &str| tail == format!(",\"signature\":\"{}\"}}", entry.signature.unwrap_or_default());
    let hash_holds =
        stored_hash(stored, entry.hash_of, entry.hash).map(|(holds, tail)| holds && only_signature(tail));
    let signed_by = hash_holds.filter(|holds| *holds).and_then(|_| signer(&entry));
    let forged = hash_holds == Some(true) && signed_by.is_none();
    let by_human = entry.human_review.unwrap_or_default().approved == Some(true);
    let mut findings =
        Vec::from_iter(forged.then(|| Finding::damage(Damage::Signature, "the signature does not hold")));
    let time_ms = entry.timestamp.and_then(|stored| checked_time(unquoted(stored), &mut findings));
    let claims = Claims {
        tier: entry.dva_tier,
        intent: entry.intent.and_then(Intent::find),
        gi: entry.gi.map(|gi| gi.1),
        outcome: entry.decision.map(|stated| stated.0),
        released: by_human
            || entry.decision.is_none_or(StatedOutcome::is_ok)
            || !(entry.channels - Channel::Telegram).is_empty(),
        by_human,
        may_be_by_human: entry.decision.is_none(),
        channels: Some(entry.channels),
        ..Claims::default()
    };
    ForeignRecord {
        gi: entry.gi.map(|gi| gi.0),
        time_ms,
        hash_holds,
        signed_by: signed_by.map(Box::new),
        caveat: entry.key_source.and_then(KeySource::caveat),
        claims: Some(Box::new(claims)),
        findings,
        id: Some(entry.id),
        ..ForeignRecord::default()
    }
}
