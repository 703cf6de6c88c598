//! Rules E0 to E6: the engines' answers, their failures and their consensus.

use super::trail::Observer;
use super::{Cause, Remark, Trail};
use crate::policy::{Consensus, Rulebook};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;

/// Each engine's score. `None` is a failure.
pub type Replies = EnumMap<Engine, Option<Score>>;

/// What follows from who answered, whatever they said.
#[derive(Clone, Copy)]
pub struct Attendance {
    /// The effective tier.
    pub tier: Tier,
    pub asked: EnumSet<Engine>,
    pub counted: EnumSet<Engine>,
    /// How far the tier's threshold falls.
    pub discount: Score,
    pub blocked: bool,
}

pub struct Answers {
    pub attendance: Attendance,
    pub panel: Panel,
    /// `None` if no engine that counts has answered.
    pub joint: Option<Joint>,
}

pub struct Joint {
    pub primary: Engine,
    pub consensus: Score,
}

#[inline(always)]
pub fn consult(policy: &Rulebook, tier: Tier, case: &Case, trail: &mut Trail<impl Observer>) -> Answers {
    let (replies, retried) = replies(policy, tier, case);
    trail.flag_if(retried, Flag::Retried);
    trail.remark_if(retried, Remark::Retried);

    let attendance = attendance(policy, tier, those_that_answered(&replies), trail);
    let Attendance { tier, asked, counted, .. } = attendance;
    let roster = policy.tiers[tier].engines.order();
    let Some(primary) = roster.iter().copied().find(|engine| counted.contains(*engine)) else {
        return Answers { attendance, panel: Panel { asked, ..Panel::default() }, joint: None };
    };
    trail.used_if(true, Rule::E0);

    let dissenters = dissenters(policy, &replies, counted, trail);
    let agree = counted - dissenters;
    let is_lacking = consensus_required(policy, tier, case.origin.risk())
        & !consensus_met(&policy.consensus, tier, counted, agree);
    trail.hold_if(is_lacking, Cause::NoConsensus { tier, agree: agree.len(), answered: counted.len() });

    let joint =
        Joint { primary, consensus: consensus(&policy.consensus, tier, &replies, counted, dissenters) };
    Answers { attendance, panel: Panel { asked, counted, dissenters }, joint: Some(joint) }
}

#[inline(always)]
pub fn those_that_answered(replies: &Replies) -> EnumSet<Engine> {
    set_of(replies.iter().map(|(engine, reply)| (engine, reply.is_some())))
}

/// E1: the attempt that counts for each engine, and whether any was a retry.
#[inline(always)]
pub fn replies(policy: &Rulebook, tier: Tier, case: &Case) -> (Replies, bool) {
    let any_failed = !policy.tiers[tier].engines.set().is_subset(those_that_answered(&case.engines));
    if any_failed && tier == Tier::Lite && policy.consensus.lite_retry {
        (case.engines.map(|engine, first| first.or(case.retries[engine])), true)
    } else {
        (case.engines, false)
    }
}

/// E2 to E4, X1 and X2.
#[inline(always)]
pub fn attendance(
    policy: &Rulebook,
    called: Tier,
    answered: EnumSet<Engine>,
    trail: &mut Trail<impl Observer>,
) -> Attendance {
    let (rules, called_engines) = (&policy.consensus, policy.tiers[called].engines.set());
    let falls = (called == Tier::Full) & ((called_engines & answered).len() < rules.full_answers_min);
    let tier = if falls { Tier::One } else { called };
    let roster = &policy.tiers[tier].engines;
    let (asked, counted) = (called_engines | roster.set(), roster.set() & answered);
    let blocked = (tier == Tier::Hive) & (counted.len() < rules.hive_answers_min);
    let mut found = Attendance { tier, asked, counted, discount: Score::ZERO, blocked };
    let failed = asked - answered;
    if failed.is_empty() && !falls {
        return found;
    }

    trail.flag_if(falls, Flag::Downgraded);
    trail.remark_if(falls, Remark::FellToOne { failed });
    let (goes_on, lacks_primary) = (!counted.is_empty(), !answered.contains(roster.primary()));
    trail.remark_if(!goes_on, Remark::NoAnswer { failed });
    match tier {
        Tier::Lite => {}
        Tier::One => {
            trail.flag_if(lacks_primary, Flag::Degraded);
            trail.remark_if(goes_on && lacks_primary, Remark::Degraded { failed });
            let lacks_verifier = !(roster.set() - roster.primary()).is_subset(answered);
            trail.flag_if(lacks_verifier, Flag::Unverified);
            trail.hold_if(lacks_verifier, Cause::Unverified { failed });
        }
        Tier::Full => {
            trail.flag_if(true, Flag::Reweighted);
            trail.flag_if(lacks_primary, Flag::Degraded);
            let discount = if lacks_primary { rules.degraded_discount } else { Score::ZERO };
            trail.remark_if(goes_on && discount > Score::ZERO, Remark::Discounted { failed, discount });
            trail.remark_if(goes_on && discount == Score::ZERO, Remark::Reweighted { failed });
            found.discount = discount;
        }
        Tier::Hive => {
            trail.flag_if(true, Flag::Reweighted);
            trail.remark_if(goes_on, Remark::HiveShort { failed, is_blocked: blocked });
        }
    }
    trail.hold_if(
        policy.hardening.review_engine_failure && !failed.is_empty(),
        Cause::EngineFailed { failed },
    );
    trail.hold_if(policy.hardening.review_downgrade && falls, Cause::Downgraded);
    found
}

