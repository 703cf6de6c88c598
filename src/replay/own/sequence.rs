//! The checks of our ledger that span lines: the chain and the seal. It passes the events on to their lives.

use super::breaks::Breaks;
use super::context::Context;
use super::lives::Lives;
use super::record::{Checked, LineMeaning};
use crate::ledger::Author;
use crate::ledger::line::RecordType;
use crate::policy::sources;
use crate::replay::finding::{Damage, Finding};
use crate::replay::source::{Signer, Source};

pub(super) struct Sequence<'a> {
    pub source: Source,
    context: Option<&'a Context>,
    breaks: Breaks,
    /// `None` with no header, where no line has a meaning.
    pub lives: Option<Lives<'a>>,
    signed_through: u64,
    sealed_at: Option<u64>,
    restarted_unsealed: bool,
    carriage_returns: u64,
    ends_mid_line: bool,
    last_hash: Option<crate::ledger::line::Hash>,
}

impl<'a> Sequence<'a> {
    pub fn new(source: Source, context: Option<&'a Context>) -> Self {
        Self {
            source,
            context,
            breaks: Breaks::default(),
            lives: context.map(Lives::new),
            signed_through: 0,
            sealed_at: None,
            restarted_unsealed: false,
            carriage_returns: 0,
            ends_mid_line: false,
            last_hash: None,
        }
    }

    pub fn follow(&mut self, mut checked: Checked) {
        let before = self.source.records;
        self.carriage_returns += checked.carriage_returns;
        self.ends_mid_line = checked.ends_mid_line;
        // Half a line at the very end is where the writer stopped, and `finish` says so.
        let last_turn = checked.lines.iter().rev().find_map(|(_, meaning)| match meaning {
            LineMeaning::Signed { kind: kind @ (RecordType::Seal | RecordType::Restart), .. } => Some(*kind),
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
        for (link, meaning) in &checked.lines {
            self.source.records += 1;
            self.breaks.push(*link);
            let follows = link
                .is_some_and(|link| link.sound && self.last_hash.is_none_or(|last| last == link.previous));
            self.last_hash = link.map(|link| link.hash);
            let is_served = self.context.is_some_and(|context| context.header.author() == Author::Server);
            if is_served && matches!(meaning, LineMeaning::Signed { kind: RecordType::Restart, holds: true })
            {
                self.restarted_unsealed |= self.sealed_at.take().is_none();
            }
            if self.sealed_at.is_some_and(|seal| seal + 1 == self.source.records) {
                self.report(Finding::damage(Damage::Link, "appended data: this record follows the seal"));
            }
            if !follows {
                self.lose_track();
            }
            self.take(*meaning);
            if !follows {
                self.lose_track();
            }
        }
    }

    fn lose_track(&mut self) {
        self.lives.iter_mut().for_each(Lives::lose_track);
    }

    fn report(&mut self, finding: Finding) {
        self.source.report(finding.at(self.source.records, None));
    }

    #[inline]
    fn take(&mut self, meaning: LineMeaning) {
        match meaning {
            LineMeaning::Event(event) => {
                if let Some(lives) = &mut self.lives {
                    lives.take(event, &mut self.source);
                }
            }
            LineMeaning::Signed { kind, holds } => {
                let is_seal = kind == RecordType::Seal;
                self.signed_through = if holds { self.source.records } else { self.signed_through };
                self.sealed_at = self.sealed_at.or(is_seal.then_some(self.source.records));
            }
            LineMeaning::Header => {}
            LineMeaning::Unknown => self.lose_track(),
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
        (self.source.decisions, self.source.unsigned) = (
            Some(self.lives.as_ref().map_or(0, |lives| lives.decisions)),
            Some(records - self.signed_through),
        );
        if let Some(context) = self.context {
            self.vouch(context);
        }
        (self.source, self.breaks)
    }

    fn vouch(&mut self, context: &Context) {
        let source = &mut self.source;
        if source.decisions > Some(0) {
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
