//! What must hold across a scenario's values, and the layout of its script.

use super::spec::{Spec, Step};
use crate::layers::{Invalid, require};
use crate::protocol::Given;

const STEPS_PER_RUN_DEFAULT: u32 = 20;
const STEPS_PER_RUN_MAX: u32 = 100_000;
pub(crate) const DECISIONS_MAX: u64 = 1_000_000_000_000;

/// For each step of a run, the scripted step that pins it.
pub(super) fn lay_out(spec: &Spec) -> Result<Vec<Option<usize>>, Invalid> {
    let too_long = format!("a run has from 1 to {STEPS_PER_RUN_MAX} steps");
    let mut script = Vec::new();
    for (index, Step { step, repeat, .. }) in spec.steps.iter().enumerate() {
        let next = script.len() + 1;
        let (first, count) = (step.map_or(next, |step| step as usize), repeat.unwrap_or(1) as usize);
        require(
            first >= next,
            format!("steps.{index}.step"),
            format!("steps go in order, and the next free one is {next}"),
        )?;
        require(
            count > 0 && first + count - 1 <= STEPS_PER_RUN_MAX as usize,
            format!("steps.{index}"),
            &too_long,
        )?;
        script.resize(first - 1, None);
        script.resize(first - 1 + count, Some(index));
    }
    let usual = if script.is_empty() { STEPS_PER_RUN_DEFAULT } else { script.len() as u32 };
    let length = spec.workload.steps_per_run.unwrap_or(usual);
    require((1..=STEPS_PER_RUN_MAX).contains(&length), "workload.steps_per_run", too_long)?;
    require(
        length as usize >= script.len(),
        "workload.steps_per_run",
        format!("the script has {} steps", script.len()),
    )?;
    script.resize(length as usize, None);
    Ok(script)
}

pub(super) fn check(spec: &Spec, steps_per_run: u32) -> Result<(), Invalid> {
    spec.policy.check()?;
    let sized = spec.decisions.is_none_or(|decisions| (1..=DECISIONS_MAX).contains(&decisions));
    require(sized, "decisions", format!("expected from 1 to {DECISIONS_MAX} decisions"))?;
    require((1..=1000).contains(&spec.learn.cycles), "learn.cycles", "expected from 1 to 1000 cycles")?;
    require((1..=10_000_000).contains(&spec.learn.runs), "learn.runs", "expected from 1 to 10000000 runs")?;
    check_world(spec)?;
    for (index, step) in spec.steps.iter().enumerate() {
        step.case.check().map_err(|error| Invalid { path: format!("steps.{index}.case"), error })?;
        let same_task = step.rerun.request.is_none() && step.rerun.signal.is_none();
        require(
            same_task,
            format!("steps.{index}.rerun"),
            "a rerun is the same task, so it has no request or signal",
        )?;
    }
    for (index, fault) in spec.faults.iter().enumerate() {
        fault.check(&format!("faults.{index}"), steps_per_run)?;
    }
    for (index, rate) in spec.rates.iter().enumerate() {
        let [low, high] = rate.between;
        require(
            low < high,
            format!("rates.{index}.between"),
            "expected [low, high]; for never or always, use a property",
        )?;
        require(
            high.minus(low).to_f64() < 1.0,
            format!("rates.{index}.between"),
            "every rate is from 0 to 1, so this asserts nothing",
        )?;
    }
    spec.properties.iter().enumerate().try_for_each(|(index, property)| {
        let one_kind = property.always.is_some() != property.sometimes.is_some();
        require(one_kind, format!("properties.{index}"), "a property has either `always` or `sometimes`")
    })
}

fn check_world(Spec { workload, mocks, .. }: &Spec) -> Result<(), Invalid> {
    fn shares<K: enum_map::Enum>(given: &Given<K, f64>) -> Vec<f64> {
        given.iter().map(|(_, share)| share).collect()
    }
    for (path, shares) in [
        ("workload.kinds", shares(&workload.kinds)),
        ("workload.risks", shares(&workload.risks)),
        ("workload.intents", shares(&workload.intents)),
        ("workload.confidence", shares(&workload.confidence)),
        ("workload.domains", workload.domains.values().copied().collect()),
        ("mocks.agents.signal_levels", mocks.agents.signal_levels.into()),
    ] {
        let sound =
            shares.iter().all(|share| (0.0..1e12).contains(share)) && shares.iter().any(|share| *share > 0.0);
        require(sound, path, "shares are numbers of 0 or more, and one must be above 0")?;
    }
    require(workload.domains.len() <= 10_000, "workload.domains", "a workload has at most 10000 domains")?;
    for (kind, tiers) in workload.tier_requests.iter() {
        let total: f64 = tiers.iter().map(|(_, rate)| rate.to_f64()).sum();
        require(
            total <= 1.0 + 1e-9,
            format!("workload.tier_requests.{kind}"),
            "these rates sum to more than 1",
        )?;
    }
    for (engine, mock) in &mocks.engines {
        let sound = mock.skill.iter().all(|(_, skill)| (-10.0..=10.0).contains(&skill));
        require(sound, format!("mocks.engines.{engine}.skill"), "a skill is from -10 to 10")?;
    }
    let day = super::values::Millis::DAY;
    require(
        workload.arrival_gap.0 <= day,
        "workload.arrival_gap",
        "at most 1d; give a step `at` for a longer pause",
    )?;
    require(
        mocks.timeout.0 <= day && mocks.retry_backoff.0 <= day,
        "mocks",
        "`timeout` and `retry_backoff` are at most 1d",
    )?;
    require(mocks.integrity.monitor_every.0 > 0, "mocks.integrity.monitor_every", "must be above 0")?;
    require(
        mocks.integrity.memory_threshold.nanos() > 0,
        "mocks.integrity.memory_threshold",
        "must be above 0",
    )?;
    let matrices =
        mocks.correlations.iter().flat_map(|given| [("right", &given.right), ("wrong", &given.wrong)]);
    matrices.into_iter().try_for_each(|(truth, matrix)| {
        let cause = "expected a correlation matrix: symmetric, positive definite, with 1 on the diagonal";
        require(crate::stats::cholesky(matrix).is_some(), format!("mocks.correlations.{truth}"), cause)
    })
}
