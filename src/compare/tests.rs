//! Every key of a policy is moved by its smallest step. For each such mutant and each direction, either the search
//! gives a case that `decide` confirms, or a long random search, which shares no code with it, finds none either.

use super::edits::policy_of;
use super::{changes, dotted};
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::*;
use crate::search::decide;
use enumset::EnumSet;
use itertools::Itertools;
use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;
use toml::{Table, Value};

const OWN_POLICY: &str = include_str!("../../fixtures/own-policy.toml");
const STEP: f64 = 1e-9;

struct Mutant {
    key: String,
    policy: Policy,
}

fn leaves(parent: &[String], table: &Table) -> Vec<(Vec<String>, Value)> {
    let below = |(name, value): (&String, &Value)| {
        let path = [parent, std::slice::from_ref(name)].concat();
        match value {
            Value::Table(table) if !table.is_empty() => leaves(&path, table),
            value => vec![(path, value.clone())],
        }
    };
    table.iter().flat_map(below).collect()
}

fn at<'t>(tree: &'t mut Table, path: &[String]) -> &'t mut Value {
    path[1..].iter().fold(&mut tree[&path[0]], |node, name| &mut node[name])
}

/// Every name that a value might take. Those that do not suit a key do not load.
fn vocabulary(policy: &Policy) -> Vec<String> {
    let closed = [
        Tier::NAMES,
        Risk::NAMES,
        Intent::NAMES,
        Agent::NAMES,
        Alert::NAMES,
        &["ACI", "ENI", "SXI", "OEI", "MSI", "large", "small"],
        Channel::NAMES,
        StopMode::NAMES,
        StopAction::NAMES,
    ];
    let engines = policy.engines.iter().map(|engine| policy.engines.name(engine));
    let kinds = policy.kinds.iter().map(|kind| policy.kinds.name(kind));
    closed.concat().into_iter().chain(engines).chain(kinds).map(String::from).collect()
}

/// Ways to move a value. Of each way, the first value that loads is taken.
fn steps(value: &Value, words: &[String]) -> Vec<Vec<Value>> {
    let named = |words: &mut dyn Iterator<Item = &String>| words.map(|word| word.as_str().into()).collect();
    match value {
        Value::Boolean(switch) => vec![vec![(!switch).into()]],
        Value::Integer(whole) => vec![vec![(whole - 1).into()], vec![(whole + 1).into()]],
        Value::Float(number) => vec![vec![(number - STEP).into()], vec![(number + STEP).into()]],
        Value::String(word) => match words.iter().position(|known| known == word) {
            Some(place) => {
                vec![named(&mut words[..place].iter().rev()), named(&mut words[place + 1..].iter())]
            }
            None => vec![vec![1.0.into()]],
        },
        Value::Array(list) if list.first().is_some_and(Value::is_float) => {
            let first = steps(&list[0], words).concat();
            first.into_iter().map(|first| vec![[&[first], &list[1..]].concat().into()]).collect()
        }
        Value::Array(list) => {
            let missing =
                words.iter().map(|word| Value::from(word.as_str())).filter(|word| !list.contains(word));
            let longer = missing.map(|word| [&list[..], &[word]].concat().into()).collect();
            let shorter = list.split_first().map(|(_, rest)| vec![rest.to_vec().into()]);
            [longer].into_iter().chain(shorter).collect()
        }
        _ => [0.5, 0.999].map(|bar| vec![toml::toml! { archives = bar }.into()]).into(),
    }
}

