//! The checks of our ledger that span lines: the chain, the seal, the run state and the reviews.

use super::breaks::Breaks;
use super::record::{Checked, Context, Gist};
use crate::ledger::Author;
use crate::ledger::line::RecordType;
use crate::pipeline::integrity::next_state;
use crate::policy::sources;
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::replay::finding::{Damage, Direction, Finding};
use crate::replay::source::{Signer, Source};
use enumset::EnumSet;
use std::collections::HashMap;

/// Outside runs, a review can come at any time. Held decisions are remembered in two generations of this size.
const HELD_PER_GENERATION: usize = 900_000;

type Held = HashMap<u64, (Outcome, EnumSet<Channel>), std::hash::BuildHasherDefault<KeyHasher>>;

/// Keys are hashes already.
#[derive(Default)]
struct KeyHasher(u64);

impl std::hash::Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        self.0 = bytes.iter().fold(self.0, |hash, byte| hash << 8 | u64::from(*byte));
    }

    fn write_u64(&mut self, key: u64) {
        self.0 = key;
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

pub(super) struct Sequence<'a> {
    pub source: Source,
    context: Option<&'a Context>,
    breaks: Breaks,
    decisions: u64,
    signed_through: u64,
    sealed_at: Option<u64>,
    restarted_unsealed: bool,
    /// Whether the records are one stream in which every halt is written.
    is_served: bool,
    carriage_returns: u64,
    ends_mid_line: bool,
    last_hash: Option<crate::ledger::line::Hash>,
    run: Option<u64>,
    /// `None` after damage, which already has its finding.
    state: Option<State>,
    held: [Held; 2],
    /// Whether a decision that a review names may have been lost or forgotten.
    may_lack_decisions: bool,
}

impl<'a> Sequence<'a> {
    pub fn new(source: Source, context: Option<&'a Context>) -> Self {
        let is_served = context.is_some_and(|context| context.header.author() == Author::Server);
        Self {
            source,
            context,
            breaks: Breaks::default(),
            decisions: 0,
            signed_through: 0,
            sealed_at: None,
            restarted_unsealed: false,
            is_served,
            carriage_returns: 0,
            ends_mid_line: false,
            last_hash: None,
            run: None,
            state: is_served.then_some(State::Stable),
            held: Default::default(),
            may_lack_decisions: false,
        }
    }

    pub fn follow(&mut self, mut checked: Checked) {
        let before = self.source.records;
        self.carriage_returns += checked.carriage_returns;
        self.ends_mid_line = checked.ends_mid_line;
        // Half a line at the very end is where the writer stopped, and `finish` says so.
        let last_turn = checked.lines.iter().rev().find_map(|(_, gist)| match gist {
            Gist::Signed { kind: kind @ (RecordType::Seal | RecordType::Restart), .. } => Some(*kind),
            _ => None,
        });
        let sealed = last_turn.map_or(self.sealed_at.is_some(), |kind| kind == RecordType::Seal);
        if checked.ends_mid_line && !sealed && checked.lines.pop_if(|(link, _)| link.is_none()).is_some() {
            checked.findings.pop();
        }
        checked
            .findings
            .into_iter()
            .for_each(|finding| self.source.report(Finding { record: before + finding.record, ..finding }));
        for (link, gist) in &checked.lines {
            self.source.records += 1;
            self.breaks.push(*link);
            let follows = link
                .is_some_and(|link| link.sound && self.last_hash.is_none_or(|last| last == link.previous));
            self.last_hash = link.map(|link| link.hash);
            if self.is_served && matches!(gist, Gist::Signed { kind: RecordType::Restart, holds: true }) {
                self.restarted_unsealed |= self.sealed_at.take().is_none();
            }
            if self.sealed_at.is_some_and(|seal| seal + 1 == self.source.records) {
                self.report(Finding::damage(Damage::Link, "appended data: this record follows the seal"));
            }
            if !follows {
                self.lose_track();
            }
            self.take(*gist);
            if !follows {
                self.lose_track();
            }
        }
    }

    fn lose_track(&mut self) {
        (self.state, self.may_lack_decisions) = (None, true);
    }

    fn report(&mut self, finding: Finding) {
        self.source.report(finding.at(self.source.records, None));
    }

    #[inline]
    fn take(&mut self, gist: Gist) {
        match gist {
            Gist::Decision { key, run, met, left, outcome, destinations } => {
                self.decisions += 1;
                self.enter(run);
                self.expect_state(met, self.state);
                self.state = if self.is_served { Some(met) } else { run.and(Some(left)) };
                if outcome != Outcome::Ok {
                    self.hold(key, outcome, destinations);
                }
            }
            Gist::Review { key, verdict, released, channels } => {
                self.review(key, verdict, released, channels)
            }
            Gist::Monitor { run, band, state } => {
                self.enter(run);
                self.expect_state(state, self.state.map(|before| next_state(before, band)));
                self.state = Some(state);
            }
            Gist::Halt => self.state = Some(State::Halted),
            Gist::Resume => self.state = (self.is_served || self.run.is_some()).then_some(State::Stable),
            Gist::Signed { kind, holds } => {
                let is_seal = kind == RecordType::Seal;
                self.signed_through = if holds { self.source.records } else { self.signed_through };
                self.sealed_at = self.sealed_at.or(is_seal.then_some(self.source.records));
            }
            Gist::Other => {}
            Gist::Unknown => self.lose_track(),
        }
    }

