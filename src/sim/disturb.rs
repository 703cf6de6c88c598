//! What can happen to a mocked task, in this order: a table's row or a plug-in, failures and injected
//! faults, then the script.

use super::chances::lane;
use super::draws::{Block, Purpose, below, slot, with_new_scorers};
use super::faults::{Moment, Trouble};
use super::scorers::{ENGINES, Lanes, SCORERS};
use super::task::{ReviewPlan, Task};
use super::world::{Pins, RunDraws, World};
use crate::pipeline::engines::those_that_answered;
use crate::policy::{Policy, set_of};
use crate::protocol::*;
use crate::scenario::EngineCall;
use crate::scenario::fault::{Actor, Family, FaultKind};
use enum_map::EnumMap;
use enumset::EnumSet;

/// A scripted truth needs a table's row that agrees with it, which is sought this many times.
const ROW_TRIES_MAX: u64 = 1000;

/// What both attempts of a task have in common.
struct Circumstances<'a> {
    run: &'a RunDraws,
    trouble: &'a Trouble,
    /// The row of a table that it replays.
    row: Option<usize>,
    retrying: EnumSet<Engine>,
}

impl World<'_> {
    #[inline(never)]
    pub(super) fn disturb<'t>(
        &self,
        policy: &Policy,
        task: &mut Task<'t>,
        run: &RunDraws,
        block: &Block,
        pins: Pins<'t>,
    ) {
        let drawn = (task.right, task.case.origin.kind());
        if pins.request.is_some() {
            (task.case.origin, task.case.domain) = (Case::NEUTRAL.origin, None);
        }
        if let Some(pinned) = pins.request.or(pins.case) {
            pinned.pin_origin(&mut task.case, |prompt| policy.classify(prompt));
        }
        let wanted = pins.case.and_then(|pinned| pinned.truth);
        let row = self.resampled_row(task, wanted);
        task.right = wanted.or(row.map(|(_, right)| right)).unwrap_or(task.right);
        task.review.verdict = self.verdicts[usize::from(task.right)].pick(block[slot::REVIEW_VERDICT]);

        let moment = Moment { run: task.id.run, step: task.id.step, at_ms: task.at_ms };
        let trouble = &self.faults.at(moment);
        let around = Circumstances {
            run,
            trouble,
            row: row.map(|(row, _)| row),
            retrying: policy.tiers[Tier::Lite].engines.set(),
        };
        let scores_stand = drawn == (task.right, task.case.origin.kind())
            && (task.right || !trouble.kinds.contains(FaultKind::Drift));
        self.answer(task, block, &around, scores_stand);
        if !trouble.kinds.is_empty() {
            self.suffer(task, trouble);
        }

        for pinned in [pins.case, pins.rerun.filter(|_| task.id.is_rerun)].into_iter().flatten() {
            pinned.pin_answers(&mut task.case);
            if pinned.human.is_some() {
                task.review = ReviewPlan { verdict: pinned.human, scripted: true, ..task.review };
            }
        }
    }

    /// A row of the scenario's table, if it has one, with that row's truth.
    fn resampled_row(&self, task: &Task, wanted: Option<bool>) -> Option<(usize, bool)> {
        let truth = &self.scenario.resampled.as_ref()?.truth;
        let pick = |attempt| {
            let draw = self.dice.rare(Purpose::Resample, [task.id.run, task.id.step.into(), attempt]);
            below(draw, truth.len() as u64) as usize
        };
        let row = (0..ROW_TRIES_MAX)
            .map(pick)
            .find(|row| wanted.is_none() || truth[*row] == wanted)
            .unwrap_or_default();
        Some((row, truth[row]?))
    }

    /// Both attempts of the engines, and the sentinels' only one.
    fn answer(&self, task: &mut Task, block: &Block, around: &Circumstances, scores_stand: bool) {
        let Trouble { down, throttled, .. } = *around.trouble;
        let mut replies = [None; SCORERS];
        replies[..ENGINES].copy_from_slice(task.case.engines.as_slice());
        replies[ENGINES..].copy_from_slice(task.case.sentinels.as_slice());
        if !scores_stand {
            replies = self.scores(task, block, around);
        }
        self.attempt(task, block, around, false, &mut replies);
        task.case.engines = EnumMap::from_fn(|engine| replies[engine as usize]);
        task.case.sentinels = EnumMap::from_fn(|sentinel| replies[ENGINES + sentinel as usize]);
        Engine::among(down | throttled).iter().for_each(|engine| task.case.engines[engine] = None);
        Sentinel::among(down | throttled).iter().for_each(|sentinel| task.case.sentinels[sentinel] = None);

        let failed = !those_that_answered(&task.case.engines);
        // Only LITE retries, so no other engine's second attempt is ever read.
        if !failed.is_disjoint(around.retrying) {
            let id = task.id;
            let rare = |part: u64| {
                self.dice.rare(Purpose::Retry, [id.run, id.step.into(), part << 1 | u64::from(id.is_rerun)])
            };
            let mut block = with_new_scorers(*block, rare);
            // Nothing but the engines reads this block, so their latencies can be new too.
            [block[slot::TIMES], block[slot::FINE]] = [0, 16].map(|shift| (rare(3) >> shift) as u16);
            let mut replies = self.scores(task, &block, around);
            self.attempt(task, &block, around, true, &mut replies);
            (failed - Engine::among(down))
                .iter()
                .for_each(|engine| task.case.retries[engine] = replies[engine as usize]);
        }
    }

    fn scores(&self, task: &Task, block: &Block, around: &Circumstances) -> Lanes<Option<Score>> {
        let lift = around.trouble.lift(task.right);
        self.scorers.scores(block, task.right, task.case.origin.kind(), around.run.skill, lift).map(Some)
    }

    /// Turns the mocks' scores into one attempt's replies, and sets its latencies.
    #[inline(always)]
    fn attempt(
        &self,
        task: &mut Task,
        block: &Block,
        around: &Circumstances,
        is_retry: bool,
        replies: &mut Lanes<Option<Score>>,
    ) {
        let Circumstances { run, trouble, row, .. } = *around;
        if self.has_other_scores {
            self.replace_scores(task, block, row, is_retry, trouble.lift(task.right), replies);
        }
        if !trouble
            .kinds
            .is_disjoint(FaultKind::Overconfidence | FaultKind::Collusion | FaultKind::StaleMemory)
        {
            self.distort(task, run, block, trouble, replies);
        }

        let (hits, timeout_ms) = (self.chances.roll(block), self.scenario.spec.mocks.timeout.0 as f32);
        let latency_ms = if is_retry { &mut task.retry_latency_ms } else { &mut task.latency_ms };
        let mut failed: EnumSet<Engine> = hits.among(lane::SCORER_FAILURE);
        for (&engine, usual_ms) in Engine::ALL.iter().zip(self.times.at(block[slot::TIMES]).engines) {
            let hangs = Engine::among(trouble.timed_out).contains(engine);
            let takes_ms =
                if hangs { f32::INFINITY } else { usual_ms * trouble.engine_slowness[engine as usize] };
            failed |=
                set_of([(engine, (takes_ms > timeout_ms) | run.outages[engine].contains(&task.id.step))]);
            latency_ms[engine as usize] = takes_ms.min(timeout_ms);
        }
        failed.iter().for_each(|engine| replies[engine as usize] = None);
        let silent: EnumSet<Sentinel> = hits.among(lane::SCORER_FAILURE + ENGINES);
        silent.iter().for_each(|sentinel| replies[ENGINES + sentinel as usize] = None);
    }

    /// What faults do to everyone but the scorers.
    fn suffer(&self, task: &mut Task, trouble: &Trouble) {
        let (case, review, down) = (&mut task.case, &mut task.review, trouble.down | trouble.throttled);
        case.agents_down |= Agent::among(down);
        case.patch &= !down.contains(Actor::Codex);
        if trouble.mii_fall != Trouble::NONE.mii_fall {
            case.mii = case.mii.map(|component, score| score.minus(trouble.mii_fall[component]));
            case.mii_after_reflection = self.integrity.after_reflection(case.mii);
        }
        case.velocity = case.velocity.max(trouble.velocity);
        case.alerts |= set_of([(Alert::MemoryConflict, !trouble.stale.is_empty())]);
        review.verdict = review.verdict.filter(|_| !down.contains(Actor::Reviewer));
        review.takes_ms = (review.takes_ms * trouble.review_slowness).min(1e12);
        review.capacity = review.capacity.min(trouble.review_capacity);
        (task.faults, task.down, task.service_ms) = (trouble.kinds, down, trouble.service_ms);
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
            let mut columns = 0..;
            for (engine, column) in &resample.engines.0 {
                replies[engine as usize] = column
                    .as_ref()
                    .and_then(|_| table.score(columns.next()?, row))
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
            trouble.stale.iter().for_each(|engine| {
                replies[engine as usize] = replies[engine as usize].and(Some(remembered[engine as usize]))
            });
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