fn mutants(policy: &Policy) -> Vec<Mutant> {
    let (tree, words) = (policy.tree(), vocabulary(policy));
    let leaves = leaves(&[], &tree);
    let mut mutants = Vec::new();
    for (path, value) in leaves.iter().filter(|(path, _)| path[0] != "format") {
        let with = |new: &Value| {
            let mut tree = tree.clone();
            *at(&mut tree, path) = new.clone();
            // A weight can only move if another gives way.
            let balanced = || {
                let (moved, parent) = (new.as_float()? - value.as_float()?, &path[..path.len() - 1]);
                let mut siblings =
                    leaves.iter().filter(|(other, _)| other.starts_with(parent) && other != path);
                let (other, weight) = siblings.find(|(_, weight)| weight.as_float() > Some(0.0))?;
                let mut tree = tree.clone();
                *at(&mut tree, other) = (weight.as_float()? - moved).into();
                policy_of(tree).filter(|_| parent.last().is_some_and(|table| table == "weights"))
            };
            policy_of(tree.clone()).or_else(balanced).filter(|mutant| mutant != policy)
        };
        let found =
            steps(value, &words).into_iter().filter_map(|way| way.iter().find_map(with)).collect_vec();
        assert!(!found.is_empty() || path[0] == "engines", "`{}` has no mutant", dotted(path));
        mutants.extend(found.into_iter().map(|policy| Mutant { key: dotted(path), policy }));
    }
    mutants
}

/// Random cases, whose numbers often lie on or beside a number of the policy.
struct RandomCases<'a> {
    rng: ChaCha8Rng,
    policy: &'a Policy,
    numbers: Vec<Score>,
    domains: &'a [String],
    prompts: &'a [String],
}

impl<'a> RandomCases<'a> {
    fn below(&mut self, count: usize) -> usize {
        self.rng.next_u64() as usize % count
    }

    fn pick<T: Copy>(&mut self, from: &[T]) -> T {
        from[self.below(from.len())]
    }

    fn rarely(&mut self, one_in: usize) -> bool {
        self.below(one_in) == 0
    }

    fn score(&mut self) -> Score {
        let on_the_grid = Score::SCALE - 10_000_000 * self.below(16) as u64;
        let nanos = match self.below(4) {
            0 => self.pick(&self.numbers.clone()).nanos(),
            1 => on_the_grid,
            2 => Score::SCALE - self.below(150_000_000) as u64,
            _ => Score::SCALE,
        };
        Score::from_nanos((nanos + self.below(3) as u64).saturating_sub(1))
    }

    fn case(&mut self) -> Case<'a> {
        let mut case = Case::NEUTRAL;
        let (kind, risk) = (self.pick(&self.policy.kinds.iter().collect_vec()), self.pick(Risk::ALL));
        if self.rarely(8) {
            case.origin = Origin::Signal(Signal { severity: risk, confidence: self.pick(Confidence::ALL) });
        } else {
            let (tier, intent) = (self.rarely(3).then(|| self.pick(Tier::ALL)), self.pick(Intent::ALL));
            case.origin = Origin::Request(Request { kind, risk, tier, intent });
            case.domain = self.rarely(3).then(|| &*self.domains[self.below(self.domains.len())]);
            case.prompt = self.rarely(10).then(|| &*self.prompts[self.below(self.prompts.len())]);
        }
        let shared = self.score();
        for engine in self.policy.engines.set() {
            let score = if self.rarely(4) { self.score() } else { shared };
            case.engines[engine] = (!self.rarely(8)).then_some(score);
            case.retries[engine] = self.rarely(2).then_some(score);
        }
        case.agents_down = EnumSet::<Agent>::all().iter().filter(|_| self.rarely(10)).collect();
        case.alerts = EnumSet::<Alert>::all().iter().filter(|_| self.rarely(40)).collect();
        match self.below(12) {
            0 => case.confidence = self.pick(Confidence::ALL),
            1 => case.harm = self.score(),
            2 => case.velocity = self.policy.safe_stop.velocity_max.0 + self.pick(&[-STEP, 0.0, STEP, 1.0]),
            3 => case.signals = case.signals.map(|_, _| self.below(3) as u8),
            4..=6 => {
                let (first, after) = (self.score(), self.score());
                case.mii = case.mii.map(|_, _| if self.rarely(5) { self.score() } else { first });
                case.mii_after_reflection =
                    if self.rarely(2) { case.mii } else { case.mii.map(|_, _| after) };
            }
            _ => {}
        }
        case
    }
}

fn approves(policy: &Policy, case: &Case) -> bool {
    let mut case = *case;
    if let (Origin::Request(request), Some(prompt)) = (&mut case.origin, case.prompt) {
        let read = policy.classify(prompt);
        (request.kind, request.risk) = (read.kind, read.risk);
    }
    decide(policy, &case).is_approved()
}

