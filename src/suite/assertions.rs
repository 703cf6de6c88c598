//! Holds every task of a scenario to its expectations, rates and properties.

use super::safety::Safety;
use crate::protocol::name::listed;
use crate::protocol::{Name, Rule};
use crate::scenario::spec::{Property, Rate, Spec};
use crate::sim::{History, Merge, Played, Simulation, TaskId, merge_fields};
use crate::stats::Ratio;
use enumset::EnumSet;

const RATE_CONFIDENCE: f64 = 0.99;
/// Rule coverage comes from this many tasks at the start, as explaining one costs more than deciding it.
const EXPLAINED_MAX: u64 = 5000;

/// Something that a scenario expected and did not get.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub message: String,
    pub task: Option<TaskId>,
}

/// How often something applied and how often it missed, with the first miss.
#[derive(Clone, Default)]
struct AssertionCount {
    applied: u64,
    missed: u64,
    first: Option<(TaskId, String)>,
}

impl Merge for AssertionCount {
    fn merge(&mut self, other: Self) {
        (self.applied, self.missed) = (self.applied + other.applied, self.missed + other.missed);
        self.first = self.first.take().into_iter().chain(other.first).min_by_key(|(id, _)| id.run);
    }
}

impl AssertionCount {
    fn see(&mut self, holds: bool, played: &Played, describe: impl FnOnce() -> String) {
        self.applied += 1;
        self.missed += u64::from(!holds);
        if !holds && self.first.is_none() {
            self.first = Some((played.task.id, describe()));
        }
    }

    fn failure(&self, what: impl FnOnce() -> String) -> Option<Failure> {
        let (task, detail) = self.first.as_ref()?;
        let often = if self.missed > 1 {
            format!(" ({} of {} times)", self.missed, self.applied)
        } else {
            String::new()
        };
        Some(Failure { message: format!("{} fails at {task}{often}:\n{detail}", what()), task: Some(*task) })
    }
}

#[derive(Clone, Copy, Default)]
pub(super) struct Exercised(pub EnumSet<Rule>);

