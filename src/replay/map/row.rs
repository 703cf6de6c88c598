//! Reads one row of a log through its map.

use super::{LogField, LogMap, holds_a_decision};
use crate::error::{Error, Result};
use crate::pipeline::review::is_high_risk_domain;
use crate::policy::Policy;
use crate::protocol::*;
use crate::replay::conformance::{Answerers, Claims};
use crate::replay::finding::{Damage, Direction, Finding};
use crate::replay::record::ForeignRecord;
use crate::replay::survey::LoggedOutcome;
use crate::table;
use enum_map::EnumMap;
use enumset::EnumSet;
use serde_json::Value;
use std::borrow::Cow;

/// What logs write for a reviewer when there was none, beside the usual blanks. Taken for a person, it
/// would excuse any approval.
const NOBODY: [&str; 9] = ["0", "false", "no", "nobody", "unassigned", "auto", "automatic", "system", "bot"];

/// A row's cells, by the map's columns.
pub(super) type Cells<'a, 't> = &'a dyn Fn(usize) -> Option<Cow<'t, str>>;

pub(super) struct MappedRow<'a, 't> {
    map: &'a LogMap,
    policy: &'a Policy,
    cells: Cells<'a, 't>,
    /// The values that could not be understood, which are then treated as not stated.
    pub faults: Vec<(LogField, String)>,
}

impl LogMap {
    pub fn read_json<'t>(
        &self,
        text: &'t str,
        policy: &Policy,
    ) -> serde_json::Result<(ForeignRecord<'t>, usize)> {
        let mut stream = serde_json::Deserializer::from_str(text).into_iter();
        let stored = Value::Object(stream.next().unwrap_or_else(|| serde_json::from_str(text))?);
        let record = if self.is_of_readings() && holds_a_decision(&stored) {
            let message = "it holds a decision, so it is not a reading: audit this file with --map";
            ForeignRecord { findings: vec![Finding::bad_value(message)], ..ForeignRecord::default() }
        } else {
            MappedRow::new(self, policy, &|column| self.columns[column].selector.text(&stored)).record()
        };
        Ok((record, stream.byte_offset()))
    }

    /// Fails unless the word is one of ours for this field. An empty one means "not stated".
    pub(super) fn check_word(&self, field: LogField, word: &str, policy: &Policy) -> Result<()> {
        match field {
            _ if word.is_empty() => Ok(()),
            LogField::Id | LogField::Domain | LogField::Reviewer | LogField::Correct | LogField::Mock => {
                Ok(())
            }
            LogField::Time => self.time_ms(word).map(drop),
            LogField::Kind => policy.kinds.parse(word).map(drop),
            LogField::Risk => Risk::parse(word).map(drop),
            LogField::Intent => Intent::parse(word).map(drop),
            LogField::Tier | LogField::RoutedTier => Tier::parse(word).map(drop),
            LogField::Gi | LogField::Threshold | LogField::Mii => self.share(word).map(drop),
            LogField::Decision => LoggedOutcome::parse(word).map(drop),
            LogField::Engines => policy.engines.parse(word).map(drop),
            LogField::Consensus | LogField::Released => yes_or_no(word).map(drop),
            LogField::Human => verdict(word).map(drop),
            LogField::Channels => Channel::parse(word).map(drop),
        }
    }

    fn time_ms(&self, text: &str) -> Result<i64> {
        self.clock.read_ms(text).ok_or_else(|| Error::new(format!("`{text}` is not a time")))
    }

    /// A score, from 0 to 1.
    fn share(&self, text: &str) -> Result<f64> {
        let refusal = || Error::new(format!("`{text}` is not a number in {}", self.scale));
        let number = table::parse_score(text, self.scale)?.ok_or_else(refusal)?;
        let score = self.scale.score(number).ok_or_else(refusal)?;
        Ok(if self.scale == table::Scale::UNIT { number } else { score.to_f64() })
    }
}

fn yes_or_no(word: &str) -> Result<bool> {
    table::parse_yes_or_no(word).ok_or_else(|| Error::unknown("answer", word, ["true", "false"]))
}

/// `true` and `false` say whether the human approved.
fn verdict(word: &str) -> Result<Verdict> {
    let by_switch = yes_or_no(word).map(|approved| if approved { Verdict::Approve } else { Verdict::Reject });
    by_switch.or_else(|_| Verdict::parse(word))
}

/// A JSON list, or words with commas, semicolons, bars or spaces between them.
fn list_items(text: &str) -> Vec<String> {
    serde_json::from_str(text).unwrap_or_else(|_| {
        text.split([',', ';', '|', ' ']).filter(|item| !item.is_empty()).map(Into::into).collect()
    })
}

