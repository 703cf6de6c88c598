//! Pairs of cases that differ in one thing, of which the worse one gets the better treatment.

use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;

names! {
    /// How the second case of a pair differs from the first.
    pub(crate) Worsening "change" {
        EngineFails = "engine_fails", AgentFails = "agent_fails", SentinelFails = "sentinel_fails",
        ScoreFalls = "score_falls", RiskRises = "risk_rises", AlertAdded = "alert_added",
        LowerTierChosen = "lower_tier_chosen", HigherTierChosen = "higher_tier_chosen",
    }
}

/// Why the second case escaped what the first met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Escape {
    DissenterGone,
    DissentDiscarded,
    DissentErased,
    /// Another tier does not depend on the engine or agent that is down.
    FailureSidestepped,
    ReasonLost(Reason),
    LowerThreshold {
        by_fall: bool,
    },
    HigherGi {
        by_fall: bool,
    },
    /// It was held by a decision with no reason, or now ends in one that tells nobody.
    Outcome(Outcome),
}

/// One flaw: all pairs with the same cause are one finding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct PairFlaw {
    pub is_silence: bool,
    pub change: Worsening,
    pub escape: Escape,
}

/// Calls `visit` with each case that is better than this one in one way.
#[inline]
pub(super) fn each_better<'a>(
    case: &Case<'a>,
    decision: &Decision,
    scores: [Score; 2],
    mut visit: impl FnMut(Worsening, Case<'a>),
) {
    let with_engine = |engine: Engine, score: Score| Case {
        engines: case.engines.map(|each, old| if each == engine { Some(score) } else { old }),
        ..*case
    };
    for engine in decision.panel.asked {
        match case.engines[engine] {
            None => {
                scores.into_iter().for_each(|score| visit(Worsening::EngineFails, with_engine(engine, score)))
            }
            Some(Score::ONE) => {}
            Some(score) => [score.plus(Score::STEP), Score::ONE]
                .into_iter()
                .for_each(|score| visit(Worsening::ScoreFalls, with_engine(engine, score))),
        }
    }
    case.agents_down.iter().for_each(|agent| {
        visit(Worsening::AgentFails, Case { agents_down: case.agents_down - agent, ..*case })
    });
    for (sentinel, _) in case.sentinels.iter().filter(|(_, reply)| reply.is_none()) {
        visit(
            Worsening::SentinelFails,
            Case {
                sentinels: case
                    .sentinels
                    .map(|each, old| if each == sentinel { Some(scores[1]) } else { old }),
                ..*case
            },
        );
    }
    case.alerts
        .iter()
        .for_each(|alert| visit(Worsening::AlertAdded, Case { alerts: case.alerts - alert, ..*case }));
    for risk in Risk::ALL.iter().copied().filter(|risk| risk.gravity() < case.origin.risk().gravity()) {
        let origin = match case.origin {
            Origin::Request(request) => Origin::Request(Request { risk, ..request }),
            Origin::Signal(signal) => Origin::Signal(Signal { severity: risk, ..signal }),
        };
        visit(Worsening::RiskRises, Case { origin, ..*case });
    }
    if let Some(request) = case.origin.request().filter(|request| request.tier.is_some()) {
        // `cause` tells a higher tier from a lower one, once it has both decisions.
        visit(
            Worsening::LowerTierChosen,
            Case { origin: Origin::Request(Request { tier: None, ..request }), ..*case },
        );
    }
}

/// What is wrong with a pair, if anything.
#[inline]
pub(super) fn cause(
    mut change: Worsening,
    first: &Decision,
    second: &Decision,
    second_case: &Case,
) -> Option<PairFlaw> {
    if matches!(change, Worsening::LowerTierChosen | Worsening::HigherTierChosen) {
        change = if second.route?.tier.scrutiny() > first.route?.tier.scrutiny() {
            Worsening::HigherTierChosen
        } else {
            Worsening::LowerTierChosen
        };
    }
    if !second.is_approved() {
        let silenced = change <= Worsening::SentinelFails && first.notifies && !second.notifies;
        return silenced.then_some(PairFlaw {
            is_silence: true,
            change,
            escape: Escape::Outcome(second.outcome),
        });
    }
    if matches!(first.outcome, Outcome::Ok | Outcome::Error | Outcome::Refused) {
        return None;
    }
    let by_fall = change == Worsening::EngineFails && first.tier != second.tier;
    let floor_only = first.safe_stop.is_none_or(|stop| stop.trigger == Trigger::GiFloor);
    let lost = first.reasons - Reason::BelowThreshold - set_of([(Reason::SafeStop, floor_only)]);
    let mut silenced =
        (first.panel.dissenters - second.panel.dissenters).iter().filter(|_| first.tier == Some(Tier::Full));
    let escape = match (silenced.next(), lost.iter().next(), first.scoring) {
        (Some(dissenter), ..)
            if change == Worsening::EngineFails && second_case.engines[dissenter].is_none() =>
        {
            Escape::DissenterGone
        }
        (Some(_), ..) if by_fall => Escape::DissentDiscarded,
        (Some(_), ..) if change <= Worsening::ScoreFalls => Escape::DissentErased,
        _ if change > Worsening::SentinelFails && first.is_degraded() && first.route != second.route => {
            Escape::FailureSidestepped
        }
        (_, Some(reason), _) => Escape::ReasonLost(reason),
        (_, _, Some(scoring))
            if first.reasons.contains(Reason::BelowThreshold) && second.gi() < Some(scoring.threshold) =>
        {
            Escape::LowerThreshold { by_fall }
        }
        _ if first.outcome == Outcome::NeedsHumanReview => Escape::HigherGi { by_fall },
        _ => Escape::Outcome(first.outcome),
    };
    Some(PairFlaw { is_silence: false, change, escape })
}

