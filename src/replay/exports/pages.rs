//! What each page shows against the whole pool: repeats, a wrong order, holes, and missing pages.

use super::pool::{Node, Page, Pool};
use crate::ledger::line::GENESIS;
use crate::replay::finding::{Damage, Finding, Intactness};
use crate::replay::source::{Relation, SharedHistory, Source};
use itertools::Itertools;
use std::ops::Range;

pub(super) const NO_START: &str =
    "A chain lacks its start, so nothing is known of the records before its first.";
const CUT_SECOND: &str = "A page begins or ends part of the way through one second's events, so the rest of that second cannot be checked.";
/// In the order of a record's filter values.
const FILTERS: [&str; 3] = ["event_type", "civic_id", "lab_source"];

pub(super) struct PageChecker<'a> {
    pool: &'a Pool<'a>,
    sources: &'a mut [Source],
    /// For each original, its copy in the latest page that has one.
    copy: Vec<Option<usize>>,
    /// For each node, whether its own page has its parent.
    pub has_parent_beside: Vec<bool>,
    pub subsets: Vec<SharedHistory>,
    /// The records whose missing parent has been dealt with.
    explained: hashbrown::HashSet<usize>,
}

/// What lies between a record and the one before it in its page.
enum Hole {
    /// Only events that the page's filter leaves out, such as this one.
    Filtered(usize),
    /// This event, which the page should have had.
    Omits(usize),
    /// Events that no file has.
    Unknown,
    /// Nothing that this page should have had.
    None,
}

impl<'a> PageChecker<'a> {
    pub fn new(pool: &'a Pool<'a>, sources: &'a mut [Source]) -> Self {
        let count = pool.nodes.len();
        Self {
            pool,
            sources,
            copy: vec![None; count],
            has_parent_beside: vec![false; count],
            subsets: Vec::new(),
            explained: Default::default(),
        }
    }

    pub fn check_all(&mut self) {
        let starts: Vec<_> = self.pool.pages.iter().map(|page| self.check_page(page)).collect();
        self.check_missing_pages(&starts);
    }

    fn in_page(&self, original: usize, page: &Page) -> Option<usize> {
        self.copy[original].filter(|copy| page.nodes.contains(copy))
    }

    /// Returns the page's earliest record.
    fn check_page(&mut self, page: &Page) -> usize {
        let nodes = &self.pool.nodes;
        let mut fresh = Vec::with_capacity(page.nodes.len());
        for index in page.nodes.clone() {
            match self.in_page(nodes[index].original, page) {
                Some(first) if nodes[index].link.sound && nodes[first].link.sound => {
                    let [first, again] = if nodes[first].placed.record < nodes[index].placed.record
                        || nodes[first].placed.source != nodes[index].placed.source
                    {
                        [first, index]
                    } else {
                        [index, first]
                    };
                    let message = format!("a repeat of {}", nodes[first].name(self.sources));
                    nodes[again].report(self.sources, Finding::damage(Damage::Link, message));
                }
                _ => {
                    self.copy[nodes[index].original] = Some(index);
                    fresh.push(index);
                }
            }
        }
        for index in page.nodes.clone() {
            self.has_parent_beside[index] =
                nodes[index].parent.is_some_and(|parent| self.in_page(parent, page).is_some());
        }
        self.check_order(page, &fresh);
        let loose: Vec<_> = fresh.into_iter().filter(|index| !self.has_parent_beside[*index]).collect();
        let earliest = |index: &usize| (nodes[*index].link.previous != GENESIS, nodes[*index].rank());
        let start = loose.iter().copied().min_by_key(earliest).unwrap_or(page.nodes.start);
        self.check_holes(page, start, &loose);
        if !self.pool.reaches_genesis(&nodes[start]) {
            page.nodes
                .clone()
                .map(|index| nodes[index].placed.source)
                .dedup()
                .for_each(|source| self.narrow(source, NO_START));
        }
        start
    }

    fn narrow(&mut self, source: usize, limit: &'static str) {
        self.sources[source].weaken(Intactness::Partial);
        self.sources[source].cannot_prove.insert(limit);
    }

