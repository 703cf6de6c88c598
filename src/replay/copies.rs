//! Checks that span a chain's records and files: links, time, pages that join, and exports that differ.

use super::chain::{Breaks, Link};
use super::finding::{Damage, Finding};
use super::foreign::Chain;
use super::formats::RESERVE;
use super::source::{Intactness, Source};
use crate::ledger::line::{GENESIS, Hash};
use itertools::Itertools;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// One export of a chain: a Civic Ledger file, or a folder of reserve blocks.
pub(super) struct Export {
    pub format: &'static str,
    /// Each file's index among the sources, with its records.
    files: Vec<(usize, Chain)>,
    newest_first: bool,
}

/// A record of an export.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub source: usize,
    index: usize,
    chain: &'a Chain,
}

impl<'a> Entry<'a> {
    #[inline]
    pub fn link(&self) -> Option<Link> {
        self.chain.records[self.index].link
    }

    fn name(&self, sources: &[Source]) -> String {
        match self.link().and_then(|link| link.number) {
            Some(number) => format!("block {number}"),
            None => format!("record {} of {}", self.index + 1, sources[self.source].file),
        }
    }

    /// What makes it the same record in another export.
    fn identity(&self) -> (Option<u64>, &'a str) {
        self.link()
            .and_then(|link| link.number)
            .map_or((None, self.chain.id(self.index)), |number| (Some(number), ""))
    }

    pub fn report(&self, sources: &mut [Source], finding: Finding) {
        sources[self.source].report(finding.at(self.index as u64 + 1, Some(self.chain.id(self.index))));
    }
}

impl Export {
    /// Groups files into exports, each of which is then read oldest first.
    pub fn group(chains: Vec<(usize, Chain)>, sources: &[Source]) -> Vec<Self> {
        let mut exports: Vec<Self> = Vec::new();
        for (source, chain) in chains {
            let (format, folder) =
                (sources[source].format, |source: usize| Path::new(&sources[source].file).parent());
            let sibling = |export: &&mut Self| {
                format == RESERVE.name
                    && export.format == format
                    && folder(export.files[0].0) == folder(source)
            };
            match exports.iter_mut().find(sibling) {
                Some(export) => export.files.push((source, chain)),
                None => exports.push(Self {
                    format,
                    newest_first: format != RESERVE.name && runs_backwards(&chain),
                    files: vec![(source, chain)],
                }),
            }
        }
        exports.iter_mut().for_each(|export| export.files.sort_by_key(|(source, _)| &sources[*source].file));
        exports
    }

