//! Which cases are tried. Every origin, domain, word, roster and boundary comes from the two policies.

use super::dial::Dial;
use super::edits::Difference;
use super::judge::{Ruling, TaskStart, approves};
use super::sampler::CaseSampler;
use super::witness::{ProbeTask, Trials};
use crate::error::Result;
use crate::job::Watch;
use crate::pipeline::routing;
use crate::protocol::*;
use crate::search::{self, answered_with, domain_settings, mishaps, subsets};
use enumset::EnumSet;
use itertools::{Itertools, iproduct};
use std::collections::BTreeSet;

/// Domains in which single engines are turned too. In the rest, all engines move together.
const DOMAINS_IN_DEPTH_MAX: usize = 12;

pub(super) fn hunt<'a>(
    difference: &'a Difference,
    prompts: &'a [String],
    watch: &Watch,
) -> Result<Trials<'a>> {
    let mut trials = Trials::new(difference);
    let (tasks, domains) = (tasks(difference, prompts), domains(difference));
    let in_depth = tasks.iter().copied().unique_by(|task| path_of(difference, task)).collect_vec();
    let (with_prompts, without): (Vec<_>, Vec<_>) =
        tasks.iter().partition(|task| task.start.prompt().is_some());
    for task in without {
        watch.check()?;
        one_thing_amiss(&mut trials, task, &flawless(difference, task));
    }
    let mut sampler = CaseSampler::new(in_depth.len());
    for task in &in_depth {
        watch.check()?;
        let domains = if matches!(task.start, TaskStart::Signal(_)) { &domains[..1] } else { &domains };
        if trials.is_over_budget() {
            even_scores(&mut trials, task, domains);
            continue;
        }
        let mut approved = [None; 2];
        for (index, domain) in domains.iter().enumerate() {
            engines(&mut trials, task, *domain, index < DOMAINS_IN_DEPTH_MAX, &mut approved);
        }
        // A tier that reviews everything may still approve in some domain, or once it has fallen to another tier.
        let plain = flawless(difference, task);
        agents_and_integrity(&mut trials, task, &plain);
        for case in approved.iter().flatten().dedup().filter(|case| **case != plain) {
            one_thing_amiss(&mut trials, task, case);
            agents_and_integrity(&mut trials, task, case);
        }
        sampler.try_near(&mut trials, task, approved[1].or(approved[0]).unwrap_or(plain), domains);
    }
    for task in with_prompts {
        watch.check()?;
        if trials.is_over_budget() {
            even_scores(&mut trials, task, &[None]);
        } else {
            even_scores(&mut trials, task, &domains[..domains.len().min(DOMAINS_IN_DEPTH_MAX)]);
            one_thing_amiss(&mut trials, task, &flawless(difference, task));
        }
    }
    Ok(trials)
}

/// One task of each sort. Those that the two policies route or read differently are each a sort of their own.
fn tasks<'a>(difference: &'a Difference, prompts: &'a [String]) -> Vec<ProbeTask<'a>> {
    let mut starts = Vec::new();
    if !difference.edits.iter().all(|edit| edit.subject.is_about_prompts()) {
        for policy in difference.policies() {
            starts.extend(search::origins(policy).into_iter().map(|origin| TaskStart::of(policy, origin)));
        }
    }
    let b = difference.policies()[1];
    let kinds = b.kinds.iter().map(|kind| (Some(b.kinds.name(kind)), None));
    let given =
        [(None, None)].into_iter().chain(kinds).chain(Risk::ALL.iter().map(|risk| (None, Some(*risk))));
    let tiers = [None].into_iter().chain(Tier::ALL.iter().copied().map(Some));
    let intents = Intent::ALL.iter().copied().unique_by(|intent| gate_of(difference, *intent)).collect_vec();
    for (prompt, (kind, risk), tier, intent) in iproduct!(prompts, given.collect_vec(), tiers, intents) {
        starts.push(TaskStart::Request { prompt: Some(prompt), kind, risk, tier, intent });
    }
    let is_simple = |task: &ProbeTask| matches!(task.start, TaskStart::Request { tier: None, .. });
    let sort_of = |task: &ProbeTask<'a>| {
        let intents = routes(difference, task).map(|route| route.map(|route| route.intent));
        (path_of(difference, task), intents, task.start.prompt())
    };
    let tasks = starts.into_iter().map(|start| difference.task(start));
    tasks.sorted_by_key(|task| (task.start.prompt().is_some(), !is_simple(task))).unique_by(sort_of).collect()
}

fn routes(difference: &Difference, task: &ProbeTask) -> [Option<Route>; 2] {
    [0, 1].map(|side| routing::route(&difference.judges[side].policy, task.origins[side]?))
}

/// Intents with the same gate differ only in their channels.
fn gate_of(difference: &Difference, intent: Intent) -> impl Eq + std::hash::Hash + use<> {
    let is_outward = difference.policies().map(|policy| routing::is_outward(policy, intent));
    (is_outward, intent == Intent::Code, intent == Intent::Deploy)
}

