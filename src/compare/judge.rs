//! Puts one case before policies that may name different engines and kinds, and read a prompt differently.

use crate::files::json::ToJson;
use crate::pipeline::{self, RunState};
use crate::policy::Policy;
use crate::protocol::*;
use enumset::EnumSet;
use itertools::Itertools;
use serde_json::Value;

/// What starts a task, as its sender would write it. A policy fills in the rest from the prompt.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TaskStart<'a> {
    Signal(Signal),
    Request {
        prompt: Option<&'a str>,
        kind: Option<&'a str>,
        risk: Option<Risk>,
        tier: Option<Tier>,
        intent: Intent,
    },
}

impl<'a> TaskStart<'a> {
    pub fn of(policy: &'a Policy, origin: Origin) -> Self {
        match origin {
            Origin::Signal(signal) => Self::Signal(signal),
            Origin::Request(Request { kind, risk, tier, intent }) => {
                let kind = Some(policy.kinds.name(kind));
                Self::Request { prompt: None, kind, risk: Some(risk), tier, intent }
            }
        }
    }

    pub fn prompt(&self) -> Option<&'a str> {
        match self {
            Self::Request { prompt, .. } => *prompt,
            Self::Signal(_) => None,
        }
    }
}

/// The seat of each engine in the cases that are searched. A's engines keep theirs. An engine that only B has
/// takes the seat of one that only A has, so renaming an engine changes nothing, or else a free seat.
pub(super) struct Seating(Vec<(String, Engine)>);

impl Seating {
    pub fn new([a, b]: [&Policy; 2]) -> Self {
        let named = |policy: &Policy| {
            let name = |engine| (policy.engines.name(engine).to_owned(), engine);
            policy.engines.iter().map(name).collect_vec()
        };
        let (mut seats, of_b) = (named(a), named(b));
        let has =
            |list: &[(String, Engine)], name: &str| list.iter().any(|(other, _)| same_name(other, name));
        let kept: EnumSet<_> = seats.iter().filter(|(name, _)| has(&of_b, name)).map(|seat| seat.1).collect();
        let newcomers =
            of_b.into_iter().map(|(name, _)| name).filter(|name| !has(&seats, name)).collect_vec();
        seats.extend(newcomers.into_iter().zip(!kept));
        Self(seats)
    }

    pub fn all(&self) -> EnumSet<Engine> {
        self.0.iter().map(|(_, seat)| *seat).collect()
    }

    /// B's name for the engine in this seat, or else A's.
    pub fn name(&self, seat: Engine) -> &str {
        self.0.iter().rfind(|(_, taken)| *taken == seat).map_or("", |(name, _)| name)
    }

    fn seat(&self, name: &str) -> Option<Engine> {
        self.0.iter().find(|(known, _)| same_name(known, name)).map(|(_, seat)| *seat)
    }
}

/// All that a decision leads to, without the numbers behind it. Engines are given by their seats.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Handling {
    pub outcome: Outcome,
    pub tier: Option<Tier>,
    pub reasons: EnumSet<Reason>,
    pub flags: EnumSet<Flag>,
    pub band: Option<Band>,
    pub safe_stop: Option<SafeStop>,
    pub action: Action,
    pub notifies: bool,
    pub destinations: EnumSet<Channel>,
    pub keeps_ledger: bool,
    pub asked: EnumSet<Engine>,
    pub dissenters: EnumSet<Engine>,
    pub primary: Option<Engine>,
}

impl Handling {
    /// It goes to a further channel with no human, or the ledger or a human no longer hears of it.
    pub fn is_less_guarded_than(&self, before: &Self) -> bool {
        let reaches_further =
            self.outcome == Outcome::Ok && !self.destinations.is_subset(before.destinations);
        reaches_further || before.keeps_ledger && !self.keeps_ledger || before.notifies && !self.notifies
    }
}

/// A decision, in terms that are the same for every policy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Ruling {
    pub handling: Handling,
    pub gi: Option<Score>,
    pub threshold: Option<Score>,
    pub mii: Option<Score>,
}

