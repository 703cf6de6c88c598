//! Checks that span the records and files of other systems' chains: links, order, time and numbers,
//! pages that join, and exports that differ.

mod branches;
mod pages;
mod pool;
mod records;
mod witnesses;

pub(crate) use records::{ChainFile, ChainRecords, Chained};
pub(super) use witnesses::{Manifest, Tip, check_info};

use super::finding::{Damage, Finding, Intactness};
use super::formats::{CIVIC, RESERVE};
use super::source::{SharedHistory, Source};
use crate::ledger::line::{GENESIS, Hash};
use crate::scenario::values::Millis;
use itertools::Itertools;
use pages::PageChecker;
use pool::{Node, Pool};
use records::Placed;
use std::path::Path;

/// Every chained file of an audit.
#[derive(Default)]
pub(super) struct Exports {
    pub files: Vec<ChainFile>,
}

impl Exports {
    pub fn holds(&self, hash: &Hash) -> bool {
        self.files.iter().any(|file| file.links().rev().any(|link| link.hash == *hash))
    }

    fn of_format<'a>(&'a self, format: &str, sources: &[Source]) -> Vec<&'a ChainFile> {
        self.files.iter().filter(|file| sources[file.source].format == format).collect()
    }

    pub fn check(&self, manifests: &[Manifest], sources: &mut [Source]) -> Vec<SharedHistory> {
        let mut comparisons = Vec::new();
        let civic = self.of_format(CIVIC.name, sources);
        if !matches!(civic[..], [only] if settle_plain_chain(only, &mut sources[only.source])) {
            let pages = civic.iter().flat_map(|file| {
                file.placed().chunk_by(|_, next| !next.starts_page).map(<[_]>::to_vec).collect_vec()
            });
            comparisons = check_pool(pages.collect(), manifests, sources);
        }
        // A folder of blocks is one export, whose chain runs on across its files.
        let mut reserve = self.of_format(RESERVE.name, sources);
        let folder = |file: &ChainFile| Path::new(&sources[file.source].file).parent();
        let folders = reserve.iter().map(|file| folder(file)).unique().collect_vec();
        reserve.sort_by_cached_key(|file| {
            (
                folders.iter().position(|known| *known == folder(file)),
                file.links().next().and_then(|link| link.number),
            )
        });
        let exports = reserve.chunk_by(|a, b| folder(a) == folder(b));
        let pages = exports.map(|files| files.iter().flat_map(|file| file.placed()).collect()).collect();
        comparisons.extend(check_pool(pages, manifests, sources));
        comparisons
    }
}

/// The usual case, which needs no pool: one file in which each event follows the last, in link and in time.
fn settle_plain_chain(file: &ChainFile, source: &mut Source) -> bool {
    let follows = |(parent, child): (&Chained, &Chained)| match (&parent.link, &child.link) {
        (Some(first), Some(second)) => second.previous == first.hash && parent.time_ms <= child.time_ms,
        _ => false,
    };
    let (first, last) = if file.records().tuple_windows().all(follows) {
        (file.links().next(), file.links().next_back())
    } else if file.records().rev().tuple_windows().all(follows) {
        (file.links().next_back(), file.links().next())
    } else {
        return false;
    };
    source.tip = last.map(|link| const_hex::encode(link.hash));
    if first.is_some_and(|link| link.previous != GENESIS) {
        source.weaken(Intactness::Partial);
        source.cannot_prove.insert(pages::NO_START);
    }
    true
}

fn check_pool(pages: Vec<Vec<Placed>>, manifests: &[Manifest], sources: &mut [Source]) -> Vec<SharedHistory> {
    let pool = Pool::new(pages);
    let mut checker = PageChecker::new(&pool, sources);
    checker.check_all();
    let (has_parent_beside, mut comparisons) = (checker.has_parent_beside, checker.subsets);
    comparisons.extend(branches::check(&pool, &has_parent_beside, sources));
    let mut is_continued = vec![false; pool.nodes.len()];
    for node in pool.nodes.iter().filter(|node| node.link.sound) {
        node.parent.into_iter().for_each(|parent| is_continued[parent] = true);
        let parent = node.parent.map(|parent| &pool.nodes[parent]);
        if parent.is_some_and(|parent| parent.link.sound) || node.link.previous == GENESIS {
            check_time(node, parent, sources);
            check_number(node, parent, manifests, sources);
        }
    }
    for (_, node) in pool.nodes.iter().enumerate().filter(|(index, node)| node.original != *index) {
        *sources[node.placed.source].copies.get_or_insert(0) += 1;
    }
    for nodes in pool.nodes.chunk_by(|a, b| a.placed.source == b.placed.source) {
        let newest = |node: &&Node| (!is_continued[node.original], node.rank(), node.depth);
        if let Some(last) = nodes.iter().max_by_key(newest) {
            let source = &mut sources[last.placed.source];
            (source.tip, source.is_continued) =
                (Some(const_hex::encode(last.link.hash)), is_continued[last.original]);
        }
    }
    comparisons
}

fn check_time(node: &Node, parent: Option<&Node>, sources: &mut [Source]) {
    let back_ms = || Some(parent?.placed.stored.time_ms? - node.placed.stored.time_ms?);
    if let Some(back_ms) = back_ms().filter(|back_ms| *back_ms > 0) {
        let (name, back) = (node.name(sources), Millis(back_ms as u64));
        let message = format!("time runs backwards: {name} is {back} earlier than its parent");
        node.report(sources, Finding::damage(Damage::TimeOrder, message));
    }
}

/// Blocks are chained when they are exported, so a block that was left out shows only in the numbers.
fn check_number(node: &Node, parent: Option<&Node>, manifests: &[Manifest], sources: &mut [Source]) {
    let Some(number) = node.link.number else { return };
    let before = parent.and_then(|parent| parent.link.number).unwrap_or(0);
    let manifest = || manifests.iter().find(|manifest| manifest.covers(&sources[node.placed.source]));
    let finding = match number.checked_sub(before) {
        Some(1) => return,
        Some(0) if parent.is_none() => return,
        Some(0) => Finding::damage(Damage::Link, format!("a repeat: its parent is block {number} too")),
        None => Finding::damage(Damage::Link, format!("out of order: block {number} follows block {before}")),
        Some(_) if manifest().is_some_and(|manifest| manifest.declares(before + 1..number)) => {
            return sources[node.placed.source].weaken(Intactness::Partial);
        }
        Some(_) => {
            let missing = witnesses::block_numbers(before + 1, number - 1);
            let finding = Finding::damage(
                Damage::Link,
                format!("a gap: the numbers skip {missing}, and no manifest declares that"),
            );
            if parent.is_some() { finding } else { finding.leaving(Intactness::Partial) }
        }
    };
    node.report(sources, finding);
}
