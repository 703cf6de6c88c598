//! Rules E0 to E6: the engines' answers, their failures and their consensus.

use crate::policy::{Consensus, Policy, set_of};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;
use std::hint::select_unpredictable;

type Scores = EnumMap<Engine, Score>;

/// What follows from who answered, whatever they said.
pub(crate) struct Attendance {
    /// The effective tier.
    pub tier: Tier,
    pub counted: EnumSet<Engine>,
    pub flags: EnumSet<Flag>,
    pub reasons: EnumSet<Reason>,
    /// How far the tier's threshold falls.
    pub discount: Score,
    pub blocked: bool,
}

pub(crate) struct Answers {
    pub tier: Tier,
    pub panel: Panel,
    pub flags: EnumSet<Flag>,
    pub reasons: EnumSet<Reason>,
    pub discount: Score,
    pub blocked: bool,
    /// `None` if no engine that counts has answered.
    pub joint: Option<Joint>,
}

pub(crate) struct Joint {
    pub primary: Engine,
    pub consensus: Score,
}

#[inline]
pub(crate) fn consult(policy: &Policy, tier: Tier, case: &Case) -> Answers {
    let (replies, retried) = replies(policy, tier, case);
    let answered = set_of(replies.iter().map(|(engine, reply)| (engine, reply.is_some())));
    let scores = replies.map(|_, reply| reply.unwrap_or_default());
    let asked = policy.tiers[tier].engines.set();
    let Attendance { tier, counted, flags, reasons, discount, blocked } = attendance(policy, tier, answered);

    let dissenters = dissenters(policy, &scores, counted);
    let roster = &policy.tiers[tier].engines;
    let joint = roster.order().iter().find(|engine| counted.contains(**engine)).map(|primary| Joint {
        primary: *primary,
        consensus: consensus(&policy.consensus, tier, &scores, counted, dissenters.len()),
    });
    let lacking = consensus_required(policy, tier, case.origin.risk())
        & !consensus_met(&policy.consensus, tier, counted, counted - dissenters);
    Answers {
        tier,
        panel: Panel { asked: asked | roster.set(), counted, dissenters },
        flags: flags | set_of([(Flag::Retried, retried)]),
        reasons: reasons | set_of([(Reason::NoConsensus, lacking)]),
        discount,
        blocked,
        joint,
    }
}

/// E1: the attempt that counts for each engine, and whether any was a retry.
#[inline]
pub(crate) fn replies(policy: &Policy, tier: Tier, case: &Case) -> (EnumMap<Engine, Option<Score>>, bool) {
    let failed = set_of(case.engines.iter().map(|(engine, reply)| (engine, reply.is_none())));
    let retries = (tier == Tier::Lite)
        & policy.consensus.lite_retry
        & !failed.is_disjoint(policy.tiers[tier].engines.set());
    if retries {
        (case.engines.map(|engine, first| first.or(case.retries[engine])), true)
    } else {
        (case.engines, false)
    }
}

/// E2 to E4, X1 and X2.
#[inline]
pub(crate) fn attendance(policy: &Policy, tier: Tier, answered: EnumSet<Engine>) -> Attendance {
    let roster = &policy.tiers[tier].engines;
    let (counted, failed) = (roster.set() & answered, roster.set() - answered);
    let reasons =
        set_of([(Reason::EngineFailed, policy.hardening.review_engine_failure & !failed.is_empty())]);
    let mut found =
        Attendance { tier, counted, flags: EnumSet::empty(), reasons, discount: Score::ZERO, blocked: false };
    if (tier == Tier::Full) & (counted.len() < policy.consensus.full_answers_min) {
        let mut fallen = fall_to_one(policy, answered);
        fallen.reasons |= reasons;
        return fallen;
    }
    let primary_failed = failed.contains(roster.primary());
    let unverified = (tier == Tier::One) & !(failed - roster.primary()).is_empty();
    found.flags = set_of([
        (Flag::Degraded, primary_failed & (Tier::One | Tier::Full).contains(tier)),
        (Flag::Unverified, unverified),
        (Flag::Reweighted, !failed.is_empty() & (tier >= Tier::Full)),
    ]);
    found.reasons |= set_of([(Reason::Unverified, unverified)]);
    found.discount = select_unpredictable(
        primary_failed & (tier == Tier::Full),
        policy.consensus.degraded_discount,
        Score::ZERO,
    );
    found.blocked = (tier == Tier::Hive) & (counted.len() < policy.consensus.hive_answers_min);
    found
}

