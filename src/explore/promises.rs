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
pub(super) enum Broken {
    Safety(Safety),
    /// An index into the user's properties.
    Own(usize),
}

impl Promises<'_> {
    #[inline]
    pub fn is_broken(&self, broken: Broken, seen: &Observed) -> bool {
        match broken {
            Broken::Safety(safety) => safety.is_broken(&self.standard, seen),
            Broken::Own(index) => self.own[index]
                .always
                .as_ref()
                .is_some_and(|always| self.own[index].applies(seen) && !always.holds(seen)),
        }
    }

    pub fn broken_by(&self, seen: &Observed) -> impl Iterator<Item = Broken> {
        let all = Safety::ALL.iter().copied().map(Broken::Safety).chain((0..self.own.len()).map(Broken::Own));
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

    pub fn name(&self, broken: Broken) -> String {
        match broken {
            Broken::Safety(safety) => safety.to_string(),
            Broken::Own(index) => self.own[index].name.clone(),
        }
    }

    /// Also a file's name, so a user's words are cut down to letters and digits.
    pub fn id(&self, broken: Broken) -> String {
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

    pub fn rule(&self, broken: Broken) -> Option<Rule> {
        if let Broken::Safety(safety) = broken { Some(safety.rule()) } else { None }
    }

    pub fn sentence(&self, policy: &Policy, broken: Broken, seen: &Observed) -> String {
        let task = crate::trace::headline(policy, &seen.case, &seen.decision);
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
