//! What one cell means, however a spreadsheet or a program spelled it.

use super::Scale;
use crate::error::{Error, Result};
use serde_json::Value;
use std::borrow::Cow;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

const BLANKS: [&str; 8] = ["", "na", "n/a", "#n/a", "<na>", "null", "\\n", "none"];
/// In a column of names these are blanks too. As a score or a label they are errors.
const BLANK_NAMES: [&str; 12] =
    ["nan", "nat", "nil", "missing", "unknown", "undefined", "(blank)", "-", "--", "\u{2014}", "?", "."];
const RIGHT: [&str; 10] = ["true", "t", "yes", "y", "correct", "right", "pass", "wahr", "vrai", "verdadero"];
const WRONG: [&str; 10] = ["false", "f", "no", "n", "incorrect", "wrong", "fail", "falsch", "faux", "falso"];
/// What a judge that only passes or fails may give for a score.
const PASSES: [&str; 5] = ["true", "yes", "pass", "correct", "c"];
const FAILS: [&str; 5] = ["false", "no", "fail", "incorrect", "i"];

#[derive(Clone, Copy)]
pub(super) enum Cell<'a> {
    Blank,
    Bool(bool),
    Integer(i64),
    /// Never NaN, which is a blank.
    Number(f64),
    Text(&'a [u8]),
}

/// The hash by which rows are matched and shuffled. Stored results depend on it, so it never changes.
///
/// Space around an id is ignored, and `7.0` is `7`, as pandas writes whole numbers in a column with gaps.
pub fn id_hash(id: &str) -> u64 {
    match without_zero_fraction(id.trim()) {
        id if id.is_ascii() => xxh3_64(id.as_bytes()),
        id => xxh3_64(id.nfc().collect::<String>().as_bytes()),
    }
}

/// What a name is, whatever its letter case and however its accents are encoded.
pub(super) fn folded(name: &str) -> String {
    if name.is_ascii() { name.to_ascii_lowercase() } else { name.nfkc().collect::<String>().to_lowercase() }
}

pub(super) fn without_zero_fraction(text: &str) -> &str {
    let is_whole = |digits: &&str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    text.strip_suffix(".0").filter(is_whole).unwrap_or(text)
}

/// Whether a text stands for nothing, as `N/A`, `null`, `nan` and `-` do.
pub fn is_blank(text: &str) -> bool {
    is_among(text.trim(), &BLANKS) || is_among(text.trim(), &BLANK_NAMES)
}

/// A text as a table's score on this scale, in the judge's own units, or `None` for a blank.
pub fn parse_score(text: &str, scale: Scale) -> Result<Option<f64>> {
    Ok(Some(Cell::Text(text.as_bytes()).score(scale)?).filter(|score| !score.is_nan()))
}

/// A text as a table's label: 1 or 0, true or false, yes or no and the like. Anything else is `None`.
pub fn parse_yes_or_no(text: &str) -> Option<bool> {
    super::right::label(Cell::Text(text.as_bytes()), None).ok().flatten()
}

fn is_among(text: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(text))
}

/// Reads digits with at most one point. Up to fifteen of them, one division gives the nearest float.
#[inline]
fn short_decimal(text: &[u8]) -> Option<f64> {
    const POWERS_OF_TEN: [f64; 15] =
        [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
    if text.len() > POWERS_OF_TEN.len() || !text.first()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0, None);
    for (index, byte) in text.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = digits * 10 + i64::from(byte - b'0'),
            b'.' if places.is_none() => places = Some(text.len() - 1 - index),
            _ => return None,
        }
    }
    Some(digits as f64 / POWERS_OF_TEN[places.unwrap_or(0)])
}

/// A finite number, with a decimal point or a decimal comma.
pub(super) fn number(text: &str) -> Option<f64> {
    let respelled = || text.replace(',', ".").replace('\u{2212}', "-").trim().parse().ok();
    text.parse().ok().or_else(respelled).filter(|value: &f64| value.is_finite())
}

