//! Two policies, or two scenarios, on the same worlds.

use crate::error::{Error, Result};
use crate::pipeline::deciding_note;
use crate::protocol::name::names;
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::sim::{History, Listener, Merge, Simulation, Task, TaskId, Worlds, engine_calls};
use crate::stats::{Interval, Ratio};
use enum_map::EnumMap;
use serde::Serialize;

const DECISIONS_DEFAULT: u64 = 1_000_000;
const CONFIDENCE: f64 = 0.95;
const EXAMPLES_PER_FLIP: usize = 2;

names! {
    /// What is compared, as a mean per decision. More of any is worse.
    pub(crate) Metric "metric" {
        WrongApprovals = "wrong_approvals", Reviews = "reviews", Latency = "latency_ms", EngineCalls = "engine_calls",
    }
}

#[derive(Serialize)]
pub(crate) struct Comparison {
    pub decisions: u64,
    pub metrics: EnumMap<Metric, Difference>,
    pub flipped: u64,
    pub flips: Vec<Flip>,
}

#[derive(Serialize)]
pub(crate) struct Difference {
    pub a: f64,
    pub b: f64,
    /// B less A.
    pub difference: f64,
    /// 95%, with runs as the paired units.
    pub interval: Interval,
}

#[derive(Serialize)]
pub(crate) struct Flip {
    pub from: Outcome,
    pub to: Outcome,
    pub count: u64,
    pub examples: Vec<String>,
}

/// One side of one run.
struct Side {
    backoff_ms: u64,
    sums: EnumMap<Metric, i64>,
    outcomes: Vec<Outcome>,
}

impl Listener<'_> for Side {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        self.sums[Metric::WrongApprovals] += i64::from(decision.is_approved() & !task.right);
        self.sums[Metric::Reviews] += i64::from(decision.awaits_review());
        self.sums[Metric::Latency] += task.took_ms(decision, self.backoff_ms) as i64;
        self.sums[Metric::EngineCalls] += engine_calls(decision) as i64;
        self.outcomes.push(decision.outcome);
    }
}

/// A count, with the first few (run, step).
#[derive(Default)]
struct Flipped(u64, Vec<(u64, u32)>);

impl Merge for Flipped {
    fn merge(&mut self, other: Self) {
        self.0 += other.0;
        self.1.extend(other.1);
        self.1.sort_unstable();
        self.1.truncate(EXAMPLES_PER_FLIP);
    }
}

/// For each metric A, B and their difference; and the flips by outcome under A and under B.
type Paired = (EnumMap<Metric, [Ratio; 3]>, EnumMap<Outcome, EnumMap<Outcome, Flipped>>);

pub(crate) fn compare(a: &Scenario, b: &Scenario) -> Result<Comparison> {
    if a.steps_per_run() != b.steps_per_run() {
        let cause = format!(
            "its runs have {} steps and the other's have {}, so they cannot be paired",
            b.steps_per_run(),
            a.steps_per_run()
        );
        return Err(Error::new(cause)
            .fix("give both the same with --set workload.steps_per_run=N")
            .in_file(&b.name));
    }
    let mut b = b.clone();
    (b.spec.seed, b.progress) = (a.spec.seed, a.progress.clone());
    let decisions = a.decisions_or(DECISIONS_DEFAULT);
    let sides = [a, &b].map(|scenario| Simulation::new(scenario, scenario.policy(), Worlds::Main, decisions));
    let (sums, flipped) = sides[0].fold(sides[0].runs(), Paired::default, |(sums, flipped), runs| {
        for run in runs {
            let [a, b] = sides.each_ref().map(|simulation| {
                let backoff_ms = simulation.world.scenario.spec.mocks.retry_backoff.0;
                let mut side =
                    Side { backoff_ms, sums: EnumMap::default(), outcomes: Vec::with_capacity(64) };
                simulation.play(run..run + 1, &mut side);
                side
            });
            for (metric, ratios) in sums.iter_mut() {
                ratios.merge(
                    [a.sums[metric], b.sums[metric], b.sums[metric] - a.sums[metric]]
                        .map(|sum| Ratio::unit(sum, a.outcomes.len() as i64)),
                );
            }
            for (step, (from, to)) in
                (1..).zip(a.outcomes.iter().zip(&b.outcomes)).filter(|(_, (from, to))| from != to)
            {
                let Flipped(count, first) = &mut flipped[*from][*to];
                *count += 1;
                first.extend((first.len() < EXAMPLES_PER_FLIP).then_some((run, step)));
            }
        }
    });
    let difference = |_, ratios: [Ratio; 3]| {
        let [a, b, difference] = ratios.map(|ratio| ratio.rate().unwrap_or_default());
        Difference {
            a,
            b,
            difference,
            interval: ratios[2].interval(CONFIDENCE).expect("there is at least one decision"),
        }
    };
    let flips = flipped
        .into_iter()
        .flat_map(|(from, row)| row.into_iter().map(move |(to, flipped)| (from, to, flipped)));
    let flip = |(from, to, Flipped(count, first))| Flip {
        from,
        to,
        count,
        examples: first.into_iter().filter_map(|at| example(&sides, at)).collect(),
    };
    let mut flips: Vec<_> = flips.filter(|(.., flipped)| flipped.0 > 0).map(flip).collect();
    flips.sort_by_key(|flip| std::cmp::Reverse(flip.count));
    Ok(Comparison {
        decisions,
        metrics: sums.map(difference),
        flipped: flips.iter().map(|flip| flip.count).sum(),
        flips,
    })
}

fn example<'a>(sides: &'a [Simulation<'a>; 2], (run, step): (u64, u32)) -> Option<String> {
    let (id, histories) =
        (TaskId { run, step, is_rerun: false }, sides.each_ref().map(|side| History::of(side, run)));
    let (a, b) = (histories[0].find(id)?, histories[1].find(id)?);
    let (before, after) = (a.explain(&sides[0]).notes, b.explain(&sides[1]).notes);
    let note = deciding_note(
        &before,
        &after,
        b.seen.decision.outcome.strictness() >= a.seen.decision.outcome.strictness(),
    );
    Some(format!("{id}, a {} answer: {}", if a.task.right { "right" } else { "wrong" }, name::listed(note)))
}
