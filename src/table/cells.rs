//! What one cell means, however a spreadsheet or a program spelled it.

use crate::error::{Error, Result};
use crate::protocol::Score;
use std::borrow::Cow;

const BLANKS: [&str; 6] = ["", "na", "n/a", "#n/a", "null", "none"];
const RIGHT: [&str; 10] = ["true", "t", "yes", "y", "correct", "right", "pass", "wahr", "vrai", "verdadero"];
const WRONG: [&str; 10] = ["false", "f", "no", "n", "incorrect", "wrong", "fail", "falsch", "faux", "falso"];

/// The range that a judge scores in, which is mapped onto 0..1.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Scale {
    low: f64,
    high: f64,
}

impl Scale {
    /// A score as the judge would have given it.
    pub fn of(self, score: Score) -> f64 {
        ((self.low + (self.high - self.low) * score.to_f64()) * 1e9).round() / 1e9
    }
}

impl std::str::FromStr for Scale {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let ends = text
            .split_once("..")
            .and_then(|(low, high)| Some((low.parse::<f64>().ok()?, high.parse::<f64>().ok()?)));
        (ends
            .filter(|(low, high)| low < high && (high - low).is_finite())
            .map(|(low, high)| Self { low, high }))
        .ok_or_else(|| Error::new("expected LOW..HIGH, such as 1..10"))
    }
}

/// A cell's text, in UTF-8.
pub(super) struct Cell<'a>(pub Cow<'a, [u8]>);

impl Cell<'_> {
    /// The trimmed text in lower case, or `None` for a blank.
    fn word(&self) -> Option<String> {
        Some(String::from_utf8_lossy(&self.0).trim().to_lowercase()).filter(|word| !BLANKS.contains(&&**word))
    }

    fn refuse(&self, cause: &str) -> Error {
        let text: String = String::from_utf8_lossy(&self.0).trim().chars().take(40).collect();
        Error::new(format!("`{text}` {cause}"))
    }

    #[inline]
    pub fn truth(&self) -> Result<Option<bool>> {
        if let [digit @ (b'0' | b'1')] = *self.0 {
            return Ok(Some(digit == b'1'));
        }
        let Some(word) = self.word() else { return Ok(None) };
        match word.replace(',', ".").parse::<f64>() {
            Ok(number @ (0.0 | 1.0)) => Ok(Some(number == 1.0)),
            _ if RIGHT.contains(&&*word) => Ok(Some(true)),
            _ if WRONG.contains(&&*word) => Ok(Some(false)),
            _ => Err(self
                .refuse("is not a label")
                .fix("use 1 or 0, true or false, yes or no, or leave it blank")),
        }
    }

    #[inline]
    pub fn score(&self, scale: Option<Scale>) -> Result<Option<Score>> {
        match Score::from_plain(&self.0) {
            Some(score) if scale.is_none() => Ok(Some(score)),
            _ => self.word().map(|word| self.respelled_score(&word, scale)).transpose(),
        }
    }

    fn respelled_score(&self, word: &str, scale: Option<Scale>) -> Result<Score> {
        let grouped = word.split_once(',').is_some_and(|(_, after)| after.len() == 3);
        if grouped && scale.is_some_and(|scale| scale.high >= 1000.0) {
            return Err(self
                .refuse("could hold a decimal comma or a thousands separator")
                .fix("write it without a comma"));
        }
        let text = word.replace(',', ".");
        let number = |text: &str| text.trim().parse::<f64>().ok();
        let score = match (text.strip_suffix('%'), scale) {
            (Some(percent), _) => number(percent).and_then(|percent| format!("{percent}e-2").parse().ok()),
            (None, Some(Scale { low, high })) => {
                number(&text).and_then(|value| Score::new((value - low) / (high - low)).ok())
            }
            (None, None) => text.parse().ok(),
        };
        score.ok_or_else(|| match scale {
            Some(Scale { low, high }) => self.refuse(&format!("is not a score from {low} to {high}")),
            None => (self.refuse("is not a score from 0 to 1"))
                .fix("leave a missing score blank, and give any other range with --scale LOW..HIGH"),
        })
    }

    pub fn key(&self) -> Result<String> {
        let text = String::from_utf8_lossy(&self.0);
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err(self.refuse("is not UTF-8 text").fix("save the file as UTF-8"));
        }
        Ok(text.trim().to_owned())
    }
}
