//! Approvals and errors over a grid of any one or two values of a scenario or its policy.

use crate::error::{Error, ErrorKind, Result};
use crate::job::Watch;
use crate::layers::{split, typed_value};
use crate::policy::{Override, Policy};
use crate::protocol::*;
use crate::scenario::{Scenario, full_key};
use crate::sim::{DECISIONS_DEFAULT, Listener, Merge, Simulation, Task};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;
use std::path::PathBuf;
use toml::Value;

const CELLS_MAX: usize = 10_000;

/// What to vary.
#[derive(Clone, Default)]
pub struct Options {
    /// One axis, or two.
    pub axes: Vec<SweptKey>,
    /// The command that repeats the sweep, for its report.
    pub command: String,
}

/// Approvals and errors at every point of the grid.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// What was varied.
    pub axes: Vec<SweptKey>,
    /// In row order, with the last axis changing fastest.
    pub cells: Vec<GridPoint>,
    /// Where the policy that was varied differs from the documented protocol.
    pub overrides: Vec<Override>,
    #[serde(skip)]
    pub(crate) command: String,
    #[serde(skip)]
    pub(crate) inputs: Vec<PathBuf>,
}

/// One value of a scenario or its policy, read from `KEY=LOW..HIGH:COUNT` or `KEY=A,B,C`.
#[derive(Clone, Debug, Serialize)]
pub struct SweptKey {
    /// The dotted key.
    pub key: String,
    /// The values that it takes.
    pub values: Vec<Value>,
}

impl std::str::FromStr for SweptKey {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let malformed = || Error::new("expected KEY=LOW..HIGH:COUNT or KEY=A,B,C");
        let (key, values) = text.split_once('=').ok_or_else(malformed)?;
        let Some((low, rest)) = values.split_once("..") else {
            return Ok(Self { key: key.into(), values: values.split(',').map(typed_value).collect() });
        };
        let (high, count) = rest.split_once(':').unwrap_or((rest, "11"));
        let (Ok(low), Ok(high), Ok(count @ 2..)) =
            (low.parse::<f64>(), high.parse::<f64>(), count.parse::<usize>())
        else {
            return Err(malformed());
        };
        if count > CELLS_MAX {
            return Err(too_large());
        }
        let value =
            |index| match ((low + (high - low) * index as f64 / (count - 1) as f64) * 1e9).round() / 1e9 {
                whole if whole.fract() == 0.0 => Value::Integer(whole as i64),
                value => Value::Float(value),
            };
        Ok(Self { key: key.into(), values: (0..count).map(value).collect() })
    }
}

fn too_large() -> Error {
    Error::new(format!("the sweep has more cells than the limit of {CELLS_MAX}")).of_kind(ErrorKind::Limit)
}

impl SweptKey {
    /// The tier and the values, if this is a tier's threshold over rising numbers.
    fn thresholds(&self) -> Option<(Tier, Vec<Score>)> {
        let [_, tiers, tier, threshold] = &split(&full_key(&self.key))[..] else { return None };
        let scores: Vec<Score> =
            self.values.iter().map(|value| value.clone().try_into().ok()).collect::<Option<_>>()?;
        (tiers == "tiers" && threshold == "threshold" && scores.is_sorted())
            .then_some((Tier::find(tier)?, scores))
    }
}

/// Wrong and right, among those held and among those approved.
type Counts = [[u64; 2]; 2];

/// One point of the grid. Refused requests count in `all` and in no tier.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GridPoint {
    /// Each axis's value.
    pub values: Vec<Value>,
    /// Every task.
    #[serde(flatten)]
    pub all: Approvals,
    /// By effective tier.
    pub tiers: enum_map::EnumMap<Tier, Approvals>,
}

/// How some tasks were decided.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Approvals {
    /// Tasks decided.
    pub decisions: u64,
    /// Those released with no human.
    pub approved: u64,
    /// Those among them that were wrong.
    pub wrong_approved: u64,
}

impl Approvals {
    fn of(counts: &[Counts]) -> Self {
        Self {
            decisions: counts.iter().flatten().flatten().sum(),
            approved: counts.iter().flat_map(|counts| counts[1]).sum(),
            wrong_approved: counts.iter().map(|counts| counts[1][0]).sum(),
        }
    }
}

/// Counts one simulation, and along one tier's thresholds if those are given.
struct Counter<'a> {
    policy: &'a Policy,
    along: Option<&'a (Tier, Vec<Score>)>,
    /// By tier, and last for none: the cases that the thresholds do not touch.
    fixed: [Counts; 5],
    /// Wrong and right, by how many of the thresholds a case passes.
    passing: Vec<[u64; 2]>,
}

impl Merge for Counter<'_> {
    fn merge(&mut self, other: Self) {
        self.fixed.merge(other.fixed);
        self.passing.merge(other.passing);
    }
}

impl Listener<'_> for Counter<'_> {
    const HEARS_RELEASE: bool = false;