impl<'a> Cell<'a> {
    pub fn text(self) -> Cow<'a, str> {
        match self {
            Self::Blank => "".into(),
            Self::Bool(value) => if value { "true" } else { "false" }.into(),
            Self::Integer(value) => value.to_string().into(),
            Self::Number(value) => value.to_string().into(),
            Self::Text(bytes) => {
                str::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
            }
        }
    }

    pub fn to_json(self) -> Value {
        match self {
            Self::Blank => Value::Null,
            Self::Bool(value) => value.into(),
            Self::Integer(value) => value.into(),
            Self::Number(value) if value.is_finite() => value.into(),
            other => other.text().into(),
        }
    }

    pub fn is_blank(self) -> bool {
        is_among(self.text().trim(), &BLANKS)
    }

    #[cold]
    pub fn refuse(self, cause: &str) -> Error {
        let text: String = self.text().trim().chars().take(40).collect();
        Error::new(format!("`{text}` {cause}"))
    }

    /// The number in the cell, where true is 1 and false is 0.
    #[inline]
    pub fn as_number(self) -> Option<f64> {
        match self {
            Self::Blank => None,
            Self::Bool(value) => Some(f64::from(value)),
            Self::Integer(value) => Some(value as f64),
            Self::Number(value) => Some(value),
            Self::Text(bytes) => short_decimal(bytes).or_else(|| match self.text().trim() {
                word if is_among(word, &RIGHT) => Some(1.0),
                word if is_among(word, &WRONG) => Some(0.0),
                word => number(word),
            }),
        }
    }

    /// A score in the judge's own units, or NaN for a blank.
    #[inline]
    pub fn score(self, scale: Scale) -> Result<f64> {
        let value = match self {
            Self::Text(bytes) => match short_decimal(bytes) {
                Some(value) => Some(value),
                None => self.respelled_score(scale)?,
            },
            typed => typed.as_number(),
        };
        match value {
            Some(value) => scale.admit(value).ok_or_else(|| self.not_a_score(scale)),
            None => Ok(f64::NAN),
        }
    }

    fn respelled_score(self, scale: Scale) -> Result<Option<f64>> {
        let text = self.text();
        let text = text.trim();
        if let Ok(value) = text.parse() {
            return Ok(Some(value));
        }
        if is_among(text, &BLANKS) {
            return Ok(None);
        }
        let is_grouped = text.split_once(',').is_some_and(|(whole, after)| {
            after.len() == 3 && !whole.trim_start_matches('-').starts_with('0')
        });
        if is_grouped && (scale.admit(1000.0).is_some() || scale.admit(-1000.0).is_some()) {
            return Err(self
                .refuse("could hold a decimal comma or a thousands separator")
                .fix("write it without a comma"));
        }
        let takes_verdicts = scale == Scale::UNIT || scale == Scale::Any;
        let value = match text.strip_suffix('%') {
            // Moving the point in the text keeps 95.1% exactly 0.951.
            Some(percent) => number(percent)
                .and_then(|percent| format!("{percent}e-2").parse().ok())
                .map(|share| scale.at_share(share)),
            None if takes_verdicts && is_among(text, &PASSES) => Some(1.0),
            None if takes_verdicts && is_among(text, &FAILS) => Some(0.0),
            None => number(text),
        };
        value.map(Some).ok_or_else(|| self.not_a_score(scale))
    }

    #[cold]
    fn not_a_score(self, scale: Scale) -> Error {
        let error = match scale {
            Scale::Range { low, high } => self.refuse(&format!("is not a score from {low} to {high}")),
            Scale::Any => self.refuse("is not a finite number"),
        };
        error.fix(if self.text().starts_with(['{', '[']) {
            "give the path of one number inside it, or say where the rows are with --rows; from pandas, save with orient=\"records\""
        } else if self.as_number().is_some_and(f64::is_finite) {
            "give the scores' range with --scale LOW..HIGH, or --scale any if they have none"
        } else if self.text().trim().parse().is_ok_and(f64::is_infinite) {
            "write a number beyond all the others in its place"
        } else {
            "leave a missing score blank"
        })
    }

    /// The trimmed text of a cell that names something.
    #[inline]
    pub fn name(self) -> Result<Cow<'a, str>> {
        let Self::Text(bytes) = self else { return Ok(self.text()) };
        match str::from_utf8(bytes) {
            Ok(text) if text.is_ascii() || !text.contains(char::REPLACEMENT_CHARACTER) => {
                Ok(text.trim().into())
            }
            _ => Err(self.refuse("is not UTF-8 text").fix("save the file as UTF-8")),
        }
    }

    /// The name of a cluster, which may not be blank.
    pub fn cluster(self) -> Result<Cow<'a, str>> {
        match self.name()? {
            name if is_blank(&name) => {
                let spelled = if name.is_empty() { String::new() } else { format!(" (`{name}`)") };
                let cause = format!(
                    "the row has a blank cluster{spelled}, so we cannot tell which rows it goes with"
                );
                Err(Error::new(cause).fix("name its cluster, or give it one of its own"))
            }
            Cow::Borrowed(name) => Ok(without_zero_fraction(name).into()),
            name => Ok(name),
        }
    }

    /// The cell's [`id_hash`], or `None` for a blank.
    #[inline]
    pub fn id(self) -> Result<Option<u64>> {
        match self {
            Self::Integer(value) => Ok(Some(xxh3_64(itoa::Buffer::new().format(value).as_bytes()))),
            Self::Text(bytes) if is_plain_id(bytes) => Ok(Some(xxh3_64(bytes))),
            _ => {
                let name = self.name()?;
                let is_blank = is_among(&name, &BLANKS) || name.eq_ignore_ascii_case("nan");
                Ok((!is_blank).then(|| id_hash(&name)))
            }
        }
    }
}

/// Whether an id is sure to be no blank, and to be hashed as it is written.
#[inline]
fn is_plain_id(id: &[u8]) -> bool {
    id.last().is_some_and(u8::is_ascii_digit) && !id.ends_with(b".0") && id.iter().all(u8::is_ascii_graphic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_decimal_is_the_float_that_the_standard_parser_gives() {
        for step in 0..20_000_u64 {
            let text =
                format!("{}.{}", step % 130, step.wrapping_mul(0x9e37_79b9_7f4a_7c15) % 10_u64.pow(11));
            assert_eq!(short_decimal(text.as_bytes()), text.parse().ok(), "{text}");
        }
        assert_eq!([short_decimal(b"1.2.3"), short_decimal(b"."), short_decimal(b"")], [None; 3]);
    }

    #[test]
    fn an_id_has_one_hash_however_it_is_stored() {
        for cell in [Cell::Integer(70), Cell::Number(70.0), Cell::Text(b"70"), Cell::Text(b" 70.0")] {
            assert_eq!(cell.id().unwrap(), Some(id_hash("70")));
        }
        assert_eq!(id_hash("caf\u{e9}"), id_hash("cafe\u{301}"));
        assert_ne!(id_hash("v1.0"), id_hash("v1"));
        assert_eq!(id_hash(""), 0x2d06_8005_38d3_94c2);
    }
}
