//! What must hold across a policy's values.

use super::{IntegrityRules, Rulebook, WrittenPolicy};
use crate::error::{Error, Result};
use crate::pipeline::engines::consensus_required;
use crate::protocol::*;

/// A value that reads well but makes no sense, at a dotted path.
pub struct Invalid {
    pub path: String,
    pub error: Error,
}

/// Fails with the cause at the path, unless the condition holds.
pub fn require(holds: bool, path: impl ToString, cause: impl ToString) -> Result<(), Invalid> {
    if holds { Ok(()) } else { Err(Invalid::at(path)(Error::new(cause.to_string()))) }
}

impl Invalid {
    /// For `map_err`: places an error at a path.
    pub fn at(path: impl ToString) -> impl FnOnce(Error) -> Self {
        move |error| Self { path: path.to_string(), error }
    }
}

impl std::fmt::Display for Invalid {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}`: {}", self.path, self.error)
    }
}

impl TryFrom<WrittenPolicy> for Rulebook {
    type Error = Invalid;

    fn try_from(written: WrittenPolicy) -> Result<Self, Invalid> {
        let mut rules = written.into_rulebook();
        rules.line_up_kinds()?;
        rules.line_up_engines()?;
        rules.check_numbers().map(|()| rules)
    }
}

impl Rulebook {
    /// Own kinds follow the protocol's in name order, so that the order of a file's lines means nothing.
    fn line_up_kinds(&mut self) -> Result<(), Invalid> {
        let protocol = Names::<Kind>::default();
        let mut own: Vec<_> = self.routing.kinds.written().to_vec();
        own.retain(|name| protocol.find(name).is_none());
        own.sort_by_key(|name| name.to_lowercase());
        let kinds = Names::try_from([protocol.words(), &own].concat()).map_err(Error::new);
        self.kinds = kinds.map_err(Invalid::at("policy.routing.kinds"))?;

        let unrouted = |kind| Err(Error::new(format!("kind `{}` has no route", self.kinds.name(kind))));
        self.routing.kinds.line_up(&self.kinds, unrouted).map_err(Invalid::at("policy.routing.kinds"))?;
        let words = self.classifier.kinds.line_up(&self.kinds, |_| Ok(Vec::new()));
        words.map_err(Invalid::at("policy.classifier.kinds"))?;
        let default = self.kinds.parse(&self.classifier.default_kind);
        let default = default.map_err(Invalid::at("policy.classifier.default_kind"))?;
        self.classifier.default_kind = self.kinds.words()[default.index()];
        Ok(())
    }

    fn line_up_engines(&mut self) -> Result<(), Invalid> {
        for (tier, rules) in &mut self.tiers {
            let usual_size = match tier {
                Tier::Lite => 1,
                Tier::One => 2,
                Tier::Full | Tier::Hive => Engine::MOST,
            };
            let roster = rules.engines.line_up(&self.engines, usual_size);
            roster.map_err(Invalid::at(format!("policy.tiers.{tier}.engines")))?;
        }
        let (full, weights) = (&self.tiers[Tier::Full].engines, &mut self.consensus.weights);
        let (size, are_equal) = (full.order().len() as u64, weights.written().is_empty());
        let absent = |engine| match full.set().contains(engine) {
            false => Ok(Score::ZERO),
            // The primary takes what does not divide evenly.
            true if are_equal && engine == full.primary() => {
                Ok(Score::from_nanos(Score::SCALE / size + Score::SCALE % size))
            }
            true if are_equal => Ok(Score::from_nanos(Score::SCALE / size)),
            true => {
                Err(Error::new(format!("FULL asks `{}`, which has no weight", self.engines.name(engine))))
            }
        };
        weights.line_up(&self.engines, absent).map_err(Invalid::at("policy.consensus.weights"))?;
        weights.pad();
        self.consensus.classes.line_up(&self.engines).map_err(Invalid::at("policy.consensus.classes"))
    }

    /// Checks the numbers that depend on each other.
    pub fn check_numbers(&self) -> Result<(), Invalid> {
        let IntegrityRules { weights, fast_from, reflection_from, arbitration_from, .. } = &self.integrity;
        let sums: [(_, u64); 2] = [
            ("integrity", weights.values().map(|weight| weight.nanos()).sum()),
            ("consensus", self.consensus.weights.values().map(|weight| weight.nanos()).sum()),
        ];
        for (table, sum) in sums {
            let cause = format!("the weights sum to {}, and must sum to 1", sum as f64 / 1e9);
            require(sum == Score::SCALE, format!("policy.{table}.weights"), cause)?;
        }
        require(
            arbitration_from <= reflection_from && reflection_from <= fast_from,
            "policy.integrity",
            "the bands must be in order: arbitration_from, reflection_from, fast_from",
        )?;
        let in_order = self.integrity.drift_warning <= self.integrity.drift_critical;
        require(in_order, "policy.integrity", "drift_warning must not be above drift_critical")
    }

    /// Fails if some tier could never approve, even with every engine and agent up and in agreement.
    ///
    /// A policy that a ledger recorded is not held to this, since its decisions must still be audited.
    pub fn check_satisfiable(&self) -> Result<(), Invalid> {
        let consensus = &self.consensus;
        for (tier, rules) in &self.tiers {
            let (engines, roster) = (rules.engines.set(), format!("tiers.{tier}.engines"));
            let quorum = |needs: usize, key: &str, has: usize, what: &str, list: &str| {
                if needs <= has {
                    return Ok(());
                }
                let cause =
                    format!("{tier} can never decide: it has {has} {what}, and {key} asks for {needs}");
                let fix = format!("lower {key} to {has}, or add to {list}");
                Err(Invalid { path: format!("policy.{list}"), error: Error::new(cause).fix(fix) })
            };
            let agents = format!("tiers.{tier}.agents");
            quorum(rules.agents_min, &format!("{agents}_min"), rules.agents.len(), "agents", &agents)?;

            let answers = |needs, key| quorum(needs, key, engines.len(), "engines", &roster);
            let must_agree = Risk::ALL.iter().all(|risk| consensus_required(self, tier, *risk));
            if tier == Tier::Hive {
                answers(consensus.hive_answers_min, "consensus.hive_answers_min")?;
                if must_agree {
                    answers(consensus.hive_agree_min, "consensus.hive_agree_min")?;
                    let (classes, key) = (consensus.classes.count(engines), "consensus.hive_classes_min");
                    quorum(
                        consensus.hive_classes_min,
                        key,
                        classes,
                        "cognitive classes",
                        "consensus.classes",
                    )?;
                }
            } else if must_agree {
                answers(consensus.answers_min, "consensus.answers_min")?;
            }
            if tier == Tier::Full {
                answers(consensus.full_answers_min, "consensus.full_answers_min")?;
                let weighs = engines.iter().any(|engine| consensus.weights[engine] > Score::ZERO);
                let cause = "FULL can never decide: none of its engines has any weight";
                require(weighs, "policy.consensus.weights", cause)?;
            }
        }
        Ok(())
    }
}
