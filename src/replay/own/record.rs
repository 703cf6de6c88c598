//! What one line of our ledger can say for itself: its hash, its signature and its decision.

use super::as_written::{self, DecisionFields};
use super::context::Context;
use super::difference::difference;
use super::lives::LifeEvent;
use crate::error::{Error, Result};
use crate::files::Block;
use crate::files::json::{Fields, Object, ToJson};
use crate::ledger::line::{self, Line, RecordType, from_hex};
use crate::ledger::{Outage, Signoff};
use crate::life::{Life, Silence};
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::*;
use crate::replay::finding::{Damage, Finding};
use crate::replay::link::Link;
use ed25519_dalek::Signature;
use enumset::EnumSet;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// Every field that a line other than the header can have.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Stored<'a> {
    #[serde(rename = "type")]
    kind: RecordType,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    run: Option<u64>,
    at_ms: Option<u64>,
    state: Option<State>,
    #[serde(default)]
    rerun: bool,
    truth: Option<bool>,
    requester: Option<String>,
    case: Option<CaseSpec>,
    human: Option<Verdict>,
    reviewer: Option<String>,
    answer: Option<String>,
    released: Option<bool>,
    channels: Option<EnumSet<Channel>>,
    mii: Option<Score>,
    cause: Option<&'a str>,
    signature: Option<&'a str>,
}

impl Stored<'_> {
    pub fn decision_fields(&self, policy: &Policy) -> Result<DecisionFields<'_>> {
        let (spec, state) = self.case.as_ref().zip(self.state).ok_or_else(|| lacks_a_field(self.kind))?;
        let Self { run, at_ms, rerun: is_rerun, truth, .. } = *self;
        let (id, requester, case) =
            (self.id.map_or("null", RawValue::get), self.requester.as_deref(), spec.standalone(policy)?);
        Ok(DecisionFields { id, run, at_ms, state, is_rerun, truth, requester, case })
    }
}

fn lacks_a_field(kind: RecordType) -> Error {
    Error::new(format!("a {kind} record lacks one of its fields"))
}

fn key_of(id: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64(id.as_bytes())
}

/// A decision's record, with the decision that the rules give.
pub(crate) struct Decided<'a> {
    /// As JSON.
    pub id: &'a str,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub is_rerun: bool,
    pub truth: Option<bool>,
    pub requester: Option<&'a str>,
    pub case: &'a Case<'a>,
    pub met: RunState,
    pub decision: &'a Decision,
}

impl Decided<'_> {
    pub fn id_text(&self) -> String {
        id_text(self.id)
    }
}

pub(crate) enum Entry<'a> {
    Decided(Decided<'a>),
    Reviewed {
        /// As JSON.
        id: &'a str,
        at_ms: Option<u64>,
        signoff: &'a Signoff,
    },
    /// The decision will get no review.
    Unanswered,
}