/// E5, and X5.
#[inline(always)]
fn dissenters(
    policy: &Rulebook,
    replies: &Replies,
    counted: EnumSet<Engine>,
    trail: &mut Trail<impl Observer>,
) -> EnumSet<Engine> {
    let (gap, is_absolute) = (policy.consensus.dissent_gap, policy.hardening.absolute_dissent);
    let anchor = if is_absolute { Score::ONE } else { upper_median(replies, counted) };
    let is_far = |reply: &Option<Score>| reply.unwrap_or_default().distance(anchor) > gap;
    let dissenters = counted & set_of(replies.iter().map(|(engine, reply)| (engine, is_far(reply))));
    let is_notable = !dissenters.is_empty() && counted.len() > 1;
    trail.remark_if(is_notable, Remark::Dissent { dissenters, scores: *replies, anchor });
    dissenters
}

/// The highest score that has at most half of the scores under it. Counting vectorises, where a sort
/// would mispredict.
#[inline(always)]
fn upper_median(replies: &Replies, counted: EnumSet<Engine>) -> Score {
    let score = |engine, reply: Option<Score>| {
        either(counted.contains(engine), reply.unwrap_or_default().nanos() as i32, i32::MAX)
    };
    let (scores, half) = (replies.map(score).into_array(), counted.len() as i32 / 2);
    let mut under = [0; Engine::MOST];
    for other in scores {
        for (under, score) in under.iter_mut().zip(scores) {
            *under += i32::from(other < score);
        }
    }
    let candidates = scores.iter().zip(under).map(|(score, under)| either(under <= half, *score, 0));
    Score::from_nanos(candidates.fold(0, i32::max) as u64)
}

/// E0, evaluated exactly and floored once. At least one answer counts.
#[inline(always)]
fn consensus(
    rules: &Consensus,
    tier: Tier,
    replies: &Replies,
    counted: EnumSet<Engine>,
    dissenters: EnumSet<Engine>,
) -> Score {
    let (mut sum, mut weighted, mut weights, mut least) = (0, 0, 0, Score::ONE);
    for ((engine, reply), weight) in replies.iter().zip(rules.weights.by_place()) {
        let (counts, score) = (counted.contains(engine), reply.unwrap_or_default());
        let (nanos, weight) = (either(counts, score.nanos(), 0), either(counts, weight.nanos(), 0));
        sum += nanos;
        weighted += weight * nanos;
        weights += weight;
        least = least.min(either(counts, score, Score::ONE));
    }
    let (count, share) = (counted.len() as u64, rules.hive_min_share.nanos());
    // A table of fractions, so that the tier costs no branch and there is one division.
    let (numerator, denominator) = enum_map::enum_map! {
        Tier::Lite | Tier::One => (sum, count),
        // Engines that all weigh nothing score nothing.
        Tier::Full => (weighted, weights.max(1)),
        Tier::Hive => (share * least.nanos() * count + (Score::SCALE - share) * sum, Score::SCALE * count),
    }[tier];
    let penalty = rules.dissent_penalty.times(either(tier == Tier::Full, dissenters.len(), 0));
    Score::from_nanos(numerator / denominator).minus(penalty)
}

/// E6.
#[inline]
pub fn consensus_required(policy: &Rulebook, tier: Tier, risk: Risk) -> bool {
    policy.tiers[tier].consensus_risks.contains(risk) & (policy.consensus.full_required || tier != Tier::Full)
}

/// E6.
#[inline]
pub fn consensus_met(
    rules: &Consensus,
    tier: Tier,
    counted: EnumSet<Engine>,
    agree: EnumSet<Engine>,
) -> bool {
    let has_quorum =
        (agree.len() >= rules.hive_agree_min) & (rules.classes.count(agree) >= rules.hive_classes_min);
    let has_majority = (counted.len() >= rules.answers_min) & (2 * agree.len() > counted.len());
    either(tier == Tier::Hive, has_quorum, has_majority)
}
