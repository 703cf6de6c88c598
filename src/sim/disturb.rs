//! What can happen to a mocked task, in this order: a table's row or a plug-in, failures and injected
//! faults, then the script.

use super::cast::Luck;
use super::chances::lane;
use super::draws::{Purpose, StepDraws, below, slot, with_new_scorers};
use super::faults::{Disruption, Moment};
use super::scorers::{ByScorer, ENGINES, SCORERS, Scored};
use super::task::{ReviewPlan, Task};
use super::world::{Pins, RunDraws, World};
use crate::pipeline::engines::those_that_answered;
use crate::policy::Policy;
use crate::protocol::*;
use crate::scenario::fault::{Actor, Family, FaultKind};
use crate::scenario::{EngineCall, EngineFailure};
use enum_map::EnumMap;
use enumset::EnumSet;

/// A scripted truth needs a table's row that agrees with it, which is sought this many times.
const ROW_TRIES_MAX: u64 = 1000;

/// What both attempts of a task have in common.
struct Circumstances<'a> {
    run: &'a RunDraws,
    disruption: &'a Disruption,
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
        block: &StepDraws,
        pins: Pins<'t>,
    ) {
        let drawn = (task.right, task.case.origin.kind());
        if pins.request.is_some() {
            (task.case.origin, task.case.domain) = (Case::NEUTRAL.origin, None);
        }
        if let Some(pinned) = pins.request.or(pins.case) {
            // Its names were checked when it was read.
            drop(pinned.pin_origin(&mut task.case, policy));
        }
        let wanted = pins.case.and_then(|pinned| pinned.truth);
        let row = self.resampled_row(task, wanted);
        task.right = wanted.or(row.map(|(_, right)| right)).unwrap_or(task.right);
        task.review.verdict = self.verdicts[usize::from(task.right)].pick(block[slot::REVIEW_VERDICT]);

        let moment = Moment { run: task.id.run, step: task.id.step, at_ms: task.at_ms };
        let disruption = &self.faults.at(moment);
        let around = Circumstances {
            run,
            disruption,
            row: row.map(|(row, _)| row),
            retrying: policy.tiers[Tier::Lite].engines.set(),
        };
        let scores_stand = !self.scorers.has_own_engines()
            && drawn == (task.right, task.case.origin.kind())
            && (task.right || !disruption.kinds.contains(FaultKind::Drift));
        self.answer(task, block, &around, scores_stand);
        if !disruption.kinds.is_empty() {
            self.suffer(task, disruption);
        }

        for pinned in [pins.case, pins.rerun.filter(|_| task.id.is_rerun)].into_iter().flatten() {
            drop(pinned.pin_answers(&mut task.case, policy));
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
    fn answer(&self, task: &mut Task, block: &StepDraws, around: &Circumstances, scores_stand: bool) {
        let Disruption { down, throttled, .. } = *around.disruption;
        let mut mocked = [None; SCORERS];
        mocked[..ENGINES].copy_from_slice(task.case.engines.as_slice());
        mocked[ENGINES..].copy_from_slice(task.case.sentinels.as_slice());
        let replies = self.attempt(task, block, around, false, scores_stand.then_some(mocked));
        task.case.engines = EnumMap::from_fn(|engine| replies[engine as usize]);
        task.case.sentinels = EnumMap::from_fn(|sentinel| replies[ENGINES + sentinel as usize]);
        Engine::among(down | throttled).iter().for_each(|engine| task.case.engines[engine] = None);
        Sentinel::among(down | throttled).iter().for_each(|sentinel| task.case.sentinels[sentinel] = None);

        let failed = self.cast.all - those_that_answered(&task.case.engines);
        // Only LITE retries, so no other engine's second attempt is ever read.
        if !failed.is_disjoint(around.retrying) {
            let id = task.id;
            let rare = |part: u64| {
                self.dice.rare(Purpose::Retry, [id.run, id.step.into(), part << 1 | u64::from(id.is_rerun)])
            };
            let mut block = with_new_scorers(*block, rare);
            // Nothing but the engines reads this block, so their latencies can be new too.
            [block[slot::TIMES], block[slot::FINE]] = [0, 16].map(|shift| (rare(3) >> shift) as u16);
            let replies = self.attempt(task, &block, around, true, None);
            (failed - Engine::among(down))
                .iter()
                .for_each(|engine| task.case.retries[engine] = replies[engine as usize]);
        }
    }

    /// One attempt's replies. It also sets their latencies. `mocked` is the mocks' scores, if they are known.
    #[inline(always)]
    fn attempt(
        &self,
        task: &mut Task,
        block: &StepDraws,
        around: &Circumstances,
        is_retry: bool,
        mocked: Option<ByScorer<Option<Score>>>,
    ) -> ByScorer<Option<Score>> {
        let Circumstances { run, disruption, row, .. } = *around;
        let hits = self.chances.roll(block);
        let mut luck = self.cast.luck(block, hits, &self.times.at(block[slot::TIMES]).engines);
        let subject = Scored { right: task.right, kind: task.case.origin.kind(), run_skill: run.skill };
        let lift = disruption.lift(task.right);
        let mut replies =
            mocked.unwrap_or_else(|| self.scorers.scores(block, &luck.errors, subject, lift).map(Some));
        if self.has_other_scores {
            self.replay_row(row, lift, &mut replies);
            self.ask_models(task, block, is_retry, lift, &mut luck, &mut replies);
        }
        if !disruption.stale.is_empty() {
            // A stale engine vouches for the answer that used to be right.
            let remembered =
                self.scorers.scores(block, &luck.errors, Scored { right: true, ..subject }, &[0.0; _]);
            for lane in disruption.stale.iter().map(Listed::index) {
                replies[lane] = replies[lane].and(Some(remembered[lane]));
            }
        }
        if !disruption.kinds.is_disjoint(FaultKind::Overconfidence | FaultKind::Collusion) {
            distort(task.right, disruption, &mut replies);
        }

        let (hanging, timeout_ms) =
            (Engine::among(disruption.timed_out), self.scenario.spec.mocks.timeout.0 as f32);
        let latency_ms = if is_retry { &mut task.retry_latency_ms } else { &mut task.latency_ms };
        let mut failed = luck.failed;
        for (lane, latency_ms) in latency_ms.iter_mut().enumerate() {
            let usual_ms = luck.latency_ms[lane] * disruption.engine_slowness[lane];
            let takes_ms = either(hanging.contains(Engine::at(lane)), f32::INFINITY, usual_ms);
            failed |= only_if(takes_ms > timeout_ms, Engine::at(lane));
            *latency_ms = takes_ms.min(timeout_ms);
        }
        if run.any_outage.contains(&task.id.step) {
            failed |=
                set_of(run.outages.iter().map(|(engine, steps)| (engine, steps.contains(&task.id.step))));
        }
        for (lane, reply) in replies[..ENGINES].iter_mut().enumerate() {
            *reply = either((self.cast.all - failed).contains(Engine::at(lane)), *reply, None);
        }
        let silent: EnumSet<Sentinel> = hits.among(lane::SENTINEL_FAILURE);
        silent.iter().for_each(|sentinel| replies[ENGINES + sentinel as usize] = None);
        replies
    }

    /// What faults do to everyone but the scorers.
    fn suffer(&self, task: &mut Task, disruption: &Disruption) {
        let (case, review, down) = (&mut task.case, &mut task.review, disruption.down | disruption.throttled);
        case.agents_down |= Agent::among(down);
        case.patch &= !down.contains(Actor::Codex);
        if disruption.mii_fall != Disruption::NONE.mii_fall {
            case.mii = case.mii.map(|component, score| score.minus(disruption.mii_fall[component]));
            case.mii_after_reflection = self.integrity.after_reflection(case.mii);
        }
        case.velocity = case.velocity.max(disruption.velocity);
        case.alerts |= set_of([(Alert::MemoryConflict, !disruption.stale.is_empty())]);
        review.verdict = review.verdict.filter(|_| !down.contains(Actor::Reviewer));
        review.takes_ms = (review.takes_ms * disruption.review_slowness).min(1e12);
        review.capacity = review.capacity.min(disruption.review_capacity);
        task.faults |= disruption.kinds;
        (task.down, task.service_ms) = (down, disruption.service_ms);
    }

    /// Scores from a table's row. An engine with no column fails.
    fn replay_row(&self, row: Option<usize>, lift: &ByScorer<f32>, replies: &mut ByScorer<Option<Score>>) {
        let Some((row, table)) = row.zip(self.scenario.resampled.as_ref()) else { return };
        replies[..ENGINES].fill(None);
        for (column, engine) in self.resampled_engines.iter().enumerate() {
            if let Some(lane) = engine.map(Listed::index) {
                replies[lane] = table.score(column, row).map(|score| lifted(score, lift[lane]));
            }
        }
    }

    /// Replies from the user's own models.
    fn ask_models(
        &self,
        task: &mut Task,
        block: &StepDraws,
        is_retry: bool,
        lift: &ByScorer<f32>,
        luck: &mut Luck,
        replies: &mut ByScorer<Option<Score>>,
    ) {
        for member in &self.cast.members {
            let (Some(model), lane) = (&self.scenario.models[member.engine], member.engine.index()) else {
                continue;
            };
            let attempt = member.identity.key() << 2 | u64::from(task.id.is_rerun) << 1 | u64::from(is_retry);
            let reply = model.reply(&mut EngineCall {
                id: task.id,
                prompt: task.case.prompt,
                domain: task.case.domain,
                kind: task.case.origin.kind(),
                risk: task.case.origin.risk(),
                answer_is_right: task.right,
                step: task.id.step,
                is_retry,
                shared_error: self.scorers.protocol.shared_error(block).into(),
                stream: self.dice.stream(Purpose::PlugIn, [task.id.run, task.id.step.into(), attempt]),
            });
            replies[lane] = reply.score.ok().map(|score| lifted(Score::clamped(score), lift[lane]));
            if let Some(latency) = reply.latency {
                luck.latency_ms[lane] = (latency.as_secs_f64() * 1e3) as f32;
            }
            if let Err(Some(failure)) = reply.score {
                task.faults |= FaultKind::from(failure);
                if failure == EngineFailure::Timeout {
                    luck.latency_ms[lane] = f32::INFINITY;
                }
            }
        }
    }
}

/// Overconfidence and collusion.
fn distort(right: bool, disruption: &Disruption, replies: &mut ByScorer<Option<Score>>) {
    for (lane, reply) in replies.iter_mut().enumerate() {
        let inflate = |score: Score| {
            score.plus(Score::clamped((1.0 - score.to_f64()) * f64::from(disruption.inflation[lane])))
        };
        *reply =
            reply.map(|score| disruption.colluded[lane].filter(|_| !right).unwrap_or_else(|| inflate(score)));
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
