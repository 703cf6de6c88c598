//! What one line of our ledger can say for itself: its hash, its signature and its decision.

use crate::error::{Error, Result};
use crate::files::Block;
use crate::files::json::{Fields, Object, ToJson};
use crate::ledger::line::{self, Line, RecordType, from_hex};
use crate::ledger::{Header, LedgerFormat, Signoff};
use crate::pipeline::{self, RunState};
use crate::policy::{Policy, sources};
use crate::protocol::*;
use crate::replay::finding::{Damage, Direction, Finding};
use crate::replay::link::Link;
use ed25519_dalek::{Signature, VerifyingKey};
use enumset::EnumSet;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

/// What the header gives every other line.
pub(crate) struct Context {
    pub header: Header,
    pub policy: Policy,
    pub layers: crate::layers::Layers,
    pub key: Option<VerifyingKey>,
}

impl Context {
    /// An error if the ledger is sound but from a later release. Otherwise, what is wrong with its header.
    pub(super) fn find<'a>(mut lines: impl Iterator<Item = &'a [u8]>) -> Result<Result<Self, String>> {
        let Some(line) = lines.find(|line| line.starts_with(br#"{"type":"header""#)) else {
            return Ok(Err("the header is missing".into()));
        };
        let read = || -> Result<Self> {
            let header: Header = serde_json::from_slice(line).map_err(|error| Error::json(&error, 1))?;
            let mut layers = sources::defaults();
            layers
                .add(crate::layers::Document::parse("the ledger", &header.policy.to_string())?, &["policy"]);
            let key = from_hex(header.public_key.as_bytes())
                .and_then(|bytes| VerifyingKey::from_bytes(&bytes).ok());
            Ok(Self { policy: sources::read_recorded(&layers)?, header, layers, key })
        };
        let is_later = |header: Value| header["dvasim_ledger"].as_u64() > Some(LedgerFormat::LATEST.into());
        match read() {
            Err(error)
                if serde_json::from_slice(line).is_ok_and(is_later)
                    && Line::split(line).is_some_and(|line| line.hash_holds()) =>
            {
                Err(error)
            }
            found => Ok(found.map_err(|error| format!("the header cannot be read ({})", error.cause()))),
        }
    }
}

/// Every field that a line other than the header can have.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Stored<'a> {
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
    #[serde(rename = "cause")]
    _cause: Option<&'a str>,
    signature: Option<&'a str>,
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
    pub spec: &'a CaseSpec,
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
        id: &'a str,
        at_ms: Option<u64>,
        signoff: &'a Signoff,
    },
    /// The decision will get no review.
    Unanswered {
        id: &'a str,
    },
    /// The decision or review before it missed these channels. With none, the mock ledger was down.
    Undelivered {
        id: &'a str,
        missed: EnumSet<Channel>,
    },
    Halted,
    Resumed,
}

pub(crate) fn id_text(json: &str) -> String {
    serde_json::from_str(json).unwrap_or_else(|_| json.into())
}

/// What the checks that span lines need of one.
#[derive(Clone, Copy)]
pub(super) enum Gist {
    Decision {
        key: u64,
        run: Option<u64>,
        met: State,
        left: State,
        outcome: Outcome,
        destinations: EnumSet<Channel>,
    },
    Review {
        key: u64,
        verdict: Verdict,
        released: bool,
        channels: EnumSet<Channel>,
    },
    Monitor {
        run: Option<u64>,
        band: Band,
        state: State,
    },
    Halt,
    Resume,
    Signed {
        kind: RecordType,
        holds: bool,
    },
    Other,
    /// Damaged, so that what it meant for the lines after it is unknown.
    Unknown,
}

#[derive(Default)]
pub(super) struct Checked {
    pub lines: Vec<(Option<Link>, Gist)>,
    /// Numbered from the first of these lines.
    pub findings: Vec<Finding>,
    pub carriage_returns: u64,
    pub ends_mid_line: bool,
}

