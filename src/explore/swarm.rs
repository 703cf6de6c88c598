//! Seeded runs over time, each with a different subset of the kinds of fault, for what needs state.

use super::WeakSpot;
use super::promises::{Promise, Promises};
use crate::error::Result;
use crate::protocol::Name;
use crate::scenario::Scenario;
use crate::scenario::fault::FaultKind;
use crate::sim::draws::{Dice, Purpose, below};
use crate::sim::{History, Played, Simulation, Worlds};
use itertools::Itertools;
use rayon::prelude::*;
use toml::{Table, Value};

const STEPS: u64 = 200;

pub(super) fn steps_per_run(base: &Scenario) -> u32 {
    base.steps_per_run().max(STEPS as u32)
}

/// One run's difference from the base scenario.
#[derive(Clone)]
struct Variant {
    seed: u64,
    steps: u32,
    faults: Vec<Value>,
}

impl Variant {
    fn draw(base: &Scenario, index: u64) -> Self {
        let dice = Dice::new(base.spec.seed.0, Worlds::Main);
        let fault = |kind: &FaultKind| {
            let draw = |part, count| below(dice.rare(Purpose::Swarm, [index, *kind as u64, part]), count);
            let (possible, usual) = kind.targets(base.policy());
            let one = possible.iter().nth(draw(1, possible.len() as u64) as usize)?;
            let on = if usual.is_empty() || draw(2, 2) == 0 { one.into() } else { usual };
            let first = 1 + draw(3, STEPS) as i64;
            let (name, on, steps) = (
                kind.name(),
                on.iter().map(|actor| actor.name_in(base.policy())).collect_vec(),
                vec![first, first + draw(4, STEPS / 2) as i64],
            );
            let probability = [1.0, 0.5, 0.1][draw(5, 3) as usize];
            (draw(0, 3) == 0).then(|| {
                Value::Table(toml::toml! { kind = name on = on steps = steps probability = probability })
            })
        };
        let own =
            base.changes().remove("faults").and_then(|faults| faults.as_array().cloned()).unwrap_or_default();
        let steps = steps_per_run(base);
        Self {
            seed: base.spec.seed.0.wrapping_add(index),
            steps,
            faults: own.into_iter().chain(FaultKind::ALL.iter().filter_map(fault)).collect(),
        }
    }

    fn scenario(&self, base: &Scenario) -> Result<Scenario> {
        let steps = Value::from(self.steps);
        base.with_values([
            ("seed", self.seed.to_string().into()),
            ("decisions", steps.clone()),
            ("workload.steps_per_run", steps),
            ("faults", self.faults.clone().into()),
        ])
    }

    /// Looks at the first task that breaks a promise. A variant that is no longer a valid scenario has none.
    fn first_break<T>(
        &self,
        base: &Scenario,
        promises: &Promises,
        broken: Promise,
        look: impl FnOnce(&Scenario, &Simulation, &Played) -> T,
    ) -> Option<T> {
        let scenario = self.scenario(base).ok()?;
        let simulation = Simulation::of(&scenario, 0);
        let history = History::of(&simulation, 0);
        let played = history
            .tasks
            .iter()
            .find(|played| promises.is_broken(broken, &played.seen) && !played.task.id.is_rerun)?;
        Some(look(&scenario, &simulation, played))
    }

    /// Drops faults, then steps, for as long as the promise stays broken.
    fn shrink(mut self, base: &Scenario, promises: &Promises, broken: Promise) -> Self {
        let breaks_at =
            |variant: &Self| variant.first_break(base, promises, broken, |_, _, played| played.task.id.step);
        for index in (0..self.faults.len()).rev() {
            let mut fewer = self.clone();
            fewer.faults.remove(index);
            self = if breaks_at(&fewer).is_some() { fewer } else { self };
        }
        let shorter = Self { steps: breaks_at(&self).unwrap_or(self.steps), ..self.clone() };
        if breaks_at(&shorter).is_some() { shorter } else { self }
    }
}

/// Findings for the promises that `known` does not have, and the `sometimes` properties that were met.
pub(super) fn swarm(
    base: &Scenario,
    promises: &Promises,
    runs: u64,
    known: &[WeakSpot],
) -> Result<(Vec<WeakSpot>, Vec<usize>)> {
    let play = |index| -> Result<_> {
        base.progress.check()?;
        let scenario = Variant::draw(base, index).scenario(base)?;
        let (simulation, mut witnessed) = (Simulation::of(&scenario, 0), Vec::new());
        let history = History::of(&simulation, 0);
        history.tasks.iter().for_each(|played| promises.witness(&played.seen, &mut witnessed));
        let first_attempts = history.tasks.iter().filter(|played| !played.task.id.is_rerun);
        Ok((
            first_attempts
                .flat_map(|played| promises.broken_by(&played.seen))
                .sorted()
                .dedup()
                .map(|broken| (broken, index))
                .collect_vec(),
            witnessed,
        ))
    };
    let (breaks, witnessed): (Vec<_>, Vec<_>) =
        (0..runs).into_par_iter().map(play).collect::<Result<Vec<_>>>()?.into_iter().unzip();
    let firsts = breaks.into_iter().flatten().sorted().dedup_by(|a, b| a.0 == b.0);
    let finding = |(broken, index)| {
        let variant = Variant::draw(base, index).shrink(base, promises, broken);
        variant.first_break(base, promises, broken, |scenario, simulation, played| {
            let mut file: Table = scenario.changes();
            ["properties", "rates"].iter().for_each(|key| drop(file.remove(*key)));
            WeakSpot::of_run(
                file,
                promises.id(broken),
                promises.name(broken),
                promises.sentence(scenario.policy(), broken, &played.seen),
                simulation,
                played,
            )
        })
    };
    let is_new =
        |(broken, _): &(Promise, u64)| !known.iter().any(|finding| finding.id == promises.id(*broken));
    Ok((firsts.filter(is_new).filter_map(finding).collect(), witnessed.concat()))
}