impl Merge for Exercised {
    fn merge(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

pub(super) struct Assertions {
    steps: Vec<AssertionCount>,
    properties: Vec<AssertionCount>,
    safety: Vec<AssertionCount>,
    rates: Vec<Ratio>,
    pub exercised: Exercised,
}

merge_fields!(Assertions: steps, properties, safety, rates, exercised);

impl Assertions {
    pub fn new(spec: &Spec) -> Self {
        let unchecked = |count| vec![AssertionCount::default(); count];
        Self {
            steps: unchecked(spec.steps.len()),
            properties: unchecked(spec.properties.len()),
            safety: unchecked(Safety::ALL.len()),
            rates: vec![Ratio::default(); spec.rates.len()],
            exercised: Exercised::default(),
        }
    }

    pub fn add_run(&mut self, simulation: &Simulation, history: &History) {
        let scenario = simulation.world.scenario;
        for played in &history.tasks {
            let (id, seen) = (played.task.id, &played.seen);
            let with_rules = |misses: Vec<String>| {
                let explained = played.explain(simulation);
                let routing = explained.exercised & (Rule::R1 | Rule::R2 | Rule::R3 | Rule::R4);
                let route = format!(
                    "routed by {} as {}",
                    listed(routing),
                    crate::sim::headline(simulation.policy, &seen.case, &seen.decision)
                );
                let notes = [route]
                    .into_iter()
                    .chain(explained.notes.iter().map(|note| format!("decided by {note}")));
                itertools::join(misses.into_iter().chain(notes).map(|line| format!("  {line}")), "\n")
            };
            if id.run * u64::from(scenario.steps_per_run()) < EXPLAINED_MAX {
                self.exercised.0 |= played.explain(simulation).exercised;
            }
            if let Some(index) = scenario.script[id.step as usize - 1].filter(|_| !id.is_rerun)
                && let Some(expect) = &scenario.spec.steps[index].expect
            {
                self.steps[index].see(expect.holds(seen), played, || with_rules(expect.misses(seen)));
            }
            for (checked, property) in self
                .properties
                .iter_mut()
                .zip(&scenario.spec.properties)
                .filter(|(_, property)| property.applies(seen))
            {
                checked.see(property.condition().holds(seen), played, || {
                    with_rules(property.condition().misses(seen))
                });
            }
            for (checked, safety) in self.safety.iter_mut().zip(Safety::ALL) {
                checked.see(!safety.is_broken(simulation.policy, seen), played, || with_rules(Vec::new()));
            }
        }
        for (ratio, Rate { of, among, .. }) in self.rates.iter_mut().zip(&scenario.spec.rates) {
            let among = history.tasks.iter().filter(|played| {
                !played.task.id.is_rerun && among.as_ref().is_none_or(|among| among.holds(&played.seen))
            });
            *ratio += Ratio::unit(
                among.clone().filter(|played| of.holds(&played.seen)).count() as i64,
                among.count() as i64,
            );
        }
    }

    pub fn failures(&self, simulation: &Simulation) -> Vec<Failure> {
        let spec = &simulation.world.scenario.spec;
        let steps = self.steps.iter().zip(&spec.steps).enumerate().filter_map(|(index, (checked, step))| {
            let name = || {
                step.name
                    .as_ref()
                    .map_or(format!("scripted step {}", index + 1), |name| format!("\"{name}\""))
            };
            let unreached = (step.expect.is_some() && checked.applied == 0)
                .then(|| plain(format!("{} was never reached: raise `decisions`", name())));
            let is_idle = step.expect.as_ref().is_some_and(|expect| expect.only_repeats(&step.case));
            let idle =
                || cannot_fail(name(), "its `expect` allows every value, or only repeats its own `case`");
            unreached.or_else(|| checked.failure(name)).or_else(|| is_idle.then(idle))
        });
        let properties = self.properties.iter().zip(&spec.properties).filter_map(|(checked, property)| {
            property_failure(checked, property).or_else(|| vacuity(property))
        });
        let safety = self.safety.iter().zip(Safety::ALL).filter_map(|(checked, safety)| {
            checked.failure(|| format!("{} \"{}\"", safety.rule(), safety.promise()))
        });
        let rates = self
            .rates
            .iter()
            .zip(&spec.rates)
            .filter_map(|(ratio, rate)| fixed_rate(rate).or_else(|| rate_failure(ratio, rate)));
        steps.chain(properties).chain(unknown_domains(spec)).chain(safety).chain(rates).collect()
    }
}

pub(super) fn plain(message: impl Into<String>) -> Failure {
    Failure { message: message.into(), task: None }
}

fn cannot_fail(what: String, cause: &str) -> Failure {
    plain(format!("{what} cannot fail, so it checks nothing: {cause}"))
}

/// Why a property would hold under any policy, if it would.
pub(crate) fn vacuity(Property { name, when, always, sometimes }: &Property) -> Option<Failure> {
    let cause = match (always, sometimes, when) {
        (Some(always), ..) if always.is_certain(None) => "its `always` allows every value",
        (Some(always), _, when) if always.is_certain(when.as_ref()) => "its `always` follows from its `when`",
        (_, Some(sometimes), None) if sometimes.is_certain(None) => "its `sometimes` allows every value",
        _ => return None,
    };
    Some(cannot_fail(format!("property \"{name}\""), cause))
}

/// `always.domain.not = "finanse"` holds, but only because of the slip.
fn unknown_domains(spec: &Spec) -> Vec<Failure> {
    let scripted = spec.steps.iter().filter_map(|step| step.case.request.as_ref()?.domain.as_deref());
    let named = spec.workload.domains.keys().map(String::as_str).chain(spec.policy.domains()).chain(scripted);
    let known: Vec<_> = named.map(crate::protocol::domain_name).collect();
    let of_properties = spec.properties.iter().filter_map(|property| property.always.as_ref());
    let of_steps = spec.steps.iter().filter_map(|step| step.expect.as_ref());
    let conditions = of_properties.chain(of_steps).chain(spec.rates.iter().map(|rate| &rate.of));
    let unknown = conditions
        .flat_map(|condition| condition.domains())
        .filter(|name| !known.iter().any(|known| known == name));
    unknown
        .map(|name| {
            plain(format!(
                "asking about the domain `{name}` checks nothing: no policy, workload or step names it"
            ))
        })
        .collect()
}

fn property_failure(checked: &AssertionCount, Property { name, always, .. }: &Property) -> Option<Failure> {
    match always {
        _ if checked.applied == 0 => {
            Some(plain(format!("property \"{name}\" was never put to the test: no task met its `when`")))
        }
        Some(_) => checked.failure(|| format!("property \"{name}\"")),
        None => (checked.missed == checked.applied).then(|| {
            plain(format!(
                "property \"{name}\" should hold sometimes, and held for none of {} tasks",
                checked.applied
            ))
        }),
    }
}

fn fixed_rate(Rate { name, of, among, .. }: &Rate) -> Option<Failure> {
    let share = match among.as_ref() {
        among if of.is_certain(among) => "all",
        among if of.is_impossible(among) => "none",
        _ => return None,
    };
    Some(plain(format!(
        "rate \"{name}\" checks nothing: under any policy, {share} of its tasks meet its `of`"
    )))
}

/// A rate passes only if its whole interval is in range, so that a pass does not hang on the seed.
fn rate_failure(ratio: &Ratio, Rate { name, between: [low, high], .. }: &Rate) -> Option<Failure> {
    let Some((rate, found)) = ratio.rate().zip(ratio.share_interval(RATE_CONFIDENCE)) else {
        return Some(plain(format!("rate \"{name}\" has no tasks: none met its `among`")));
    };
    let range = low.to_f64()..=high.to_f64();
    let advice = if found.high < *range.start() || found.low > *range.end() {
        ""
    } else {
        "; that is too close to call, as the interval counts runs and not tasks, so raise `decisions` or widen the range"
    };
    let seen = format!(
        "{rate:.4} ({} of {}, 99% interval {:.4} to {:.4})",
        ratio.part, ratio.whole, found.low, found.high
    );
    (!range.contains(&found.low) || !range.contains(&found.high))
        .then(|| plain(format!("rate \"{name}\" is {seen}, expected {low} to {high}{advice}")))
}