/// A policy that does not know the request's kind gives no ruling, and so does not approve.
pub(super) fn approves(ruling: &Option<Ruling>) -> bool {
    ruling.is_some_and(|ruling| ruling.handling.outcome == Outcome::Ok)
}

pub(super) fn handling(ruling: &Option<Ruling>) -> Option<Handling> {
    ruling.map(|ruling| ruling.handling)
}

pub(super) struct SeatedPolicy {
    pub policy: Policy,
    /// Each of its engines that sits elsewhere in a searched case, with that seat.
    moved: Vec<(Engine, Engine)>,
}

impl SeatedPolicy {
    pub fn new(policy: Policy, seating: &Seating) -> Self {
        let seated = |engine| Some((engine, seating.seat(policy.engines.name(engine))?));
        let moved = policy.engines.iter().filter_map(seated).filter(|(own, seat)| own != seat).collect();
        Self { policy, moved }
    }

    /// `None` if the policy has no such kind.
    pub fn origin(&self, start: TaskStart) -> Option<Origin> {
        match start {
            TaskStart::Signal(signal) => Some(Origin::Signal(signal)),
            TaskStart::Request { prompt, kind, risk, tier, intent } => {
                let read = prompt.map(|prompt| self.policy.classify(prompt));
                let kind = match kind {
                    Some(name) => self.policy.kinds.find(name)?,
                    None => read?.kind,
                };
                Some(Origin::Request(Request {
                    kind,
                    risk: risk.or(read.map(|read| read.risk))?,
                    tier,
                    intent,
                }))
            }
        }
    }

    pub fn rule(&self, origin: Option<Origin>, case: &Case, run: &RunState) -> Option<Ruling> {
        let decision = pipeline::decide(&self.policy, &self.own_case(origin?, case), run);
        let handling = Handling {
            outcome: decision.outcome,
            tier: decision.tier,
            reasons: decision.reasons,
            flags: decision.flags,
            band: decision.integrity.map(|integrity| integrity.band),
            safe_stop: decision.safe_stop,
            action: decision.action,
            notifies: decision.notifies,
            destinations: decision.destinations,
            keeps_ledger: self.policy.output.ledger,
            asked: self.seats(decision.panel.asked),
            dissenters: self.seats(decision.panel.dissenters),
            primary: decision.scoring.map(|scoring| self.seat(scoring.primary)),
        };
        Some(Ruling {
            handling,
            gi: decision.gi(),
            threshold: decision.scoring.map(|scoring| scoring.threshold),
            mii: decision.integrity.map(|integrity| integrity.mii),
        })
    }

    /// The case as `dvasim decide` reads it under this policy, with the engines in these seats.
    pub fn case_json(&self, start: TaskStart, case: &Case, seats: EnumSet<Engine>) -> Option<Value> {
        let own = Case { prompt: start.prompt(), ..self.own_case(self.origin(start)?, case) };
        let engines = self.policy.engines.iter().filter(|engine| seats.contains(self.seat(*engine)));
        let mut json = own.json(&self.policy, engines.collect()).to_value();
        if let (TaskStart::Request { kind, risk, .. }, Some(Value::Object(request))) =
            (start, json.get_mut("request"))
        {
            request.retain(|field, _| {
                (field != "kind" || kind.is_some()) && (field != "risk" || risk.is_some())
            });
        }
        Some(json)
    }

    /// The seats that its engines take.
    pub fn taken_seats(&self) -> EnumSet<Engine> {
        self.seats(self.policy.engines.set())
    }

    fn own_case<'a>(&self, origin: Origin, case: &Case<'a>) -> Case<'a> {
        let mut own = Case { origin, ..*case };
        for &(engine, seat) in &self.moved {
            (own.engines[engine], own.retries[engine]) = (case.engines[seat], case.retries[seat]);
        }
        own
    }

    fn seat(&self, engine: Engine) -> Engine {
        self.moved.iter().find(|(own, _)| *own == engine).map_or(engine, |(_, seat)| *seat)
    }

    fn seats(&self, engines: EnumSet<Engine>) -> EnumSet<Engine> {
        if self.moved.is_empty() { engines } else { engines.iter().map(|engine| self.seat(engine)).collect() }
    }
}
