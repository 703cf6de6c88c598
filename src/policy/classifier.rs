//! Finds a prompt's kind and risk from the policy's word lists, leaning to more scrutiny.

use super::{Routing, settings};
use crate::protocol::{Given, Kind, Risk, Score};
use enum_map::EnumMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

settings! {
    pub(crate) struct Classifier {
        default_kind: Kind,
        default_risk: Risk,
        /// The confidence to report for none, one, and more matching terms.
        confidence_by_matches: [Score; 3],
        #[schemars(with = "Given<Kind, Vec<String>>")]
        kinds: EnumMap<Kind, Vec<Term>>,
        #[schemars(with = "Given<Risk, Vec<String>>")]
        risks: EnumMap<Risk, Vec<Term>>,
    }
}

#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
pub(crate) struct Classification {
    pub kind: Kind,
    pub risk: Risk,
    pub confidence: Score,
}

impl Classifier {
    pub fn classify(&self, prompt: &str, routing: &Routing) -> Classification {
        let text = spaced_words(prompt);
        // Looking at a term's first letter spares most of the searches.
        let mut starts_a_word = [false; 256];
        text.as_bytes()
            .windows(2)
            .filter(|pair| pair[0] == b' ')
            .for_each(|pair| starts_a_word[pair[1] as usize] = true);
        let occurs =
            |term: &&Term| starts_a_word[term.needle.as_bytes()[1] as usize] && text.contains(&term.needle);
        let matches = |terms: &[Term]| terms.iter().filter(occurs).count();
        let (kind, found) = (self.kinds.iter().map(|(kind, terms)| (kind, matches(terms))))
            .filter(|(_, found)| *found > 0)
            .max_by_key(|(kind, found)| (routing.kinds[*kind].default, *found))
            .unwrap_or((self.default_kind, 0));
        let risk = self.risks.iter().rfind(|(_, terms)| matches(terms) > 0);
        Classification {
            kind,
            risk: risk.map_or(self.default_risk, |(risk, _)| risk),
            confidence: self.confidence_by_matches[found.min(2)],
        }
    }
}

/// Lower-case words with one space before, between and after them.
fn spaced_words(text: &str) -> String {
    let text = text.to_lowercase();
    format!(" {} ", text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).join(" "))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Term {
    written: String,
    needle: String,
}

impl TryFrom<String> for Term {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        let mut needle = spaced_words(&written);
        if needle.trim().is_empty() {
            return Err("a term needs at least one letter or digit");
        }
        if written.ends_with('*') {
            needle.pop();
        }
        Ok(Self { written, needle })
    }
}

impl From<Term> for String {
    fn from(term: Term) -> Self {
        term.written
    }
}

#[cfg(test)]
mod tests {
    use crate::Policy;
    use crate::protocol::{Kind::*, Risk::*};

    #[test]
    fn prompts_get_their_kind_and_the_higher_risk() {
        let policy = Policy::default();
        for (prompt, expected) in [
            ("Design a city-wide evacuation system", (CivicPolicy, Critical)),
            ("Optimize this database query", (MathOptimization, Medium)),
            ("Fix a TYPO in the button", (Frontend, Low)),
            ("Fix a typo in the production config", (General, High)),
            ("Calculate when to shut down the reactor", (CriticalDecision, Critical)),
            ("What is the velocity of a swallow?", (General, Medium)),
        ] {
            assert_eq!(policy.classify(prompt), expected, "{prompt}");
        }
    }
}
