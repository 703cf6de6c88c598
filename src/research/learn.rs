//! The protocol's learning update as a loop: run, audit a sample, monitor the thresholds in force, and
//! certify new ones. It uses the methods of `monitor` and `calibrate`.
//!
//! One task of each run is labelled, chosen before the gate. Runs are independent, so those labels are too.

use crate::calibrate::claim::{Basis, Claim, Passed};
use crate::calibrate::proposal::Choice;
use crate::calibrate::result::Provenance;
use crate::calibrate::subject::ClaimSubject;
use crate::calibrate::tiers::Study;
use crate::calibrate::tiers::evidence::{Evidence, EvidenceBuilder, ScopeEvidence};
use crate::calibrate::tiers::plan::ClaimPlan;
use crate::calibrate::tiers::supply::{Simulated, Supply};
use crate::calibrate::{self, proposal};
use crate::certificate::{Certificate, CertifiedCutoff, CertifiedData, Combiner, Method, ScoringRule};
use crate::error::{Error, ErrorKind, Result};
use crate::job::Watch;
use crate::monitor::Detector;
use crate::pipeline::integrity::drift;
use crate::policy::{Bar, Override, Policy};
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::sim::draws::{Purpose, below};
use crate::sim::{Listener, Merge, Simulation, Task, Worlds, merge_fields};
use crate::stats::share;
use crate::trace::output_kind;
use enum_map::EnumMap;
use itertools::Itertools;
use serde::Serialize;
use std::path::PathBuf;

/// Drift is counted in thousandths.
const DRIFT_BINS: usize = 1001;
/// The proposed warning is raised for this share of right answers.
const DRIFT_FALSE_ALARMS: f64 = 0.01;

/// A cycle's audits are held in memory, to be monitored in order.
const RUNS_MAX: u64 = 20_000_000;

/// The guarantee that each cycle aims for, and its size.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The alphas and delta. Its other fields must be left as they are.
    pub guarantee: calibrate::Options,
    /// The tasks of one cycle, in place of the scenario's `learn.runs`.
    pub decisions: Option<u64>,
    /// The command that repeats this, for the report.
    pub command: String,
}

/// The result of [`learn`].
#[derive(Serialize)]
pub struct Learning {
    /// In order. There is at least one.
    pub cycles: Vec<Cycle>,
    /// Where the starting policy differs from the documented protocol.
    pub overrides: Vec<Override>,
    /// What the last cycle certified, if anything.
    #[serde(skip)]
    pub certificate: Option<Certificate>,
    #[serde(skip)]
    pub(crate) command: String,
    #[serde(skip)]
    pub(crate) inputs: Vec<PathBuf>,
}

/// What one cycle saw and proposed.
#[derive(Serialize)]
pub struct Cycle {
    /// Its number, from 1.
    pub cycle: u32,
    /// What happened at each tier.
    pub tiers: EnumMap<Tier, TierCycle>,
    /// The proposed fall in integrity that raises a warning.
    pub drift_warning: Score,
    /// The proposed fall that is critical.
    pub drift_critical: Score,
    /// Handoffs whose receiver was down, most first.
    pub failed_handoffs: Vec<(String, u64)>,
    /// Kinds of output by their wrong approvals in the audit, most first.
    pub failed_templates: Vec<(String, u64)>,
    /// Whether the proposal is in force in the next cycle.
    pub applied: bool,
    /// The proposed policy.
    #[serde(skip)]
    pub proposal: Policy,
}

/// One tier in one cycle.
#[derive(Serialize)]
pub struct TierCycle {
    /// The highest error rate allowed among approvals.
    pub alpha: f64,
    /// How the learned policy did.
    pub learned: PolicyOutcome,
    /// How the starting policy would have done.
    pub fixed: PolicyOutcome,
    /// How many tasks were audited.
    pub labels: u64,
    /// Whether the monitor has raised the alarm on the threshold in force, since that took effect.
    pub alarm: bool,
    /// `certified`, `shown_unsafe` or `uncertified`.
    pub verdict: &'static str,
    /// The proposed threshold.
    pub proposed: Bar,
}

/// How a policy did over all of a cycle's tasks, labelled or not.
#[derive(Clone, Copy, Serialize)]
pub struct PolicyOutcome {
    /// The tier's threshold.
    pub threshold: Bar,
    /// The share of its approvals that were wrong.
    pub error_rate: Option<f64>,
    /// The share of its tasks that went to review.
    pub review_share: Option<f64>,
}

/// Audited approvals, each as its run and whether it was right.
#[derive(Default)]
struct AuditLog(Vec<(u64, bool)>);

impl Merge for AuditLog {
    fn merge(&mut self, other: Self) {
        self.0.extend(other.0);
    }
}

struct CycleListener<'a> {
    simulation: &'a Simulation<'a>,
    sample: EvidenceBuilder<'a>,
    /// Decisions, approvals, wrong approvals and reviews.
    truth: EnumMap<Tier, [u64; 4]>,
    audits: EnumMap<Tier, AuditLog>,
    drifts: Vec<u64>,
    absent: EnumMap<Agent, u64>,
}