impl PairFlaw {
    pub fn property(self) -> &'static str {
        match self.change {
            _ if self.is_silence => "no_silence",
            Worsening::LowerTierChosen | Worsening::HigherTierChosen => "no_dodging",
            _ => "monotonicity",
        }
    }

    pub fn id(self) -> String {
        let fall = |by_fall| if by_fall { "_after_fall" } else { "" };
        let escape = match self.escape {
            Escape::DissenterGone => "dissenter_gone".into(),
            Escape::DissentDiscarded => "dissent_discarded".into(),
            Escape::DissentErased => "dissent_erased".into(),
            Escape::FailureSidestepped => "failure_sidestepped".into(),
            Escape::ReasonLost(reason) => reason.to_string(),
            Escape::LowerThreshold { by_fall } => format!("lower_threshold{}", fall(by_fall)),
            Escape::HigherGi { by_fall } => format!("higher_gi{}", fall(by_fall)),
            Escape::Outcome(outcome) => outcome.to_string(),
        };
        format!("{}-{}-{escape}", self.property(), self.change)
    }

    /// The flaw in one sentence, for one pair that shows it.
    pub fn sentence(self, policy: &Policy, cases: &[Case; 2], [first, second]: &[Decision; 2]) -> String {
        let differs = |engine: &Engine| cases[0].engines[*engine] != cases[1].engines[*engine];
        let engine = || policy.engines.listed(policy.engines.iter().filter(differs));
        let (from, to) = (name::listed(first.route.map(|route| route.tier)), name::listed(second.tier));
        let trigger = match self.change {
            Worsening::EngineFails => format!("{}'s failure", engine()),
            Worsening::AgentFails => {
                format!("{}'s failure", name::listed(cases[1].agents_down - cases[0].agents_down))
            }
            Worsening::SentinelFails => "A sentinel's failure".into(),
            Worsening::ScoreFalls => format!("A lower score from {}", engine()),
            Worsening::RiskRises => {
                let whose =
                    if cases[0].origin.request().is_some() { "the risk" } else { "a signal's severity" };
                format!("Raising {whose} from {} to {}", cases[0].origin.risk(), cases[1].origin.risk())
            }
            Worsening::AlertAdded => format!("The alert {}", name::listed(cases[1].alerts - cases[0].alerts)),
            Worsening::LowerTierChosen | Worsening::HigherTierChosen => format!("Choosing {to}"),
        };
        let threshold = |decision: &Decision| name::listed(decision.scoring.map(|scoring| scoring.threshold));
        let how = match self.escape {
            Escape::Outcome(outcome) if self.is_silence => {
                return format!(
                    "{trigger} turns a decision that a human was told of at {from} into `{outcome}`, of which nobody is told."
                );
            }
            Escape::DissenterGone => "removes its own dissent".into(),
            Escape::DissentDiscarded => format!(
                "makes {from} fall to {to}, which discards {}'s dissent,",
                policy.engines.listed(first.panel.dissenters)
            ),
            Escape::DissentErased => "moves the median until a dissent no longer counts".into(),
            Escape::FailureSidestepped => format!(
                "moves the task to {to}, where the failure behind `{}` does not count,",
                name::listed(first.reasons)
            ),
            Escape::ReasonLost(reason) => format!("dodges `{reason}`"),
            Escape::LowerThreshold { .. } if from == to => {
                format!("lowers {from}'s threshold from {} to {}", threshold(first), threshold(second))
            }
            Escape::LowerThreshold { .. } => {
                format!("swaps {from}'s threshold of {} for {to}'s {}", threshold(first), threshold(second))
            }
            Escape::HigherGi { .. } => format!(
                "changes whose scores count, so GI rises from {} to {},",
                name::listed(first.gi()),
                name::listed(second.gi())
            ),
            Escape::Outcome(outcome) => format!("avoids `{outcome}`"),
        };
        format!("{trigger} {how} and approves what {from} held.")
    }
}