impl<'a, 't> MappedRow<'a, 't> {
    pub fn new(map: &'a LogMap, policy: &'a Policy, cells: Cells<'a, 't>) -> Self {
        Self { map, policy, cells, faults: Vec::new() }
    }

    fn stored(&self, field: LogField) -> Option<Cow<'t, str>> {
        let mut cells = self.map.fields[field].columns.iter().filter_map(|column| (self.cells)(*column));
        cells.find(|text| !text.trim().is_empty())
    }

    fn translated<'w>(&'w self, field: LogField, theirs: &'w str) -> &'w str {
        let words = &self.map.fields[field].words;
        if words.is_empty() {
            return theirs.trim();
        }
        let word = theirs.trim().to_lowercase();
        // A spreadsheet or a data frame may have turned the code 2 into 2.0.
        let ours = words.get(&word).or_else(|| words.get(word.strip_suffix(".0")?));
        ours.map_or(theirs.trim(), String::as_str)
    }

    /// The field in our words, or `None` if the row does not state it.
    pub fn get<T>(&mut self, field: LogField, parse: impl FnOnce(&str) -> Result<T>) -> Option<T> {
        let stored = self.stored(field);
        let source = &self.map.fields[field];
        let word = match &stored {
            Some(theirs) => self.translated(field, theirs),
            None => source.constant.as_deref().or(source.words.get("").map(String::as_str))?,
        };
        let parsed = parse(Some(word).filter(|word| !word.is_empty())?);
        parsed.map_err(|_| self.add_fault(field, stored.as_deref().unwrap_or_default())).ok()
    }

    fn add_fault(&mut self, field: LogField, value: &str) {
        let value: String = value.chars().take(80).collect();
        let why = match field {
            LogField::Time => "which is not a time".into(),
            LogField::Gi | LogField::Threshold | LogField::Mii => {
                format!("which is not a number in {}", self.map.scale)
            }
            _ if self.map.name == super::MAPPED_LOG => {
                format!("which the map does not cover: add it under [values.{field}]")
            }
            _ => "which is not a name that the policy has".into(),
        };
        self.faults.push((field, format!("its {field} is `{value}`, {why}")));
    }

    pub fn text(&mut self, field: LogField) -> Option<String> {
        self.get(field, |word| Ok(word.into()))
    }

    pub fn share(&mut self, field: LogField) -> Option<f64> {
        let map = self.map;
        self.get(field, |text| map.share(text))
    }

    pub fn time_ms(&mut self) -> Option<i64> {
        let map = self.map;
        self.get(LogField::Time, |text| map.time_ms(text))
    }

    /// `None` if an item is not understood, as the rest would be taken for the whole.
    fn set<T: enumset::EnumSetType>(
        &mut self,
        field: LogField,
        parse: impl Fn(&str) -> Result<Option<T>>,
    ) -> Option<EnumSet<T>> {
        let mut set = EnumSet::empty();
        for item in
            list_items(&self.stored(field).or(self.map.fields[field].constant.clone().map(Cow::Owned))?)
        {
            match Some(self.translated(field, &item)).filter(|word| !word.is_empty()).map_or(Ok(None), &parse)
            {
                Ok(member) => set.extend(member),
                Err(_) => {
                    self.add_fault(field, &item);
                    return None;
                }
            }
        }
        Some(set)
    }

    /// Each mapped engine's score. A blank is an engine that did not answer.
    pub fn scores(&mut self) -> Option<Vec<Option<f64>>> {
        let mut scores = Vec::new();
        for (engine, column) in &self.map.scores {
            let stored = (self.cells)(*column).filter(|text| !table::is_blank(text) && text.trim() != "fail");
            let Ok(score) = stored.as_ref().map(|text| self.map.share(text.trim())).transpose() else {
                self.faults.push((
                    LogField::Engines,
                    format!("the score of {engine} is not a number in {}", self.map.scale),
                ));
                return None;
            };
            scores.push(score);
        }
        Some(scores)
    }

    fn engines(&mut self) -> (Option<Answerers>, Option<EnumMap<Engine, Option<Score>>>) {
        let engines = &self.policy.engines;
        // The code agent may be listed, and has no vote.
        let voter = |name: &str| {
            if name.eq_ignore_ascii_case("codex") { Ok(None) } else { engines.parse(name).map(Some) }
        };
        let listed = self.set(LogField::Engines, voter).map(Answerers::exactly);
        let Some(stated) = self.scores().filter(|scores| scores.iter().any(Option::is_some)) else {
            return (listed, None);
        };
        let (mut scores, mut by_scores) =
            (EnumMap::default(), Answerers { listed: EnumSet::empty(), unlisted: engines.set() });
        for ((name, _), score) in self.map.scores.iter().zip(stated) {
            let Some(engine) = engines.find(name) else { continue };
            scores[engine] = score.map(Score::clamped);
            by_scores.unlisted.remove(engine);
            by_scores.listed.extend(score.map(|_| engine));
        }
        (listed.or(Some(by_scores)), Some(scores))
    }

    /// Of several domains in one cell, a high-risk one counts.
    fn domain(&mut self) -> Option<String> {
        let stated = self.text(LogField::Domain)?;
        let several: Vec<String> = serde_json::from_str(&stated)
            .unwrap_or_else(|_| stated.split([',', ';', '|']).map(Into::into).collect());
        if several.len() == 1 && !stated.starts_with('[') {
            return Some(domain_name(&stated));
        }
        let domains = several.iter().map(|domain| domain_name(self.translated(LogField::Domain, domain)));
        domains.min_by_key(|domain| !is_high_risk_domain(self.policy, domain))
    }

    pub fn record(mut self) -> ForeignRecord<'static> {
        let (id, time_ms, gi) = (self.text(LogField::Id), self.time_ms(), self.share(LogField::Gi));
        let mut findings = Vec::new();
        let claims = (!self.map.is_of_readings()).then(|| Box::new(self.claims(gi, &mut findings)));
        if claims.is_none() {
            let is_blank = |field: &LogField| self.map.has(*field) && self.stored(*field).is_none();
            let blanks = [LogField::Gi, LogField::Time].into_iter().filter(is_blank);
            findings.extend(blanks.map(|field| Finding::bad_value(format!("it states no {field}"))));
        }
        let is_mock = self.text(LogField::Mock).is_some_and(|word| yes_or_no(&word).unwrap_or(false));
        findings.extend(self.faults.into_iter().map(|(_, fault)| Finding::bad_value(fault)));
        ForeignRecord {
            id: id.map(Cow::Owned),
            gi,
            time_ms,
            is_mock,
            claims,
            findings,
            ..ForeignRecord::default()
        }
    }

    fn claims(&mut self, gi: Option<f64>, findings: &mut Vec<Finding>) -> Claims {
        let outcome = self.get(LogField::Decision, LoggedOutcome::parse);
        let (released, human) = (self.get(LogField::Released, yes_or_no), self.get(LogField::Human, verdict));
        let is_approved = outcome == Some(LoggedOutcome::APPROVED);
        let has_reviewer = self
            .text(LogField::Reviewer)
            .is_some_and(|name| !table::is_blank(&name) && !NOBODY.contains(&&*name.to_lowercase()));
        let tells_of_humans = self.map.has(LogField::Human) || self.map.has(LogField::Reviewer);
        if let (Some(LoggedOutcome::Decided(held)), Some(true)) = (outcome, released)
            && self.map.has(LogField::Human)
            && !held.released(human)
        {
            let recorded =
                human.map_or("a release with no human".into(), |human| format!("a release on `{human}`"));
            findings.push(Finding::breach(
                Damage::Mismatch,
                Rule::H3,
                Direction::Laxer,
                format!("no release of {held}"),
                recorded,
            ));
        }
        let (tier, (engines, scores)) = (self.get(LogField::Tier, Tier::parse), self.engines());
        let domain = self.domain();
        let kinds = &self.policy.kinds;
        Claims {
            kind: self.get(LogField::Kind, |name| kinds.parse(name)),
            risk: self.get(LogField::Risk, Risk::parse),
            routed: self.get(LogField::RoutedTier, Tier::parse).or(tier),
            tier,
            intent: self.get(LogField::Intent, Intent::parse),
            domain: self.map.has(LogField::Domain).then_some(domain),
            gi: gi.map(Score::clamped),
            outcome,
            released: is_approved || released == Some(true),
            by_human: human.is_some_and(|human| Outcome::NeedsHumanReview.released(Some(human))),
            // A name alone could be anything, such as `pending` or a model's.
            may_be_by_human: human.is_none() && has_reviewer || !is_approved && !tells_of_humans,
            is_silent: outcome.is_none() && released.is_none()
                || is_approved && gi.is_none() && self.map.has(LogField::Gi),
            refused: outcome == Some(LoggedOutcome::Decided(Outcome::Refused)),
            engines,
            scores,
            mii: self.share(LogField::Mii).map(Score::clamped),
            threshold: self.share(LogField::Threshold).map(Score::clamped),
            consensus_met: self.get(LogField::Consensus, yes_or_no),
            channels: self.set(LogField::Channels, |name| Channel::parse(name).map(Some)),
            ..Claims::default()
        }
    }
}
