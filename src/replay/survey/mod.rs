//! What the records say as a whole: their GI, their decisions by tier and outcome, and a sample.

pub(crate) mod gi;
pub(crate) mod history;
pub(crate) mod sample;

use super::source::Source;
use super::times::{Period, Span};
use crate::policy::Policy;
use crate::protocol::{Name, Outcome, Score, Tier};
use enum_map::EnumMap;
use gi::{GiPoint, GiSeries, GiValues};
use history::GiReading;
use sample::ApprovalSampler;
use std::collections::BTreeMap;

/// How a record says that its decision ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum LoggedOutcome {
    Decided(Outcome),
    /// Turned down, which other systems say without saying by which rule.
    Rejected,
    Unstated,
}

impl LoggedOutcome {
    pub const APPROVED: Self = Self::Decided(Outcome::Ok);

    pub fn name(self) -> &'static str {
        match self {
            Self::Decided(outcome) => outcome.name(),
            Self::Rejected => "rejected",
            Self::Unstated => "not stated",
        }
    }

    pub fn parse(text: &str) -> crate::Result<Self> {
        if ["reject", "rejected"].iter().any(|word| word.eq_ignore_ascii_case(text)) {
            return Ok(Self::Rejected);
        }
        Ok(Self::Decided(text.parse()?))
    }
}

/// What the survey needs of one record.
#[derive(Default)]
pub(crate) struct Observation {
    pub record: u64,
    pub time_ms: Option<i64>,
    pub gi: Option<f64>,
    pub tier: Option<Tier>,
    /// `None` for a record that is not a decision.
    pub outcome: Option<LoggedOutcome>,
    pub is_breach: bool,
    pub is_mock: bool,
    pub identity: Option<Box<DecisionIdentity>>,
}

#[derive(Default)]
pub(crate) struct DecisionIdentity {
    pub id: Option<String>,
    pub domain: Option<String>,
}

/// One decision, as a ledger or a log states it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct LoggedDecision {
    pub time_ms: Option<i64>,
    pub record: u64,
    pub id: Option<String>,
    pub tier: Option<Tier>,
    pub domain: Option<String>,
    pub gi: Option<Score>,
    /// Whether it was released with no human, if the record says.
    pub approved: Option<bool>,
    /// Whether the answer was right, which only a simulated ledger knows.
    pub truth: Option<bool>,
    pub under_policy: Option<UnderPolicy>,
}

/// A case of our own ledger, decided again under the caller's policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct UnderPolicy {
    pub tier: Option<Tier>,
    pub ok_up_to: Option<Score>,
}

/// For each tier's name, how many decisions had each outcome.
pub(crate) type OutcomesByTier = Vec<(&'static str, BTreeMap<LoggedOutcome, u64>)>;

/// What a file's records are.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum RecordKind {
    /// Our own ledger's, whose clock is simulated.
    Own,
    Foreign,
    /// Measurements of GI, which decide nothing.
    Readings,
}

#[derive(Default)]
pub(crate) struct Survey {
    pub period: Period,
    pub gi: GiValues,
    /// By format.
    pub series: BTreeMap<&'static str, GiSeries>,
    pub readings: BTreeMap<&'static str, Vec<GiReading>>,
    outcomes: EnumMap<Tier, Vec<(LoggedOutcome, u64)>>,
    outcomes_with_no_tier: Vec<(LoggedOutcome, u64)>,
    pub dated: u64,
    pub undated: u64,
    pub outside_period: u64,
    pub sampler: Option<ApprovalSampler>,
    /// Every record with an id or a decision, if they are wanted.
    pub kept: Option<Vec<LoggedDecision>>,
}

impl Survey {
    /// `policy` is the one that these records are judged by.
    pub fn add(&mut self, source: &mut Source, kind: RecordKind, policy: &Policy, records: Vec<Observation>) {
        let times = records.iter().filter_map(|record| record.time_ms).filter(|_| kind != RecordKind::Own);
        source.dates = Span::over(times.map(Span::at).chain(source.dates));
        let series = self.series.entry(source.format).or_insert_with(|| GiSeries::new(policy));
        for Observation { record, time_ms, gi, tier, outcome, is_breach, is_mock, identity } in records {
            *if time_ms.is_some() { &mut self.dated } else { &mut self.undated } += 1;
            if !self.period.holds(time_ms) {
                self.outside_period += 1;
                continue;
            }
            if let Some(gi) = gi {
                self.gi.add(gi);
                series.add(
                    GiPoint { time_ms: time_ms.filter(|_| kind != RecordKind::Own), record, gi },
                    is_breach,
                );
                if let (RecordKind::Readings, Some(time_ms)) = (kind, time_ms) {
                    self.readings.entry(source.format).or_default().push(GiReading { time_ms, gi, is_mock });
                }
            }
            if let Some(outcome) = outcome {
                let counts = tier.map_or(&mut self.outcomes_with_no_tier, |tier| &mut self.outcomes[tier]);
                match counts.iter_mut().find(|(known, _)| *known == outcome) {
                    Some((_, count)) => *count += 1,
                    None => counts.push((outcome, 1)),
                }
            }
            if let Some(DecisionIdentity { id, domain }) = identity.map(|identity| *identity) {
                let stated = outcome.filter(|outcome| *outcome != LoggedOutcome::Unstated);
                let approved = stated.map(|outcome| outcome == LoggedOutcome::APPROVED);
                let decision = LoggedDecision {
                    time_ms,
                    record,
                    id,
                    tier,
                    domain,
                    gi: gi.map(Score::clamped),
                    approved,
                    truth: None,
                    under_policy: None,
                };
                match (&mut self.sampler, &mut self.kept) {
                    (Some(sampler), _) => sampler.offer(&source.file, decision),
                    (None, Some(kept)) => kept.push(decision),
                    (None, None) => {}
                }
            }
        }
    }

    /// The decisions in the period, by tier and then by outcome.
    pub fn outcomes(&self) -> OutcomesByTier {
        let tiers = self.outcomes.iter().map(|(tier, counts)| (tier.name(), counts));
        tiers
            .chain([("not stated", &self.outcomes_with_no_tier)])
            .filter(|(_, counts)| !counts.is_empty())
            .map(|(tier, counts)| (tier, counts.iter().copied().collect()))
            .collect()
    }
}
