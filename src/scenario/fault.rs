//! An injected fault, as a scenario gives it: what goes wrong, to whom, and when.

pub(crate) use super::actor::{Actor, Family};
use super::values::{Millis, OneOrMany};
use crate::layers::{Invalid, require};
use crate::policy::Policy;
use crate::protocol::name::{listed, names};
use crate::protocol::*;
use enumset::EnumSet;
use schemars::JsonSchema;
use serde::Deserialize;

names! {
    /// What goes wrong.
    pub(crate) FaultKind "fault" {
        Crash = "crash",
        Timeout = "timeout",
        Slow = "slow",
        RateLimit = "rate_limit",
        Malformed = "malformed",
        Flapping = "flapping",
        Outage = "outage",
        Drift = "drift",
        Overconfidence = "overconfidence",
        Collusion = "collusion",
        StaleMemory = "stale_memory",
        MiiDrop = "mii_drop",
        MiiDecay = "mii_decay",
        MiiRecovery = "mii_recovery",
        Viral = "viral",
        Absent = "absent",
        Overload = "overload",
        Resume = "resume",
    }
}

/// A fault holds where all of its windows do. With none, it always holds.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Fault {
    pub kind: FaultKind,
    /// Whom it strikes: an engine, or another actor such as `agent.EVE`, `sentinel.atlas`, `discord` or `ledger`.
    on: Option<OneOrMany<Word>>,
    /// A step, or the first and last step, counted from 1.
    steps: Option<OneOrMany<u32>>,
    /// A cycle of `learn`, or the first and last.
    cycles: Option<OneOrMany<u32>>,
    /// From this virtual time.
    pub from: Option<Millis>,
    /// Until just before this virtual time.
    pub until: Option<Millis>,
    /// The chance that it strikes at each step.
    pub probability: Option<Score>,
    /// How strong it is. What that means depends on the kind.
    amount: Option<f64>,
    /// For `flapping` and `rate_limit`: the length of a phase, in steps.
    pub period: Option<std::num::NonZeroU32>,
    /// Whether it stays, at full strength, once its window has ended.
    #[serde(default)]
    pub hold: bool,
}

impl FaultKind {
    /// Whom it can strike, and whom it strikes if the fault does not say.
    pub fn targets(self, policy: &Policy) -> (EnumSet<Actor>, EnumSet<Actor>) {
        let (engines, components) = (Engine::actors(policy.engines.set()), Component::actors(EnumSet::all()));
        let services = Actor::all(policy) - components;
        match self {
            Self::Crash | Self::Timeout | Self::Slow | Self::RateLimit | Self::Malformed | Self::Flapping => {
                (services, EnumSet::empty())
            }
            Self::Outage => (services, engines),
            Self::Drift | Self::Overconfidence | Self::Collusion => {
                (engines | Sentinel::actors(EnumSet::all()), engines)
            }
            Self::StaleMemory => (engines, Engine::actors(policy.engines.find("echo").into_iter().collect())),
            Self::MiiDrop | Self::MiiDecay | Self::MiiRecovery => (components, components),
            Self::Viral => (Actor::AgentEcho.into(), Actor::AgentEcho.into()),
            Self::Absent | Self::Overload | Self::Resume => (Actor::Reviewer.into(), Actor::Reviewer.into()),
        }
    }

    /// The default and the greatest amount, for the kinds that take one.
    fn amounts(self) -> Option<(f64, f64)> {
        match self {
            Self::Slow => Some((10.0, 1e6)),
            Self::RateLimit => Some((0.0, 1e9)),
            Self::Drift => Some((1.0, 10.0)),
            Self::Overconfidence => Some((0.5, 1.0)),
            Self::Collusion => Some((0.99, 1.0)),
            Self::StaleMemory => Some((0.2, 1.0)),
            Self::MiiDrop | Self::MiiDecay | Self::MiiRecovery => Some((0.35, 1.0)),
            Self::Viral => Some((5000.0, 1e15)),
            Self::Overload => Some((1.0, 1e9)),
            _ => None,
        }
    }
}

impl Fault {
    /// A name that the policy lacks is left out. [`Fault::check`] refuses it.
    pub fn targets(&self, policy: &Policy) -> EnumSet<Actor> {
        match &self.on {
            Some(on) => on.as_slice().iter().filter_map(|name| Actor::named(name, policy).ok()).collect(),
            None => self.kind.targets(policy).1,
        }
    }

    pub fn names_its_targets(&self) -> bool {
        self.on.is_some()
    }

    pub fn amount(&self) -> f64 {
        self.amount.or(self.kind.amounts().map(|(default, _)| default)).unwrap_or_default()
    }

    pub fn steps(&self) -> Option<(u32, u32)> {
        ends(self.steps.as_ref()?)
    }

    pub fn cycles(&self) -> Option<(u32, u32)> {
        ends(self.cycles.as_ref()?)
    }

    pub fn check(&self, path: &str, policy: &Policy, steps_per_run: u32) -> Result<(), Invalid> {
        for name in self.on.iter().flat_map(OneOrMany::as_slice) {
            Actor::named(name, policy).map_err(Invalid::at(format!("{path}.on")))?;
        }
        let (kind, targets, (possible, _)) = (self.kind, self.targets(policy), self.kind.targets(policy));
        let names = listed(possible.iter().map(|actor| actor.name_in(policy)));
        require(
            !targets.is_empty() && targets.is_subset(possible),
            format!("{path}.on"),
            format!("`{kind}` needs `on` to name some of: {names}"),
        )?;
        for (key, window) in [("steps", &self.steps), ("cycles", &self.cycles)] {
            let sound = window.as_ref().is_none_or(|window| ends(window).is_some());
            require(sound, format!("{path}.{key}"), "expected a number from 1, or [first, last]")?;
        }
        let reached = self.steps().is_none_or(|(first, _)| first <= steps_per_run);
        require(
            reached,
            format!("{path}.steps"),
            format!("a run has {steps_per_run} steps, so this fault would never strike"),
        )?;
        let ordered = self.until.is_none_or(|until| self.from.unwrap_or_default() < until);
        require(ordered, format!("{path}.until"), "`until` must be after `from`")?;
        let periodic = self.period.is_none() || matches!(kind, FaultKind::Flapping | FaultKind::RateLimit);
        require(periodic, format!("{path}.period"), format!("`{kind}` takes no period"))?;
        match (self.amount, kind.amounts()) {
            (Some(amount), Some((_, most))) => require(
                (0.0..=most).contains(&amount),
                format!("{path}.amount"),
                format!("`{kind}` takes an amount from 0 to {most}"),
            ),
            (amount, _) => {
                require(amount.is_none(), format!("{path}.amount"), format!("`{kind}` takes no amount"))
            }
        }
    }
}

fn ends(window: &OneOrMany<u32>) -> Option<(u32, u32)> {
    let (first, last) = match *window.as_slice() {
        [only] => (only, only),
        [first, last] => (first, last),
        _ => return None,
    };
    (1 <= first && first <= last).then_some((first, last))
}