    pub fn entries(&self) -> impl DoubleEndedIterator<Item = Entry<'_>> + Clone {
        self.files.iter().flat_map(move |(source, chain)| {
            let count = chain.records.len();
            (0..count).map(move |step| Entry {
                source: *source,
                index: if self.newest_first { count - 1 - step } else { step },
                chain,
            })
        })
    }

    pub fn links(&self) -> impl DoubleEndedIterator<Item = Link> {
        self.entries().filter_map(|entry| entry.link())
    }

    pub fn holds(&self, hash: &Hash) -> bool {
        self.links().rev().any(|link| link.hash == *hash)
    }

    pub fn sources(&self) -> impl Iterator<Item = usize> {
        self.files.iter().map(|(source, _)| *source)
    }

    fn check_links(&self, others: &[&Self], sources: &mut [Source]) {
        let mut breaks = Breaks::default();
        self.entries().for_each(|entry| breaks.push(entry.link()));
        if breaks.is_empty() {
            return;
        }
        let entries: Vec<_> = self.entries().chain(others.iter().flat_map(|other| other.entries())).collect();
        let findings = breaks
            .diagnose(entries.iter().map(Entry::link), |place| entries[place as usize - 1].name(sources));
        findings
            .into_iter()
            .for_each(|finding| entries[finding.record as usize - 1].report(sources, finding));
    }

    /// Only a record that follows its parent is compared with it: any other already has a finding.
    fn check_time(&self, sources: &mut [Source]) {
        for (before, entry) in self.entries().tuple_windows() {
            let [earlier, later] = [before, entry].map(|entry| &entry.chain.records[entry.index]);
            if let Some(back_ms) = earlier
                .time_ms
                .zip(later.time_ms)
                .map(|(earlier, later)| earlier - later)
                .filter(|back_ms| *back_ms > 0)
                && earlier.link.zip(later.link).is_some_and(|(earlier, later)| later.previous == earlier.hash)
            {
                let back = crate::scenario::values::Millis(back_ms as u64);
                let message =
                    format!("time runs backwards: {} is {back} earlier than its parent", entry.name(sources));
                entry.report(sources, Finding::damage(Damage::TimeOrder, message));
            }
        }
    }

    /// The first record at which another export tells a different story.
    fn check_against(&self, other: &Self, sources: &mut [Source]) {
        let by_identity: HashMap<_, _> = other
            .entries()
            .filter_map(|entry| Some((entry.identity(), (entry.link()?.hash, entry))))
            .collect();
        let by_parent: HashMap<_, _> = other
            .entries()
            .filter_map(|entry| Some((entry.link()?.previous, (entry.link()?.hash, entry))))
            .collect();
        let [mine, theirs] =
            [self, other].map(|export| export.links().map(|link| link.hash).collect::<HashSet<_>>());
        let rival = |entry: Entry| {
            let link = entry.link().filter(|link| !theirs.contains(&link.hash))?;
            // Every chain starts at the same zeros, so sharing those does not make two chains one.
            let sibling = by_parent
                .get(&link.previous)
                .filter(|(hash, _)| link.previous != GENESIS && !mine.contains(hash));
            by_identity.get(&entry.identity()).or(sibling).map(|(_, rival)| *rival)
        };
        if let Some((entry, rival)) = self.entries().find_map(|entry| Some((entry, rival(entry)?))) {
            let message = format!(
                "the exports have diverged by {}: {} has another record in its place",
                entry.name(sources),
                sources[rival.source].file
            );
            entry.report(sources, Finding::damage(Damage::Diverged, message));
        }
    }
}

fn runs_backwards(chain: &Chain) -> bool {
    let follows = |parent: &Option<Link>, child: &Option<Link>| {
        parent.zip(*child).is_some_and(|(parent, child)| child.previous == parent.hash)
    };
    let pairs = || chain.records.iter().take(1000).tuple_windows();
    let forwards = pairs().filter(|(a, b)| follows(&a.link, &b.link)).count();
    let backwards = pairs().filter(|(a, b)| follows(&b.link, &a.link)).count();
    let time = |record: Option<&super::foreign::Chained>| record.and_then(|record| record.time_ms);
    backwards > forwards || backwards == forwards && time(chain.records.first()) > time(chain.records.last())
}

/// An export is partial unless it reaches back to its chain's start, through other pages if need be.
pub(super) fn check(exports: &[Export], sources: &mut [Source]) {
    let start = |export: &Export| export.links().next().map(|link| link.previous);
    let mut rooted: Vec<_> =
        exports.iter().map(|export| export.links().any(|link| link.previous == GENESIS)).collect();
    let joins = |rooted: &[bool], page: usize| {
        !rooted[page]
            && start(&exports[page]).is_some_and(|start| {
                exports.iter().zip(rooted).any(|(other, rooted)| *rooted && other.holds(&start))
            })
    };
    while let Some(page) = (0..exports.len()).find(|page| joins(&rooted, *page)) {
        rooted[page] = true;
    }
    for (index, export) in exports.iter().enumerate() {
        let alike = |other: &&Export| other.format == export.format;
        let earlier: Vec<_> = exports[..index].iter().filter(alike).collect();
        let others: Vec<_> =
            earlier.iter().copied().chain(exports[index + 1..].iter().filter(alike)).collect();
        export.check_links(&others, sources);
        export.check_time(sources);
        earlier.iter().for_each(|other| export.check_against(other, sources));
        for source in export.sources().filter(|_| !rooted[index]) {
            sources[source].weaken(Intactness::Partial);
            sources[source]
                .cannot_prove
                .insert("A chain lacks its start, so nothing is known of the records before its first.");
        }
    }
}
