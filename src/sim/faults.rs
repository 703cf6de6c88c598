//! Which injected faults hold at a moment, and what they add up to.

use super::cast::Identity;
use super::draws::{Dice, Purpose, strikes};
use super::scorers::{ByScorer, ENGINES, SCORERS};
use crate::protocol::*;
use crate::scenario::Scenario;
use crate::scenario::fault::{Actor, Family, Fault, FaultKind};
use enum_map::EnumMap;
use enumset::EnumSet;

#[derive(Clone, Copy)]
pub(crate) struct Moment {
    pub run: u64,
    /// From 1.
    pub step: u32,
    pub at_ms: u64,
}

/// The sum of the faults that hold.
#[derive(Clone, Copy)]
pub(crate) struct Disruption {
    /// The kinds of fault that struck.
    pub kinds: EnumSet<FaultKind>,
    pub down: EnumSet<Actor>,
    /// Those among them that failed by taking too long.
    pub timed_out: EnumSet<Actor>,
    /// Down for a first attempt only.
    pub throttled: EnumSet<Actor>,
    pub engine_slowness: [f32; ENGINES],
    pub review_slowness: f32,
    pub review_capacity: u32,
    /// The longest wait for an actor that is not an engine.
    pub service_ms: u32,
    /// Added to the latent score of a wrong answer.
    pub drift: ByScorer<f32>,
    /// The share of the way to 1 that a score moves.
    pub inflation: ByScorer<f32>,
    pub colluded: ByScorer<Option<Score>>,
    pub stale: EnumSet<Engine>,
    pub mii_fall: Components,
    pub velocity: f64,
}

impl Disruption {
    pub const NONE: Self = Self {
        kinds: EnumSet::empty(),
        down: EnumSet::empty(),
        timed_out: EnumSet::empty(),
        throttled: EnumSet::empty(),
        engine_slowness: [1.0; ENGINES],
        review_slowness: 1.0,
        review_capacity: u32::MAX,
        service_ms: 0,
        drift: [0.0; SCORERS],
        inflation: [0.0; SCORERS],
        colluded: [None; SCORERS],
        stale: EnumSet::empty(),
        mii_fall: EnumMap::from_array([Score::ZERO; 5]),
        velocity: 0.0,
    };

    /// What drift adds to each latent score.
    pub fn lift(&self, right: bool) -> &ByScorer<f32> {
        if right { &[0.0; SCORERS] } else { &self.drift }
    }
}

/// A fault with its defaults filled in.
struct Planned {
    kind: FaultKind,
    targets: EnumSet<Actor>,
    /// Names its draws by what it is, so that adding or removing another fault does not move them.
    key: u64,
    /// Each target, with the key of its own draw.
    target_keys: Vec<(Actor, u64)>,
    steps: (u32, u32),
    time_ms: (u64, u64),
    ramp: Ramp,
    probability: Option<Score>,
    amount: f64,
    period: u32,
    /// Whether it lasts between tasks, where the monitor can see it.
    lingers: bool,
}

/// What a gradual fault grows along, and for how long.
enum Ramp {
    Steps(f64),
    Time(f64),
    Fixed(f64),
}

pub(crate) struct Faults {
    planned: Vec<Planned>,
    dice: Dice,
    service_ms: f64,
    timeout_ms: u32,
}

impl Faults {
    /// The faults of one cycle. Outside `learn`, that is the first.
    pub fn new(scenario: &Scenario, dice: Dice, cycle: u32) -> Self {
        let mut planned: Vec<Planned> = Vec::new();
        for fault in &scenario.spec.faults {
            let twins = planned
                .iter()
                .filter(|other| (other.kind, other.targets) == (fault.kind, fault.targets(scenario.policy())))
                .count();
            planned.push(Planned::new(scenario, fault, twins as u64, cycle));
        }
        planned.retain(|fault| !matches!(fault.ramp, Ramp::Fixed(0.0)));
        let mocks = &scenario.spec.mocks;
        Self { planned, dice, service_ms: mocks.service_latency.0 as f64, timeout_ms: mocks.timeout.0 as u32 }
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.planned.is_empty()
    }

    pub fn can_strike(&self, actors: EnumSet<Actor>) -> bool {
        self.planned.iter().any(|fault| !fault.targets.is_disjoint(actors))
    }

