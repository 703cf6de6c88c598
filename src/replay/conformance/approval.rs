//! Everything that should have kept a decision from being approved with no human.

use super::{ClaimsAuditor, Lack};
use crate::pipeline::{Trail, engines, gate, integrity, review, safe_stop};
use crate::protocol::*;
use crate::replay::finding::{Damage::Mismatch, Direction::Laxer, Finding};
use enumset::EnumSet;

const UNREVIEWED: &str = "approved with no human";

/// What several reasons follow from.
struct Grounds {
    /// The reasons that follow from who answered.
    absences: EnumSet<Reason>,
    /// The laxest limits that the record allows, and the reasons that its GI gives under them.
    gate: Option<(gate::Limits, EnumSet<Reason>)>,
}

impl ClaimsAuditor<'_> {
    pub(super) fn approval(&mut self) {
        let grounds = Grounds { absences: self.attendance().unwrap_or_default(), gate: self.gate() };
        if let Some(mii) = self.claims.mii.filter(|mii| self.band(*mii) == Band::Halt) {
            let expected = format!("a halt, as MII is {mii}");
            self.breach(Finding::breach(Outcome::Halted, Rule::M5, Laxer, expected, UNREVIEWED));
        }
        for &reason in Reason::ALL {
            if let Some(because) = self.why(reason, &grounds) {
                let by_kind = reason == Reason::Critical && self.claims.risk != Some(Risk::Critical);
                let expected = format!("review, as {because}");
                self.breach(
                    Finding::breach(reason, reason.rule(), Laxer, expected, UNREVIEWED).by_ruling(by_kind),
                );
            }
        }
    }

    /// Why the record's own facts give this reason, if they do. There is no catch-all arm, so a new
    /// reason does not compile until it is audited here or listed as unchecked.
    fn why(&mut self, reason: Reason, grounds: &Grounds) -> Option<String> {
        let (policy, claims) = (self.policy, self.claims);
        let fall = claims.routed.zip(claims.tier);
        match reason {
            // Routing is audited for every record, approved or not.
            Reason::TierNotAllowed => None,
            Reason::Arbitration => {
                let mii = self.given(claims.mii, Lack::Integrity)?;
                (self.band(mii) == Band::Arbitration).then(|| format!("MII {mii} calls for arbitration"))
            }
            Reason::TooFewAgents => {
                self.found.lacks |= Lack::Agents;
                let (routed, tier) = fall?;
                (tier == Tier::Lite && routed != tier)
                    .then(|| format!("only a lack of agents takes {routed} down to LITE"))
            }
            Reason::ZeusEscalation => self.given(None, Lack::Agents),
            Reason::Sentinel => self.given(None, Lack::Sentinels),
            Reason::Unverified | Reason::EngineFailed => {
                let answered = claims.engines.filter(|_| grounds.absences.contains(reason))?.listed;
                Some(format!("only {} answered", policy.engines.listed(answered)))
            }
            Reason::Downgraded => (fall? == (Tier::Full, Tier::One) && policy.hardening.review_downgrade)
                .then(|| "it fell from FULL to ONE".into()),
            Reason::NoConsensus => self.lacked_consensus(),
            Reason::BelowThreshold => {
                let (limits, _) = grounds.gate.as_ref().filter(|(_, reasons)| reasons.contains(reason))?;
                Some(format!("GI {} is under the threshold {}", claims.gi?, limits.threshold()))
            }
            Reason::ReviewAll => {
                let tier = claims.effective_tier()?;
                let [lax, _] = self.limits(tier);
                lax.reasons(Score::ONE)
                    .contains(reason)
                    .then(|| format!("the policy reviews everything at {tier}"))
            }
            Reason::SafeStop => {
                self.found.lacks |= Lack::SafeStop;
                if claims.safe_stopped == Some(true) {
                    return Some("a safe-stop was triggered".into());
                }
                // A GI that is under the threshold too has its finding already.
                let gi = claims
                    .gi
                    .filter(|_| grounds.gate.as_ref().is_some_and(|(_, reasons)| reasons.is_empty()))?;
                safe_stop::under_floor(&policy.safe_stop, gi)
                    .then(|| format!("GI {gi} is under the floor {}", policy.safe_stop.gi_floor))
            }
            Reason::Critical => {
                self.given(claims.kind.and(claims.risk).and(claims.routed), Lack::Risk);
                let holds = review::is_critical(claims.kind, claims.risk)
                    && review::reviews_critical(policy, claims.routed.unwrap_or(Tier::Hive));
                let by_risk = claims.risk == Some(Risk::Critical);
                holds.then(|| {
                    if by_risk { "risk is CRITICAL" } else { "the kind is CRITICAL_DECISION" }.into()
                })
            }
            Reason::HighRisk => {
                let (routed, risk) = self.given(claims.routed.zip(claims.risk), Lack::Risk)?;
                review::is_high_risk(policy, routed, risk).then(|| format!("risk is {risk} at {routed}"))
            }
            Reason::HighRiskDomain => {
                let domain = self.given(claims.domain.as_ref(), Lack::Domain)?.as_ref()?;
                review::is_high_risk_domain(policy, domain).then(|| format!("the domain is {domain}"))
            }
            Reason::Deploy => {
                let intent = self.given(claims.intent, Lack::PublishGate)?;
                review::is_deploy(policy, intent).then(|| "the intent is deploy".into())
            }
        }
    }

    fn band(&self, mii: Score) -> Band {
        integrity::band(&self.policy.integrity, mii)
    }

    /// With no tier, a GI is held to the laxest tier's limits: what fails those fails at any tier.
    fn gate(&mut self) -> Option<(gate::Limits, EnumSet<Reason>)> {
        let stated_tier = self.claims.effective_tier();
        self.given(self.claims.gi.and(stated_tier), Lack::Threshold);
        let gi = self.claims.gi?;
        let laxest =
            || Tier::ALL.iter().map(|tier| self.limits(*tier)).min_by_key(|[lax, _]| lax.threshold());
        let [lax, strict] = stated_tier.map(|tier| self.limits(tier)).or_else(laxest)?;
        let reasons = lax.reasons(gi);
        if stated_tier.is_some() && reasons.is_empty() && !strict.reasons(gi).is_empty() {
            self.found.lacks |= Lack::Discount;
        }
        Some((lax, reasons))
    }

    fn lacked_consensus(&mut self) -> Option<String> {
        let (policy, claims) = (self.policy, self.claims);
        let by_scores = self.answers().map(|answers| {
            let Panel { counted, dissenters, .. } = answers.panel;
            engines::consensus_met(&policy.consensus, answers.attendance.tier, counted, counted - dissenters)
        });
        let facts = by_scores.or(claims.consensus_met).zip(claims.effective_tier());
        let (met, tier) = self.given(facts, Lack::Consensus)?;
        let required = |risk: &Risk| engines::consensus_required(policy, tier, *risk);
        let required = claims.risk.map_or(Risk::ALL.iter().all(required), |risk| required(&risk));
        (required && !(met && claims.consensus_met != Some(false)))
            .then(|| format!("{tier} needs consensus and had none"))
    }

    /// Reports what too few answers should have led to. Where that is only a review, gives its reasons.
    fn attendance(&mut self) -> Option<EnumSet<Reason>> {
        let (tier, answerers) =
            self.given(self.claims.effective_tier().zip(self.claims.engines), Lack::Attendance)?;
        let mut trail = Trail::unobserved();
        let found = engines::attendance(self.policy, tier, answerers.listed | answerers.unlisted, &mut trail);
        let least = engines::attendance(self.policy, tier, answerers.listed, &mut Trail::unobserved());
        if (least.tier, least.blocked) != (found.tier, found.blocked) {
            self.found.lacks |= Lack::Attendance;
        }
        let expected =
            |what: &str| format!("{what}, as only {} answered", self.policy.engines.listed(answerers.listed));
        self.breach(if found.blocked {
            Finding::breach(Outcome::Blocked, Rule::E4, Laxer, expected("a block at HIVE"), UNREVIEWED)
        } else if found.tier != tier {
            Finding::breach(
                Mismatch,
                Rule::E3,
                Laxer,
                expected("a fall to ONE"),
                format!("approved at {tier}"),
            )
        } else if found.counted.is_empty() && trail.reasons.is_empty() {
            Finding::breach(
                Outcome::Error,
                Rule::E0,
                Laxer,
                expected(&format!("an error at {tier}")),
                UNREVIEWED,
            )
        } else {
            return Some(trail.reasons);
        });
        None
    }
}
