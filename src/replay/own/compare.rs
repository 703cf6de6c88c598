//! Compares ledgers that share a history: one may extend the other, or they may have diverged.
//!
//! Whoever holds the key can rewrite a ledger so that it verifies. Only an earlier copy shows that.

use super::{Ledger, id_text};
use crate::error::Result;
use crate::ledger::line::Line;
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::source::{Relation, SharedHistory, Source};
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};
use std::collections::{HashMap, HashSet};

/// Two ledgers share a history if they have one key and policy, and a decision in common among this many records.
const OPENING_RECORDS: usize = 64;

/// A record apart from its place in the chain, which a seal before it would shift.
#[derive(Clone, Copy)]
struct Body {
    hash: [u8; 32],
    record: u64,
    is_decision: bool,
    is_unanswered: bool,
}

impl Ledger {
    /// The records that tell the history, without those that only open or sign it.
    fn bodies(&self) -> Result<impl Iterator<Item = Body>> {
        let body = |line: &[u8]| {
            let body = Line::split(line)?.body;
            let is = |kind: &str| {
                body.strip_prefix(b"{\"type\":\"").is_some_and(|rest| rest.starts_with(kind.as_bytes()))
            };
            let is_signature = ["header", "seal", "checkpoint", "restart"].into_iter().any(is);
            (!is_signature).then(|| Body {
                hash: Sha256::digest(body).into(),
                record: 0,
                is_decision: is("decision"),
                is_unanswered: is("unanswered"),
            })
        };
        Ok((1..).zip(self.lines(body)?).filter_map(|(record, body)| Some(Body { record, ..body? })))
    }

    fn id_at(&self, record: u64) -> Result<Option<String>> {
        #[derive(Deserialize)]
        struct WithId {
            id: Box<RawValue>,
        }
        let line = self.lines(<[u8]>::to_vec)?.nth(record as usize - 1);
        Ok(line
            .and_then(|line| serde_json::from_slice::<WithId>(&line).ok())
            .map(|named| id_text(named.id.get())))
    }
}

/// Each ledger comes with its index among the sources, and is compared with the longest that shares its history.
pub(crate) fn compare(ledgers: &[(usize, Ledger)], sources: &mut [Source]) -> Result<Vec<SharedHistory>> {
    let (mut longest, mut comparisons) = (HashMap::new(), Vec::new());
    // A damaged ledger has its findings already, and is no evidence against a sound one.
    let ledgers =
        ledgers.iter().filter(|(source, _)| sources[*source].integrity != Intactness::Broken).collect_vec();
    if ledgers.len() < 2 {
        return Ok(comparisons);
    }
    for own in ledgers.into_iter().sorted_by_key(|(source, _)| std::cmp::Reverse(sources[*source].records)) {
        let Ok(context) = &own.1.context else { continue };
        let author: [u8; 32] =
            Sha256::digest(format!("{} {}", context.header.public_key, context.header.policy)).into();
        let opening = own.1.bodies()?.take(OPENING_RECORDS).collect_vec();
        let marks =
            opening.iter().filter(|body| body.is_decision).map(|body| (author, body.hash)).collect_vec();
        if let Some(other) = marks.iter().find_map(|mark| longest.get(mark).copied()) {
            comparisons.push(compare_two(own, other, sources)?);
        }
        marks.into_iter().for_each(|mark| _ = longest.entry(mark).or_insert(own));
    }
    Ok(comparisons)
}

fn compare_two(
    short: &(usize, Ledger),
    long: &(usize, Ledger),
    sources: &mut [Source],
) -> Result<SharedHistory> {
    let between = |sources: &[Source], file: usize, relation, other: usize| SharedHistory {
        file: sources[file].file.clone(),
        relation,
        other: sources[other].file.clone(),
    };
    let (mut shorter, mut longer, mut decisions) = (short.1.bodies()?, long.1.bodies()?, 0);
    let (own, theirs) = loop {
        match (shorter.next(), longer.next()) {
            (None, None) => return Ok(between(sources, long.0, Relation::Same, short.0)),
            (None, Some(_)) => return Ok(between(sources, long.0, Relation::Extends, short.0)),
            (Some(_), None) => return Ok(between(sources, short.0, Relation::Extends, long.0)),
            (Some(own), Some(theirs)) if own.hash == theirs.hash => decisions += u64::from(own.is_decision),
            (Some(own), Some(theirs)) => break (own, theirs),
        }
    };
    let is_simulated = short.1.context.as_ref().is_ok_and(|context| context.header.steps_per_run.is_some());
    if is_simulated && only_wound_up([own].into_iter().chain(shorter), [theirs].into_iter().chain(longer)) {
        return Ok(between(sources, long.0, Relation::Extends, short.0));
    }
    // The finding goes to the one that was named later.
    let (((source, ledger), body), other) =
        if short.0 > long.0 { ((short, own), long.0) } else { ((long, theirs), short.0) };
    let place = if body.is_decision {
        format!("at decision {}", decisions + 1)
    } else {
        format!("after decision {decisions}")
    };
    let message = format!(
        "the ledgers have diverged {place}: {} has the same history up to here, and then another record",
        sources[other].file
    );
    sources[*source].report(
        Finding::damage(Damage::Diverged, message).at(body.record, ledger.id_at(body.record)?.as_deref()),
    );
    Ok(between(sources, *source, Relation::Diverged, other))
}

/// A simulation that stops in mid-run settles its open reviews then, which a longer one does later.
fn only_wound_up(ending: impl Iterator<Item = Body>, longer: impl Iterator<Item = Body>) -> bool {
    let mut open = HashSet::new();
    for body in ending.filter(|body| !body.is_unanswered) {
        if body.is_decision {
            return false;
        }
        open.insert(body.hash);
    }
    let mut has_more = false;
    for body in longer {
        open.remove(&body.hash);
        has_more |= body.is_decision;
        if has_more && open.is_empty() {
            return true;
        }
    }
    false
}
