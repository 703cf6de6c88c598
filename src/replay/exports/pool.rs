//! All the records of one format, from every file, joined by their hashes.
//!
//! The links alone say what follows what, so neither the order of the files nor how the chain was cut
//! into pages matters, and the work grows only with the number of records.

use super::records::Placed;
use crate::ledger::line::{GENESIS, Hash};
use crate::replay::finding::Finding;
use crate::replay::link::Link;
use crate::replay::source::Source;
use hashbrown::HashMap;
use itertools::Itertools;
use std::ops::Range;

/// The service sorts by a clock reading that it takes a moment after the event's own.
const CLOCK_LAG_MS_MAX: i64 = 50;

pub(super) struct Pool<'a> {
    /// Page by page, each turned to run oldest first.
    pub nodes: Vec<Node<'a>>,
    pub pages: Vec<Page>,
}

pub(super) struct Node<'a> {
    pub placed: Placed<'a>,
    pub link: &'a Link,
    pub page: usize,
    /// The node that stands for every copy of this record.
    pub original: usize,
    /// The original of its parent, if any file has it.
    pub parent: Option<usize>,
    /// Its earliest ancestor that any file has, and how many links away that is.
    pub root: usize,
    pub depth: usize,
    /// Beside a damaged record the links prove nothing, and that record already has its finding.
    pub is_by_damage: bool,
}

pub(super) struct Page {
    pub nodes: Range<usize>,
    /// Whether it lists the newest second first. The service then lists one second's events oldest first.
    pub is_by_second: bool,
}

impl<'a> Pool<'a> {
    pub fn new(pages: Vec<Vec<Placed<'a>>>) -> Self {
        let mut pool =
            Self { nodes: Vec::with_capacity(pages.iter().map(Vec::len).sum()), pages: Vec::new() };
        pages.into_iter().for_each(|page| pool.add_page(page));
        pool.join();
        pool.measure_depths();
        pool
    }

    fn add_page(&mut self, mut records: Vec<Placed<'a>>) {
        let (by_second, by_link) = direction(&records);
        if by_second < 0 || by_second == 0 && by_link < 0 {
            records.reverse();
        }
        let (first, mut follows_damage) = (self.nodes.len(), false);
        for placed in records {
            let is_damaged = placed.stored.link.is_none_or(|link| !link.sound);
            let is_by_damage = std::mem::replace(&mut follows_damage, is_damaged) || is_damaged;
            let (page, own) = (self.pages.len(), self.nodes.len());
            if let Some(link) = &placed.stored.link {
                self.nodes.push(Node {
                    placed,
                    link,
                    page,
                    original: own,
                    parent: None,
                    root: own,
                    depth: 0,
                    is_by_damage,
                });
            }
        }
        if self.nodes.len() > first {
            self.pages.push(Page { nodes: first..self.nodes.len(), is_by_second: by_second < 0 });
        }
    }

    fn join(&mut self) {
        let mut by_hash = HashMap::<&Hash, usize>::with_capacity(self.nodes.len());
        for sound in [true, false] {
            for (index, node) in
                self.nodes.iter_mut().enumerate().filter(|(_, node)| node.link.sound == sound)
            {
                node.original = *by_hash.entry(&node.link.hash).or_insert(index);
            }
        }
        for index in 0..self.nodes.len() {
            let previous = &self.nodes[index].link.previous;
            let neighbour = self.nodes[..index].last().filter(|before| before.link.hash == *previous);
            self.nodes[index].parent =
                neighbour.map(|before| before.original).or_else(|| by_hash.get(previous).copied());
        }
    }

    fn measure_depths(&mut self) {
        let (mut is_seen, mut path) = (vec![false; self.nodes.len()], Vec::new());
        for start in 0..self.nodes.len() {
            let mut next = Some(start);
            while let Some(index) = next.filter(|index| !std::mem::replace(&mut is_seen[*index], true)) {
                path.push(index);
                next = self.nodes[index].parent;
            }
            // Only a false hash can close a loop, and it is cut here.
            if let Some(last) = path.last().filter(|_| next.is_some_and(|index| path.contains(&index))) {
                self.nodes[*last].parent = None;
            }
            while let Some(index) = path.pop() {
                let inherited = self.nodes[index]
                    .parent
                    .map(|parent| (self.nodes[parent].root, self.nodes[parent].depth + 1));
                let own = if self.nodes[index].link.sound { self.nodes[index].original } else { index };
                (self.nodes[index].root, self.nodes[index].depth) = inherited.unwrap_or((own, 0));
            }
        }
    }

    pub fn reaches_genesis(&self, node: &Node) -> bool {
        self.nodes[node.root].link.previous == GENESIS
    }
}

impl Node<'_> {
    /// Its place in its chain, as far as it says itself: a block's number, or an event's time.
    pub fn rank(&self) -> Option<i128> {
        self.link.number.map(i128::from).or(self.placed.stored.time_ms.map(i128::from))
    }

    pub fn shares_a_second_with(&self, other: &Self) -> bool {
        in_one_second(&self.placed, &other.placed)
    }

    pub fn name(&self, sources: &[Source]) -> String {
        match self.link.number {
            Some(number) => format!("block {number}"),
            None => format!("record {} of {}", self.placed.record, sources[self.placed.source].file),
        }
    }

    pub fn report(&self, sources: &mut [Source], finding: Finding) {
        sources[self.placed.source].report(finding.at(self.placed.record, Some(self.placed.id)));
    }
}

fn in_one_second(a: &Placed, b: &Placed) -> bool {
    let Some((a, b)) = a.stored.time_ms.zip(b.stored.time_ms) else { return false };
    [0, CLOCK_LAG_MS_MAX].iter().any(|lag| (a.min(b) + lag).div_euclid(1000) == a.max(b).div_euclid(1000))
}

/// Steps forwards less steps backwards: from one second to another, and along links within a second.
fn direction(page: &[Placed]) -> (i64, i64) {
    let (mut by_second, mut by_link) = (0, 0);
    for (a, b) in page.iter().tuple_windows() {
        let Some((first, second)) = a.stored.link.as_ref().zip(b.stored.link.as_ref()) else { continue };
        if first.number.is_some() {
            return (1, 1);
        }
        let along_link = i64::from(second.previous == first.hash) - i64::from(first.previous == second.hash);
        match a.stored.time_ms.zip(b.stored.time_ms) {
            Some((earlier, later)) if !in_one_second(a, b) => {
                by_second += if along_link == 0 { (later - earlier).signum() } else { along_link };
            }
            _ => by_link += along_link,
        }
    }
    (by_second, by_link)
}
