//! Audits what someone else's record states, with the pipeline's own rules.
//!
//! Each rule whose facts the record gives is applied, with no early exit. Where a fact is missing the
//! reading that is kindest to the record is taken, and the rule is listed as unchecked.

use super::finding::{Damage::Mismatch, Direction, Direction::Laxer, Finding};
use crate::pipeline::{agents, engines, gate, output, review, routing, safe_stop};
use crate::policy::Policy;
use crate::protocol::name::listed;
use crate::protocol::*;
use enum_map::EnumMap;
use enumset::{EnumSet, EnumSetType};

/// What a record states. `None` is "it does not say".
#[derive(Default)]
pub(crate) struct Claims {
    pub kind: Option<Kind>,
    pub risk: Option<Risk>,
    /// The tier that the requester asked for, if the record shows the request.
    pub asked: Option<Option<Tier>>,
    pub routed: Option<Tier>,
    /// The effective tier, if the record tells it from the routed one.
    pub tier: Option<Tier>,
    pub intent: Option<Intent>,
    pub domain: Option<Option<String>>,
    pub gi: Option<Score>,
    pub released: bool,
    pub by_human: bool,
    /// The record does not say whether a human released it.
    pub may_be_by_human: bool,
    pub refused: bool,
    /// The engines that answered, and those that may have without being listed.
    pub engines: Option<(EnumSet<Engine>, EnumSet<Engine>)>,
    pub threshold: Option<Score>,
    pub consensus_required: Option<bool>,
    pub consensus_met: Option<bool>,
    pub signals: Option<EnumMap<IntegrityDomain, u8>>,
    pub safe_stopped: Option<bool>,
    pub channels: Option<EnumSet<Channel>>,
}

/// A check that a record lacks the facts for.
#[derive(EnumSetType)]
pub(crate) enum Lack {
    Routing,
    UsualTier,
    Integrity,
    Agents,
    Attendance,
    Consensus,
    Gi,
    Threshold,
    Discount,
    PublishGate,
    SafeStop,
    Risk,
    Domain,
    Channels,
    Holding,
}

impl Lack {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Routing => "R3, the tiers that a kind allows: the record lacks its kind or its tier",
            Self::UsualTier => {
                "R1 and R2, the default tier: the record does not say whether a tier was asked for"
            }
            Self::Integrity => "M1 to M6, the integrity gate: the record has no MII",
            Self::Agents => "A1, A2 and A4, the agents: the record does not say which were up",
            Self::Attendance => {
                "E1 to E4, engine failures: the record does not list every engine that answered"
            }
            Self::Consensus => "E5 and E6, consensus: the record has no engine scores",
            Self::Gi => "E0, G1 and G2, how GI came about: the record has no engine or sentinel scores",
            Self::Threshold => "G3, the threshold: the record lacks its tier or its GI",
            Self::Discount => {
                "G3 at FULL: GI passes only if claude had failed, which the record does not say"
            }
            Self::PublishGate => "G3's publish gate and H1's deploy: the record has no intent",
            Self::SafeStop => "S1 to S3, safe-stop: the record has no alerts, velocity or confidence",
            Self::Risk => "H1's critical and high_risk: the record lacks its kind, risk or tier",
            Self::Domain => "H1's high_risk_domain: the record has no domain",
            Self::Channels => "O2, channels: the record lists none",
            Self::Holding => {
                "H2, whether a held or human-released decision had to be held: the record gives no reasons"
            }
        }
    }
}

#[derive(Default)]
pub(crate) struct Audited {
    pub findings: Vec<Finding>,
    pub lacks: EnumSet<Lack>,
    /// Whether any rule could be applied.
    pub checked: bool,
    /// It is a breach unless a human released it, which the record does not say.
    pub in_doubt: bool,
}

pub(crate) fn audit(policy: &Policy, claims: &Claims) -> Audited {
    let mut auditor = Auditor { policy, claims, found: Audited::default() };
    auditor.routing();
    if !claims.refused {
        auditor.found.lacks |= Lack::Integrity | Lack::Agents | Lack::Gi;
        auditor.stated_values();
        if claims.released && !claims.by_human {
            let certain = auditor.found.findings.len();
            auditor.approval();
            if claims.may_be_by_human && auditor.found.findings.drain(certain..).next().is_some() {
                (auditor.found.in_doubt, auditor.found.lacks) = (true, auditor.found.lacks | Lack::Holding);
            }
        } else {
            auditor.found.lacks |= Lack::Holding;
        }
    }
    auditor.found
}

