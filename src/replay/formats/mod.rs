//! Other systems' record formats. Each is one small reader behind [`Format`].

mod attestation;
mod civic_entry;
mod civic_event;
mod dva_event;
mod heartbeat;
mod python_json;
mod reply;
mod reserve_block;

pub(crate) use civic_entry::{STORED_BYTES, signed_message as civic_entry_message};
pub(crate) use {
    civic_event::FORMAT as CIVIC, heartbeat::FORMAT as HEARTBEAT, reply::FORMAT as REPLIES,
    reserve_block::FORMAT as RESERVE,
};

use super::chain::Link;
use super::conformance::Claims;
use super::finding::Finding;
use super::source::Intactness;
use crate::protocol::{Outcome, Score};
use serde::Deserialize;
use serde_json::{Map, Value};
use std::borrow::Cow;

pub(crate) struct Format {
    pub name: &'static str,
    /// The best that can be said of a file in which nothing is wrong.
    pub at_best: Intactness,
    pub cannot_prove: &'static str,
    pub recognises: fn(&Map<String, Value>) -> bool,
    /// Reads the record at the start of the text, and says how many bytes it took.
    pub read: for<'a> fn(&'a str) -> serde_json::Result<(Record<'a>, usize)>,
}

/// In the order in which they are tried.
pub(crate) const ALL: [&Format; 8] = [
    &attestation::BROKER,
    &attestation::BY_TIER,
    &REPLIES,
    &CIVIC,
    &RESERVE,
    &dva_event::FORMAT,
    &civic_entry::FORMAT,
    &HEARTBEAT,
];

/// What any format's record comes to.
#[derive(Default)]
pub(crate) struct Record<'a> {
    pub id: Option<Cow<'a, str>>,
    pub gi: Option<f64>,
    pub time_ms: Option<i64>,
    /// Whether its hash holds, if it has one that can be checked.
    pub hash_holds: Option<bool>,
    pub link: Option<Link>,
    /// The key of a signature that holds.
    pub signed_by: Option<ed25519_dalek::VerifyingKey>,
    pub caveat: Option<&'static str>,
    pub claims: Option<Claims>,
    pub is_mock: bool,
    pub findings: Vec<Finding>,
}

/// Reads one value from the start of the text and turns it, with its stored bytes, into a record.
fn first<'a, T: Deserialize<'a>>(
    text: &'a str,
    convert: impl FnOnce(T, &'a str) -> Record<'a>,
) -> serde_json::Result<(Record<'a>, usize)> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let value = stream.next().unwrap_or_else(|| serde_json::from_str(text))?;
    Ok((convert(value, &text[..stream.byte_offset()]), stream.byte_offset()))
}

fn has_keys(record: &Map<String, Value>, keys: &[&str]) -> bool {
    keys.iter().all(|key| record.contains_key(*key))
}

/// A time with no offset is taken as UTC.
fn time_ms(text: &str) -> Option<i64> {
    let civil = || jiff::tz::Offset::UTC.to_timestamp(text.parse().ok()?).ok();
    text.parse::<jiff::Timestamp>().ok().or_else(civil).map(|time| time.as_millisecond())
}

/// A GI as stored, and as the rules read it.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
struct Gi(f64, Score);

impl TryFrom<f64> for Gi {
    type Error = crate::Error;

    fn try_from(value: f64) -> crate::Result<Self> {
        Ok(Self(value, Score::new(value)?))
    }
}

/// A decision as other systems spell it.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
struct Status(Option<Outcome>);

impl TryFrom<String> for Status {
    type Error = crate::Error;

    fn try_from(text: String) -> crate::Result<Self> {
        if matches!(&*text, "reject" | "rejected") {
            Ok(Self(None))
        } else {
            text.parse().map(|outcome| Self(Some(outcome)))
        }
    }
}

impl Status {
    fn is_ok(self) -> bool {
        self.0 == Some(Outcome::Ok)
    }
}

/// An engine's entry in a list of those that answered.
#[derive(Deserialize)]
struct Listed<'a> {
    #[serde(borrow, alias = "engine_id", alias = "engine", alias = "engineId")]
    id: Cow<'a, str>,
    #[serde(borrow, default)]
    role: Cow<'a, str>,
}

/// Names that are no engine of the protocol, such as the code agent's, have no vote.
fn engine_set<'a>(names: impl IntoIterator<Item = &'a str>) -> enumset::EnumSet<crate::protocol::Engine> {
    names
        .into_iter()
        .filter_map(crate::protocol::Name::find)
        .fold(enumset::EnumSet::empty(), |set, engine: crate::protocol::Engine| set | engine)
}

#[derive(Default, Deserialize)]
struct HumanReview {
    approved: Option<bool>,
}

/// A number as ECMAScript prints it.
struct JsNumber(f64);

impl crate::files::json::ToJson for JsNumber {
    fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(ryu_js::Buffer::new().format(self.0).as_bytes());
    }
}