impl Checked {
    pub fn unreadable(cause: String) -> Self {
        Self {
            lines: vec![(None, Gist::Unknown)],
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
    let mut scratch = Vec::new();
    for (number, stored) in block.lines() {
        let text = super::without_return(stored);
        checked.carriage_returns += (stored.len() - text.len()) as u64;
        let place = checked.lines.len() as u64 + 1;
        let Some(line) = Line::split(text) else {
            checked.findings.push(
                Finding::damage(Damage::Unreadable, "the line is not a record of this ledger")
                    .at(place, None),
            );
            checked.lines.push((None, Gist::Unknown));
            continue;
        };
        let (sound, before) = (line.hash_holds(), checked.findings.len());
        if !sound {
            checked
                .findings
                .push(Finding::damage(Damage::Hash, "an edit: the hash is not that of the line's bytes"));
        }
        let mut checker = Checker { line: &line, findings: &mut checked.findings, id: None };
        let gist = context.map(|context| checker.check(context, &mut scratch, |entry| visit(number, entry)));
        let id = checker.id.take();
        let gist = gist.unwrap_or(Ok(Gist::Unknown)).unwrap_or_else(|error| {
            checked.findings.extend(sound.then(|| Finding::damage(Damage::Unreadable, error.cause())));
            Gist::Unknown
        });
        checked.findings[before..]
            .iter_mut()
            .for_each(|finding| (finding.record, finding.id) = (place, id.clone()));
        checked.lines.push((Some(link(&line, sound)), gist));
    }
    checked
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
        scratch: &mut Vec<u8>,
        visit: impl FnOnce(&Entry),
    ) -> Result<Gist> {
        const RESULT: &[u8] = b",\"result\":";
        let body = self.line.body;
        if body.starts_with(br#"{"type":"header""#) {
            return if self.line.number == 1 { Ok(Gist::Other) } else { Err(Error::new("a second header")) };
        }
        // The result is compared as bytes, and parsed only if it differs. Inside a string its quotes would be escaped.
        let (fields, result) =
            find_result(body).map_or((body, &[][..]), |at| (&body[..at], &body[at + RESULT.len()..]));
        scratch.clear();
        scratch.extend_from_slice(fields);
        scratch.push(b'}');
        let text = str::from_utf8(scratch).map_err(Error::new)?;
        let stored: Stored = serde_json::from_str(text).map_err(|error| Error::json(&error, 1))?;
        let lacks = || Error::new(format!("a {} record lacks one of its fields", stored.kind));
        let id = stored.id.map_or("null", RawValue::get);
        let key = xxhash_rust::xxh3::xxh3_64(id.as_bytes());
        let gist = match stored.kind {
            RecordType::Decision => {
                let (spec, state) = stored.case.as_ref().zip(stored.state).ok_or_else(lacks)?;
                let case = spec.standalone(&context.policy)?;
                let met =
                    RunState { state, healthy: context.header.healthy.unwrap_or(RunState::NONE.healthy) };
                let decision = pipeline::decide(&context.policy, &case, &met);
                self.compare(&context.policy, &decision, result)?;
                let Stored { run, at_ms, rerun: is_rerun, truth, .. } = stored;
                visit(&Entry::Decided(Decided {
                    id,
                    run,
                    at_ms,
                    is_rerun,
                    truth,
                    requester: stored.requester.as_deref(),
                    spec,
                    case: &case,
                    met,
                    decision: &decision,
                }));
                let mut left = met;
                if !is_rerun {
                    left.handle_decision(&decision);
                }
                let left = left.state;
                Gist::Decision {
                    key,
                    run,
                    met: state,
                    left,
                    outcome: decision.outcome,
                    destinations: decision.destinations,
                }
            }
            RecordType::Review => {
                let (verdict, (released, channels)) =
                    stored.human.zip(stored.released.zip(stored.channels)).ok_or_else(lacks)?;
                let signoff = &Signoff { verdict, reviewer: stored.reviewer, answer: stored.answer };
                visit(&Entry::Reviewed { id, at_ms: stored.at_ms, signoff });
                Gist::Review { key, verdict, released, channels }
            }
            RecordType::Monitor => {
                let (mii, state) = stored.mii.zip(stored.state).ok_or_else(lacks)?;
                Gist::Monitor {
                    run: stored.run,
                    band: pipeline::integrity::band(&context.policy.integrity, mii),
                    state,
                }
            }
            kind @ (RecordType::Checkpoint | RecordType::Seal | RecordType::Restart) => {
                self.verify(context, kind, stored.signature.ok_or_else(lacks)?)
            }
            RecordType::Halt => {
                visit(&Entry::Halted);
                Gist::Halt
            }
            RecordType::Resume => {
                visit(&Entry::Resumed);
                Gist::Resume
            }
            RecordType::Unanswered => {
                visit(&Entry::Unanswered { id });
                Gist::Other
            }
            RecordType::Undelivered => {
                visit(&Entry::Undelivered { id, missed: stored.channels.unwrap_or_default() });
                Gist::Other
            }
            RecordType::Header => return Err(Error::new("a second header")),
        };
        self.id = stored
            .id
            .filter(|_| self.findings.last().is_some_and(|last| last.record == 0))
            .map(|_| id_text(id));
        Ok(gist)
    }

    fn verify(&mut self, context: &Context, kind: RecordType, hex: &str) -> Gist {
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
        Gist::Signed { kind, holds }
    }

    fn compare(&mut self, policy: &Policy, decision: &Decision, stored: &[u8]) -> Result<()> {
        let fields = Fields(|result: &mut Object| decision.write_fields(policy, result, None));
        let same = RESULT_TEXT.with_borrow_mut(|text| {
            text.clear();
            fields.write(text);
            text == stored
        });
        if !same {
            let recorded: Value = serde_json::from_slice(stored).map_err(|error| Error::json(&error, 1))?;
            self.findings.extend(difference(decision, &fields.to_value(), &recorded));
        }
        Ok(())
    }
}

thread_local! {
    static RESULT_TEXT: std::cell::RefCell<Vec<u8>> = const { std::cell::RefCell::new(Vec::new()) };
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

/// The rule behind each field of a result.
const RULE_BY_FIELD: [(&str, Rule); 16] = [
    ("routed_tier", Rule::R1),
    ("mii", Rule::M1),
    ("mii_path", Rule::M2),
    ("confidence", Rule::A1),
    ("tier", Rule::R5),
    ("primary", Rule::E0),
    ("consensus", Rule::E0),
    ("gi", Rule::G2),
    ("threshold", Rule::G3),
    ("safe_stop", Rule::S1),
    ("reasons", Rule::H1),
    ("decision", Rule::H2),
    ("flags", Rule::H2),
    ("action", Rule::O1),
    ("released", Rule::H3),
    ("channels", Rule::O2),
];

/// One finding for all the fields that differ, named for the reason that the record ignored, if any.
fn difference(decision: &Decision, expected: &Value, recorded: &Value) -> Option<Finding> {
    let differing: Vec<_> =
        RULE_BY_FIELD.iter().filter(|(field, _)| expected[field] != recorded[field]).collect();
    let side = |result: &Value| {
        name::listed(differing.iter().map(|(field, _)| format!("{field} {}", result[field])))
    };
    let (rule, expected, found) = (differing.first()?.1, side(expected), side(recorded));
    let outcome = recorded["decision"].as_str().and_then(Outcome::find).unwrap_or(decision.outcome);
    let direction = Direction::of(
        if recorded["released"] == true { Outcome::Ok } else { outcome }.strictness(),
        decision.outcome.strictness(),
    );
    Some(match (direction, decision.outcome, decision.reasons.iter().next()) {
        (Direction::Laxer, Outcome::NeedsHumanReview | Outcome::Refused, Some(reason)) => {
            Finding::breach(reason, reason.rule(), direction, expected, found)
        }
        (Direction::Laxer, outcome, _) => Finding::breach(outcome, rule, direction, expected, found),
        _ => Finding::breach(Damage::Mismatch, rule, direction, expected, found),
    })
}
