//! The promises that one task can break: the built-in properties, and the user's own.

use crate::policy::Policy;
use crate::protocol::{Name, Rule};
use crate::scenario::condition::Observed;
use crate::scenario::spec::Property;
use crate::suite::safety::Safety;

/// What one task can break by itself.
pub(super) struct Promises<'a> {
    /// The documented protocol, whose promises a policy is held to.
    pub standard: Policy,
    pub own: &'a [Property],
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Promise {
    Safety(Safety),
    /// An index into the user's properties.
    Own(usize),
}

impl Promises<'_> {
    #[inline]
    pub fn is_broken(&self, broken: Promise, seen: &Observed) -> bool {
        match broken {
            Promise::Safety(safety) => safety.is_broken(&self.standard, seen),
            Promise::Own(index) => self.own[index]
                .always
                .as_ref()
                .is_some_and(|always| self.own[index].applies(seen) && !always.holds(seen)),
        }
    }

    pub fn broken_by(&self, seen: &Observed) -> impl Iterator<Item = Promise> {
        let all =
            Safety::ALL.iter().copied().map(Promise::Safety).chain((0..self.own.len()).map(Promise::Own));
        all.filter(|broken| self.is_broken(*broken, seen))
    }

    /// Adds the properties that this task shows to be more than empty words.
    pub fn witness(&self, seen: &Observed, witnessed: &mut Vec<usize>) {
        for (index, property) in self.own.iter().enumerate() {
            if !witnessed.contains(&index)
                && property.applies(seen)
                && property.sometimes.as_ref().is_none_or(|sometimes| sometimes.holds(seen))
            {
                witnessed.push(index);
            }
        }
    }

    pub fn name(&self, broken: Promise) -> String {
        match broken {
            Promise::Safety(safety) => safety.to_string(),
            Promise::Own(index) => self.own[index].name.clone(),
        }
    }

    /// Also a file's name, so a user's words are cut down to letters and digits.
    pub fn id(&self, broken: Promise) -> String {
        let slug = |name: &str| {
            name.to_lowercase()
                .chars()
                .map(|c| if c.is_alphanumeric() { c } else { '_' })
                .take(50)
                .collect::<String>()
        };
        let Promise::Own(index) = broken else { return format!("safety-{}", self.name(broken)) };
        let own = slug(&self.own[index].name);
        format!(
            "property-{own}{}",
            "_".repeat(self.own[..index].iter().filter(|earlier| slug(&earlier.name) == own).count())
        )
    }

    pub fn rule(&self, broken: Promise) -> Option<Rule> {
        if let Promise::Safety(safety) = broken { Some(safety.rule()) } else { None }
    }

    pub fn sentence(&self, policy: &Policy, broken: Promise, seen: &Observed) -> String {
        let task = crate::sim::headline(policy, &seen.case, &seen.decision);
        match broken {
            Promise::Safety(safety) => format!(
                "\"{}\" is broken by {task}, with GI {}.",
                safety.promise(),
                crate::protocol::name::listed(seen.decision.gi())
            ),
            Promise::Own(index) => format!(
                "\"{}\" is broken by {task} ({}).",
                self.own[index].name,
                self.own[index].condition().misses(seen).join("; ")
            ),
        }
    }
}