fn check_every_mutant(policy: &Policy, random_cases: usize) {
    let leaves = leaves(&[], &policy.tree());
    let listed = |part: &str| {
        let lists = leaves.iter().filter(|(path, _)| dotted(path).contains(part));
        let entries = lists.flat_map(|(path, value)| match value {
            Value::Array(list) => list.iter().filter_map(Value::as_str).map(String::from).collect(),
            _ => vec![path[path.len() - 1].clone()],
        });
        entries.map(|entry| entry.replace('*', "s")).chain(["archives".into(), "lite".into()]).collect_vec()
    };
    let (domains, words) = (listed("domains"), listed("classifier"));
    let pairs = words.iter().zip(words.iter().rev().step_by(7).cycle()).map(|(a, b)| format!("{a}, {b}"));
    let prompts = pairs.chain(words.clone()).collect_vec();
    let numbers = leaves.iter().filter_map(|(_, value)| Score::new(value.as_float()?).ok()).collect();
    let mut sampler = RandomCases {
        rng: ChaCha8Rng::seed_from_u64(15),
        policy,
        numbers,
        domains: &domains,
        prompts: &prompts,
    };
    let cases =
        (0..random_cases).map(|_| sampler.case()).map(|case| (case, approves(policy, &case))).collect_vec();

    let confirmed = mutants(policy).into_par_iter().map(|Mutant { key, policy: mutant }| {
        let found = changes(policy, &mutant, &Watch::default()).unwrap();
        let change = found
            .iter()
            .find(|change| change.key.starts_with(&key))
            .unwrap_or_else(|| panic!("`{key}` is not listed"));
        let mut confirmed = 0;
        for (example, was_approved) in [(&change.laxer, false), (&change.stricter, true)] {
            if let Some(case) = example {
                let decided =
                    [policy, &mutant].map(|policy| policy.decide(&case.to_string()).unwrap().is_approved());
                assert_eq!(decided, [was_approved, !was_approved], "{}: {case}", change.headline());
                confirmed += 1;
            } else {
                let mut alike = cases.iter().filter(|(_, approved)| *approved == was_approved);
                let missed = alike.find(|(case, _)| approves(&mutant, case) != was_approved);
                assert!(missed.is_none(), "{} misses {missed:?}", change.headline());
            }
        }
        confirmed.min(1)
    });
    let confirmed: Vec<usize> = confirmed.collect();
    let with_a_case: usize = confirmed.iter().sum();
    println!("{with_a_case} of {} mutants have a confirmed case", confirmed.len());
    assert!(2 * with_a_case > confirmed.len());
}

#[test]
fn no_mutant_of_the_default_policy_passes_unseen() {
    check_every_mutant(&Policy::default(), 40_000);
}

#[test]
fn no_mutant_of_a_policy_with_its_own_engines_domains_and_words_passes_unseen() {
    check_every_mutant(&Policy::parse(OWN_POLICY).unwrap(), 40_000);
}

#[test]
#[ignore = "takes minutes; run it after a change to the search or the rules"]
fn no_mutant_passes_unseen_beside_a_million_random_cases() {
    check_every_mutant(&Policy::default(), 1_000_000);
    check_every_mutant(&Policy::parse(OWN_POLICY).unwrap(), 1_000_000);
}

#[test]
fn a_billionth_shows_wherever_it_can() {
    let tiny = [
        "consensus.weights = { claude = 0.350000001, echo = 0.099999999 }",
        "integrity.weights = { memory = 0.250000001, ethical = 0.149999999 }",
        "consensus.hive_min_share = 0.700000001",
        "consensus.dissent_penalty = 0.049999999",
        "consensus.dissent_gap = 0.100000001",
        "gate.lattice_step = 0.010000001",
    ];
    for text in tiny {
        let mutant = Policy::parse(text).unwrap();
        for change in changes(&Policy::default(), &mutant, &Watch::default()).unwrap() {
            let case = change.laxer.or(change.stricter).unwrap_or_else(|| panic!("{text}")).to_string();
            assert_ne!(
                Policy::default().decide(&case).unwrap().is_approved(),
                mutant.decide(&case).unwrap().is_approved()
            );
        }
    }
}
