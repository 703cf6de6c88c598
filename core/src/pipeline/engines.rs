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
    let (mut replies, mut answered) = (&case.engines, those_that_answered(&case.engines));
    let after_retry;
    if retries(policy, tier, answered) {
        trail.flag_if(true, Flag::Retried);
        trail.remark_if(true, Remark::Retried);
        after_retry = self::replies(policy, tier, case).0;
        (replies, answered) = (&after_retry, those_that_answered(&after_retry));
    }

    let attendance = attendance(policy, tier, answered, trail);
    let Attendance { tier, asked, counted, .. } = attendance;
    let roster = policy.tiers[tier].engines.order();
    let Some(primary) = roster.iter().copied().find(|engine| counted.contains(*engine)) else {
        return Answers { attendance, panel: Panel { asked, ..Panel::default() }, joint: None };
    };
    trail.used_if(true, Rule::E0);

    let sums = AnswerSums::of(&policy.consensus, replies, counted);
    let dissenters = dissenters(policy, replies, counted, &sums, trail);
    let agree = counted - dissenters;
    let is_lacking = consensus_required(policy, tier, case.origin.risk())
        && !consensus_met(&policy.consensus, tier, counted, agree);
    trail.hold_if(is_lacking, Cause::NoConsensus { tier, agree: agree.len(), answered: counted.len() });

    let joint = Joint { primary, consensus: sums.consensus(&policy.consensus, tier, dissenters) };
    Answers { attendance, panel: Panel { asked, counted, dissenters }, joint: Some(joint) }
}

#[inline(always)]
pub fn those_that_answered(replies: &Replies) -> EnumSet<Engine> {
    engines_where(replies, Option::is_some)
}

/// As a sum of bits, this compiles to one comparison of all the engines.
#[inline(always)]
fn engines_where(replies: &Replies, holds: impl Fn(&Option<Score>) -> bool) -> EnumSet<Engine> {
    let bits = replies.values().enumerate().map(|(place, reply)| u8::from(holds(reply)) << place);
    EnumSet::from_u8_truncated(bits.fold(0, |all, bit| all | bit))
}

/// E1.
#[inline(always)]
fn retries(policy: &Rulebook, tier: Tier, answered: EnumSet<Engine>) -> bool {
    !policy.tiers[tier].engines.set().is_subset(answered) && tier == Tier::Lite && policy.consensus.lite_retry
}

/// E1: the attempt that counts for each engine, and whether any was a retry.
pub fn replies(policy: &Rulebook, tier: Tier, case: &Case) -> (Replies, bool) {
    if retries(policy, tier, those_that_answered(&case.engines)) {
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
    sums: &AnswerSums,
    trail: &mut Trail<impl Observer>,
) -> EnumSet<Engine> {
    let (gap, is_absolute) = (policy.consensus.dissent_gap, policy.hardening.absolute_dissent);
    // Answers that lie within the gap of each other lie within it of their median.
    if sums.most.minus(sums.least) <= gap && !is_absolute {
        return EnumSet::empty();
    }
    let anchor = if is_absolute { Score::ONE } else { upper_median(replies, counted) };
    let is_far = |reply: &Option<Score>| reply.unwrap_or_default().distance(anchor) > gap;
    let dissenters = counted & engines_where(replies, is_far);
    let is_notable = !dissenters.is_empty() && counted.len() > 1;
    trail.remark_if(is_notable, Remark::Dissent { dissenters, scores: *replies, anchor });
    dissenters
}

/// The highest score that has at most half of the scores under it. Counting vectorises, where a sort
/// would mispredict.
#[inline(always)]
fn upper_median(replies: &Replies, counted: EnumSet<Engine>) -> Score {
    let mut scores = [i32::MAX; Engine::MOST];
    for engine in counted {
        scores[engine.index()] = replies[engine].unwrap_or_default().nanos() as i32;
    }
    let mut under = [0; Engine::MOST];
    for other in scores {
        under = std::array::from_fn(|place| under[place] + i32::from(other < scores[place]));
    }
    let half = counted.len() as i32 / 2;
    let candidates: [i32; Engine::MOST] =
        std::array::from_fn(|place| scores[place] * i32::from(under[place] <= half));
    Score::from_nanos(candidates.into_iter().fold(0, i32::max) as u64)
}

/// The answers that count, in sum. There is at least one.
struct AnswerSums {
    count: u64,
    sum: u64,
    weighted: u64,
    weights: u64,
    least: Score,
    most: Score,
}

impl AnswerSums {
    #[inline(always)]
    fn of(rules: &Consensus, replies: &Replies, counted: EnumSet<Engine>) -> Self {
        let count = counted.len() as u64;
        let mut all = Self { count, sum: 0, weighted: 0, weights: 0, least: Score::ONE, most: Score::ZERO };
        let weights = rules.weights.by_place();
        for engine in counted {
            let (score, weight) = (replies[engine].unwrap_or_default(), weights[engine.index()].nanos());
            all.sum += score.nanos();
            all.weighted += weight * score.nanos();
            all.weights += weight;
            (all.least, all.most) = (all.least.min(score), all.most.max(score));
        }
        all
    }

    /// E0, evaluated exactly and floored once.
    #[inline(always)]
    fn consensus(&self, rules: &Consensus, tier: Tier, dissenters: EnumSet<Engine>) -> Score {
        let (count, share) = (self.count, rules.hive_min_share.nanos());
        match tier {
            Tier::Lite | Tier::One => Score::from_nanos(self.sum / count),
            // Engines that all weigh nothing score nothing.
            Tier::Full => Score::from_nanos(self.weighted / self.weights.max(1))
                .minus(rules.dissent_penalty.times(dissenters.len())),
            Tier::Hive => Score::from_nanos(
                (share * self.least.nanos() * count + (Score::SCALE - share) * self.sum)
                    / (Score::SCALE * count),
            ),
        }
    }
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
    if tier == Tier::Hive {
        agree.len() >= rules.hive_agree_min && rules.classes.count(agree) >= rules.hive_classes_min
    } else {
        counted.len() >= rules.answers_min && 2 * agree.len() > counted.len()
    }
}
