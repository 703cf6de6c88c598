//! Rules E0 to E6: the engines' answers, their failures and their consensus.

use crate::policy::{Consensus, Policy, set_of};
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::EnumSet;
use std::hint::select_unpredictable;

type Replies = EnumMap<Engine, Option<Score>>;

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

/// The answers that count, in sum.
struct Totals {
    count: usize,
    sum: u64,
    weighted: u64,
    weights: u64,
    least: Score,
    most: Score,
}

#[inline(always)]
pub(crate) fn consult(policy: &Policy, tier: Tier, case: &Case) -> Answers {
    let (rules, asked) = (&policy.consensus, policy.tiers[tier].engines.set());
    let (mut replies, mut answered, mut retried) = (&case.engines, those_that_answered(&case.engines), false);
    let after_retry;
    if !asked.is_subset(answered) {
        (after_retry, retried) = self::replies(policy, tier, case);
        (replies, answered) = (&after_retry, those_that_answered(&after_retry));
    }
    let Attendance { tier, counted, flags, reasons, discount, blocked } = attendance(policy, tier, answered);

    let (roster, totals) = (&policy.tiers[tier].engines, Totals::of(rules, replies, counted));
    // Answers that lie within the gap of each other lie within it of their median.
    let all_agree =
        totals.most.minus(totals.least) <= rules.dissent_gap && !policy.hardening.absolute_dissent;
    let dissenters = if all_agree { EnumSet::empty() } else { dissenters(policy, replies, counted) };
    let primary = roster.order().iter().copied().find(|engine| counted.contains(*engine));
    let lacking = consensus_required(policy, tier, case.origin.risk())
        && !consensus_met(rules, tier, counted, counted - dissenters);
    Answers {
        tier,
        panel: Panel { asked: asked | roster.set(), counted, dissenters },
        flags: flags | set_of([(Flag::Retried, retried)]),
        reasons: reasons | set_of([(Reason::NoConsensus, lacking)]),
        discount,
        blocked,
        joint: primary.map(|primary| Joint { primary, consensus: totals.consensus(rules, tier, dissenters) }),
    }
}

#[inline(always)]
pub(crate) fn those_that_answered(replies: &Replies) -> EnumSet<Engine> {
    set_of(replies.iter().map(|(engine, reply)| (engine, reply.is_some())))
}

/// E1: the attempt that counts for each engine, and whether any was a retry.
#[inline]
pub(crate) fn replies(policy: &Policy, tier: Tier, case: &Case) -> (Replies, bool) {
    let any_failed = !policy.tiers[tier].engines.set().is_subset(those_that_answered(&case.engines));
    if tier == Tier::Lite && policy.consensus.lite_retry && any_failed {
        (case.engines.map(|engine, first| first.or(case.retries[engine])), true)
    } else {
        (case.engines, false)
    }
}

/// E2 to E4, X1 and X2.
#[inline(always)]
pub(crate) fn attendance(policy: &Policy, tier: Tier, answered: EnumSet<Engine>) -> Attendance {
    let (roster, rules) = (&policy.tiers[tier].engines, &policy.consensus);
    let (counted, failed) = (roster.set() & answered, roster.set() - answered);
    let mut found = Attendance {
        tier,
        counted,
        flags: EnumSet::empty(),
        reasons: EnumSet::empty(),
        discount: Score::ZERO,
        blocked: false,
    };
    if tier == Tier::Full && counted.len() < rules.full_answers_min {
        found = fall_to_one(policy, answered);
    } else if !failed.is_empty() {
        let primary_failed = failed.contains(roster.primary());
        let unverified = tier == Tier::One && !(failed - roster.primary()).is_empty();
        found.flags = set_of([
            (Flag::Degraded, primary_failed && matches!(tier, Tier::One | Tier::Full)),
            (Flag::Unverified, unverified),
            (Flag::Reweighted, tier >= Tier::Full),
        ]);
        found.reasons = set_of([(Reason::Unverified, unverified)]);
        if primary_failed && tier == Tier::Full {
            found.discount = rules.degraded_discount;
        }
    }
    if policy.hardening.review_engine_failure && !failed.is_empty() {
        found.reasons |= Reason::EngineFailed;
    }
    found.blocked = tier == Tier::Hive && counted.len() < rules.hive_answers_min;
    found
}

#[cold]
#[inline(never)]
fn fall_to_one(policy: &Policy, answered: EnumSet<Engine>) -> Attendance {
    let mut fallen = attendance(policy, Tier::One, answered);
    fallen.flags |= Flag::Downgraded;
    fallen.reasons |= set_of([(Reason::Downgraded, policy.hardening.review_downgrade)]);
    fallen
}

/// E5: the score from which dissent is measured. That is the upper median, or 1 under X5.
#[inline(always)]
pub(crate) fn dissent_anchor(policy: &Policy, replies: &Replies, counted: EnumSet<Engine>) -> Score {
    let mut sorted = replies
        .map(|engine, reply| {
            select_unpredictable(counted.contains(engine), reply.unwrap_or_default(), Score::ONE)
        })
        .into_array();
    // A sorting network for five values, which has no branches.
    for (a, b) in [(0, 3), (1, 4), (0, 2), (1, 3), (0, 1), (2, 4), (1, 2), (3, 4), (2, 3)] {
        (sorted[a], sorted[b]) = (sorted[a].min(sorted[b]), sorted[a].max(sorted[b]));
    }
    if policy.hardening.absolute_dissent { Score::ONE } else { sorted[counted.len() / 2] }
}

/// E5.
#[inline(always)]
fn dissenters(policy: &Policy, replies: &Replies, counted: EnumSet<Engine>) -> EnumSet<Engine> {
    let anchor = dissent_anchor(policy, replies, counted);
    let dissents =
        |engine| replies[engine].unwrap_or_default().distance(anchor) > policy.consensus.dissent_gap;
    counted & set_of(Engine::ALL.iter().map(|engine| (*engine, dissents(*engine))))
}

impl Totals {
    #[inline(always)]
    fn of(rules: &Consensus, replies: &Replies, counted: EnumSet<Engine>) -> Self {
        let mut all =
            Self { count: 0, sum: 0, weighted: 0, weights: 0, least: Score::ONE, most: Score::ZERO };
        for engine in counted {
            let (score, weight) = (replies[engine].unwrap_or_default(), rules.weights[engine].nanos());
            all.count += 1;
            all.sum += score.nanos();
            all.weighted += weight * score.nanos();
            all.weights += weight;
            (all.least, all.most) = (all.least.min(score), all.most.max(score));
        }
        all
    }

    /// E0, evaluated exactly and floored once. At least one answer counts.
    #[inline(always)]
    fn consensus(&self, rules: &Consensus, tier: Tier, dissenters: EnumSet<Engine>) -> Score {
        let (count, share) = (self.count as u64, rules.hive_min_share.nanos());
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
    if tier != Tier::Hive {
        return counted.len() >= rules.answers_min && 2 * agree.len() > counted.len();
    }
    let classes: EnumSet<Class> = agree.iter().map(|engine| rules.classes[engine]).collect();
    agree.len() >= rules.hive_agree_min && classes.len() >= rules.hive_classes_min
}