    #[inline]
    fn enter(&mut self, run: Option<u64>) {
        if std::mem::replace(&mut self.run, run) != run {
            self.state = run.and(Some(State::Stable));
            self.held[0].clear();
        }
    }

    #[inline]
    fn expect_state(&mut self, recorded: State, expected: Option<State>) {
        if let Some(expected) = expected.filter(|expected| *expected != recorded) {
            let (direction, message) =
                (Direction::of(recorded, expected), format!("the run's state to be {expected}"));
            self.report(match expected {
                State::Halted => Finding::breach(Outcome::Halted, Rule::M5, direction, message, recorded),
                _ => Finding::breach(Damage::Mismatch, Rule::M5, direction, message, recorded),
            });
        }
    }

    #[inline]
    fn hold(&mut self, key: u64, outcome: Outcome, destinations: EnumSet<Channel>) {
        if self.held[0].len() >= HELD_PER_GENERATION {
            self.may_lack_decisions |= !self.held[1].is_empty();
            self.held = [Held::default(), std::mem::take(&mut self.held[0])];
        }
        self.held[0].insert(key, (outcome, destinations));
    }

    fn review(&mut self, key: u64, verdict: Verdict, released: bool, channels: EnumSet<Channel>) {
        let Some((outcome, destinations)) = self.held.iter_mut().find_map(|held| held.remove(&key)) else {
            if self.may_lack_decisions {
                *self
                    .source
                    .unchecked
                    .entry(
                        "H3, a review: its decision is damaged, missing, or over 900,000 held decisions back",
                    )
                    .or_default() += 1;
            } else {
                self.report(Finding::breach(
                    Damage::Mismatch,
                    Rule::H3,
                    Direction::of(false, released),
                    "a review of a held decision",
                    "a review of none",
                ));
            }
            return;
        };
        let may_release = outcome.released(Some(verdict)) && self.state != Some(State::Halted);
        let expected = if may_release { destinations } else { EnumSet::empty() };
        if (released, channels) != (may_release, expected) {
            let describe = |released, channels| format!("released {released} to {}", listed(channels));
            let (direction, expected) = (
                Direction::of(!released, !may_release),
                format!("{} on `{verdict}` of {outcome}", describe(may_release, expected)),
            );
            self.report(Finding::breach(
                Damage::Mismatch,
                Rule::H3,
                direction,
                expected,
                describe(released, channels),
            ));
        }
    }

    /// `has_mark` says that the file begins with a byte-order mark.
    pub fn finish(mut self, has_mark: bool) -> (Source, Breaks) {
        let records = self.source.records;
        if self.sealed_at.is_none() && self.context.is_some() {
            let unsigned = records - self.signed_through;
            self.report(Finding::damage(Damage::Truncated, format!("a cut tail or a killed writer: there is no seal, and the last {unsigned} records are unsigned")));
        }
        let resaved = [
            (self.carriage_returns > 0, "line ends were changed to CRLF or CR"),
            (self.ends_mid_line && self.sealed_at == Some(records), "the last line end was removed"),
            (has_mark, "a byte-order mark was added"),
        ];
        for (_, change) in resaved.iter().filter(|(holds, _)| *holds) {
            self.source.report(
                Finding::damage(
                    Damage::Mismatch,
                    format!("{change}; the records were checked as they were before that"),
                )
                .at(1, None),
            );
        }
        (self.source.decisions, self.source.unsigned) =
            (Some(self.decisions), Some(records - self.signed_through));
        if let Some(context) = self.context {
            self.vouch(context);
        }
        (self.source, self.breaks)
    }

    fn vouch(&mut self, context: &Context) {
        let source = &mut self.source;
        if self.decisions > 0 {
            source.checked();
        }
        source.overrides = sources::overrides(&context.policy, &context.layers);
        if context.header.author() == Author::ServerWithoutHalts {
            source.cannot_prove.insert("A server's ledger of format 1 does not record when a halt began, so we cannot confirm the state that each decision reports.");
        }
        if self.restarted_unsealed {
            source.cannot_prove.insert("The server once stopped without sealing its ledger, and then continued it. A change to the last records while it was stopped would not show.");
        }
        source
            .cannot_prove
            .insert("A dvasim ledger cannot prove that the recorded scores are what the engines said.");
        source.cannot_prove.extend(context.header.key_source.caveat());
        source.signer = if self.signed_through > 0 { Signer::Unchecked } else { Signer::None };
    }
}
