//! Turns a step's draws into a task, as the mocks have it.

use super::backdrop::{self, Findings, Times};
use super::cast::Cast;
use super::chances::{Chances, Hits, lane};
use super::draws::*;
use super::faults::Faults;
use super::integrity::IntegrityMocks;
use super::scorers::{self, ENGINES, Scored, Scorers};
use super::task::{ReviewPlan, Task, TaskId};
use super::workload::TaskMix;
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::{Scenario, spec};
use enum_map::EnumMap;
use enumset::EnumSet;
use std::ops::Range;

/// Everything about a scenario that depends on no more of the policy than its names.
pub(crate) struct World<'a> {
    pub scenario: &'a Scenario,
    pub dice: Dice,
    pub faults: Faults,
    pub workload: TaskMix,
    pub integrity: IntegrityMocks,
    pub(super) cast: Cast,
    pub(super) scorers: Scorers,
    pub(super) chances: Chances,
    findings: Distribution<Findings>,
    pub(super) times: Distribution<Times>,
    /// By truth. `None` is an absent reviewer.
    pub(super) verdicts: [Mix<Option<Verdict>>; 2],
    /// Whether there are just the protocol's engines, none slow enough to time out, and no fault, table or plug-in.
    is_plain: bool,
    /// Whether scores come from anywhere but the copula.
    pub(super) has_other_scores: bool,
    /// The engine of each column of the resampled table.
    pub(super) resampled_engines: Vec<Option<Engine>>,
}

/// What is drawn once for a whole run.
pub(crate) struct RunDraws {
    pub(super) skill: f32,
    /// The steps for which each engine is down.
    pub(super) outages: EnumMap<Engine, Range<u32>>,
    /// From the first of those steps to the last.
    pub(super) any_outage: Range<u32>,
}

/// A task's script: what is pinned, and what else on a rerun.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pins<'a> {
    pub case: Option<&'a CaseSpec>,
    pub rerun: Option<&'a CaseSpec>,
    /// A request from outside, which stands in for the generated one.
    pub request: Option<&'a CaseSpec>,
}

