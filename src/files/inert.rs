//! Users' text must stay text in a terminal and in a spreadsheet.

use std::borrow::Cow;

/// Spells out control and direction characters, keeping line breaks.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escape(text, |c| c != '\n' && is_active(c))
}

/// As [`printable`], but the text cannot start a line of its own either.
pub(crate) fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, is_active)
}

/// A CSV cell that no spreadsheet takes for a formula.
#[cfg(feature = "reports")]
pub(crate) fn cell(text: &str) -> Cow<'_, str> {
    let text = one_line(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}").into() } else { text }
}

fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

fn escape(text: &str, active: impl Fn(char) -> bool) -> Cow<'_, str> {
    if !text.contains(&active) {
        return text.into();
    }
    text.chars().map(|c| if active(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

#[cfg(all(test, feature = "reports"))]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_formulas_become_text() {
        assert_eq!(printable("a\u{1b}[2J\nb"), "a\\u{1b}[2J\nb");
        assert_eq!(one_line("a\nb"), "a\\nb");
        assert_eq!(cell(" =1+1"), "' =1+1");
        assert_eq!(cell("Zürich"), "Zürich");
    }
}
