//! JSONPath (RFC 9535), to a value inside a row or to the rows inside a document.

use super::formats::json_cells::for_each_member;
use crate::error::{Error, Result};
use serde_json::Value;
use serde_json_path::JsonPath;
use std::borrow::Cow;

/// A path, split into its leading names and the rest. The names are followed in the text as it stands,
/// so only what is left of a row has to be built in memory.
#[derive(Clone)]
pub(super) struct SplitPath {
    pub names: Vec<String>,
    pub rest: Option<JsonPath>,
}

impl SplitPath {
    /// The leading `$.` may be left out.
    pub fn parse(text: &str) -> Result<Self> {
        let whole = match text.strip_prefix('$') {
            Some(rest) => rest.to_owned(),
            None if text.starts_with('[') => text.to_owned(),
            None => format!(".{text}"),
        };
        let (mut names, mut rest) = (Vec::new(), whole.as_str());
        // A filter that refers to the root needs the whole row.
        while let Some((name, after)) =
            leading_name(rest).filter(|_| !whole.contains("$.") && !whole.contains("$["))
        {
            names.push(name.to_owned());
            rest = after;
        }
        if rest.len() > 1000 || rest.matches(['(', '[']).count() > 16 {
            return Err(super::past_limit(
                "the JSONPath is past the limit of 1000 characters or 16 brackets",
            ));
        }
        let rest = (!rest.is_empty()).then(|| JsonPath::parse(&format!("${rest}"))).transpose();
        let rest =
            rest.map_err(|error| Error::new(format!("`{text}` is not a JSONPath: {}", error.message())))?;
        Ok(Self { names, rest })
    }

    /// The JSON text of each value that the path leads to.
    pub fn find<'a>(&self, mut json: &'a str) -> Result<Vec<Cow<'a, str>>> {
        for name in &self.names {
            match member(json, name)? {
                Some(value) => json = value,
                None => return Ok(Vec::new()),
            }
        }
        let Some(rest) = &self.rest else { return Ok(vec![json.into()]) };
        if !json.starts_with(['{', '[']) {
            return Ok(Vec::new());
        }
        let value: Value = serde_json::from_str(json).map_err(not_json)?;
        Ok(rest.query(&value).iter().map(|found| found.to_string().into()).collect())
    }
}

/// A key or a JSONPath, for a record that is already in memory. It means what it does in a table.
#[derive(Clone)]
pub struct Selector {
    name: String,
    path: SplitPath,
}

impl Selector {
    /// Reads a key, or a path whose leading `$.` may be left out.
    pub fn parse(name: &str) -> Result<Self> {
        let path = match SplitPath::parse(name) {
            Err(_) if !name.starts_with('$') => SplitPath { names: vec![name.into()], rest: None },
            path => path?,
        };
        Ok(Self { name: name.into(), path })
    }

    /// The value as text, or `None` if it is absent, null or empty. Several values come as a JSON list.
    pub fn text<'a>(&self, record: &'a Value) -> Option<Cow<'a, str>> {
        let member = |value: &'a Value, name: &String| {
            let in_any_case = || value.as_object()?.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
            value.get(name).or_else(|| Some(in_any_case()?.1))
        };
        let found = match member(record, &self.name) {
            Some(literal) => vec![literal],
            None => {
                let start = self.path.names.iter().try_fold(record, member)?;
                self.path.rest.as_ref().map_or_else(|| vec![start], |rest| rest.query(start).all())
            }
        };
        match found[..] {
            [] | [Value::Null] => None,
            [Value::String(text)] => (!text.is_empty()).then_some(text.into()),
            [value] => Some(value.to_string().into()),
            _ => serde_json::to_string(&found).ok().map(Into::into),
        }
    }
}

/// A name as a step of a path.
pub(super) fn step(name: &str) -> String {
    if !name.is_empty() && name.chars().all(|c| c.is_alphabetic() || c == '_' || c.is_ascii_digit()) {
        format!(".{name}")
    } else {
        format!("[{}]", quoted(name))
    }
}

pub(super) fn quoted(text: &str) -> String {
    if text.contains(['\'', '\\']) { Value::from(text).to_string() } else { format!("'{text}'") }
}

fn leading_name(path: &str) -> Option<(&str, &str)> {
    if let Some(rest) = path.strip_prefix('.') {
        let (name, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
        return (!name.is_empty() && name != "*").then_some((name, after));
    }
    let rest = path.strip_prefix('[')?;
    let quote = rest.chars().next().filter(|quote| matches!(quote, '\'' | '"'))?;
    let (name, after) = rest[1..].split_once(quote)?;
    (!name.contains('\\')).then_some((name, after.strip_prefix(']')?))
}

/// An object's member: as the name is written, or else in any letter case.
fn member<'a>(json: &'a str, name: &str) -> Result<Option<&'a str>> {
    if !json.starts_with('{') {
        return Ok(None);
    }
    let (mut exact, mut loose) = ((None, 0), (None, 0));
    for_each_member(json, |key, value| {
        if key == name {
            exact = (Some(value), exact.1 + 1);
        } else if key.eq_ignore_ascii_case(name) {
            loose = (Some(value), loose.1 + 1);
        }
    })
    .map_err(not_json)?;
    match if exact.0.is_some() { exact } else { loose } {
        (value, 0 | 1) => Ok(value),
        _ => Err(Error::new(format!("more than one key is called `{name}`"))),
    }
}

fn not_json(error: serde_json::Error) -> Error {
    Error::new(format!("a path cannot be followed, as this is not JSON: {}", Error::json(&error, 1).cause()))
}