impl<'a> Pins<'a> {
    #[inline]
    pub fn of(step: Option<&'a spec::Step>) -> Self {
        Self { case: step.map(|step| &step.case), rerun: step.map(|step| &step.rerun), request: None }
    }
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, worlds: Worlds) -> Self {
        let (spec, mocks) = (&scenario.spec, &scenario.spec.mocks);
        let dice = Dice::new(spec.seed.0, worlds);
        let faults = Faults::new(scenario, dice, if let Worlds::Cycle(cycle) = worlds { cycle } else { 1 });
        let (integrity, times) = (IntegrityMocks::new(&mocks.integrity), backdrop::times(spec));
        let can_time_out =
            times.values().flat_map(|times| times.engines).any(|takes_ms| takes_ms > mocks.timeout.0 as f32);
        let has_other_scores = scenario.resampled.is_some() || scenario.models.values().any(Option::is_some);
        let columns = mocks.resample.iter().flat_map(|resample| &resample.engines.0);
        let scorers = Scorers::new(spec);
        Self {
            scenario,
            dice,
            is_plain: faults.is_empty() && !can_time_out && !has_other_scores && !scorers.has_own_engines(),
            has_other_scores,
            resampled_engines: columns.map(|(name, _)| spec.policy.engines.find(name)).collect(),
            faults,
            workload: TaskMix::new(scenario),
            findings: backdrop::findings(mocks, &integrity),
            integrity,
            times,
            scorers,
            cast: Cast::new(scenario, dice),
            chances: Chances::new(spec),
            verdicts: [false, true].map(|right| verdicts(&mocks.reviewer, right)),
        }
    }

    pub fn run_draws(&self, run: u64) -> RunDraws {
        let (mocks, steps) = (&self.scenario.spec.mocks, u64::from(self.scenario.steps_per_run()));
        let mut outages = EnumMap::<Engine, Range<u32>>::default();
        for member in &self.cast.members {
            let draw = |part| self.dice.rare(Purpose::Outage, [run, member.identity.key(), part]);
            if strikes(draw(0), member.outage_rate) {
                let first = 1 + below(draw(1), steps);
                outages[member.engine] = first as u32..(first + 1 + below(draw(2), steps.div_ceil(2))) as u32;
            }
        }
        let luck = NORMAL.at(self.dice.rare(Purpose::RunSkill, [run, 0, 0]) as u16);
        let any_outage = outages
            .values()
            .filter(|steps| !steps.is_empty())
            .cloned()
            .reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        RunDraws {
            skill: luck * mocks.run_spread.to_f64() as f32,
            outages,
            any_outage: any_outage.unwrap_or_default(),
        }
    }

    /// One task by itself. The policy moves no draw: it classifies a prompt, and says who may retry.
    pub fn task<'t>(
        &'t self,
        policy: &Policy,
        id: TaskId,
        at_ms: u64,
        block: &StepDraws,
        pins: Pins<'t>,
    ) -> Task<'t> {
        let run = self.run_draws(id.run);
        let mut task = self.mocked(id, at_ms, &run, block, self.chances.roll(block));
        self.disturb(policy, &mut task, &run, block, pins);
        task
    }

    /// Whether [`World::disturb`] could change a task that has no script.
    #[inline(always)]
    pub(super) fn is_eventful(&self, step: u32, run: &RunDraws, hits: Hits) -> bool {
        !self.is_plain | hits.any_scorer_failed() | run.any_outage.contains(&step)
    }

    /// The task if the engines are the protocol's, every scorer answers and nothing is injected.
    #[inline(always)]
    pub(super) fn mocked(
        &self,
        id: TaskId,
        at_ms: u64,
        run: &RunDraws,
        block: &StepDraws,
        hits: Hits,
    ) -> Task<'_> {
        let (right, case) = (!hits.at(lane::IS_WRONG), self.workload.case(block, hits.at(lane::IS_SIGNAL)));
        let subject = Scored { right, kind: case.origin.kind(), run_skill: run.skill };
        let scores = self.scorers.protocol.scores(block, scorers::errors(block), subject, &[0.0; _]);
        let [a, b, c, d, e, atlas, aurea, eve] = scores;
        let Findings { mii, mii_after_reflection, signals, harm } = *self.findings.at(block[slot::FINDINGS]);
        let times = self.times.at(block[slot::TIMES]);
        let case = Case {
            engines: EnumMap::from_array([Some(a), Some(b), Some(c), Some(d), Some(e), None, None, None]),
            sentinels: EnumMap::from_array([Some(atlas), Some(aurea), Some(eve)]),
            patch: !hits.at(lane::PATCH_FAILURE),
            agents_down: hits.among(lane::AGENT_FAILURE),
            alerts: hits.among(lane::ALERTS),
            signals,
            harm,
            mii,
            mii_after_reflection,
            ..case
        };
        let review = ReviewPlan {
            verdict: self.verdicts[usize::from(right)].pick(block[slot::REVIEW_VERDICT]),
            scripted: false,
            takes_ms: times.review,
            capacity: self.scenario.spec.mocks.reviewer.capacity,
        };
        let latency_ms = times.engines;
        let retry_latency_ms = [0.0; ENGINES];
        let (faults, down) = (EnumSet::empty(), EnumSet::empty());
        Task { id, at_ms, right, case, latency_ms, retry_latency_ms, service_ms: 0, faults, down, review }
    }

    #[inline(always)]
    pub(super) fn gap_ms(&self, block: &StepDraws) -> u64 {
        self.times.at(block[slot::TIMES]).gap.into()
    }

    /// The same task once more: the engines and sentinels answer afresh.
    pub fn rerun<'t>(&'t self, policy: &Policy, first: TaskId, at_ms: u64, pins: Pins<'t>) -> Task<'t> {
        let block = with_new_scorers(self.block(first), |part| {
            self.dice.rare(Purpose::Rerun, [first.run, first.step.into(), part])
        });
        let mut task = self.task(policy, TaskId { is_rerun: true, ..first }, at_ms, &block, pins);
        if task.review.verdict == Some(Verdict::Rerun) {
            task.review.verdict = Some(Verdict::Reject);
        }
        task
    }

    pub fn block(&self, id: TaskId) -> StepDraws {
        self.dice.block(id.run, id.step)
    }
}

fn verdicts(reviewer: &spec::ReviewerMock, right: bool) -> Mix<Option<Verdict>> {
    let [error, edit, rerun, absent] =
        [reviewer.error_rate, reviewer.edit_rate, reviewer.rerun_rate, reviewer.absent_rate]
            .map(Score::to_f64);
    let accepts = (1.0 - absent) * if right { 1.0 - error } else { error };
    let declines = 1.0 - absent - accepts;
    Mix::new([
        (Some(Verdict::Approve), accepts * (1.0 - edit)),
        (Some(Verdict::Edit), accepts * edit),
        (Some(Verdict::Reject), declines * (1.0 - rerun)),
        (Some(Verdict::Rerun), declines * rerun),
        (None, absent),
    ])
}