#[cold]
fn fall_to_one(policy: &Policy, answered: EnumSet<Engine>) -> Attendance {
    let mut fallen = attendance(policy, Tier::One, answered);
    fallen.flags |= Flag::Downgraded;
    fallen.reasons |= set_of([(Reason::Downgraded, policy.hardening.review_downgrade)]);
    fallen
}

/// E5: the score from which dissent is measured. That is the upper median, or 1 under X5.
#[inline]
pub(crate) fn dissent_anchor(policy: &Policy, scores: &Scores, counted: EnumSet<Engine>) -> Score {
    let mut sorted = scores
        .map(|engine, score| select_unpredictable(counted.contains(engine), score, Score::ONE))
        .into_array();
    // A sorting network for five values, which has no branches.
    for (a, b) in [(0, 3), (1, 4), (0, 2), (1, 3), (0, 1), (2, 4), (1, 2), (3, 4), (2, 3)] {
        (sorted[a], sorted[b]) = (sorted[a].min(sorted[b]), sorted[a].max(sorted[b]));
    }
    if policy.hardening.absolute_dissent { Score::ONE } else { sorted[counted.len() / 2] }
}

/// E5.
#[inline]
fn dissenters(policy: &Policy, scores: &Scores, counted: EnumSet<Engine>) -> EnumSet<Engine> {
    let anchor = dissent_anchor(policy, scores, counted);
    counted
        & set_of(
            scores
                .iter()
                .map(|(engine, score)| (engine, score.distance(anchor) > policy.consensus.dissent_gap)),
        )
}

/// E0, evaluated exactly and floored once.
#[inline]
fn consensus(
    rules: &Consensus,
    tier: Tier,
    scores: &Scores,
    counted: EnumSet<Engine>,
    dissenters: usize,
) -> Score {
    let (mut sum, mut least, mut weighted, mut weights) = (0, Score::SCALE, 0, 0);
    for (engine, score) in scores {
        let counts = u64::from(counted.contains(engine));
        sum += counts * score.nanos();
        least = least.min(score.nanos() + (1 - counts) * Score::SCALE);
        weighted += counts * rules.weights[engine].nanos() * score.nanos();
        weights += counts * rules.weights[engine].nanos();
    }
    let (count, share) = (counted.len() as u64, rules.hive_min_share.nanos());
    let mean = (sum, count, 0);
    let full = (weighted, weights, dissenters);
    let hive = (share * least * count + (Score::SCALE - share) * sum, Score::SCALE * count, 0);
    let (numerator, denominator, penalties) = [mean, mean, full, hive][tier as usize];
    // Engines that all weigh nothing score nothing.
    Score::from_nanos(numerator / denominator.max(1)).minus(rules.dissent_penalty.times(penalties))
}

/// E6.
#[inline]
pub(crate) fn consensus_required(policy: &Policy, tier: Tier, risk: Risk) -> bool {
    policy.tiers[tier].consensus_risks.contains(risk)
        & ((tier != Tier::Full) | policy.consensus.full_required)
}

/// E6.
#[inline]
pub(crate) fn consensus_met(
    rules: &Consensus,
    tier: Tier,
    counted: EnumSet<Engine>,
    agree: EnumSet<Engine>,
) -> bool {
    let classes = set_of(rules.classes.iter().map(|(engine, class)| (*class, agree.contains(engine))));
    let quorum = (agree.len() >= rules.hive_agree_min) & (classes.len() >= rules.hive_classes_min);
    let majority = (counted.len() >= rules.answers_min) & (2 * agree.len() > counted.len());
    select_unpredictable(tier == Tier::Hive, quorum, majority)
}
