//! Records that compete for one place: a fork within a chain, or two exports that tell different stories.

use super::pool::{Node, Pool};
use crate::ledger::line::{GENESIS, Hash};
use crate::replay::finding::{Damage, Finding};
use crate::replay::source::{Relation, SharedHistory, Source};
use hashbrown::HashMap;
use itertools::Itertools;
use std::collections::{BTreeMap, BTreeSet};

/// `has_parent_beside` says, for each node, whether its own page has its parent.
pub(super) fn check(pool: &Pool, has_parent_beside: &[bool], sources: &mut [Source]) -> Vec<SharedHistory> {
    let nodes = &pool.nodes;
    // For each page, its first record that another page contradicts, and the record that does.
    let mut rivals = BTreeMap::<usize, (usize, usize)>::new();
    let mut contest = |index: usize, rival: usize| {
        let known = rivals.entry(nodes[index].page).or_insert((index, rival));
        *known = (index, rival).min(*known);
    };
    for children in siblings(pool) {
        let is_first_record = nodes[children[0]].link.previous == GENESIS;
        let share_a_file =
            |children: &[usize]| children.iter().map(|index| nodes[*index].original).unique().count() > 1;
        let mut by_file = children.chunk_by(|a, b| nodes[*a].placed.source == nodes[*b].placed.source);
        if is_first_record {
            // Every chain starts at the same zeros, so sharing those does not make two files one chain.
            by_file.for_each(|children| report_forks(pool, children, sources));
        } else if by_file.any(share_a_file) || children.iter().any(|index| !has_parent_beside[*index]) {
            report_forks(pool, &children, sources);
        } else {
            let differs = |index: &&usize| nodes[**index].original != nodes[children[0]].original;
            children.iter().filter(differs).for_each(|index| contest(*index, children[0]));
        }
    }
    if pool.pages.len() > 1 {
        let mut by_identity = HashMap::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate().filter(|(_, node)| node.link.sound) {
            let identity = node.link.number.map_or((None, node.placed.id), |number| (Some(number), ""));
            let first = *by_identity.entry(identity).or_insert(index);
            // A chain that uses an id twice is at one with its own copy.
            if nodes[first].page != node.page && node.original == index && !are_in_line(node, &nodes[first]) {
                contest(index, first);
            }
        }
    }
    let (mut compared, mut comparisons) = (BTreeSet::new(), Vec::new());
    for (node, rival) in rivals.into_values().map(|(index, rival)| (&nodes[index], &nodes[rival])) {
        let [file, other] = [node, rival].map(|node| sources[node.placed.source].file.clone());
        let message = format!(
            "the exports have diverged by {}: {other} has another record in its place",
            node.name(sources)
        );
        node.report(sources, Finding::damage(Damage::Diverged, message));
        if compared.insert((node.placed.source, rival.placed.source)) {
            comparisons.push(SharedHistory { file, relation: Relation::Diverged, other });
        }
    }
    comparisons
}

/// Whether two records with one id lie at different places of one chain.
fn are_in_line(node: &Node, other: &Node) -> bool {
    node.root == other.root && node.depth != other.depth
}

/// Each set of sound nodes that name one parent and are not all copies of one record, in pool order.
fn siblings(pool: &Pool) -> Vec<Vec<usize>> {
    let sound = || pool.nodes.iter().enumerate().filter(|(_, node)| node.link.sound);
    let (mut first_child, mut first_orphan) = (vec![None; pool.nodes.len()], HashMap::<&Hash, usize>::new());
    let mut contested = BTreeMap::<&Hash, Vec<usize>>::new();
    for (_, node) in sound() {
        let first = match node.parent {
            Some(parent) => *first_child[parent].get_or_insert(node.original),
            None => *first_orphan.entry(&node.link.previous).or_insert(node.original),
        };
        if first != node.original {
            contested.entry(&node.link.previous).or_default();
        }
    }
    for (index, node) in sound() {
        contested.get_mut(&node.link.previous).into_iter().for_each(|children| children.push(index));
    }
    contested.into_values().collect()
}

/// Every child but the earliest is a fork.
fn report_forks(pool: &Pool, children: &[usize], sources: &mut [Source]) {
    let children = || children.iter().map(|index| &pool.nodes[*index]);
    let Some(earliest) = children().min_by_key(|node| node.rank()) else { return };
    for node in children().filter(|node| node.original != earliest.original) {
        let parent = match node.parent {
            Some(parent) => pool.nodes[parent].name(sources),
            None if node.link.previous == GENESIS => "the chain's start".into(),
            None => "in no file".into(),
        };
        node.report(
            sources,
            Finding::damage(Damage::Fork, format!("a fork: its parent is {parent}, and has another child")),
        );
    }
}