    fn check_order(&mut self, page: &Page, fresh: &[usize]) {
        let nodes = &self.pool.nodes;
        let is_free = |a: &Node, b: &Node| page.is_by_second && a.shares_a_second_with(b);
        // The later branch of a fork may start anywhere, and is reported as a fork.
        let is_backwards = |a: &Node, b: &Node| {
            let is_ancestor = || {
                std::iter::successors(a.parent, |index| nodes[*index].parent).nth(a.depth - b.depth - 1)
                    == Some(b.original)
            };
            a.root == b.root
                && a.depth > b.depth
                && a.link.sound
                && b.link.sound
                && !is_free(a, b)
                && (a.depth - b.depth > 10_000 || is_ancestor())
        };
        let pairs = || fresh.iter().map(|index| &nodes[*index]).tuple_windows();
        let backwards: Vec<_> = pairs().filter(|(a, b)| is_backwards(a, b)).collect();
        let follows = |a: &usize, b: &usize| {
            nodes[*b].parent == Some(nodes[*a].original) || is_free(&nodes[*a], &nodes[*b])
        };
        if backwards.is_empty()
            || nodes[fresh[0]].link.number.is_none()
                && are_joined_pages(fresh.chunk_by(follows).map(<[_]>::len).collect())
        {
            return;
        }
        for (before, node) in backwards {
            let message =
                format!("out of order: it belongs on the other side of {}", before.name(self.sources));
            node.report(self.sources, Finding::damage(Damage::Link, message));
        }
    }

    fn check_holes(&mut self, page: &Page, start: usize, loose: &[usize]) {
        let nodes = &self.pool.nodes;
        // A second record with the start's own parent is a fork, and no hole.
        let is_after_hole = |index: &&usize| {
            !nodes[**index].is_by_damage && nodes[**index].link.previous != nodes[start].link.previous
        };
        let after_holes: Vec<_> = loose.iter().filter(is_after_hole).copied().collect();
        if after_holes.is_empty() {
            return;
        }
        let (first, all) = (&nodes[start], &nodes[page.nodes.clone()]);
        let is_uniform = |filter: &usize| {
            all.iter().all(|node| node.placed.stored.filters[*filter] == first.placed.stored.filters[*filter])
        };
        let uniform: Vec<_> =
            (0..FILTERS.len()).filter(is_uniform).filter(|_| first.link.number.is_none()).collect();
        // One hole in a page that has the chain's start is what a deletion leaves. A filter seldom does.
        let looks_filtered = !uniform.is_empty() && (after_holes.len() > 1 || first.link.previous != GENESIS);
        let edges = cut_seconds(page, all);
        let has_busy_seconds = all.iter().tuple_windows().any(|(a, b)| a.shares_a_second_with(b));
        let mut whole = None;
        for index in after_holes {
            let (node, is_at_edge) = (&nodes[index], edges.iter().any(|edge| edge.contains(&index)));
            let finding = match self.hole_before(node, page, first, &uniform) {
                Hole::None => continue,
                Hole::Filtered(skipped) => {
                    whole = Some(skipped);
                    continue;
                }
                Hole::Unknown if is_at_edge && has_busy_seconds => {
                    self.narrow(node.placed.source, CUT_SECOND);
                    continue;
                }
                Hole::Omits(omitted) => {
                    let file = &self.sources[nodes[omitted].placed.source].file;
                    let what = nodes[omitted]
                        .link
                        .number
                        .map_or(nodes[omitted].placed.id.into(), |number| format!("block {number}"));
                    Finding::damage(
                        Damage::Link,
                        format!("a gap: {what} belongs before it, and is only in {file}"),
                    )
                }
                Hole::Unknown if looks_filtered => {
                    let filters = uniform.iter().map(|filter| FILTERS[*filter]).join(", ");
                    let message = format!(
                        "a gap: all its page's events have the same {filters}, so the export may have been filtered; give the whole export too"
                    );
                    Finding::damage(Damage::Link, message).leaving(Intactness::Partial)
                }
                Hole::Unknown if is_at_edge => {
                    let message =
                        "a gap: its parent is missing, and may be on the next page; give that page too";
                    Finding::damage(Damage::Link, message).leaving(Intactness::Partial)
                }
                Hole::Unknown => gap(node, nodes[page.nodes.start..index].last()),
            };
            self.explained.insert(node.root);
            node.report(self.sources, finding);
        }
        if let Some(skipped) = whole {
            let [file, other] =
                [first, &nodes[skipped]].map(|node| self.sources[node.placed.source].file.clone());
            self.subsets.push(SharedHistory { file, relation: Relation::Subset, other });
        }
    }

