//! The bytes of one line: a body, then `,"n":N,"prev":"…","hash":"…"}`.
//!
//! `hash` covers everything before its own comma. The chain's fields come last so that the bodies
//! can be hashed in parallel, which leaves only their tails to be done in order.

use crate::protocol::name::names;
use sha2::{Digest, Sha256};

pub(crate) type Hash = [u8; 32];
pub(crate) const GENESIS: Hash = [0; 32];

const NUMBER: &[u8] = b",\"n\":";
const PREVIOUS: &[u8] = b",\"prev\":\"";
const OWN: &[u8] = b",\"hash\":\"";

names! {
    /// What a line records.
    pub(crate) RecordType "record type" {
        Decision = "decision", Review = "review", Unanswered = "unanswered", Undelivered = "undelivered",
        Monitor = "monitor", Halt = "halt", Resume = "resume", Header = "header", Checkpoint = "checkpoint",
        Seal = "seal", Restart = "restart",
    }
}

/// Appends a line's tail to `out`. `hasher` has taken the line's body. Returns the line's hash.
#[inline]
pub(crate) fn finish(out: &mut Vec<u8>, mut hasher: Sha256, number: u64, previous: &Hash) -> Hash {
    let start = out.len();
    let mut hex = const_hex::Buffer::<32>::new();
    for part in [
        NUMBER,
        itoa::Buffer::new().format(number).as_bytes(),
        PREVIOUS,
        hex.format(previous).as_bytes(),
        b"\"",
    ] {
        out.extend_from_slice(part);
    }
    hasher.update(&out[start..]);
    let hash = hasher.finalize().into();
    for part in [OWN, hex.format(&hash).as_bytes(), b"\"}\n"] {
        out.extend_from_slice(part);
    }
    hash
}

/// A stored line, split at its tail.
pub(crate) struct Line<'a> {
    pub body: &'a [u8],
    pub number: u64,
    pub previous: Hash,
    pub hash: Hash,
    covered: &'a [u8],
}

impl<'a> Line<'a> {
    pub fn split(line: &'a [u8]) -> Option<Self> {
        let (covered, hash) = hash_field(line.strip_suffix(b"}")?, OWN)?;
        let (rest, previous) = hash_field(covered, PREVIOUS)?;
        let (rest, digits) = rest.split_at(rest.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
        Some(Self {
            body: rest.strip_suffix(NUMBER)?,
            number: str::from_utf8(digits).ok()?.parse().ok()?,
            previous,
            hash,
            covered,
        })
    }

    pub fn hash_holds(&self) -> bool {
        Sha256::digest(self.covered) == self.hash
    }
}

fn hash_field<'a>(text: &'a [u8], key: &[u8]) -> Option<(&'a [u8], Hash)> {
    let (rest, hex) = text.strip_suffix(b"\"")?.split_last_chunk::<64>()?;
    Some((rest.strip_suffix(key)?, from_hex(hex)?))
}

/// Lower-case hex only, or two different files would verify as one.
pub(crate) fn from_hex<const N: usize>(hex: &[u8]) -> Option<[u8; N]> {
    let upper = hex.iter().fold(false, |upper, byte| upper | byte.is_ascii_uppercase());
    const_hex::decode_to_array(hex).ok().filter(|_| !upper && hex.len() == 2 * N)
}

/// What a checkpoint, a seal or a restart signs: its type, its place, and through `previous` all before it.
pub(crate) fn signed_message(kind: RecordType, number: u64, previous: &Hash) -> String {
    format!("dvasim ledger 1 {kind} {number} {}", const_hex::encode(previous))
}

/// The whole body of a signed record.
pub(crate) fn signed_body(kind: RecordType, signature_hex: &str) -> String {
    format!(r#"{{"type":"{kind}","signature":"{signature_hex}""#)
}
