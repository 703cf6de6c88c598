//! Maps, which say where a log keeps each fact of a decision, and what its words mean.

pub(super) mod builtin;
mod guess;
mod log;
mod row;
mod starter;

pub(super) use guess::{holds_a_decision, is_decision_log, is_logged_decision};
pub use log::mapped_table;
pub(super) use starter::starter_map;

use super::times::LogClock;
use crate::error::{Error, InFile, Result};
use crate::layers::{Document, Invalid, Layers};
use crate::policy::Policy;
use crate::protocol::name::names;
use crate::table::{Scale, Selector};
use enum_map::EnumMap;
use jiff::tz::TimeZone;
use serde::Deserialize;
use std::collections::{BTreeMap, HashMap};
use std::path::Path;

/// The format of a log that is read through a user's map.
pub(super) const MAPPED_LOG: &str = "mapped_log";
const CANNOT_PROVE: &str = "A log has no hashes: it cannot prove that it is unchanged or complete, or who wrote it. The audit takes the map's word for what each field means.";

names! {
    /// A fact that a log can state. docs/audit.md says what each means.
    pub(crate) LogField "field" {
        Id = "id", Time = "time", Kind = "kind", Risk = "risk", Intent = "intent", Domain = "domain",
        Tier = "tier", RoutedTier = "routed_tier", Gi = "gi", Decision = "decision", Threshold = "threshold",
        Mii = "mii", Engines = "engines", Consensus = "consensus_met", Human = "human", Reviewer = "reviewer",
        Released = "released", Channels = "channels", Mock = "mock", Correct = "correct",
    }
}

/// A map as its file has it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MapFile {
    rows: Option<String>,
    time_format: Option<String>,
    time_zone: Option<String>,
    scale: Option<Scale>,
    fields: BTreeMap<LogField, ColumnNames>,
    #[serde(default)]
    constants: BTreeMap<LogField, toml::Value>,
    #[serde(default)]
    scores: BTreeMap<String, String>,
    #[serde(default)]
    values: BTreeMap<LogField, BTreeMap<String, toml::Value>>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a column or a path, or a list of them")]
enum ColumnNames {
    One(String),
    FirstFilled(Vec<String>),
}

#[derive(Clone)]
pub(crate) struct LogMap {
    /// The format that results give.
    pub name: &'static str,
    pub cannot_prove: &'static str,
    /// Where the rows are: a JSONPath, or a workbook's sheet.
    rows: Option<String>,
    columns: Vec<MappedColumn>,
    fields: EnumMap<LogField, FieldSource>,
    /// Each engine's name, and the column with its score.
    scores: Vec<(String, usize)>,
    clock: LogClock,
    scale: Scale,
}

#[derive(Clone)]
struct MappedColumn {
    name: String,
    selector: Selector,
    /// A column that is nowhere in the log is a slip, which would leave its rules unchecked.
    is_required: bool,
}

#[derive(Clone, Default)]
struct FieldSource {
    /// The first of these that is filled gives the value.
    columns: Vec<usize>,
    constant: Option<String>,
    /// Our word for each of the log's, which are in lower case.
    words: HashMap<String, String>,
}

impl FieldSource {
    fn is_mapped(&self) -> bool {
        !self.columns.is_empty() || self.constant.is_some()
    }
}

fn text_of(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

impl LogMap {
    /// A user's map, whose words must be those of `policy`.
    pub fn load(path: &Path, policy: &Policy) -> Result<Self> {
        Self::from_document(Document::read(path)?, policy).in_file(path)
    }

    fn from_document(document: Document, policy: &Policy) -> Result<Self> {
        let mut layers = Layers::default();
        layers.add(document, &[]);
        Self::from_file(layers.read()?, policy).map_err(|invalid| layers.blame(invalid))
    }

    fn from_file(file: MapFile, policy: &Policy) -> Result<Self, Invalid> {
        let at = |path: String| move |error| Invalid { path, error };
        let zone =
            file.time_zone.as_deref().map_or(Ok(TimeZone::UTC), time_zone).map_err(at("time_zone".into()))?;
        let mut map = Self {
            name: MAPPED_LOG,
            cannot_prove: CANNOT_PROVE,
            rows: file.rows,
            columns: Vec::new(),
            fields: EnumMap::default(),
            scores: Vec::new(),
            clock: LogClock { pattern: file.time_format, order: None, zone },
            scale: file.scale.unwrap_or(Scale::UNIT),
        };
        for (field, names) in file.fields {
            let (names, is_required) = match names {
                ColumnNames::One(name) => (vec![name], true),
                ColumnNames::FirstFilled(names) => (names, false),
            };
            for name in names {
                let column = map.add_column(name, is_required).map_err(at(format!("fields.{field}")))?;
                map.fields[field].columns.push(column);
            }
        }
        for (engine, name) in file.scores {
            let column = policy.engines.parse(&engine).and_then(|_| map.add_column(name, true));
            map.scores.push((engine.clone(), column.map_err(at(format!("scores.{engine}")))?));
        }
        for (field, value) in file.constants {
            map.check_word(field, &text_of(&value), policy).map_err(at(format!("constants.{field}")))?;
            map.fields[field].constant = Some(text_of(&value));
        }
        for (field, words) in file.values {
            for (theirs, ours) in words {
                map.add_word(field, &theirs, text_of(&ours), policy)
                    .map_err(at(format!("values.{field}.{theirs}")))?;
            }
        }
        if map.scale == Scale::Any {
            return Err(at("scale".into())(Error::new(
                "a threshold needs a scale with two ends, such as \"0..100\"",
            )));
        }
        if !map.has(LogField::Decision) && !map.has(LogField::Released) && !map.has(LogField::Gi) {
            return Err(at("fields".into())(Error::new(
                "the map names neither `decision` nor `gi`, so there is nothing to audit",
            )));
        }
        Ok(map)
    }

    fn add_column(&mut self, name: String, is_required: bool) -> Result<usize> {
        self.columns.push(MappedColumn { selector: Selector::parse(&name)?, name, is_required });
        Ok(self.columns.len() - 1)
    }

    fn add_word(&mut self, field: LogField, theirs: &str, ours: String, policy: &Policy) -> Result<()> {
        if self.fields[field].columns.is_empty() {
            return Err(Error::new(format!("[fields] has no `{field}`, so these words have no effect")));
        }
        self.check_word(field, &ours, policy)?;
        match self.fields[field].words.insert(theirs.trim().to_lowercase(), ours.clone()) {
            Some(other) if other != ours => {
                Err(Error::new("this word has two meanings: letter case does not tell words apart"))
            }
            _ => Ok(()),
        }
    }

    fn has(&self, field: LogField) -> bool {
        self.fields[field].is_mapped()
    }

    /// Whether its records are measurements of GI, and not decisions.
    pub fn is_of_readings(&self) -> bool {
        !self.has(LogField::Decision) && !self.has(LogField::Released)
    }
}

/// A name such as `Europe/Paris`, or an offset such as `+02:00`.
fn time_zone(name: &str) -> Result<TimeZone> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        Error::new(format!("`{name}` is not a time zone"))
            .fix("write a name such as Europe/Paris, or an offset such as +02:00")
    })
}
