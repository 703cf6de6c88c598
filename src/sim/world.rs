//! Turns a step's draws into a task: mocks first, then plug-ins, then faults, then the script.

use super::draws::*;
use super::faults::{Faults, Moment, Trouble};
use super::integrity::IntegrityMocks;
use super::scorers::{ENGINES, Lanes, SCORERS, Scorers};
use super::task::{ReviewPlan, Task, TaskId};
use super::workload::Workload;
use crate::policy::{Policy, set_of};
use crate::protocol::*;
use crate::scenario::fault::{Actor, Family, FaultKind};
use crate::scenario::{EngineCall, Scenario, spec};
use enum_map::EnumMap;
use enumset::EnumSet;
use std::array::from_fn;
use std::hint::select_unpredictable;

/// Everything about a scenario that does not depend on the policy.
pub(crate) struct World<'a> {
    pub scenario: &'a Scenario,
    pub dice: Dice,
    pub faults: Faults,
    pub workload: Workload,
    pub integrity: IntegrityMocks,
    scorers: Scorers,
    scorer_failure: Lanes<Chance>,
    latency_factor: Curve<f32>,
    harm: Curve<Score>,
    signals: Mix<u8>,
    agent_failure: Chance,
    patch_failure: Chance,
    review_ms: Curve<f32>,
    /// By truth. `None` is an absent reviewer.
    verdicts: [Mix<Option<Verdict>>; 2],
    /// Whether scores come from anywhere but the copula.
    has_other_scores: bool,
}

/// What is drawn once for a whole run.
pub(crate) struct RunDraws {
    skill: f32,
    /// The steps for which each engine is down.
    outages: EnumMap<Engine, std::ops::Range<u32>>,
}

/// A task's script: what is pinned, and what else on a rerun.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pins<'a> {
    pub case: Option<&'a CaseSpec>,
    pub rerun: Option<&'a CaseSpec>,
    /// A request from outside, which stands in for the generated one.
    pub request: Option<&'a CaseSpec>,
}

impl<'a> World<'a> {
    pub fn new(scenario: &'a Scenario, worlds: Worlds) -> Self {
        let (spec, mocks) = (&scenario.spec, &scenario.spec.mocks);
        let dice = Dice::new(spec.seed.0, worlds);
        let failure_rate = |scorer| {
            mocks
                .engines
                .as_slice()
                .get(scorer)
                .map_or(mocks.sentinels.failure_rate, |mock: &spec::EngineMock| mock.failure_rate)
        };
        let fixed_delay = mocks.latency_spread == Score::ZERO;
        Self {
            scenario,
            dice,
            faults: Faults::new(scenario, dice, if let Worlds::Cycle(cycle) = worlds { cycle } else { 1 }),
            workload: Workload::new(&spec.workload),
            integrity: IntegrityMocks::new(&mocks.integrity),
            scorers: Scorers::new(mocks),
            scorer_failure: from_fn(|scorer| Chance::new(failure_rate(scorer))),
            latency_factor: NORMAL.map(|z| libm::expf(z * mocks.latency_spread.to_f64() as f32)),
            harm: Curve::new(|share| Score::clamped(mocks.harm.at(share))),
            signals: Mix::new((0..).zip(mocks.agents.signal_levels)),
            agent_failure: Chance::new(mocks.agents.failure_rate),
            patch_failure: Chance::new(mocks.patch_failure_rate),
            review_ms: EXPONENTIAL
                .map(|share| mocks.reviewer.delay.0 as f32 * if fixed_delay { 1.0 } else { share }),
            verdicts: [false, true].map(|right| verdicts(&mocks.reviewer, right)),
            has_other_scores: scenario.resampled.is_some() || scenario.models.values().any(Option::is_some),
        }
    }

