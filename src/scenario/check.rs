//! What must hold across a scenario's values, and the layout of its script.

use super::spec::{Spec, Step};
use crate::error::Error;
use crate::layers::{Invalid, require};
use crate::protocol::*;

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
    let policy = &spec.policy;
    let sized = spec.decisions.is_none_or(|decisions| (1..=DECISIONS_MAX).contains(&decisions));
    require(sized, "decisions", format!("expected from 1 to {DECISIONS_MAX} decisions"))?;
    require((1..=1000).contains(&spec.learn.cycles), "learn.cycles", "expected from 1 to 1000 cycles")?;
    require((1..=10_000_000).contains(&spec.learn.runs), "learn.runs", "expected from 1 to 10000000 runs")?;
    check_world(spec)?;
    check_engines(spec)?;
    for (index, step) in spec.steps.iter().enumerate() {
        step.case.check(policy).map_err(Invalid::at(format!("steps.{index}.case")))?;
        step.rerun.check(policy).map_err(Invalid::at(format!("steps.{index}.rerun")))?;
        let same_task = step.rerun.request.is_none() && step.rerun.signal.is_none();
        require(
            same_task,
            format!("steps.{index}.rerun"),
            "a rerun is the same task, so it has no request or signal",
        )?;
    }
    for (index, fault) in spec.faults.iter().enumerate() {
        fault.check(&format!("faults.{index}"), policy, steps_per_run)?;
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

fn check_world(Spec { workload, mocks, policy, .. }: &Spec) -> Result<(), Invalid> {
    fn shares<K: enum_map::Enum>(given: &Given<K, f64>) -> Vec<f64> {
        given.iter().map(|(_, share)| share).collect()
    }
    for (path, shares) in [
        ("workload.kinds", workload.kinds.0.iter().map(|(_, share)| *share).collect()),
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
    workload.kinds.check(&policy.kinds).map_err(Invalid::at("workload.kinds"))?;
    workload.tier_requests.check(&policy.kinds).map_err(Invalid::at("workload.tier_requests"))?;
    for (kind, tiers) in &workload.tier_requests.0 {
        let total: f64 = tiers.iter().map(|(_, rate)| rate.to_f64()).sum();
        require(
            total <= 1.0 + 1e-9,
            format!("workload.tier_requests.{kind}"),
            "these rates sum to more than 1",
        )?;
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
    )
}

fn check_engines(Spec { mocks, policy, .. }: &Spec) -> Result<(), Invalid> {
    // The built-in scenarios give mocks for the protocol's five, whichever engines the policy has.
    let protocol = Names::<Engine>::default();
    for (name, _) in &mocks.engines.0 {
        if protocol.find(name).is_none() {
            policy.engines.parse(name).map_err(Invalid::at(format!("mocks.engines.{name}")))?;
        }
    }
    for name in policy.engines.words() {
        let (skill, path) = (mocks.engine(name).skill, format!("mocks.engines.{name}.skill"));
        skill.check(&policy.kinds).map_err(Invalid::at(&path))?;
        require(
            skill.0.iter().all(|(_, skill)| (-10.0..=10.0).contains(skill)),
            path,
            "a skill is from -10 to 10",
        )?;
    }
    if let Some(resample) = &mocks.resample {
        resample.engines.check(&policy.engines).map_err(Invalid::at("mocks.resample.engines"))?;
    }
    let Some(given) = &mocks.correlations else { return Ok(()) };
    let names: Vec<&str> = given.engines.words().iter().map(|name| &**name).collect();
    if names.iter().all(|name| policy.engines.find(name).is_none()) {
        let error = Error::new("these correlations are for none of the policy's engines");
        return Err(Invalid::at("mocks.correlations")(error.fix("name their rows in `engines`")));
    }
    for (truth, right, matrix) in [("right", true, &given.right), ("wrong", false, &given.wrong)] {
        let (path, size) = (format!("mocks.correlations.{truth}"), names.len());
        let is_square = matrix.len() == size && matrix.iter().all(|row| row.len() == size);
        require(is_square, &path, format!("expected {size} rows of {size} numbers, one for each engine"))?;
        let cause = "expected a correlation matrix: symmetric, positive definite, with 1 on the diagonal";
        require(given.factor(right, &names).is_some(), path, cause)?;
    }
    Ok(())
}
