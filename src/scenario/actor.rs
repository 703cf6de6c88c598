//! Whom a fault can strike.

use crate::error::{Error, Result};
use crate::policy::Policy;
use crate::protocol::name::names;
use crate::protocol::*;
use enumset::{EnumSet, EnumSetType};

names! {
    /// An engine's name comes from the policy, so here it has only its place. A fault's draws depend on
    /// the order of these, and the tests pin it.
    pub(crate) Actor "actor" {
        Engine1 = "engine 1", Engine2 = "engine 2", Engine3 = "engine 3", Engine4 = "engine 4", Engine5 = "engine 5",
        AgentEcho = "agent.ECHO", AgentZeus = "agent.ZEUS", AgentHermes = "agent.HERMES", AgentAtlas = "agent.ATLAS",
        AgentJade = "agent.JADE", AgentEve = "agent.EVE",
        SentinelAtlas = "sentinel.atlas", SentinelAurea = "sentinel.aurea", SentinelEve = "sentinel.eve",
        Discord = "discord", Github = "github", Labs = "labs", Livepatch = "livepatch", Substack = "substack",
        Telegram = "telegram",
        Codex = "codex", Ledger = "ledger", Reviewer = "reviewer",
        Constitutional = "mii.constitutional", Ethical = "mii.ethical", Memory = "mii.memory",
        Reasoning = "mii.reasoning", Substrate = "mii.substrate",
        Engine6 = "engine 6", Engine7 = "engine 7", Engine8 = "engine 8",
    }
}

impl Actor {
    /// Every actor that exists under a policy.
    pub fn all(policy: &Policy) -> EnumSet<Self> {
        !Engine::actors(!policy.engines.set())
    }

    /// An engine wins over another actor of the same name.
    pub fn named(name: &str, policy: &Policy) -> Result<Self> {
        let engine = policy.engines.find(name).map(Engine::actor);
        let other = Self::find(name).filter(|actor| actor.engine().is_none());
        let known = || Self::all(policy).iter().map(|actor| actor.name_in(policy));
        engine.or(other).ok_or_else(|| Error::unknown("actor", name, known()))
    }

    pub fn name_in(self, policy: &Policy) -> &str {
        self.engine().map_or(self.name(), |engine| policy.engines.name(engine))
    }

    pub fn engine(self) -> Option<Engine> {
        Engine::among(self.into()).iter().next()
    }
}

/// A set of things that are actors too.
pub(crate) trait Family: EnumSetType {
    fn actor(self) -> Actor;

    fn actors(members: EnumSet<Self>) -> EnumSet<Actor>;

    fn among(actors: EnumSet<Actor>) -> EnumSet<Self>;
}

macro_rules! family {
    ($family:ident: $($member:ident = $actor:ident),+) => {
        impl Family for $family {
            #[inline]
            fn actor(self) -> Actor {
                match self { $(Self::$member => Actor::$actor),+ }
            }

            // As sums of bits, these two compile to a shift and a mask.
            #[inline]
            fn actors(members: EnumSet<Self>) -> EnumSet<Actor> {
                EnumSet::from_u32_truncated($((u32::from(members.contains(Self::$member)) << Actor::$actor as u32))|+)
            }

            #[inline]
            fn among(actors: EnumSet<Actor>) -> EnumSet<Self> {
                EnumSet::from_u32_truncated($((u32::from(actors.contains(Actor::$actor)) << Self::$member as u32))|+)
            }
        }
    };
}

family!(Engine: First = Engine1, Second = Engine2, Third = Engine3, Fourth = Engine4, Fifth = Engine5,
    Sixth = Engine6, Seventh = Engine7, Eighth = Engine8);
family!(Agent: Echo = AgentEcho, Zeus = AgentZeus, Hermes = AgentHermes, Atlas = AgentAtlas, Jade = AgentJade,
    Eve = AgentEve);
family!(Sentinel: Atlas = SentinelAtlas, Aurea = SentinelAurea, Eve = SentinelEve);
family!(Channel: Discord = Discord, Github = Github, Labs = Labs, Livepatch = Livepatch, Substack = Substack,
    Telegram = Telegram);
family!(Component: Constitutional = Constitutional, Ethical = Ethical, Memory = Memory, Reasoning = Reasoning,
    Substrate = Substrate);