    /// Everything that is wrong at a task's arrival.
    #[inline(always)]
    pub fn at(&self, moment: Moment) -> Disruption {
        self.sum(moment, |_| true)
    }

    /// Who is down through the faults on these actors.
    pub fn down_among(&self, actors: EnumSet<Actor>, moment: Moment) -> EnumSet<Actor> {
        let disruption = self.sum(moment, |fault| !fault.targets.is_disjoint(actors));
        disruption.down | disruption.throttled
    }

    /// How far the MII components are down between two tasks.
    pub fn lingering_fall(&self, moment: Moment) -> Components {
        self.sum(moment, |fault| fault.lingers).mii_fall
    }

    pub fn linger(&self) -> bool {
        self.planned.iter().any(|fault| fault.lingers)
    }

    #[inline(always)]
    fn sum(&self, moment: Moment, wanted: impl Fn(&Planned) -> bool) -> Disruption {
        let mut disruption = Disruption::NONE;
        for fault in self.planned.iter().filter(|fault| wanted(fault) && fault.is_open(moment)) {
            let struck = fault.struck(self.dice, moment);
            if !struck.is_empty() {
                self.apply(fault, struck, moment, &mut disruption);
            }
        }
        disruption
    }

    #[inline(always)]
    fn apply(&self, fault: &Planned, struck: EnumSet<Actor>, moment: Moment, disruption: &mut Disruption) {
        let (amount, since) = (fault.amount, moment.step - fault.steps.0);
        let lanes = || {
            let bits = Engine::among(struck).as_u32_truncated()
                | Sentinel::among(struck).as_u32_truncated() << ENGINES;
            std::iter::successors(Some(bits), |bits| Some(bits & bits.wrapping_sub(1)))
                .take_while(|bits| *bits != 0)
                .map(|bits| bits.trailing_zeros() as usize)
        };
        let mut lower = |components: EnumSet<Component>, fall: f64| {
            components.iter().for_each(|component| {
                disruption.mii_fall[component] = disruption.mii_fall[component].plus(Score::clamped(fall))
            });
        };
        match fault.kind {
            FaultKind::Flapping if since / fault.period % 2 == 1 => return,
            FaultKind::RateLimit if f64::from(since % fault.period) < amount => return,
            FaultKind::Crash
            | FaultKind::Malformed
            | FaultKind::Outage
            | FaultKind::Flapping
            | FaultKind::Absent => {
                disruption.down |= struck;
            }
            FaultKind::RateLimit => disruption.throttled |= struck,
            FaultKind::Timeout => self.time_out(struck, disruption),
            FaultKind::Slow => self.slow_down(struck, amount, disruption),
            FaultKind::Drift => {
                let lift = (amount * fault.progress(moment)) as f32;
                lanes().for_each(|lane| disruption.drift[lane] += lift);
            }
            FaultKind::Overconfidence => lanes().for_each(|lane| {
                disruption.inflation[lane] += (1.0 - disruption.inflation[lane]) * amount as f32
            }),
            FaultKind::Collusion => {
                lanes().for_each(|lane| disruption.colluded[lane] = Some(Score::clamped(amount)))
            }
            FaultKind::StaleMemory => {
                lower(Component::Memory.into(), amount);
                disruption.stale |= Engine::among(struck);
            }
            FaultKind::MiiDrop => lower(Component::among(struck), amount),
            FaultKind::MiiDecay => lower(Component::among(struck), amount * fault.progress(moment)),
            FaultKind::MiiRecovery => {
                lower(Component::among(struck), amount * (1.0 - fault.progress(moment)))
            }
            FaultKind::Viral => disruption.velocity = disruption.velocity.max(amount),
            FaultKind::Overload => disruption.review_capacity = disruption.review_capacity.min(amount as u32),
            FaultKind::Resume => {}
        }
        disruption.kinds |= fault.kind;
    }

    fn time_out(&self, struck: EnumSet<Actor>, disruption: &mut Disruption) {
        disruption.down |= struck;
        disruption.timed_out |= struck;
        if !services(struck).is_empty() {
            disruption.service_ms = self.timeout_ms;
        }
    }

