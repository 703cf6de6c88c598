//! The exhaustive search over cases that stand alone.

use super::pairs::{self, PairFlaw};
use super::promises::{Promise, Promises};
use super::space::Space;
use super::{IdleRule, WeakSpot};
use crate::error::Result;
use crate::job::Watch;
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::condition::Observed;
use crate::search::{complexity, decide, shrink};
use enum_map::EnumMap;
use enumset::EnumSet;
use itertools::Itertools;
use rayon::prelude::*;
use std::collections::BTreeMap;

#[derive(Default)]
struct FlawsFound<'a> {
    cases: u64,
    /// The plainest example of each flaw, with its complexity.
    pairs: BTreeMap<PairFlaw, (u32, [Case<'a>; 2])>,
    singles: BTreeMap<Promise, (u32, [Case<'a>; 1])>,
    /// By tier: the reasons that occurred, and those that alone held a decision.
    reasons: EnumMap<Tier, [EnumSet<Reason>; 2]>,
    witnessed: Vec<usize>,
}

fn keep_plainest<K: Ord, V>(
    best: &mut BTreeMap<K, (u32, V)>,
    key: K,
    complexity: u32,
    example: impl FnOnce() -> V,
) {
    if best.get(&key).is_none_or(|(least, _)| complexity < *least) {
        best.insert(key, (complexity, example()));
    }
}

impl FlawsFound<'_> {
    /// On a tie the earlier origin's example stays, so the result is the same on any number of threads.
    fn join(mut self, later: Self) -> Self {
        self.cases += later.cases;
        later
            .pairs
            .into_iter()
            .for_each(|(key, (complexity, pair))| keep_plainest(&mut self.pairs, key, complexity, || pair));
        later
            .singles
            .into_iter()
            .for_each(|(key, (complexity, case))| keep_plainest(&mut self.singles, key, complexity, || case));
        self.reasons = self.reasons.map(|tier, sets| [0, 1].map(|set| sets[set] | later.reasons[tier][set]));
        self.witnessed = self.witnessed.into_iter().chain(later.witnessed).unique().collect();
        self
    }
}

pub(super) struct CaseSearch {
    pub cases: u64,
    pub findings: Vec<WeakSpot>,
    pub idle: Vec<IdleRule>,
    /// The user's `sometimes` properties that some case met.
    pub witnessed: Vec<usize>,
}

fn observe<'a>(policy: &Policy, case: &Case<'a>) -> Observed<'a> {
    Observed::alone(policy, *case, decide(policy, case))
}

pub(super) fn search(
    policy: &Policy,
    space: &Space,
    promises: &Promises,
    watch: &Watch,
) -> Result<CaseSearch> {
    let search_origin = |origin: &(Origin, bool)| -> Result<FlawsFound> {
        watch.check()?;
        let mut found = FlawsFound::default();
        space.each_case(*origin, |case, scores| examine(policy, promises, case, scores, &mut found));
        watch.advance(found.cases);
        Ok(found)
    };
    let origins = space.origins.par_iter();
    let found =
        origins.map(search_origin).try_reduce(FlawsFound::default, |all, later| Ok(all.join(later)))?;

    let singles = found.singles.into_iter().map(|(broken, (_, case))| {
        let [case] = shrink(case, space.engines, |[case]| promises.is_broken(broken, &observe(policy, case)));
        WeakSpot::of_cases(
            policy,
            promises.id(broken),
            promises.name(broken),
            promises.sentence(policy, broken, &observe(policy, &case)),
            promises.rule(broken),
            &[case],
        )
    });
    let pairs = found.pairs.into_iter().map(|(cause, (_, pair))| {
        let decisions = |pair: &[Case; 2]| pair.each_ref().map(|case| decide(policy, case));
        let shows = |pair: &[Case; 2]| {
            pairs::cause(cause.change, &decisions(pair)[0], &decisions(pair)[1], &pair[1]) == Some(cause)
                && differs_as_said(cause, pair)
        };
        let pair = shrink(pair, space.engines, shows);
        WeakSpot::of_cases(
            policy,
            cause.id(),
            cause.property().into(),
            cause.sentence(policy, &pair, &decisions(&pair)),
            None,
            &pair,
        )
    });
    Ok(CaseSearch {
        cases: found.cases,
        findings: singles.chain(pairs).collect(),
        idle: idle(policy, &found.reasons),
        witnessed: found.witnessed,
    })
}

/// Rounding must not turn a falling score into a rising one.
fn differs_as_said(cause: PairFlaw, [first, second]: &[Case; 2]) -> bool {
    cause.change != pairs::Worsening::ScoreFalls
        || first.engines.values().zip(second.engines.values()).all(|(first, second)| first >= second)
}

#[inline]
fn examine<'a>(
    policy: &Policy,
    promises: &Promises,
    case: &Case<'a>,
    scores: [Score; 2],
    found: &mut FlawsFound<'a>,
) {
    found.cases += 1;
    let decision = decide(policy, case);
    if let Some(tier) = decision.tier.filter(|_| !decision.flags.contains(Flag::Downgraded)) {
        let alone = decision.outcome == Outcome::NeedsHumanReview && decision.reasons.len() == 1;
        found.reasons[tier][0] |= decision.reasons;
        found.reasons[tier][1] |= if alone { decision.reasons } else { EnumSet::empty() };
    }
    if decision.is_approved() || !policy.output.ledger || !promises.own.is_empty() {
        let seen = Observed::alone(policy, *case, decision);
        promises.broken_by(&seen).for_each(|broken| {
            keep_plainest(&mut found.singles, broken, complexity(case, policy.engines.set()), || [*case])
        });
        promises.witness(&seen, &mut found.witnessed);
    }
    if !decision.notifies {
        pairs::each_better(case, &decision, scores, |change, better| {
            if (decision.is_approved() || change <= pairs::Worsening::SentinelFails)
                && let Some(cause) = pairs::cause(change, &decide(policy, &better), &decision, case)
            {
                keep_plainest(&mut found.pairs, cause, complexity(&better, policy.engines.set()), || {
                    [better, *case]
                });
            }
        });
    }
}

fn idle(policy: &Policy, reasons: &EnumMap<Tier, [EnumSet<Reason>; 2]>) -> Vec<IdleRule> {
    let never_alone = reasons
        .iter()
        .flat_map(|(tier, [seen, alone])| (*seen - *alone).iter().map(move |reason| (reason, Some(tier))));
    let seen = reasons.values().fold(EnumSet::empty(), |all, [seen, _]| all | *seen);
    // The search leaves out refusals and downgrades, and a switch that is off is not meant to decide.
    let searched =
        |reason: &Reason| !matches!(reason, Reason::TierNotAllowed | Reason::ReviewAll | Reason::Downgraded);
    let is_on =
        |reason: &Reason| !reason.rule().is_hardening() || policy.hardening_rules().contains(reason.rule());
    let never = (!seen).iter().filter(searched).filter(is_on).map(|reason| (reason, None));
    let describe = |(reason, tier): (Reason, Option<Tier>)| {
        let message = tier.map_or(format!("`{reason}` never decides anything"), |tier| {
            format!("`{reason}` never decides alone at {tier}")
        });
        IdleRule { rule: reason.rule(), reason, tier, message }
    };
    never_alone.chain(never).map(describe).collect()
}