struct Auditor<'a> {
    policy: &'a Policy,
    claims: &'a Claims,
    found: Audited,
}

const UNREVIEWED: &str = "approved with no human";

impl Auditor<'_> {
    /// The facts for a check, noting that it was or was not possible.
    fn given<T>(&mut self, facts: Option<T>, lack: Lack) -> Option<T> {
        match facts {
            Some(_) => self.found.checked = true,
            None => self.found.lacks |= lack,
        }
        facts
    }

    fn breach(&mut self, finding: Finding) {
        self.found.findings.push(finding);
    }

    fn tier(&self) -> Option<Tier> {
        self.claims.tier.or(self.claims.routed)
    }

    fn routing(&mut self) -> Option<()> {
        let Claims { kind, risk, asked, routed, refused, .. } = *self.claims;
        let (kind, routed) =
            self.given(kind.zip(routed.or(asked.flatten().filter(|_| refused))), Lack::Routing)?;
        let allowed = routing::allowed_tiers(self.policy, kind);
        if !allowed.contains(routed) && !refused {
            let direction = Direction::of(routed, allowed.iter().next()?);
            self.breach(Finding::breach(
                Reason::TierNotAllowed,
                Rule::R3,
                direction,
                format!("{} for {kind}", listed(allowed)),
                routed,
            ));
            return None;
        }
        let (tier, risk) = self.given(asked.zip(risk), Lack::UsualTier)?;
        let expected = routing::route(
            self.policy,
            Origin::Request(Request { kind, risk, tier, intent: Intent::Research }),
        );
        let rule = if tier.is_some() {
            Rule::R3
        } else if risk == Risk::Critical {
            Rule::R2
        } else {
            Rule::R1
        };
        match expected.map(|route| route.tier) {
            None if !refused => {
                let direction = if routed == tier? { Laxer } else { Direction::Neither };
                self.breach(
                    Finding::breach(
                        Reason::TierNotAllowed,
                        rule,
                        direction,
                        format!("a refusal of {} for {kind}", tier?),
                        routed,
                    )
                    .by_ruling(true),
                );
            }
            Some(expected) if refused => {
                self.breach(Finding::breach(Mismatch, rule, Direction::Stricter, expected, "a refusal"))
            }
            Some(expected) if expected != routed => {
                self.breach(Finding::breach(
                    Mismatch,
                    rule,
                    Direction::of(routed, expected),
                    format!("{expected} for {kind} at {risk} risk"),
                    routed,
                ));
            }
            _ => {}
        }
        Some(())
    }

    /// The laxest and the strictest limits that the record allows.
    fn limits(&self) -> Option<[gate::Limits; 2]> {
        let (policy, claims, tier) = (self.policy, self.claims, self.tier()?);
        let all = EnumSet::all();
        let without_primary = all - policy.tiers[tier].engines.primary();
        let answered =
            claims.engines.map_or([without_primary, all], |(listed, unlisted)| [listed | unlisted; 2]);
        Some(answered.map(|answered| {
            let found = engines::attendance(policy, tier, answered);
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
        }))
    }

    /// What a record says of the rules themselves, whatever it decided.
    fn stated_values(&mut self) {
        let (policy, claims) = (self.policy, self.claims);
        if let Some((stated, [lax, strict])) = claims.threshold.zip(self.limits())
            && (stated < lax.threshold() || stated > strict.threshold() && claims.intent.is_some())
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
        if let (Some(stated), Some(tier), Some(risk)) = (claims.consensus_required, self.tier(), claims.risk)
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

    fn needs_human(
        &mut self,
        holds: bool,
        reason: Reason,
        because: impl FnOnce() -> String,
        is_ruling: bool,
    ) {
        if holds {
            self.breach(
                Finding::breach(
                    reason,
                    reason.rule(),
                    Laxer,
                    format!("review, as {}", because()),
                    UNREVIEWED,
                )
                .by_ruling(is_ruling),
            );
        }
    }

    /// Everything that should have kept a decision from being approved with no human.
    fn approval(&mut self) {
        let (policy, claims) = (self.policy, self.claims);
        self.attendance();
        if let Some((gi, [lax, strict])) = self.given(claims.gi.zip(self.limits()), Lack::Threshold) {
            let reason = lax.reasons(gi).iter().next();
            reason.iter().for_each(|reason| {
                self.needs_human(
                    true,
                    *reason,
                    || format!("GI {gi} is under the threshold {}", lax.threshold()),
                    false,
                )
            });
            let floored = reason.is_none() && safe_stop::under_floor(&policy.safe_stop, gi);
            self.needs_human(
                floored,
                Reason::SafeStop,
                || format!("GI {gi} is under the floor {}", policy.safe_stop.gi_floor),
                false,
            );
            if reason.is_none() && !strict.reasons(gi).is_empty() {
                self.found.lacks |= Lack::Discount;
            }
        } else if let Some((gi, intent)) = claims.gi.zip(claims.intent) {
            let gate = gate::Limits::new(policy, Tier::Lite, Score::ZERO, intent, None).outward;
            self.needs_human(
                gi < gate,
                Reason::BelowThreshold,
                || format!("GI {gi} is under the gate {gate}"),
                false,
            );
        }

        let (kind, risk, routed) = (claims.kind, claims.risk, claims.routed);
        self.given(kind.and(risk).and(routed), Lack::Risk);
        let critical =
            review::is_critical(kind, risk) && review::reviews_critical(policy, routed.unwrap_or(Tier::Hive));
        let by_risk = risk == Some(Risk::Critical);
        self.needs_human(
            critical,
            Reason::Critical,
            || if by_risk { "risk is CRITICAL" } else { "the kind is CRITICAL_DECISION" }.into(),
            !by_risk,
        );
        if let Some((routed, risk)) = routed.zip(risk) {
            self.needs_human(
                review::is_high_risk(policy, routed, risk),
                Reason::HighRisk,
                || format!("risk is {risk} at {routed}"),
                false,
            );
        }
        if let Some(intent) = self.given(claims.intent, Lack::PublishGate) {
            self.needs_human(
                review::is_deploy(policy, intent),
                Reason::Deploy,
                || "the intent is deploy".into(),
                false,
            );
        }
        if let Some(Some(domain)) = self.given(claims.domain.as_ref(), Lack::Domain) {
            self.needs_human(
                review::is_high_risk_domain(policy, domain),
                Reason::HighRiskDomain,
                || format!("the domain is {domain}"),
                false,
            );
        }
        self.found.lacks |= Lack::SafeStop;
        self.needs_human(
            claims.safe_stopped == Some(true),
            Reason::SafeStop,
            || "a safe-stop was triggered".into(),
            false,
        );
        if let Some((met, tier)) = self.given(claims.consensus_met.zip(self.tier()), Lack::Consensus) {
            let required = |risk: &Risk| engines::consensus_required(policy, tier, *risk);
            let required = risk.map_or(Risk::ALL.iter().all(required), |risk| required(&risk));
            self.needs_human(
                required && !met,
                Reason::NoConsensus,
                || format!("{tier} needs consensus and had none"),
                false,
            );
        }
    }

    fn attendance(&mut self) -> Option<()> {
        let (tier, (listed_engines, unlisted)) =
            self.given(self.tier().zip(self.claims.engines), Lack::Attendance)?;
        let found = engines::attendance(self.policy, tier, listed_engines | unlisted);
        let least = engines::attendance(self.policy, tier, listed_engines);
        if (least.tier, least.blocked) != (found.tier, found.blocked) {
            self.found.lacks |= Lack::Attendance;
        }
        let answers = || format!("only {} answered", listed(listed_engines));
        if found.blocked {
            self.breach(Finding::breach(
                Outcome::Blocked,
                Rule::E4,
                Laxer,
                format!("a block at HIVE, as {}", answers()),
                UNREVIEWED,
            ));
        } else if found.tier != tier {
            self.breach(Finding::breach(
                Mismatch,
                Rule::E3,
                Laxer,
                format!("a fall to ONE, as {}", answers()),
                format!("approved at {tier}"),
            ));
        } else if found.counted.is_empty() && found.reasons.is_empty() {
            self.breach(Finding::breach(
                Outcome::Error,
                Rule::E0,
                Laxer,
                format!("an error at {tier}, as {}", answers()),
                UNREVIEWED,
            ));
        } else {
            found.reasons.iter().for_each(|reason| self.needs_human(true, reason, answers, false));
        }
        Some(())
    }
}