pub(crate) fn id_text(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

/// What the checks that span lines need of one.
#[derive(Clone, Copy)]
pub(super) enum LineMeaning {
    Header,
    Event(LifeEvent),
    Signed {
        kind: RecordType,
        holds: bool,
    },
    /// Damaged, so that what it meant for the lines after it is unknown.
    Unknown,
}

#[derive(Default)]
pub(super) struct Checked {
    pub lines: Vec<(Option<Link>, LineMeaning)>,
    /// Numbered from the first of these lines.
    pub findings: Vec<Finding>,
    pub carriage_returns: u64,
    pub ends_mid_line: bool,
}

impl Checked {
    pub fn unreadable(cause: String) -> Self {
        Self {
            lines: vec![(None, LineMeaning::Unknown)],
            findings: vec![Finding::damage(Damage::Unreadable, cause).at(1, None)],
            ..Self::default()
        }
    }
}

pub(super) fn link(line: &Line, sound: bool) -> Link {
    Link { previous: line.previous, hash: line.hash, sound, number: Some(line.number) }
}

pub(super) fn check_block(
    block: &Block,
    context: Option<&Context>,
    mut visit: impl FnMut(u64, &Entry),
) -> Checked {
    let mut checked = Checked {
        ends_mid_line: !block.bytes.ends_with(&[block.line_end]),
        carriage_returns: u64::from(block.line_end == b'\r'),
        lines: Vec::with_capacity(block.bytes.len() / 400),
        ..Checked::default()
    };
    let mut scratch = Scratch::default();
    for (number, stored) in block.lines() {
        let text = super::without_return(stored);
        checked.carriage_returns += (stored.len() - text.len()) as u64;
        let place = checked.lines.len() as u64 + 1;
        let Some(line) = Line::split(text) else {
            checked.findings.push(
                Finding::damage(Damage::Unreadable, "the line is not a record of this ledger")
                    .at(place, None),
            );
            checked.lines.push((None, LineMeaning::Unknown));
            continue;
        };
        let (sound, before) = (line.hash_holds(), checked.findings.len());
        if !sound {
            checked
                .findings
                .push(Finding::damage(Damage::Hash, "an edit: the hash is not that of the line's bytes"));
        }
        let mut checker = Checker { line: &line, findings: &mut checked.findings, id: None };
        let meaning =
            context.map(|context| checker.check(context, &mut scratch, |entry| visit(number, entry)));
        let id = checker.id.take();
        let meaning = meaning.unwrap_or(Ok(LineMeaning::Unknown)).unwrap_or_else(|error| {
            checked.findings.extend(sound.then(|| Finding::damage(Damage::Unreadable, error.cause())));
            LineMeaning::Unknown
        });
        checked.findings[before..]
            .iter_mut()
            .for_each(|finding| (finding.record, finding.id) = (place, id.clone()));
        checked.lines.push((Some(link(&line, sound)), meaning));
    }
    checked
}

/// Buffers that one block's lines share.
#[derive(Default)]
struct Scratch {
    fields: Vec<u8>,
    result: Vec<u8>,
}

struct Checker<'a> {
    line: &'a Line<'a>,
    findings: &'a mut Vec<Finding>,
    /// Kept only if there are findings to name.
    id: Option<String>,
}