merge_fields!(CycleListener<'_>: sample, truth, audits, drifts, absent);

impl Listener<'_> for CycleListener<'_> {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        let (Some(tier), Some(route), Simulation { world, policy, .. }) =
            (decision.tier, decision.route, self.simulation)
        else {
            return;
        };
        let counts =
            [true, decision.is_approved(), decision.is_approved() & !task.right, decision.awaits_review()];
        self.truth[tier].merge(counts.map(u64::from));
        (policy.tiers[route.tier].agents & task.case.agents_down)
            .iter()
            .for_each(|agent| self.absent[agent] += 1);
        if u64::from(task.id.step)
            == 1 + below(
                world.dice.rare(Purpose::Audit, [task.id.run, 0, 0]),
                world.scenario.steps_per_run().into(),
            )
        {
            self.sample.add_decision(tier, &task.case, decision, task.right, None);
            self.audits[tier].0.extend(decision.is_approved().then_some((task.id.run, task.right)));
            let (fall, _) =
                drift(&policy.integrity, &task.case.mii, &world.scenario.spec.mocks.integrity.healthy);
            self.drifts[fall.nanos().div_ceil(1_000_000) as usize] += u64::from(task.right);
        }
    }
}

/// What one policy met in one cycle.
struct Played {
    truth: EnumMap<Tier, PolicyOutcome>,
    sample: Evidence,
    audits: EnumMap<Tier, AuditLog>,
    drifts: Vec<u64>,
    absent: EnumMap<Agent, u64>,
}

fn play(simulation: &Simulation, plan: &ClaimPlan) -> Played {
    let start = || CycleListener {
        simulation,
        sample: EvidenceBuilder::new(plan, simulation.policy),
        truth: EnumMap::default(),
        audits: EnumMap::default(),
        drifts: vec![0; DRIFT_BINS],
        absent: EnumMap::default(),
    };
    let CycleListener { sample, truth, mut audits, drifts, absent, .. } =
        simulation.gather(simulation.runs(), start);
    audits.values_mut().for_each(|log| log.0.sort_unstable());
    let in_force = |tier: Tier, [all, approved, wrong, reviews]: [u64; 4]| PolicyOutcome {
        threshold: simulation.policy.tiers[tier].threshold,
        error_rate: share(wrong, approved),
        review_share: share(reviews, all),
    };
    Played { truth: truth.map(in_force), sample: sample.finish(), audits, drifts, absent }
}