    pub fn run_draws(&self, run: u64) -> RunDraws {
        let (mocks, steps) = (&self.scenario.spec.mocks, u64::from(self.scenario.steps_per_run()));
        let outage = |engine: Engine| {
            let draw = |part| self.dice.rare(Purpose::Outage, [run, engine as u64, part]);
            if !strikes(draw(0), mocks.engines[engine].outage_rate) {
                return 0..0;
            }
            let first = 1 + below(draw(1), steps);
            first as u32..(first + 1 + below(draw(2), steps.div_ceil(2))) as u32
        };
        let luck = NORMAL.at(self.dice.rare(Purpose::RunSkill, [run, 0, 0]) as u16);
        RunDraws { skill: luck * mocks.run_spread.to_f64() as f32, outages: EnumMap::from_fn(outage) }
    }

    /// The policy only classifies a scripted prompt.
    #[inline]
    pub fn task<'t>(
        &'t self,
        policy: &Policy,
        id: TaskId,
        at_ms: u64,
        run: &RunDraws,
        block: &Block,
        pins: Pins<'t>,
    ) -> Task<'t> {
        let mut task = Task::new(id, at_ms, self.workload.is_right(block));
        self.workload.describe(block, &mut task.case);
        if let Some(request) = pins.request {
            task.case = Case {
                alerts: task.case.alerts,
                velocity: task.case.velocity,
                confidence: task.case.confidence,
                ..Case::NEUTRAL
            };
            request.pin_origin(&mut task.case, |prompt| policy.classify(prompt));
        }
        if let Some(pinned) = pins.case {
            if pins.request.is_none() {
                pinned.pin_origin(&mut task.case, |prompt| policy.classify(prompt));
            }
            task.right = pinned.truth.unwrap_or(task.right);
        }
        if self.faults.is_empty() {
            self.answer(&mut task, run, block, &Trouble::NONE, pins);
        } else {
            self.answer(
                &mut task,
                run,
                block,
                &self.faults.at(Moment { run: id.run, step: id.step, at_ms }),
                pins,
            );
        }
        for pinned in [pins.case, pins.rerun.filter(|_| id.is_rerun)].into_iter().flatten() {
            pinned.pin_answers(&mut task.case);
            if pinned.human.is_some() {
                task.review = ReviewPlan { verdict: pinned.human, scripted: true, ..task.review };
            }
        }
        task
    }

    /// The same task once more: the engines and sentinels answer afresh.
    pub fn rerun<'t>(&'t self, policy: &Policy, first: TaskId, at_ms: u64, pins: Pins<'t>) -> Task<'t> {
        let block = self
            .block(first)
            .with_scorers_from(|part| self.dice.rare(Purpose::Rerun, [first.run, first.step.into(), part]));
        let mut task = self.task(
            policy,
            TaskId { is_rerun: true, ..first },
            at_ms,
            &self.run_draws(first.run),
            &block,
            pins,
        );
        if task.review.verdict == Some(Verdict::Rerun) {
            task.review.verdict = Some(Verdict::Reject);
        }
        task
    }

    pub fn block(&self, id: TaskId) -> Block {
        Block::next(&mut self.dice.blocks(id.run, id.step))
    }

    #[inline(always)]
    fn answer(&self, task: &mut Task, run: &RunDraws, block: &Block, trouble: &Trouble, pins: Pins) {
        let mut replies = self.replies(task, run, block, trouble, false, pins);
        let silent = set_of(Engine::ALL.iter().map(|engine| (*engine, replies[*engine as usize].is_none())));
        let down = trouble.down | trouble.throttled;
        if !down.is_empty() {
            Engine::among(down).iter().for_each(|engine| replies[engine as usize] = None);
            Sentinel::among(down).iter().for_each(|sentinel| replies[ENGINES + sentinel as usize] = None);
        }
        task.case.engines = EnumMap::from_fn(|engine| replies[engine as usize]);
        task.case.sentinels = EnumMap::from_fn(|sentinel| replies[ENGINES + sentinel as usize]);
        let failed = silent | Engine::among(trouble.throttled);
        if !failed.is_empty() {
            self.retry(task, run, block, trouble, failed - Engine::among(trouble.down), pins);
        }

        let case = &mut task.case;
        let agent_failed =
            |agent: &Agent| (*agent, self.agent_failure.hits(block[slot::AGENT_FAILURE + *agent as usize]));
        case.agents_down = set_of(Agent::ALL.iter().map(agent_failed)) | Agent::among(down);
        case.signals = EnumMap::from_fn(|domain| self.signals.pick(block[slot::SIGNALS + domain as usize]));
        case.harm = self.harm.at(block[slot::HARM]);
        case.patch = !self.patch_failure.hits(block[slot::PATCH]) & !down.contains(Actor::Codex);
        case.mii =
            self.integrity.measure(block).map(|component, score| score.minus(trouble.mii_fall[component]));
        case.mii_after_reflection = self.integrity.after_reflection(case.mii);
        case.velocity = case.velocity.max(trouble.velocity);
        case.alerts |= set_of([(Alert::MemoryConflict, !trouble.stale.is_empty())]);

        let verdict = self.verdicts[usize::from(task.right)].pick(block[slot::REVIEW_VERDICT]);
        task.review = ReviewPlan {
            verdict: verdict.filter(|_| !down.contains(Actor::Reviewer)),
            scripted: false,
            takes_ms: (self.review_ms.at(block[slot::REVIEW_DELAY]) * trouble.review_slowness).min(1e12),
            capacity: trouble.review_capacity.min(self.scenario.spec.mocks.reviewer.capacity),
        };
        (task.faults, task.down, task.service_ms) = (trouble.kinds, down, trouble.service_ms);
    }

    /// One attempt by every scorer, before any fault takes it down. Also sets the engines' latencies.
    #[inline(always)]
    fn replies(
        &self,
        task: &mut Task,
        run: &RunDraws,
        block: &Block,
        trouble: &Trouble,
        is_retry: bool,
        pins: Pins,
    ) -> Lanes<Option<Score>> {
        let mocks = &self.scenario.spec.mocks;
        let row = self.scenario.resampled.as_ref().map(|table| {
            let pick = |attempt| {
                below(
                    self.dice.rare(Purpose::Resample, [task.id.run, task.id.step.into(), attempt]),
                    table.truth.len() as u64,
                ) as usize
            };
            // A scripted truth needs a row that agrees with it.
            let wanted = pins.case.and_then(|pinned| pinned.truth);
            let row = (0..1000)
                .map(pick)
                .find(|row| wanted.is_none() || table.truth[*row] == wanted)
                .unwrap_or_default();
            task.right = wanted.or(table.truth[row]).unwrap_or(task.right);
            row
        });
        let lift = select_unpredictable(task.right, &[0.0; SCORERS], &trouble.drift);
        let scores = self.scorers.scores(block, task.right, task.case.origin.kind(), run.skill, lift);
        let mut replies = scores.map(Some);
        if self.has_other_scores {
            self.replace_scores(task, block, row, is_retry, lift, &mut replies);
        }
        if !trouble
            .kinds
            .is_disjoint(FaultKind::Overconfidence | FaultKind::Collusion | FaultKind::StaleMemory)
        {
            self.distort(task, run, block, trouble, &mut replies);
        }

        let timeout_ms = mocks.timeout.0 as f32;
        let mut failed: Lanes<bool> =
            from_fn(|scorer| self.scorer_failure[scorer].hits(block[slot::SCORER_FAILURE + scorer]));
        for (engine, mock) in &mocks.engines {
            let lane = engine as usize;
            let usual_ms = mock.latency.0 as f32 * self.latency_factor.at(block[slot::ENGINE_LATENCY + lane]);
            let hangs = Engine::among(trouble.timed_out).contains(engine);
            let takes_ms = if hangs { f32::INFINITY } else { usual_ms * trouble.engine_slowness[lane] };
            failed[lane] |= (takes_ms > timeout_ms) | run.outages[engine].contains(&task.id.step);
            task.latency_ms[usize::from(is_retry)][lane] =
                if takes_ms > timeout_ms { timeout_ms } else { takes_ms };
        }
        from_fn(|scorer| select_unpredictable(failed[scorer], None, replies[scorer]))
    }

    #[cold]
    fn retry(
        &self,
        task: &mut Task,
        run: &RunDraws,
        first: &Block,
        trouble: &Trouble,
        engines: EnumSet<Engine>,
        pins: Pins,
    ) {
        let id = task.id;
        let block = first.with_scorers_from(|part| {
            self.dice.rare(Purpose::Retry, [id.run, id.step.into(), part << 1 | u64::from(id.is_rerun)])
        });
        let replies = self.replies(task, run, &block, trouble, true, pins);
        engines.iter().for_each(|engine| task.case.retries[engine] = replies[engine as usize]);
    }

    /// Scores from a table's row, and from the user's own models.
    fn replace_scores(
        &self,
        task: &Task,
        block: &Block,
        row: Option<usize>,
        is_retry: bool,
        lift: &Lanes<f32>,
        replies: &mut Lanes<Option<Score>>,
    ) {
        if let (Some(row), Some(table), Some(resample)) =
            (row, &self.scenario.resampled, &self.scenario.spec.mocks.resample)
        {
            let mut columns = table.scores.iter();
            for (engine, column) in &resample.engines.0 {
                replies[engine as usize] = column
                    .as_ref()
                    .and_then(|_| columns.next()?[row])
                    .map(|score| lifted(score, lift[engine as usize]));
            }
        }
        for (engine, model) in
            self.scenario.models.iter().filter_map(|(engine, model)| Some((engine, model.as_ref()?)))
        {
            let attempt = (engine as u64) << 2 | u64::from(task.id.is_rerun) << 1 | u64::from(is_retry);
            let mut call = EngineCall {
                kind: task.case.origin.kind(),
                risk: task.case.origin.risk(),
                answer_is_right: task.right,
                step: task.id.step,
                is_retry,
                shared_error: self.scorers.shared_error(block).into(),
                stream: self.dice.stream(Purpose::PlugIn, [task.id.run, task.id.step.into(), attempt]),
            };
            let score = model.score(&mut call).filter(|score| !score.is_nan());
            replies[engine as usize] =
                score.map(|score| lifted(Score::clamped(score), lift[engine as usize]));
        }
    }

    fn distort(
        &self,
        task: &Task,
        run: &RunDraws,
        block: &Block,
        trouble: &Trouble,
        replies: &mut Lanes<Option<Score>>,
    ) {
        if !trouble.stale.is_empty() {
            // A stale engine vouches for the answer that used to be right.
            let remembered =
                self.scorers.scores(block, true, task.case.origin.kind(), run.skill, &[0.0; SCORERS]);
            trouble
                .stale
                .iter()
                .for_each(|engine| replies[engine as usize] = Some(remembered[engine as usize]));
        }
        for (lane, reply) in replies.iter_mut().enumerate() {
            let inflate = |score: Score| {
                score.plus(Score::clamped((1.0 - score.to_f64()) * f64::from(trouble.inflation[lane])))
            };
            *reply = reply.map(|score| {
                trouble.colluded[lane].filter(|_| !task.right).unwrap_or_else(|| inflate(score))
            });
        }
    }
}

/// Drift for a score that has no latent value: the same shift, on the probit scale.
fn lifted(score: Score, lift: f32) -> Score {
    use crate::stats::normal::{cdf, quantile};
    if lift == 0.0 {
        score
    } else {
        Score::clamped(cdf(quantile(score.to_f64().clamp(1e-9, 1.0 - 1e-9)) + f64::from(lift)))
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