    /// `uniform` has the filters on which all of the page agrees with `first`.
    fn hole_before(&self, node: &Node, page: &Page, first: &Node, uniform: &[usize]) -> Hole {
        let (nodes, mut skipped, mut next) = (&self.pool.nodes, None, node.parent);
        while let Some(index) = next {
            let ancestor = &nodes[index];
            if self.in_page(index, page).is_some()
                || ancestor.root == first.root && ancestor.depth < first.depth
            {
                return skipped.map_or(Hole::None, Hole::Filtered);
            }
            let [own, wanted] = [ancestor, first].map(|node| node.placed.stored.filters);
            let is_on_next_page = page.is_by_second
                && [first, &nodes[page.nodes.end - 1]].iter().any(|edge| edge.shares_a_second_with(ancestor));
            if uniform.iter().any(|filter| own[*filter] != wanted[*filter]) {
                skipped = Some(index);
            } else if !is_on_next_page {
                return Hole::Omits(index);
            }
            next = ancestor.parent;
        }
        Hole::Unknown
    }

    /// A page whose first parent is in no file, although another page ends before it begins.
    fn check_missing_pages(&mut self, starts: &[usize]) {
        let pool = self.pool;
        let last_of = |(page, start): (&Page, &usize)| {
            let last = pool.nodes[page.nodes.clone()].iter().max_by_key(|node| (node.rank(), node.depth))?;
            let root = pool.nodes[*start].root;
            Some(((last.rank()?, !pool.reaches_genesis(&pool.nodes[root]), root), last))
        };
        let ends: Vec<_> =
            pool.pages.iter().zip(starts).filter_map(last_of).sorted_by_key(|(end, _)| *end).collect();
        for root in starts.iter().map(|start| pool.nodes[*start].root).unique() {
            let node = &pool.nodes[root];
            let Some(rank) = node.rank().filter(|_| node.link.previous != GENESIS && !node.is_by_damage)
            else {
                continue;
            };
            let earlier = &ends[..ends.partition_point(|(end, _)| *end < (rank, true, root))];
            let is_before = |(_, last): &&(_, &Node)| {
                last.root != root && (last.link.number.is_none() || last.link.number < node.link.number)
            };
            if let Some((_, last)) =
                earlier.iter().rev().find(is_before).filter(|_| !self.explained.contains(&root))
            {
                let message = format!("a gap: a page is missing between it and {}", last.name(self.sources));
                node.report(self.sources, Finding::damage(Damage::Link, message));
            }
        }
    }
}

/// Whether stretches of these lengths are whole pages, all but one of a size, joined in some other order.
/// The links still prove the chain's order, and no single record has been moved.
fn are_joined_pages(mut lengths: Vec<usize>) -> bool {
    lengths.sort_unstable();
    let fits = |size: &usize| lengths.iter().filter(|length| !length.is_multiple_of(*size)).count() <= 1;
    lengths[0] > 1 && lengths.iter().take(2).any(fits)
}

/// The nodes whose parent may be on a neighbouring page, if the page's edge falls inside a second.
fn cut_seconds(page: &Page, nodes: &[Node]) -> Vec<Range<usize>> {
    if !page.is_by_second {
        return Vec::new();
    }
    let lengths: Vec<_> = nodes.chunk_by(Node::shares_a_second_with).map(<[_]>::len).collect();
    let Range { start, end } = page.nodes;
    let oldest: usize = lengths.iter().take(2).sum();
    vec![start..start + oldest, end - lengths[lengths.len() - 1]..end]
}

fn gap(node: &Node, before: Option<&Node>) -> Finding {
    let skipped = || node.link.number?.checked_sub(before?.link.number?)?.checked_sub(1);
    match skipped() {
        Some(0) => Finding::damage(Damage::Hash, "the record before it was rewritten and hashed again"),
        Some(count) => Finding::damage(Damage::Link, format!("a gap: {count} missing before it")),
        None => Finding::damage(Damage::Link, "a gap: its parent is missing, or was rewritten"),
    }
}