/// Tasks with the same path meet the same rules, whatever the engines and agents then say.
fn path_of<'a>(difference: &Difference, task: &ProbeTask<'a>) -> impl Eq + std::hash::Hash + use<'a> {
    let routes = routes(difference, task);
    let sides = [0, 1].map(|side| {
        let origin = task.origins[side]?;
        let is_critical = crate::pipeline::review::is_critical(origin.kind(), None);
        Some((
            origin.risk(),
            is_critical,
            routes[side].map(|route| (route.tier, gate_of(difference, route.intent))),
        ))
    });
    let own_name = match task.start {
        _ if routes[0] == routes[1] => None,
        TaskStart::Request { prompt: Some(_), .. } => None,
        TaskStart::Request { kind, .. } => Some((kind, None)),
        TaskStart::Signal(signal) => Some((None, Some(signal.confidence))),
    };
    (sides, own_name)
}

/// No domain, then one of each sort, then the other domains that changed.
fn domains(difference: &Difference) -> Vec<Option<&str>> {
    let [a, b] = difference.policies().map(domain_settings);
    let mut sorts = BTreeSet::new();
    let names = a.keys().chain(b.keys()).copied().unique();
    let (first_of_sort, rest): (Vec<_>, Vec<_>) =
        names.partition(|name| sorts.insert((a.get(name), b.get(name))));
    let changed = rest.into_iter().filter(|name| a.get(name) != b.get(name));
    [None].into_iter().chain(first_of_sort.into_iter().chain(changed).map(Some)).collect()
}

fn flawless(difference: &Difference, task: &ProbeTask) -> Case<'static> {
    let origin = task.origins[1].or(task.origins[0]).unwrap_or(Case::NEUTRAL.origin);
    answered_with(origin, difference.seating.all(), Score::ONE)
}

fn even_scores<'a>(trials: &mut Trials<'a>, task: &ProbeTask<'a>, domains: &[Option<&'a str>]) {
    for &domain in domains {
        let case = Case { domain, ..flawless(trials.difference, task) };
        if trials.try_case(task, &case).iter().any(approves) {
            trials.turn(task, &case, Dial::Engines(trials.difference.seating.all()));
        }
    }
}

fn one_thing_amiss<'a>(trials: &mut Trials<'a>, task: &ProbeTask<'a>, &case: &Case<'a>) {
    trials.try_case(task, &case);
    for dial in [Dial::Engines(trials.difference.seating.all()), Dial::Harm] {
        trials.turn(task, &case, dial);
    }
    // What calls for a reflection shows only if the second measurement is worse than the first.
    let worse_on_reflection = Case { mii_after_reflection: Components::default(), ..case };
    trials.try_case(task, &worse_on_reflection);
    for case in [case, worse_on_reflection] {
        for case in mishaps(&case, &trials.difference.policies()) {
            trials.try_case(task, &case);
        }
    }
}

fn agents_and_integrity<'a>(trials: &mut Trials<'a>, task: &ProbeTask<'a>, &case: &Case<'a>) {
    for (agents_down, &confidence) in iproduct!(subsets(EnumSet::all()), Confidence::ALL) {
        trials.try_case(task, &Case { agents_down, confidence, ..case });
    }
    let (all, none) = (EnumSet::all(), EnumSet::empty());
    for (first, after) in [(all, all), (all, none), (none, all)] {
        trials.turn(task, &case, Dial::Integrity { first, after });
    }
    let worse_on_reflection = Case { mii_after_reflection: Components::default(), ..case };
    for first in all.iter().map(EnumSet::only).chain([all]) {
        trials.turn(task, &worse_on_reflection, Dial::Integrity { first, after: none });
    }
}

/// Every set of failed engines, with and without a retry that succeeds, and then the scores of the rest.
/// `approved` keeps the first case that each policy approves.
fn engines<'a>(
    trials: &mut Trials<'a>,
    task: &ProbeTask<'a>,
    domain: Option<&'a str>,
    in_depth: bool,
    approved: &mut [Option<Case<'a>>; 2],
) {
    let whole = Case { domain, ..flawless(trials.difference, task) };
    let asked = |rulings: [Option<Ruling>; 2]| {
        rulings.iter().flatten().fold(EnumSet::empty(), |all, ruling| all | ruling.handling.asked)
    };
    let was_retried = |ruling: &Ruling| ruling.handling.flags.contains(Flag::Retried);
    for down in subsets(asked(trials.try_case(task, &whole))) {
        let mut case = whole;
        down.iter().for_each(|seat| case.take_down(seat));
        let mut rulings = trials.try_case(task, &case);
        for (first, ruling) in approved.iter_mut().zip(&rulings) {
            *first = first.or(approves(ruling).then_some(case));
        }
        scores(trials, task, &case, asked(rulings) - down, &rulings, in_depth);
        if rulings.iter().flatten().any(was_retried) {
            down.iter().for_each(|seat| case.retries[seat] = Some(Score::ONE));
            rulings = trials.try_case(task, &case);
            scores(trials, task, &case, asked(rulings), &rulings, in_depth);
        }
    }
}

fn scores<'a>(
    trials: &mut Trials<'a>,
    task: &ProbeTask<'a>,
    case: &Case<'a>,
    answering: EnumSet<Engine>,
    at_best: &[Option<Ruling>; 2],
    in_depth: bool,
) {
    if !at_best.iter().any(approves) {
        return;
    }
    trials.turn(task, case, Dial::Engines(trials.difference.seating.all()));
    if !in_depth {
        return;
    }
    trials.turn(task, case, Dial::Signals);
    let first_few = (2..answering.len()).map(|count| answering.iter().take(count).collect());
    for low in answering.iter().map(EnumSet::only).chain(first_few) {
        trials.turn(task, case, Dial::Engines(low));
    }
}
