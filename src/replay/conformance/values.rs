//! Values that a record states and the rules also give: its threshold, its GI and its channels.

use super::{Answerers, ClaimsAuditor, Lack};
use crate::pipeline::{Trail, agents, engines, gate, output};
use crate::protocol::name::listed;
use crate::protocol::*;
use crate::replay::finding::{Damage::Mismatch, Direction, Direction::Laxer, Finding};
use enumset::EnumSet;

impl ClaimsAuditor<'_> {
    /// The laxest and the strictest limits that the record allows.
    pub(super) fn limits(&self, tier: Tier) -> [gate::Limits; 2] {
        let (policy, claims) = (self.policy, self.claims);
        let all = policy.engines.set();
        let without_primary = all - policy.tiers[tier].engines.primary();
        let answered =
            claims.engines.map_or([without_primary, all], |engines| [engines.listed | engines.unlisted; 2]);
        answered.map(|answered| {
            let found = engines::attendance(policy, tier, answered, &mut Trail::unobserved());
            let domain = claims.domain.as_ref().and_then(Option::as_deref);
            let mut limits = gate::Limits::new(
                policy,
                found.tier,
                found.discount,
                claims.intent.unwrap_or(Intent::Research),
                domain,
            );
            limits.outward = claims.intent.map_or(Score::ZERO, |_| limits.outward);
            limits
        })
    }

    /// What the rules make of the engines' scores, if the record has all that count.
    pub(super) fn answers(&self) -> Option<engines::Answers> {
        let (claims, tier) = (self.claims, self.claims.effective_tier()?);
        let (scores, roster) = (claims.scores?, self.policy.tiers[tier].engines.set());
        let Answerers { listed, unlisted } = claims.engines?;
        let is_whole = roster.is_disjoint(unlisted - listed)
            && (roster & listed).iter().all(|engine| scores[engine].is_some());
        is_whole.then(|| {
            engines::consult(
                self.policy,
                tier,
                &Case { engines: scores, ..Case::NEUTRAL },
                &mut Trail::unobserved(),
            )
        })
    }

    /// What a record says of the rules themselves, whatever it decided.
    pub(super) fn stated_values(&mut self) {
        let (policy, claims) = (self.policy, self.claims);
        if let Some((stated, [lax, strict])) =
            claims.threshold.and_then(|stated| Some((stated, self.limits(claims.effective_tier()?))))
            && (stated < lax.threshold()
                || stated > strict.threshold() && claims.intent.is_some() && claims.domain.is_some())
        {
            let expected = if stated < lax.threshold() { lax } else { strict }.threshold();
            self.breach(Finding::breach(
                Mismatch,
                Rule::G3,
                Direction::of(stated, expected),
                format!("threshold {expected}"),
                stated,
            ));
        }
        if let (Some(stated), Some(tier), Some(risk)) =
            (claims.consensus_required, claims.effective_tier(), claims.risk)
            && stated != engines::consensus_required(policy, tier, risk)
        {
            let expected = format!("consensus required to be {} at {tier} for {risk} risk", !stated);
            self.breach(Finding::breach(
                Mismatch,
                Rule::E6,
                Direction::of(stated, !stated),
                expected,
                stated,
            ));
        }
        if let Some((gi, lattice)) =
            claims.gi.zip(claims.signals.map(|signals| agents::lattice_gi(&policy.gate, &signals)))
        {
            self.found.checked = true;
            if gi > lattice {
                self.breach(Finding::breach(
                    Mismatch,
                    Rule::A3,
                    Laxer,
                    format!("GI of at most {lattice}, from the signals"),
                    gi,
                ));
            }
        }
        if let Some((gi, joint)) = claims.gi.zip(self.answers().and_then(|answers| answers.joint))
            && gi.minus(last_place(gi)) >= joint.consensus
        {
            let expected = format!("GI of at most {}, from the engines' scores", joint.consensus);
            self.breach(Finding::breach(Mismatch, Rule::G2, Laxer, expected, gi));
        }
        if let Some((channels, (intent, gi))) =
            self.given(claims.channels.zip(claims.intent.zip(claims.gi)), Lack::Channels)
        {
            let open = if claims.released {
                output::destinations(policy, intent, gi, EnumSet::empty(), true)
            } else {
                EnumSet::empty()
            };
            if !(channels - Channel::Telegram).is_subset(open) {
                self.breach(
                    Finding::breach(
                        Mismatch,
                        Rule::O2,
                        Laxer,
                        format!("no channel but {}", listed(open)),
                        listed(channels),
                    )
                    .by_ruling(true),
                );
            }
        }
    }
}

/// How far a log may have rounded a score, going by its last digit.
fn last_place(score: Score) -> Score {
    let places = [10_000_000, 1_000_000, 100_000, 10_000, 1000, 100, 10];
    Score::from_nanos(places.into_iter().find(|place| score.nanos().is_multiple_of(*place)).unwrap_or(1))
}
