//! What counts as a right answer in a truth column.

use super::cell::{Cell, number};
use crate::error::{Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt;

/// What counts as right: a value (`0`, `C`), one of several (`A,B`), or a comparison (`>=4`).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Right {
    written: String,
    test: Test,
}

#[derive(Clone, Debug, PartialEq)]
enum Test {
    AtLeast(f64),
    AtMost(f64),
    Above(f64),
    Below(f64),
    Numbers(Vec<f64>),
    /// In lower case.
    Words(Vec<String>),
}

/// Whether a cell says that the answer was right. `None` is a row with no label.
#[inline]
pub(super) fn label(cell: Cell, right: Option<&Right>) -> Result<Option<bool>> {
    let test = right.map(|right| &right.test);
    if let Some(Test::Words(words)) = test {
        let word = cell.name()?.to_lowercase();
        let is_right = words.contains(&word);
        return Ok((is_right || !(cell.is_blank() || word == "nan")).then_some(is_right));
    }
    match (cell.as_number(), test) {
        (Some(value @ (0.0 | 1.0)), None) => Ok(Some(value == 1.0)),
        (Some(value), Some(Test::AtLeast(bound))) => Ok(Some(value >= *bound)),
        (Some(value), Some(Test::AtMost(bound))) => Ok(Some(value <= *bound)),
        (Some(value), Some(Test::Above(bound))) => Ok(Some(value > *bound)),
        (Some(value), Some(Test::Below(bound))) => Ok(Some(value < *bound)),
        (Some(value), Some(Test::Numbers(values))) => Ok(Some(values.contains(&value))),
        _ if cell.is_blank() => Ok(None),
        (_, None) => Err(cell.refuse("is not a label").fix(
            "use 1 or 0, true or false, yes or no, or leave it blank; or say what counts as right with --right",
        )),
        (_, Some(_)) => Err(cell.refuse("is not a number, so --right cannot judge it")),
    }
}

/// What most of the raters who voted say. A tie counts as wrong, which can only make a guarantee safer.
pub(super) fn majority(votes: impl Iterator<Item = Option<bool>>, ties: &mut usize) -> Option<bool> {
    let lead = votes.flatten().map(|is_right| if is_right { 1 } else { -1 }).reduce(|a, b| a + b);
    *ties += usize::from(lead == Some(0));
    lead.map(|lead: i32| lead > 0)
}

impl std::str::FromStr for Right {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let written = text.trim().to_owned();
        let refusal =
            || Error::new("expected a value such as 0 or C, a list such as A,B, or a comparison such as >=4");
        let (sign, rest) =
            written.split_at(written.len() - written.trim_start_matches(['<', '>', '=', '!']).len());
        let bound = || number(rest).ok_or_else(refusal);
        let test = match sign {
            ">=" => Test::AtLeast(bound()?),
            "<=" => Test::AtMost(bound()?),
            ">" => Test::Above(bound()?),
            "<" => Test::Below(bound()?),
            "" | "=" | "==" => {
                let words: Vec<_> = rest.split(',').map(|word| word.trim().to_lowercase()).collect();
                if words.iter().any(String::is_empty) {
                    return Err(refusal());
                }
                let as_number = |word: &String| match word.as_str() {
                    "true" => Some(1.0),
                    "false" => Some(0.0),
                    _ => number(word),
                };
                let numbers: Option<_> = words.iter().map(as_number).collect();
                numbers.map_or(Test::Words(words), Test::Numbers)
            }
            _ => return Err(refusal()),
        };
        Ok(Self { written, test })
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.written)
    }
}

impl From<Right> for String {
    fn from(right: Right) -> Self {
        right.written
    }
}

impl TryFrom<String> for Right {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}