    fn slow_down(&self, struck: EnumSet<Actor>, factor: f64, disruption: &mut Disruption) {
        Engine::among(struck)
            .iter()
            .for_each(|engine| disruption.engine_slowness[engine as usize] *= factor as f32);
        if struck.contains(Actor::Reviewer) {
            disruption.review_slowness *= factor as f32;
        }
        match (self.service_ms * factor) as u32 {
            _ if services(struck).is_empty() => {}
            wait_ms if wait_ms > self.timeout_ms => self.time_out(services(struck), disruption),
            wait_ms => disruption.service_ms = disruption.service_ms.max(wait_ms),
        }
    }
}

fn services(actors: EnumSet<Actor>) -> EnumSet<Actor> {
    actors - Engine::actors(EnumSet::all()) - Actor::Reviewer
}

impl Planned {
    fn new(scenario: &Scenario, fault: &Fault, twins: u64, cycle: u32) -> Self {
        let (targets, steps_per_run) = (fault.targets(scenario.policy()), scenario.steps_per_run());
        let ((first_step, last_step), from_ms) =
            (fault.steps().unwrap_or((1, steps_per_run)), fault.from.map_or(0, |from| from.0));
        let ramp = match (fault.cycles(), fault.steps(), fault.until) {
            (Some((first, last)), ..) if cycle < first || cycle > last && !fault.hold => Ramp::Fixed(0.0),
            (Some((first, last)), None, None) => {
                Ramp::Fixed(f64::from(cycle - first + 1) / f64::from(last - first + 1))
            }
            (_, None, Some(until)) => Ramp::Time((until.0 - from_ms) as f64),
            _ => Ramp::Steps(f64::from(last_step - first_step + 1)),
        };
        let on_mii = !Component::among(targets).is_empty();
        let identity = |actor: Actor| {
            actor.engine().map_or(Identity::Protocol(actor as usize), |engine| Identity::of(scenario, engine))
        };
        let mark = |actor| match identity(actor) {
            Identity::Protocol(index) => 1 << index,
            Identity::Own(hash) => hash,
        };
        let marks = if fault.names_its_targets() {
            targets.iter().map(mark).fold(0, |all, mark| all ^ mark)
        } else {
            fault.kind.targets(&crate::Policy::default()).1.as_u64_truncated()
        };
        let key = (twins << 48 | (fault.kind as u64) << 40) ^ marks << 8;
        Self {
            kind: fault.kind,
            targets,
            key,
            target_keys: targets.iter().map(|actor| (actor, key ^ identity(actor).key())).collect(),
            steps: (first_step, if fault.hold || fault.steps().is_none() { u32::MAX } else { last_step }),
            time_ms: (from_ms, fault.until.filter(|_| !fault.hold).map_or(u64::MAX, |until| until.0)),
            ramp,
            probability: fault.probability,
            amount: fault.amount(),
            period: fault.period.map_or(1, Into::into),
            lingers: on_mii && fault.steps().is_none() && fault.probability.is_none(),
        }
    }

    #[inline]
    fn is_open(&self, moment: Moment) -> bool {
        (self.steps.0..=self.steps.1).contains(&moment.step)
            && (self.time_ms.0..self.time_ms.1).contains(&moment.at_ms)
    }

    /// A fault that its targets share strikes all or none. Any other strikes each on its own draw.
    #[inline]
    fn struck(&self, dice: Dice, moment: Moment) -> EnumSet<Actor> {
        let Some(probability) = self.probability else { return self.targets };
        let hits =
            |key| strikes(dice.rare(Purpose::Fault, [moment.run, moment.step.into(), key]), probability);
        match self.kind {
            FaultKind::Outage
            | FaultKind::Collusion
            | FaultKind::MiiDrop
            | FaultKind::MiiDecay
            | FaultKind::MiiRecovery => only_if(hits(self.key), self.targets),
            _ => set_of(self.target_keys.iter().map(|(actor, key)| (*actor, hits(*key)))),
        }
    }

    /// How far through its window the fault is, up to 1.
    #[inline]
    fn progress(&self, moment: Moment) -> f64 {
        match self.ramp {
            Ramp::Steps(length) => f64::from(moment.step - self.steps.0 + 1) / length,
            Ramp::Time(length) => (moment.at_ms - self.time_ms.0) as f64 / length,
            Ramp::Fixed(progress) => progress,
        }
        .min(1.0)
    }
}