impl Checker<'_> {
    fn check(
        &mut self,
        context: &Context,
        scratch: &mut Scratch,
        visit: impl FnOnce(&Entry),
    ) -> Result<LineMeaning> {
        const RESULT: &[u8] = b",\"result\":";
        let body = self.line.body;
        if body.starts_with(br#"{"type":"header""#) {
            return if self.line.number == 1 {
                Ok(LineMeaning::Header)
            } else {
                Err(Error::new("a second header"))
            };
        }
        // The result is compared as bytes, and parsed only if it differs. Inside a string its quotes would be escaped.
        let (fields, result) =
            find_result(body).map_or((body, &[][..]), |at| (&body[..at], &body[at + RESULT.len()..]));
        if let Some(found) = as_written::read(str::from_utf8(fields).map_err(Error::new)?, &context.policy) {
            return self.decide_again(context, &found, result, &mut scratch.result, visit);
        }
        scratch.fields.clear();
        scratch.fields.extend_from_slice(fields);
        scratch.fields.push(b'}');
        let text = str::from_utf8(&scratch.fields).map_err(Error::new)?;
        let stored: Stored = serde_json::from_str(text).map_err(|error| Error::json(&error, 1))?;
        let (id, lacks) = (stored.id.map_or("null", RawValue::get), || lacks_a_field(stored.kind));
        let key = key_of(id);
        let event = LineMeaning::Event;
        let meaning = match stored.kind {
            RecordType::Decision => {
                let found = stored.decision_fields(&context.policy)?;
                return self.decide_again(context, &found, result, &mut scratch.result, visit);
            }
            RecordType::Review => {
                let (verdict, (released, channels)) =
                    stored.human.zip(stored.released.zip(stored.channels)).ok_or_else(lacks)?;
                let signoff = &Signoff { verdict, reviewer: stored.reviewer, answer: stored.answer };
                visit(&Entry::Reviewed { id, at_ms: stored.at_ms, signoff });
                event(LifeEvent::Reviewed { key, verdict, released, channels })
            }
            RecordType::Unanswered => {
                let cause = Silence::parse(stored.cause.ok_or_else(lacks)?)?;
                visit(&Entry::Unanswered);
                event(LifeEvent::Unanswered { key, cause })
            }
            RecordType::Undelivered => {
                let cause = Outage::parse(stored.cause.ok_or_else(lacks)?)?;
                event(LifeEvent::Undelivered { key, cause, missed: stored.channels.unwrap_or_default() })
            }
            RecordType::Monitor => {
                let (mii, state) = stored.mii.zip(stored.state).ok_or_else(lacks)?;
                event(LifeEvent::Monitored { run: stored.run, mii, state })
            }
            RecordType::Halt => event(LifeEvent::Halted),
            RecordType::Resume => event(LifeEvent::Resumed),
            kind @ (RecordType::Checkpoint | RecordType::Seal | RecordType::Restart) => {
                self.verify(context, kind, stored.signature.ok_or_else(lacks)?)
            }
            RecordType::Header => return Err(Error::new("a second header")),
        };
        if stored.id.is_some() {
            self.name_findings(id);
        }
        Ok(meaning)
    }

    fn name_findings(&mut self, id: &str) {
        if self.findings.last().is_some_and(|last| last.record == 0) {
            self.id = Some(id_text(id));
        }
    }

    #[inline]
    fn decide_again(
        &mut self,
        context: &Context,
        fields: &DecisionFields,
        result: &[u8],
        buffer: &mut Vec<u8>,
        visit: impl FnOnce(&Entry),
    ) -> Result<LineMeaning> {
        let DecisionFields { id, run, at_ms, state, is_rerun, truth, requester, ref case } = *fields;
        let (policy, met) = (&context.policy, context.run_state(state));
        let decision = &pipeline::decide(policy, case, &met);
        self.compare(policy, decision, result, buffer)?;
        self.name_findings(id);
        visit(&Entry::Decided(Decided { id, run, at_ms, is_rerun, truth, requester, case, met, decision }));
        let mut left = met;
        if !is_rerun {
            left.handle_decision(decision);
        }
        let (key, life) = (key_of(id), Life::begin(policy, decision));
        Ok(LineMeaning::Event(LifeEvent::Decided { key, run, is_rerun, met: state, left: left.state, life }))
    }

    fn verify(&mut self, context: &Context, kind: RecordType, hex: &str) -> LineMeaning {
        let message = line::signed_message(kind, self.line.number, &self.line.previous);
        let signed = context.key.zip(from_hex(hex.as_bytes())).is_some_and(|(key, bytes)| {
            key.verify_strict(message.as_bytes(), &Signature::from_bytes(&bytes)).is_ok()
        });
        let holds = signed && self.line.body == line::signed_body(kind, hex).as_bytes();
        if !holds {
            self.findings.push(Finding::damage(
                Damage::Signature,
                format!("the {kind}'s signature is not the header's key's, for the records before it"),
            ));
        }
        LineMeaning::Signed { kind, holds }
    }

    fn compare(
        &mut self,
        policy: &Policy,
        decision: &Decision,
        stored: &[u8],
        expected: &mut Vec<u8>,
    ) -> Result<()> {
        let fields = Fields(|result: &mut Object| decision.write_fields(policy, result, None));
        expected.clear();
        fields.write(expected);
        if expected != stored {
            let recorded: Value = serde_json::from_slice(stored).map_err(|error| Error::json(&error, 1))?;
            self.findings.extend(difference(decision, &fields.to_value(), &recorded));
        }
        Ok(())
    }
}

fn find_result(body: &[u8]) -> Option<usize> {
    static FINDER: std::sync::LazyLock<memchr::memmem::Finder> =
        std::sync::LazyLock::new(|| memchr::memmem::Finder::new(b",\"result\":{\"routed_tier\""));
    FINDER.find(body).or_else(|| {
        memchr::memmem::rfind(
            body.get(..).filter(|body| body.starts_with(br#"{"type":"decision""#))?,
            b",\"result\":",
        )
    })
}
