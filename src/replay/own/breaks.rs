//! Tells why our ledger's chain breaks: a gap, a wrong order, a repeat, a rewrite or a fork.
//!
//! The first pass keeps only the breaks, so a sound chain of any length costs no memory. If there
//! are any, a second pass finds where their parents are.

use crate::ledger::line::{GENESIS, Hash};
use crate::replay::finding::{Damage, Finding};
use crate::replay::link::Link;
use std::collections::HashMap;

const BREAKS_MAX: usize = 200_000;

#[derive(Default)]
pub(crate) struct Breaks {
    /// The place of the last record seen, from 1.
    places: u64,
    last: Option<Link>,
    found: Vec<Break>,
}

struct Break {
    place: u64,
    link: Link,
    number_before: Option<u64>,
}

#[derive(Default)]
struct PlaceOfHash {
    first_place: Option<u64>,
    /// The first child's hash, and whether there is a different one.
    child: Option<Hash>,
    has_several_children: bool,
}

impl Breaks {
    /// `None` is an unreadable record.
    #[inline]
    pub fn push(&mut self, link: Option<Link>) {
        self.places += 1;
        // Beside a damaged record the links prove nothing, and that record already has its finding.
        if let (Some(link), Some(last)) = (link, std::mem::replace(&mut self.last, link))
            && link.previous != last.hash
            && link.sound
            && last.sound
            && self.found.len() < BREAKS_MAX
        {
            self.found.push(Break { place: self.places, link, number_before: last.number });
        }
    }

    pub fn is_empty(&self) -> bool {
        self.found.is_empty()
    }

    /// A finding for each break, whose `record` is its place. `links` gives the chain again.
    pub fn diagnose(&self, links: impl Iterator<Item = Option<Link>>) -> Vec<Finding> {
        let wanted = self.found.iter().flat_map(|found| [found.link.previous, found.link.hash]);
        let mut seen: HashMap<Hash, PlaceOfHash> =
            wanted.map(|hash| (hash, PlaceOfHash::default())).collect();
        seen.entry(GENESIS).or_default().first_place = Some(0);
        for (place, link) in (1..).zip(links).filter_map(|(place, link)| Some((place, link?))) {
            if let Some(own) = seen.get_mut(&link.hash) {
                own.first_place.get_or_insert(place);
            }
            if let Some(parent) = seen.get_mut(&link.previous) {
                parent.has_several_children |= *parent.child.get_or_insert(link.hash) != link.hash;
            }
        }
        let name =
            |place: u64| if place == 0 { "the chain's start".into() } else { format!("record {place}") };
        let explain = |Break { place, link, number_before }: &Break| {
            let (parent, skipped) = (
                &seen[&link.previous],
                link.number
                    .zip(*number_before)
                    .and_then(|(own, before)| own.checked_sub(before)?.checked_sub(1)),
            );
            let (kind, message) = match (seen[&link.hash].first_place, parent.first_place, skipped) {
                (Some(first), ..) if first < *place => (Damage::Link, format!("a repeat of {}", name(first))),
                (_, Some(at), _) if parent.has_several_children => {
                    (Damage::Fork, format!("a fork: its parent is {}, which has another child", name(at)))
                }
                (_, Some(at), _) => (Damage::Link, format!("out of order: its parent is {}", name(at))),
                (_, None, Some(0)) => {
                    (Damage::Hash, "the record before it was rewritten and hashed again".into())
                }
                (_, None, Some(count)) => (Damage::Link, format!("a gap: {count} missing before it")),
                (_, None, None) => (Damage::Link, "a gap: its parent is missing, or was rewritten".into()),
            };
            Finding::damage(kind, message).at(*place, None)
        };
        self.found.iter().map(explain).collect()
    }
}