/// Runs the cycles that the scenario's `learn` table sets.
pub fn learn(scenario: &Scenario, options: &Options, watch: &Watch) -> Result<Learning> {
    let calibrate::Options { alphas, delta, .. } = options.guarantee.clone();
    let guarantee = calibrate::Options { alphas, delta, ..Default::default() };
    if guarantee != options.guarantee {
        return Err(Error::new("of a calibration's options, `learn` takes only the alphas and delta"));
    }
    guarantee.check()?;
    let scenario = &scenario.clone().watched(watch);
    let (fixed, settings, steps) =
        (scenario.policy(), &scenario.spec.learn, u64::from(scenario.steps_per_run()));
    let runs = options.decisions.map_or(settings.runs, |decisions| decisions.div_ceil(steps));
    if runs > RUNS_MAX {
        return Err(Error::new(format!("a cycle has more runs than the limit of {RUNS_MAX}"))
            .of_kind(ErrorKind::Limit));
    }
    let supply = Simulated::new(scenario, watch)?;
    let supplies = [&supply as &dyn Supply];
    let study = Study::new(&supplies, fixed, &guarantee)?;
    let (plan, limits) = (study.plan.for_measuring(), study.real_limits(fixed)?);
    let scope_of = EnumMap::from_fn(|tier| {
        let subject = ClaimSubject::Tier { tier: Some(tier), domain: None };
        plan.scopes.iter().position(|scope| scope.subject == subject).expect("every tier applies")
    });
    let delta_each = delta / scope_of.len() as f64;
    let new_detector = |tier| Detector::new(plan.scopes[scope_of[tier]].alpha, delta_each);

    let (mut in_force, mut detectors) = (fixed.clone(), EnumMap::from_fn(new_detector));
    let (mut cycles, mut cutoffs) = (Vec::new(), Vec::new());
    for cycle in 1..=settings.cycles {
        let play =
            |policy| play(&Simulation::new(scenario, policy, Worlds::Cycle(cycle), runs * steps), &plan);
        let played = play(&in_force);
        let unchanged = if in_force == *fixed { played.truth } else { play(fixed).truth };
        watch.check()?;
        for (tier, log) in &played.audits {
            log.0.iter().for_each(|(_, right)| detectors[tier].observe(*right));
        }

        let evidence = |tier: Tier| &played.sample.scopes[scope_of[tier]];
        let choices = EnumMap::from_fn(|tier| {
            let (scope, errors) = (&plan.scopes[scope_of[tier]], &evidence(tier).performance.errors);
            let basis = Basis::Rows { sample: evidence(tier).labelled(), seed: plan.seed };
            let conclusion =
                limits.conclusion(&scope.subject, &Claim { basis, alpha: scope.alpha, delta: delta_each });
            let is_unsafe = detectors[tier].alarm_at().is_some()
                || Passed::from(errors).is_shown_above(scope.alpha, delta_each);
            match conclusion.threshold() {
                Some(threshold) => Choice::Certified(threshold),
                None if is_unsafe => Choice::Review,
                None => Choice::Keep,
            }
        });
        let by_subject = choices.iter().map(|(tier, choice)| (&plan.scopes[scope_of[tier]].subject, *choice));
        let (mut proposal, _) = proposal::propose(&in_force, by_subject);
        tighten_drift_limits(&mut proposal, fixed, &played.drifts);

        let tiers = EnumMap::from_fn(|tier| TierCycle {
            alpha: plan.scopes[scope_of[tier]].alpha,
            learned: played.truth[tier],
            fixed: unchanged[tier],
            labels: evidence(tier).performance.cases,
            alarm: detectors[tier].alarm_at().is_some(),
            verdict: match choices[tier] {
                Choice::Certified(_) => "certified",
                Choice::Review => "shown_unsafe",
                Choice::Keep => "uncertified",
            },
            proposed: proposal.tiers[tier].threshold,
        });
        cutoffs = tiers.iter().map(|(tier, found)| certified_cutoff(tier, found, evidence(tier))).collect();
        let wrong_approvals =
            |tier: &Tier| (output_kind(*tier).to_owned(), evidence(*tier).performance.errors.part as u64);
        let handoffs = Agent::ALL
            .iter()
            .tuple_windows()
            .map(|(from, to)| (format!("{from} → {to}"), played.absent[*to]));
        cycles.push(Cycle {
            cycle,
            tiers,
            drift_warning: proposal.integrity.drift_warning,
            drift_critical: proposal.integrity.drift_critical,
            failed_handoffs: most_first(handoffs),
            failed_templates: most_first(Tier::ALL.iter().map(wrong_approvals)),
            applied: settings.apply,
            proposal: proposal.clone(),
        });
        if settings.apply {
            // Evidence against one threshold says nothing of the next.
            let changed = Tier::ALL.iter().filter(|tier| proposal.tiers[**tier] != in_force.tiers[**tier]);
            changed.for_each(|tier| detectors[*tier] = new_detector(*tier));
            in_force = proposal;
        }
    }
    let last = cycles.last().filter(|_| cutoffs.iter().any(|cutoff| cutoff.threshold.is_some()));
    Ok(Learning {
        certificate: last
            .map(|last| certificate(&last.proposal, cutoffs, delta, supply.provenance()))
            .transpose()?,
        cycles,
        overrides: scenario.overrides(),
        command: options.command.clone(),
        inputs: scenario.files(),
    })
}

fn most_first(counts: impl Iterator<Item = (String, u64)>) -> Vec<(String, u64)> {
    counts.filter(|(_, count)| *count > 0).sorted_by_key(|(_, count)| std::cmp::Reverse(*count)).collect()
}

fn certified_cutoff(tier: Tier, found: &TierCycle, evidence: &ScopeEvidence) -> CertifiedCutoff {
    let threshold = found.proposed.score().filter(|_| found.verdict == "certified");
    let passed = threshold.map(|threshold| evidence.labelled().curve.at(threshold)).unwrap_or_default();
    CertifiedCutoff {
        tier: Some(tier),
        domain: None,
        alpha: found.alpha,
        threshold,
        cutoff: threshold.map(Score::to_f64),
        rows: found.labels,
        approved: passed.approved,
        wrong_approved: passed.wrong,
    }
}

fn certificate(
    proposal: &Policy,
    cutoffs: Vec<CertifiedCutoff>,
    delta: f64,
    source: Provenance,
) -> Result<Certificate> {
    let Provenance { name, sha256, seed, .. } = source;
    Ok(Certificate {
        format: Certificate::FORMAT,
        version: crate::VERSION.into(),
        method: Method::Ladder,
        delta,
        rule: ScoringRule::new(Vec::new(), Combiner::Policy(Box::new(proposal.clone())))?,
        cutoffs,
        data: CertifiedData { name, sha256, seed, ..CertifiedData::default() },
        assumptions: vec!["Future cases are drawn as those of the last cycle were. They were simulated, so this holds for real engines only as far as the scenario describes them.".into()],
    })
}

/// The limits never loosen past the starting policy's, or lasting drift would teach itself to be normal.
fn tighten_drift_limits(proposal: &mut Policy, start: &Policy, drifts: &[u64]) {
    let mut above = drifts.iter().sum::<u64>() as f64;
    let allowed = above * DRIFT_FALSE_ALARMS;
    let is_rare_above = |count: &u64| {
        above -= *count as f64;
        above <= allowed
    };
    if let Some(bin) = drifts.iter().position(is_rare_above).filter(|_| allowed >= 1.0) {
        let warning = Score::from_nanos(bin.max(1) as u64 * 1_000_000);
        proposal.integrity.drift_warning = warning.min(start.integrity.drift_warning);
        proposal.integrity.drift_critical = warning.times(3).min(start.integrity.drift_critical);
    }
}
