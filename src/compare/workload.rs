//! Two policies, or two scenarios, on the same simulated tasks.

use super::edits::Difference;
use super::judge::TaskStart;
use crate::error::Result;
use crate::pipeline::{RunState, deciding_note};
use crate::protocol::name::names;
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::sim::{History, Listener, Merge, Simulation, Task, TaskId, Worlds, engine_calls, merge_fields};
use crate::stats::{Interval, Ratio};
use enum_map::EnumMap;
use serde::Serialize;
use std::collections::BTreeMap;

const CONFIDENCE: f64 = 0.95;
const EXAMPLES_PER_FLIP: usize = 2;

names! {
    /// What is compared, as a mean per decision. More of any is worse.
    pub Metric "metric" {
        WrongApprovals = "wrong_approvals", Reviews = "reviews", Latency = "latency_ms", EngineCalls = "engine_calls",
    }
}

/// What the two sides made of the same tasks.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct WorkloadResult {
    /// How many tasks each side decided.
    pub decisions: u64,
    /// Each metric under A and under B.
    pub metrics: BTreeMap<Metric, PairedMeans>,
    /// How many decisions differ.
    pub flipped: u64,
    /// Those decisions by what they were and what they became, the commonest first.
    pub flips: Vec<Flip>,
}

/// One metric, as a mean per decision.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PairedMeans {
    /// Under A.
    pub a: f64,
    /// Under B.
    pub b: f64,
    /// B less A.
    pub difference: f64,
    /// 95%, with runs as the paired units.
    pub(crate) interval: Interval,
}

/// The decisions that changed in one way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Flip {
    /// The decision under A.
    pub from: Outcome,
    /// The decision under B.
    pub to: Outcome,
    /// How many tasks.
    pub count: u64,
    /// The first of them, each with the rule that decided.
    pub examples: Vec<String>,
    #[serde(skip)]
    pub(crate) first: TaskId,
}

impl WorkloadResult {
    /// How many tasks only B approves, and how many only A does.
    pub(crate) fn approvals_flipped(&self) -> [u64; 2] {
        let count =
            |is_meant: fn(&&Flip) -> bool| self.flips.iter().filter(is_meant).map(|flip| flip.count).sum();
        [count(|flip| flip.to == Outcome::Ok), count(|flip| flip.from == Outcome::Ok)]
    }

    /// A metric's total under A and under B.
    pub(crate) fn totals(&self, metric: Metric) -> [u64; 2] {
        [self.metrics[&metric].a, self.metrics[&metric].b]
            .map(|mean| (mean * self.decisions as f64).round() as u64)
    }
}

/// One side of one run.
struct Side<'a> {
    backoff_ms: u64,
    sums: EnumMap<Metric, i64>,
    tasks: Vec<(Case<'a>, State, Decision)>,
}

impl<'a> Listener<'a> for Side<'a> {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task<'a>, met: State, decision: &Decision) {
        self.sums[Metric::WrongApprovals] += i64::from(decision.is_approved() & !task.right);
        self.sums[Metric::Reviews] += i64::from(decision.awaits_review());
        self.sums[Metric::Latency] += task.took_ms(decision, self.backoff_ms) as i64;
        self.sums[Metric::EngineCalls] += engine_calls(decision) as i64;
        self.tasks.push((task.case, met, *decision));
    }
}

#[derive(Default)]
struct Flipped {
    count: u64,
    /// The first few, as run and step.
    first: Vec<(u64, u32)>,
}

impl Merge for Flipped {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.first.extend(other.first);
        self.first.sort_unstable();
        self.first.truncate(EXAMPLES_PER_FLIP);
    }
}

#[derive(Default)]
struct PairedSums {
    /// A, B, and B less A.
    metrics: EnumMap<Metric, [Ratio; 3]>,
    /// By the outcome under A, then under B.
    flipped: EnumMap<Outcome, EnumMap<Outcome, Flipped>>,
    /// By edit, above zero if some task showed it.
    exercised: Vec<u64>,
}

merge_fields!(PairedSums: metrics, flipped, exercised);

/// Plays both sides. With the difference of their policies, it also says which of its edits some task exercised.
pub(crate) fn play(
    [a, b]: [Scenario; 2],
    decisions: u64,
    difference: Option<&Difference>,
) -> Result<(WorkloadResult, Vec<bool>)> {
    // A workload can draw on its policy's domains, and the two sides must still meet the same tasks.
    let worlds = [a.clone().paired_with(b.policy()), b.paired_with(a.policy())];
    let sides =
        &worlds.each_ref().map(|world| Simulation::new(world, world.policy(), Worlds::Main, decisions));
    let start = || PairedSums {
        exercised: vec![0; difference.map_or(0, |all| all.edits.len())],
        ..PairedSums::default()
    };
    let sums = sides[0].fold(sides[0].runs(), start, |sums, runs| {
        let mut played = sides.each_ref().map(|simulation| Side {
            backoff_ms: simulation.world.scenario.spec.mocks.retry_backoff.0,
            sums: EnumMap::default(),
            tasks: Vec::new(),
        });
        for run in runs {
            for (side, simulation) in played.iter_mut().zip(sides) {
                side.sums.clear();
                side.tasks.clear();
                simulation.play(run..run + 1, side);
            }
            sums.add_run(run, &played);
            if let Some(difference) = difference {
                sums.note_exercised(difference, &sides[0], &played);
            }
        }
    });
    worlds[0].progress.check()?;
    let exercised = sums.exercised.iter().map(|count| *count > 0).collect();
    Ok((sums.result(sides), exercised))
}

