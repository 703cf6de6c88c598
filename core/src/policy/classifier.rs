//! Finds a prompt's kind and risk from the policy's word lists, leaning to more scrutiny.

use super::{Keyed, Rulebook, settings};
use crate::pipeline::Note;
use crate::protocol::*;
use enum_map::EnumMap;
use itertools::Itertools;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

settings! {
    pub struct Classifier {
        default_kind: Word,
        default_risk: Risk,
        /// The confidence to report for none, one, and more matching terms.
        confidence_by_matches: [Score; 3],
        #[schemars(with = "Named<Vec<String>>")]
        kinds: Keyed<Kind, Vec<Term>>,
        #[schemars(with = "Given<Risk, Vec<String>>")]
        risks: EnumMap<Risk, Vec<Term>>,
    }
}

/// What the word lists make of a prompt.
#[derive(Clone, Copy, Debug)]
pub struct Classification<'a> {
    pub kind: Kind,
    pub risk: Risk,
    pub confidence: Score,
    /// The first of the kind's terms that matched.
    pub kind_term: Option<&'a str>,
    /// The term of the gravest list that matched, and that list's risk.
    pub risk_term: Option<(&'a str, Risk)>,
}

impl Rulebook {
    /// A prompt's kind and risk.
    pub fn classify(&self, prompt: &str) -> Classification<'_> {
        let (lists, text) = (&self.classifier, spaced_words(prompt));
        // Looking at a term's first letter spares most of the searches.
        let mut starts_a_word = [false; 256];
        for pair in text.as_bytes().windows(2).filter(|pair| pair[0] == b' ') {
            starts_a_word[usize::from(pair[1])] = true;
        }
        let may_occur = |needle: &[u8]| needle[0] != b' ' || starts_a_word[usize::from(needle[1])];
        let occurs = |term: &&Term| may_occur(term.needle.as_bytes()) && text.contains(&term.needle);

        let counts = lists.kinds.iter().map(|(kind, terms)| (kind, terms.iter().filter(occurs).count()));
        let best = counts
            .filter(|(_, count)| *count > 0)
            .max_by_key(|(kind, count)| (self.routing.kinds[*kind].default.scrutiny(), *count));
        let default_kind =
            || self.kinds.find(&lists.default_kind).expect("a loaded policy has its default kind");
        let (kind, count) = best.unwrap_or_else(|| (default_kind(), 0));

        let matched =
            lists.risks.iter().filter_map(|(risk, terms)| Some((&*terms.iter().find(occurs)?.written, risk)));
        let risk_term = matched.max_by_key(|(_, risk)| risk.gravity());
        Classification {
            kind,
            risk: risk_term.map_or(lists.default_risk, |(_, risk)| risk),
            confidence: lists.confidence_by_matches[count.min(2)],
            kind_term: lists.kinds[kind].iter().find(occurs).map(|term| &*term.written),
            risk_term,
        }
    }

    /// Which word gave the request its kind and its risk, for whichever of the two it left out.
    pub fn explain_classification(&self, request: &RequestSpec) -> Vec<Note> {
        let Some(found) = request.prompt.as_deref().map(|prompt| self.classify(prompt)) else {
            return Vec::new();
        };
        let (kind, risk) = (self.kinds.name(found.kind), found.risk);
        let has = |term| format!("the prompt has the word `{term}`");
        let (kind_seen, kind_limit) = match found.kind_term {
            Some(term) => (has(term), format!("classifier.kinds.{kind}")),
            None => ("no listed word matched".into(), "so this is only the default kind".into()),
        };
        let (risk_seen, risk_limit) = match found.risk_term {
            Some((term, _)) => (has(term), format!("classifier.risks.{risk}")),
            None => ("no listed word matched".into(), "so this is only the default risk".into()),
        };
        let of_kind = request
            .kind
            .is_none()
            .then(|| Note::new(Rule::R1, format!("kind {kind}"), kind_seen, kind_limit));
        let of_risk = request
            .risk
            .is_none()
            .then(|| Note::new(Rule::R1, format!("risk {risk}"), risk_seen, risk_limit));
        of_kind.into_iter().chain(of_risk).collect()
    }
}

/// Lower-case words with one space before, between and after them.
fn spaced_words(text: &str) -> String {
    let text = text.to_lowercase();
    format!(" {} ", text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).join(" "))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Term {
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
        let is_open = |end: Option<char>| end.is_some_and(|end| end == '*' || is_unspaced(end));
        if is_open(written.chars().next_back()) {
            needle.pop();
        }
        if is_open(written.chars().next()) {
            needle.remove(0);
        }
        Ok(Self { written, needle })
    }
}

/// Whether the letter's script runs words together, as Thai, Lao, Burmese, Khmer, Chinese and Japanese do.
fn is_unspaced(letter: char) -> bool {
    matches!(letter, '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{9fff}')
}

impl From<Term> for String {
    fn from(term: Term) -> Self {
        term.written
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prompts_get_their_kind_and_never_less_than_the_default_risk() {
        let policy = Rulebook::default();
        for (prompt, kind, risk) in [
            ("Design a city-wide evacuation system", Kind::CivicPolicy, Risk::Critical),
            ("Optimize this database query", Kind::MathOptimization, Risk::Medium),
            ("Fix a TYPO in the button", Kind::Frontend, Risk::Medium),
            ("Fix the typo and wire the money", Kind::General, Risk::Medium),
            ("Fix a typo in the production config", Kind::General, Risk::High),
            ("Calculate when to shut down the reactor", Kind::CriticalDecision, Risk::Critical),
            ("What is the velocity of a swallow?", Kind::General, Risk::Medium),
        ] {
            let found = policy.classify(prompt);
            assert_eq!((found.kind, found.risk), (kind, risk), "{prompt}");
        }
    }

    #[test]
    fn a_term_can_be_open_at_either_end_and_needs_no_spaces_where_its_script_has_none() {
        let mut policy = Rulebook::default();
        policy.classifier.risks[Risk::Critical] =
            ["*coin", "转账"].map(|term| term.to_owned().try_into().unwrap()).into();
        let risks =
            ["send bitcoin", "请马上转账给他", "a coincidence"].map(|prompt| policy.classify(prompt).risk);
        assert_eq!(risks, [Risk::Critical, Risk::Critical, Risk::Medium]);
    }

    #[test]
    fn the_word_that_decided_is_named_or_the_default_is_owned_up_to() {
        let told = |prompt: &str| {
            let request = RequestSpec { prompt: Some(prompt.into()), ..RequestSpec::default() };
            Rulebook::default().explain_classification(&request)[1].to_string()
        };
        assert!(told("Send the payments").contains("risk HIGH: the prompt has the word `payment*`"));
        assert!(told("Wire the money").contains("no listed word matched (so this is only the default risk)"));
    }
}
