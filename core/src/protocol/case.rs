//! The case: all that the world contributes to one decision.

use super::*;
use crate::json::{Fields, List, Object, Plain, ToJson};
use crate::policy::Rulebook;
use enum_map::{Enum, EnumMap};
use enumset::EnumSet;
use serde::Deserialize;

/// A value for each of the five MII components.
pub type Components = EnumMap<Component, Score>;

/// The form in which domains are compared.
pub fn domain_name(written: &str) -> String {
    written.trim().to_lowercase()
}

/// A classified request.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Request {
    pub kind: Kind,
    pub risk: Risk,
    /// The tier that the requester asked for.
    pub tier: Option<Tier>,
    pub intent: Intent,
}

/// Something that ECHO observed.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Signal {
    pub severity: Risk,
    pub confidence: Confidence,
}

/// What started a task.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    Request(Request),
    Signal(Signal),
}

impl Origin {
    pub fn risk(self) -> Risk {
        match self {
            Self::Request(request) => request.risk,
            Self::Signal(signal) => signal.severity,
        }
    }

    pub fn request(self) -> Option<Request> {
        match self {
            Self::Request(request) => Some(request),
            Self::Signal(_) => None,
        }
    }

    pub fn kind(self) -> Option<Kind> {
        self.request().map(|request| request.kind)
    }
}

/// What every actor would answer if asked. `None` from an engine or a sentinel is a failure.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Case<'a> {
    pub origin: Origin,
    pub prompt: Option<&'a str>,
    /// In lower case.
    pub domain: Option<&'a str>,
    pub engines: EnumMap<Engine, Option<Score>>,
    /// Each engine's second attempt.
    pub retries: EnumMap<Engine, Option<Score>>,
    /// Whether the code agent produced a patch.
    pub patch: bool,
    pub agents_down: EnumSet<Agent>,
    pub signals: EnumMap<IntegrityDomain, u8>,
    pub confidence: Confidence,
    pub sentinels: EnumMap<Sentinel, Option<Score>>,
    pub harm: Score,
    pub mii: Components,
    pub mii_after_reflection: Components,
    pub velocity: f64,
    pub alerts: EnumSet<Alert>,
}

impl Case<'_> {
    /// A low-risk question that no engine has answered, in a world where nothing else is amiss.
    pub const NEUTRAL: Case<'static> = Case {
        origin: Origin::Request(Request {
            kind: Kind::General,
            risk: Risk::Low,
            tier: None,
            intent: Intent::Research,
        }),
        prompt: None,
        domain: None,
        engines: EnumMap::from_array([None; Engine::MOST]),
        retries: EnumMap::from_array([None; Engine::MOST]),
        patch: true,
        agents_down: EnumSet::empty(),
        signals: EnumMap::from_array([0; 5]),
        confidence: Confidence::High,
        sentinels: EnumMap::from_array([Some(Score::ONE); 3]),
        harm: Score::ZERO,
        mii: EnumMap::from_array([Score::ONE; 5]),
        mii_after_reflection: EnumMap::from_array([Score::ONE; 5]),
        velocity: 0.0,
        alerts: EnumSet::empty(),
    };

    /// The case with no prompt and no domain, which can then outlive them.
    pub fn without_text(&self) -> Case<'static> {
        let Self { origin, engines, retries, patch, agents_down, signals, confidence, sentinels, .. } = *self;
        let Self { harm, mii, mii_after_reflection, velocity, alerts, .. } = *self;
        Case {
            origin,
            prompt: None,
            domain: None,
            engines,
            retries,
            patch,
            agents_down,
            signals,
            confidence,
            sentinels,
            harm,
            mii,
            mii_after_reflection,
            velocity,
            alerts,
        }
    }

    /// Makes an engine fail, on its retry too.
    pub fn take_down(&mut self, engine: Engine) {
        (self.engines[engine], self.retries[engine]) = (None, None);
    }

    /// The case in the form that [`CaseSpec`] reads, with only these engines and nothing neutral.
    pub fn json(&self, policy: &Rulebook, engines: EnumSet<Engine>) -> impl ToJson {
        Fields(move |case: &mut Object| {
            let neutral = &Case::NEUTRAL;
            let unasked = Signal { severity: Risk::Low, confidence: neutral.confidence };
            let signal = match self.origin {
                Origin::Request(request) => {
                    case.field("request", self.request_json(policy, request));
                    unasked
                }
                Origin::Signal(signal) => {
                    let fields = |object: &mut Object| {
                        object.field("severity", signal.severity).field("confidence", signal.confidence);
                    };
                    case.field("signal", Fields(fields));
                    signal
                }
            };
            let attempts = |object: &mut Object| {
                for engine in engines & policy.engines.set() {
                    match (self.engines[engine], self.retries[engine]) {
                        (None, retry @ Some(_)) => {
                            object.field(policy.engines.name(engine), List([None, retry].map(Reply).iter()))
                        }
                        (first, _) => object.field(policy.engines.name(engine), Reply(first)),
                    };
                }
            };
            case.field("engines", Fields(attempts))
                .some("patch", (!self.patch).then_some(false))
                .some("agents_down", Some(self.agents_down).filter(|down| !down.is_empty()))
                .some("domains", changes(&self.signals, &neutral.signals, |level| level))
                .some("confidence", Some(self.confidence).filter(|level| *level != signal.confidence))
                .some("sentinels", changes(&self.sentinels, &neutral.sentinels, Reply))
                .some("harm", Some(self.harm).filter(|harm| *harm != neutral.harm))
                .some("mii", changes(&self.mii, &neutral.mii, |score| score))
                .some("mii_after_reflection", changes(&self.mii_after_reflection, &self.mii, |score| score))
                .some("velocity", Some(self.velocity).filter(|velocity| *velocity != neutral.velocity))
                .some("alerts", Some(self.alerts).filter(|alerts| !alerts.is_empty()));
        })
    }

    fn request_json(&self, policy: &Rulebook, request: Request) -> impl ToJson {
        Fields(move |object: &mut Object| {
            object
                .some("prompt", self.prompt)
                .field("kind", Plain(policy.kinds.name(request.kind)))
                .field("risk", request.risk)
                .some("tier", request.tier)
                .field("intent", request.intent)
                .some("domain", self.domain);
        })
    }
}

/// The entries that differ from `base`, if any do.
fn changes<'a, K: Enum + Name, V: Copy + PartialEq, J: ToJson>(
    values: &'a EnumMap<K, V>,
    base: &'a EnumMap<K, V>,
    json: impl Fn(V) -> J + 'a,
) -> Option<impl ToJson + 'a> {
    (values != base).then_some(Fields(move |object: &mut Object| {
        for (key, value) in values.iter().filter(|(key, value)| base[*key] != **value) {
            object.field(key.name(), json(*value));
        }
    }))
}

impl ToJson for Reply {
    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        match self.0 {
            Some(score) => score.write(out),
            None => Plain(Reply::FAILED).write(out),
        }
    }
}
