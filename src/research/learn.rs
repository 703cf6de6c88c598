//! The protocol's step 11 as a loop: run, label an audit sample, propose an update.
//!
//! One task of each run is labelled, chosen before the gate. Runs are independent, so those labels are too.

use crate::calibrate::claim::{Basis, Claim, Conclusion, Passed};
use crate::calibrate::proposal::Choice;
use crate::calibrate::subject::Subject;
use crate::calibrate::tiers::Study;
use crate::calibrate::tiers::evidence::Gatherer;
use crate::calibrate::tiers::supply::{Simulated, Supply};
use crate::calibrate::{self, proposal};
use crate::error::Result;
use crate::pipeline::integrity::drift;
use crate::policy::{Bar, Policy};
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::sim::draws::{Purpose, below};
use crate::sim::{Listener, Simulation, Task, Worlds, merge_fields};
use crate::stats::share;
use enum_map::EnumMap;
use itertools::Itertools;
use serde::Serialize;

/// Drift is counted in thousandths.
const DRIFT_BINS: usize = 1001;
/// The proposed warning is raised for this share of right answers.
const DRIFT_FALSE_ALARMS: f64 = 0.01;

#[derive(Serialize)]
pub(crate) struct Cycle {
    pub cycle: u32,
    pub tiers: EnumMap<Tier, TierCycle>,
    pub drift_warning: Score,
    pub drift_critical: Score,
    /// Handoffs whose receiver was down, most first.
    pub failed_handoffs: Vec<(String, u64)>,
    /// Kinds of output by their wrong approvals in the audit, most first.
    pub failed_templates: Vec<(String, u64)>,
    pub applied: bool,
    #[serde(skip)]
    pub proposal: Policy,
}

#[derive(Serialize)]
pub(crate) struct TierCycle {
    pub alpha: f64,
    pub learned: InForce,
    pub fixed: InForce,
    pub labels: u64,
    pub verdict: &'static str,
    pub proposed: Bar,
}

/// How a policy did over all of a cycle's tasks, labelled or not.
#[derive(Clone, Copy, Serialize)]
pub(crate) struct InForce {
    pub threshold: Bar,
    pub error_rate: Option<f64>,
    pub review_share: Option<f64>,
}

struct Auditor<'a> {
    simulation: &'a Simulation<'a>,
    sample: Gatherer<'a>,
    /// Decisions, approvals, wrong approvals and reviews.
    truth: EnumMap<Tier, [u64; 4]>,
    drifts: Vec<u64>,
    absent: EnumMap<Agent, u64>,
}

merge_fields!(Auditor<'_>: sample, truth, drifts, absent);

impl Listener<'_> for Auditor<'_> {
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
        crate::sim::Merge::merge(&mut self.truth[tier], counts.map(u64::from));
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
            let (fall, _) =
                drift(&policy.integrity, &task.case.mii, &world.scenario.spec.mocks.integrity.healthy);
            self.drifts[fall.nanos().div_ceil(1_000_000) as usize] += u64::from(task.right);
        }
    }
}

/// `decisions` sizes a cycle in place of `learn.runs`. The scenario's own number is for `run` and `test`.
pub(crate) fn learn(
    scenario: &Scenario,
    options: &calibrate::Options,
    decisions: Option<u64>,
) -> Result<Vec<Cycle>> {
    let (fixed, settings) = (scenario.policy(), &scenario.spec.learn);
    let supply = Simulated::new(scenario, &scenario.progress)?;
    let supplies = [&supply as &dyn Supply];
    let study = Study::new(&supplies, fixed, options)?;
    let (plan, limits) = (study.plan.for_measuring(), study.real_limits(fixed)?);
    let claims = plan.gate_scope.unwrap_or(plan.scopes.len());
    let delta = options.delta / claims as f64;
    let decisions = decisions
        .unwrap_or(settings.runs * u64::from(scenario.steps_per_run()))
        .next_multiple_of(scenario.steps_per_run().into());
    let (mut in_force, mut cycles) = (fixed.clone(), Vec::new());
    for cycle in 1..=settings.cycles {
        let play = |policy: &Policy| {
            let simulation = Simulation::new(scenario, policy, Worlds::Cycle(cycle), decisions);
            let start = || Auditor {
                simulation: &simulation,
                sample: Gatherer::new(&plan, policy),
                truth: EnumMap::default(),
                drifts: vec![0; DRIFT_BINS],
                absent: EnumMap::default(),
            };
            let Auditor { sample, truth, drifts, absent, .. } = simulation.gather(simulation.runs(), start);
            let result = |tier: Tier, [all, approved, wrong, reviews]: [u64; 4]| InForce {
                threshold: policy.tiers[tier].threshold,
                error_rate: share(wrong, approved),
                review_share: share(reviews, all),
            };
            (truth.map(result), sample.finish(), drifts, absent)
        };
        let (learned, sample, drifts, absent) = play(&in_force);
        let unchanged = if in_force == *fixed { learned } else { play(fixed).0 };

        let finding = |scope: usize| {
            let (evidence, alpha) = (&sample.scopes[scope], plan.scopes[scope].alpha);
            let current = Passed {
                approved: evidence.performance.errors.whole as u64,
                wrong: evidence.performance.errors.part as u64,
            };
            let claim =
                Claim { basis: Basis::Rows { sample: evidence.labelled(), seed: plan.seed }, alpha, delta };
            match limits.conclusion(&plan.scopes[scope].subject, &claim) {
                certified @ Conclusion::Certified(_) => (Choice::of(&certified, false), "certified"),
                _ if current.is_shown_above(alpha, delta) => (Choice::Review, "shown_unsafe"),
                _ => (Choice::Keep, "uncertified"),
            }
        };
        let findings = (0..claims).map(finding).collect_vec();
        let subjects = plan.scopes.iter().map(|scope| &scope.subject);
        let (mut proposal, _) =
            proposal::propose(&in_force, subjects.zip(findings.iter().map(|(choice, _)| *choice)));
        tighten_drift_limits(&mut proposal, fixed, &drifts);

        let scope = |tier| {
            plan.scopes
                .iter()
                .position(|scope| scope.subject == Subject::Tier { tier: Some(tier), domain: None })
                .expect("every tier applies")
        };
        let most_first = |counts: Vec<(String, u64)>| {
            counts
                .into_iter()
                .filter(|(_, count)| *count > 0)
                .sorted_by_key(|(_, count)| std::cmp::Reverse(*count))
                .collect()
        };
        let wrong_approvals = |tier: &Tier| {
            (
                crate::trace::output_kind(*tier).to_owned(),
                sample.scopes[scope(*tier)].performance.errors.part as u64,
            )
        };
        cycles.push(Cycle {
            cycle,
            tiers: EnumMap::from_fn(|tier| TierCycle {
                alpha: plan.scopes[scope(tier)].alpha,
                learned: learned[tier],
                fixed: unchanged[tier],
                labels: sample.scopes[scope(tier)].performance.cases,
                verdict: findings[scope(tier)].1,
                proposed: proposal.tiers[tier].threshold,
            }),
            drift_warning: proposal.integrity.drift_warning,
            drift_critical: proposal.integrity.drift_critical,
            failed_handoffs: most_first(
                Agent::ALL
                    .iter()
                    .tuple_windows()
                    .map(|(from, to)| (format!("{from} → {to}"), absent[*to]))
                    .collect(),
            ),
            failed_templates: most_first(Tier::ALL.iter().map(wrong_approvals).collect()),
            applied: settings.apply,
            proposal: proposal.clone(),
        });
        if settings.apply {
            in_force = proposal;
        }
    }
    Ok(cycles)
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