    #[inline]
    fn decided(&mut self, task: &Task, _: State, decision: &Decision) {
        if let Some((tier, thresholds)) = self.along
            && decision.tier == Some(*tier)
            && decision.safe_stop.is_none()
            && self.policy.tiers[*tier].domains.get(task.case.domain).is_none()
        {
            self.passing[thresholds.partition_point(|threshold| Some(*threshold) <= decision.ok_up_to)]
                [usize::from(task.right)] += 1;
        } else {
            self.fixed[decision.tier.map_or(4, |tier| tier as usize)][usize::from(decision.is_approved())]
                [usize::from(task.right)] += 1;
        }
    }
}

/// Simulates the scenario at every point of the grid. An axis that changes nothing is an error.
pub fn sweep(scenario: &Scenario, options: &Options, watch: &Watch) -> Result<Sweep> {
    let axes = &options.axes;
    check_axes(axes)?;
    let cells = cells(&scenario.watched(watch), axes)?;
    watch.check()?;
    for (index, SweptKey { key, .. }) in axes.iter().enumerate() {
        let rows = cells.iter().into_group_map_by(|cell| cell.values.get(1 - index).map(Value::to_string));
        if rows.values().all(|row| row.iter().map(|cell| (cell.all, cell.tiers)).all_equal()) {
            let cause =
                format!("`{key}` has no effect: each of its values approves the same number of tasks");
            return Err(Error::new(cause)
                .fix("check that the workload reaches this key, and try a wider range or more --decisions"));
        }
    }
    let (overrides, inputs) = (scenario.overrides(), scenario.files());
    Ok(Sweep { axes: axes.clone(), cells, overrides, command: options.command.clone(), inputs })
}

fn check_axes(axes: &[SweptKey]) -> Result<()> {
    if !(1..=2).contains(&axes.len())
        || !axes.iter().map(|axis| full_key(&axis.key).to_lowercase()).all_unique()
    {
        return Err(Error::new("a sweep varies one value, or two different ones"));
    }
    if axes.iter().map(|axis| axis.values.len()).product::<usize>() > CELLS_MAX {
        return Err(too_large());
    }
    match axes.iter().find(|axis| axis.values.iter().all_equal()) {
        Some(SweptKey { key, .. }) => {
            Err(Error::new(format!("`{key}` has one value only, so it does not vary"))
                .fix("give it two or more, or fix it with --set"))
        }
        None => Ok(()),
    }
}

/// A tier's threshold costs one pass for all its values.
fn cells(scenario: &Scenario, axes: &[SweptKey]) -> Result<Vec<GridPoint>> {
    let free = axes.iter().enumerate().find_map(|(index, axis)| Some((index, axis.thresholds()?)));
    let simulated = |(index, axis): (usize, &SweptKey)| {
        0..if free.as_ref().is_some_and(|(free, _)| *free == index) { 1 } else { axis.values.len() }
    };
    let passes: Vec<Vec<usize>> = axes.iter().enumerate().map(simulated).multi_cartesian_product().collect();
    let values =
        |at: &[usize]| axes.iter().zip(at).map(|(axis, index)| axis.values[*index].clone()).collect_vec();
    let variant =
        |at: &Vec<usize>| scenario.with_values(axes.iter().map(|axis| axis.key.as_str()).zip(values(at)));
    // A bad value is refused before any time is spent on the others.
    passes.iter().try_for_each(|at| variant(at).map(drop))?;

    let pass = |at: &Vec<usize>| -> Result<Vec<(Vec<usize>, [Counts; 5])>> {
        let (variant, along) = (variant(at)?, free.as_ref().map(|(_, along)| along));
        let simulation = Simulation::of(&variant, DECISIONS_DEFAULT);
        let passing = vec![[0; 2]; along.map_or(0, |(_, thresholds)| thresholds.len() + 1)];
        let counter = simulation.gather(simulation.runs(), || Counter {
            policy: variant.policy(),
            along,
            fixed: Default::default(),
            passing: passing.clone(),
        });
        let Some((axis, (tier, thresholds))) = &free else { return Ok(vec![(at.clone(), counter.fixed)]) };
        let at_threshold = |index| {
            let (mut at, mut counts) = (at.clone(), counter.fixed);
            at[*axis] = index;
            counter.passing.iter().enumerate().for_each(|(passed, cases)| {
                counts[*tier as usize][usize::from(passed > index)].merge(*cases)
            });
            (at, counts)
        };
        Ok((0..thresholds.len()).map(at_threshold).collect())
    };
    let cells: Vec<_> = passes.par_iter().map(pass).collect::<Result<_>>()?;
    let cell = |(at, counts): (Vec<usize>, [Counts; 5])| GridPoint {
        values: values(&at),
        all: Approvals::of(&counts),
        tiers: enum_map::EnumMap::from_fn(|tier| Approvals::of(&counts[tier as usize..][..1])),
    };
    Ok(cells.into_iter().flatten().sorted().map(cell).collect())
}