impl PairedSums {
    fn add_run(&mut self, run: u64, [a, b]: &[Side; 2]) {
        for (metric, ratios) in &mut self.metrics {
            let sums = [a.sums[metric], b.sums[metric], b.sums[metric] - a.sums[metric]];
            ratios.merge(sums.map(|sum| Ratio::unit(sum, a.tasks.len() as i64)));
        }
        for (step, ((.., from), (.., to))) in (1..).zip(a.tasks.iter().zip(&b.tasks)) {
            if from.outcome != to.outcome {
                let flipped = &mut self.flipped[from.outcome][to.outcome];
                flipped.count += 1;
                flipped.first.extend((flipped.first.len() < EXAMPLES_PER_FLIP).then_some((run, step)));
            }
        }
    }

    /// An edit is exercised by a task on which the sides differ, if the edit alone changes its ruling.
    fn note_exercised(&mut self, difference: &Difference, side_a: &Simulation, [a, b]: &[Side; 2]) {
        let ledgers_differ =
            difference.judges[0].policy.output.ledger != difference.judges[1].policy.output.ledger;
        for ((case, met, decision), (case_b, _, decision_b)) in a.tasks.iter().zip(&b.tasks) {
            if !self.exercised.contains(&0) {
                return;
            }
            if decision == decision_b && !ledgers_differ {
                continue;
            }
            let start = match (TaskStart::of(&difference.judges[0].policy, case.origin), case.prompt) {
                (TaskStart::Request { tier, intent, .. }, prompt @ Some(_))
                    if case.origin != case_b.origin =>
                {
                    TaskStart::Request { prompt, kind: None, risk: None, tier, intent }
                }
                (start, _) => start,
            };
            let run = RunState { state: *met, healthy: side_a.world.scenario.spec.mocks.integrity.healthy };
            for (edit, exercised) in difference.edits.iter().zip(&mut self.exercised) {
                if *exercised == 0
                    && edit.subject.covers_domain(case.domain)
                    && edit.subject.covers_prompt(start.prompt())
                {
                    let changes = difference.judges.iter().zip(&edit.hybrids).any(|(base, hybrid)| {
                        hybrid.as_ref().is_some_and(|hybrid| {
                            hybrid.rule(hybrid.origin(start), case, &run)
                                != base.rule(base.origin(start), case, &run)
                        })
                    });
                    *exercised = u64::from(changes);
                }
            }
        }
    }

    fn result<'a>(self, sides: &'a [Simulation<'a>; 2]) -> WorkloadResult {
        let means = |(metric, ratios): (Metric, [Ratio; 3])| {
            let [a, b, difference] = ratios.map(|ratio| ratio.rate().unwrap_or_default());
            let interval = ratios[2].interval(CONFIDENCE).expect("there is at least one decision");
            (metric, PairedMeans { a, b, difference, interval })
        };
        let mut flips = Vec::new();
        for (from, row) in self.flipped {
            for (to, Flipped { count, first }) in row.into_iter().filter(|(_, flipped)| flipped.count > 0) {
                let ids: Vec<_> =
                    first.into_iter().map(|(run, step)| TaskId { run, step, is_rerun: false }).collect();
                let examples = ids.iter().filter_map(|id| example(sides, *id)).collect();
                flips.push(Flip { from, to, count, examples, first: ids[0] });
            }
        }
        flips.sort_by_key(|flip| std::cmp::Reverse(flip.count));
        WorkloadResult {
            decisions: sides[0].decisions,
            metrics: self.metrics.into_iter().map(means).collect(),
            flipped: flips.iter().map(|flip| flip.count).sum(),
            flips,
        }
    }
}

fn example<'a>(sides: &'a [Simulation<'a>; 2], id: TaskId) -> Option<String> {
    let histories = sides.each_ref().map(|side| History::of(side, id.run));
    let (a, b) = (histories[0].find(id)?, histories[1].find(id)?);
    let (before, after) = (a.explain(&sides[0]).notes, b.explain(&sides[1]).notes);
    let note = deciding_note(
        &before,
        &after,
        b.seen.decision.outcome.strictness() >= a.seen.decision.outcome.strictness(),
    );
    Some(format!("{id}, a {} answer: {}", if a.task.right { "right" } else { "wrong" }, name::listed(note)))
}
