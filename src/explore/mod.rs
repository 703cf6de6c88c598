//! Hunts for the ways in which a policy lets the wrong thing through.

mod finding;
mod pairs;
mod search;
mod shrink;
mod space;
mod swarm;

pub(crate) use finding::Finding;

use crate::error::Result;
use crate::policy::Policy;
use crate::protocol::{Name, Reason, Rule, Tier};
use crate::scenario::Scenario;
use crate::scenario::condition::Observed;
use crate::scenario::spec::Property;
use crate::suite::safety::Safety;
use serde::Serialize;

#[derive(Serialize)]
pub(crate) struct Exploration {
    pub cases: u64,
    pub swarm_runs: u64,
    pub findings: Vec<Finding>,
    /// Reasons that never held a searched case by themselves.
    pub idle_rules: Vec<Idle>,
}

#[derive(Serialize)]
pub(crate) struct Idle {
    pub rule: Rule,
    pub reason: Reason,
    pub tier: Option<Tier>,
    pub message: String,
}

/// What one task can break by itself.
struct Promises<'a> {
    /// The documented protocol, whose promises a policy is held to.
    standard: Policy,
    own: &'a [Property],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Broken {
    Safety(Safety),
    /// An index into the user's properties.
    Own(usize),
}

impl Promises<'_> {
    #[inline]
    fn is_broken(&self, broken: Broken, seen: &Observed) -> bool {
        match broken {
            Broken::Safety(safety) => safety.is_broken(&self.standard, seen),
            Broken::Own(index) => self.own[index]
                .always
                .as_ref()
                .is_some_and(|always| self.own[index].applies(seen) && !always.holds(seen)),
        }
    }

    fn broken_by(&self, seen: &Observed) -> impl Iterator<Item = Broken> {
        let all = Safety::ALL.iter().copied().map(Broken::Safety).chain((0..self.own.len()).map(Broken::Own));
        all.filter(|broken| self.is_broken(*broken, seen))
    }

    /// Adds the properties that this task shows to be more than empty words.
    fn witness(&self, seen: &Observed, witnessed: &mut Vec<usize>) {
        for (index, property) in self.own.iter().enumerate() {
            if !witnessed.contains(&index)
                && property.applies(seen)
                && property.sometimes.as_ref().is_none_or(|sometimes| sometimes.holds(seen))
            {
                witnessed.push(index);
            }
        }
    }

    fn name(&self, broken: Broken) -> String {
        match broken {
            Broken::Safety(safety) => safety.to_string(),
            Broken::Own(index) => self.own[index].name.clone(),
        }
    }

    /// Also a file's name, so a user's words are cut down to letters and digits.
    fn id(&self, broken: Broken) -> String {
        let slug = |name: &str| {
            name.to_lowercase()
                .chars()
                .map(|c| if c.is_alphanumeric() { c } else { '_' })
                .take(50)
                .collect::<String>()
        };
        let Broken::Own(index) = broken else { return format!("safety-{}", self.name(broken)) };
        let own = slug(&self.own[index].name);
        format!(
            "property-{own}{}",
            "_".repeat(self.own[..index].iter().filter(|earlier| slug(&earlier.name) == own).count())
        )
    }

    fn rule(&self, broken: Broken) -> Option<Rule> {
        if let Broken::Safety(safety) = broken { Some(safety.rule()) } else { None }
    }

    fn sentence(&self, broken: Broken, seen: &Observed) -> String {
        let task = crate::trace::headline(&seen.case, &seen.decision);
        match broken {
            Broken::Safety(safety) => format!(
                "\"{}\" is broken by {task}, with GI {}.",
                safety.promise(),
                crate::protocol::name::listed(seen.decision.gi())
            ),
            Broken::Own(index) => format!(
                "\"{}\" is broken by {task} ({}).",
                self.own[index].name,
                self.own[index].condition().misses(seen).join("; ")
            ),
        }
    }
}

/// The scenario gives the policy, the user's own properties, and the world of the swarm's runs.
pub(crate) fn explore(scenario: &Scenario, swarm_runs: u64) -> Result<Exploration> {
    let promises = Promises { standard: Policy::default(), own: &scenario.spec.properties };
    let search::Searched { cases, mut findings, idle, witnessed } =
        search::search(scenario.policy(), &promises);
    let (over_time, also_witnessed) = swarm::swarm(scenario, &promises, swarm_runs, &findings)?;
    findings.extend(over_time);
    let unmet = (0..promises.own.len())
        .filter(|index| !witnessed.contains(index) && !also_witnessed.contains(index))
        .map(Broken::Own);
    findings.extend(unmet.map(|broken| Finding {
        id: promises.id(broken),
        property: promises.name(broken),
        message: format!("\"{}\" was met by no case and no run.", promises.name(broken)),
        rules: Default::default(),
        cases: Vec::new(),
        needs_state: false,
        scenario: None,
    }));
    Ok(Exploration { cases, swarm_runs, findings, idle_rules: idle })
}
