//! Other systems' record formats that have a hash, or need more than a map can say.

mod broker_attestation;
mod civic_entry;
mod civic_event;
pub(crate) mod day_ledger;
mod dva_event;
mod epicon;
mod python_json;
mod reply;
mod reserve_block;

pub(crate) use civic_entry::{STORED_BYTES, signed_message as civic_entry_message};
pub(crate) use {civic_event::FORMAT as CIVIC, reply::FORMAT as REPLIES, reserve_block::FORMAT as RESERVE};

use super::conformance::{Answerers, Claims};
use super::finding::{Finding, Intactness};
use super::link::Link;
use super::record::ForeignRecord;
use super::survey::LoggedOutcome;
use super::times::iso_ms;
use crate::policy::Policy;
use crate::protocol::Score;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use std::borrow::Cow;

pub(crate) struct CodedFormat {
    pub name: &'static str,
    /// The best that can be said of a file in which nothing is wrong.
    pub at_best: Intactness,
    pub cannot_prove: &'static str,
    pub recognises: fn(&Value) -> bool,
    /// Reads the record at the start of the text, and says how many bytes it took.
    pub read: for<'a> fn(&'a str, &Policy) -> serde_json::Result<(ForeignRecord<'a>, usize)>,
}

/// In the order in which they are tried.
const ALL: [&CodedFormat; 7] = [
    &broker_attestation::FORMAT,
    &REPLIES,
    &CIVIC,
    &RESERVE,
    &dva_event::FORMAT,
    &civic_entry::FORMAT,
    &epicon::FORMAT,
];

pub(crate) fn of_record(record: &Value) -> Option<&'static CodedFormat> {
    ALL.into_iter().find(|format| (format.recognises)(record))
}

/// Reads one value from the start of the text and turns it, with its stored bytes, into a record.
fn first<'a, T: Deserialize<'a>>(
    text: &'a str,
    convert: impl FnOnce(T, &'a str) -> ForeignRecord<'a>,
) -> serde_json::Result<(ForeignRecord<'a>, usize)> {
    let mut stream = serde_json::Deserializer::from_str(text).into_iter();
    let value = stream.next().unwrap_or_else(|| serde_json::from_str(text))?;
    Ok((convert(value, &text[..stream.byte_offset()]), stream.byte_offset()))
}

fn has_keys(record: &Value, keys: &[&str]) -> bool {
    keys.iter().all(|key| record.get(key).is_some())
}

/// For a timestamp, which must not make its whole record unreadable by being a number.
fn unquoted(stored: &RawValue) -> &str {
    stored.get().trim_matches('"')
}

fn checked_time(text: &str, findings: &mut Vec<Finding>) -> Option<i64> {
    let time_ms = iso_ms(text);
    if time_ms.is_none() {
        findings.push(Finding::bad_value(format!("its timestamp `{text}` is not a time")));
    }
    time_ms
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
struct StatedOutcome(LoggedOutcome);

impl TryFrom<String> for StatedOutcome {
    type Error = crate::Error;

    fn try_from(text: String) -> crate::Result<Self> {
        LoggedOutcome::parse(&text).map(Self)
    }
}

impl StatedOutcome {
    fn is_ok(self) -> bool {
        self.0 == LoggedOutcome::APPROVED
    }
}

/// An engine's entry in a list of those that answered.
#[derive(Deserialize)]
struct ListedEngine<'a> {
    #[serde(borrow, default, alias = "engine_id", alias = "engineId")]
    id: Cow<'a, str>,
    #[serde(borrow, default)]
    engine: Cow<'a, str>,
    #[serde(borrow, default)]
    role: Cow<'a, str>,
}

impl ListedEngine<'_> {
    fn name(&self) -> &str {
        if self.id.is_empty() { &self.engine } else { &self.id }
    }
}

/// The engines that the broker lists as having answered. It never lists echo, and the code agent has no vote.
fn answerers<'a>(policy: &Policy, names: impl IntoIterator<Item = &'a str>) -> Answerers {
    let listed = names.into_iter().filter_map(|name| policy.engines.find(name)).collect();
    Answerers { listed, unlisted: policy.engines.find("echo").into_iter().collect() }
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
