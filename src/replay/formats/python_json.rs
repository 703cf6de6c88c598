//! JSON as Python's `json.dumps(value, sort_keys=True)` writes it, which is what Mobius's Python services hash.

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::io::Write;

const DEPTH_MAX: u32 = 128;

#[derive(serde::Deserialize)]
struct KeyText<'a>(#[serde(borrow)] Cow<'a, str>);

/// An object's entries, sorted by key, with each value as stored.
pub(super) struct Entries<'a>(Vec<(KeyText<'a>, &'a RawValue)>);

impl<'a> Entries<'a> {
    pub fn get(&self, key: &str) -> Option<&'a RawValue> {
        self.0.iter().find(|(name, _)| name.0 == key).map(|(_, value)| *value)
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Entries<'a> {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_map(Self(Vec::with_capacity(8)))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Entries<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        self.0.sort_by(|a, b| a.0.0.cmp(&b.0.0));
        Ok(self)
    }
}

pub(super) struct PythonWriter<'a> {
    pub out: &'a mut Vec<u8>,
    pub style: Style,
    /// Whether to print each float afresh, or trust its spelling.
    pub respell: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    /// Spaces after commas and colons, and nothing but ASCII.
    Default,
    /// `separators=(",", ":"), ensure_ascii=False`.
    Compact,
}

impl PythonWriter<'_> {
    pub fn object(&mut self, entries: &Entries, depth: u32) -> Option<()> {
        self.list(*b"{}", &entries.0, |this, (key, value)| {
            this.string(&key.0);
            this.separator(b':');
            this.value(value.get(), depth + 1)
        })
    }

    fn separator(&mut self, mark: u8) {
        self.out.push(mark);
        if self.style == Style::Default {
            self.out.push(b' ');
        }
    }

    fn list<T>(
        &mut self,
        [open, close]: [u8; 2],
        items: &[T],
        write: impl Fn(&mut Self, &T) -> Option<()>,
    ) -> Option<()> {
        self.out.push(open);
        for (index, item) in items.iter().enumerate() {
            if index > 0 {
                self.separator(b',');
            }
            write(self, item)?;
        }
        self.out.push(close);
        Some(())
    }

    pub fn value(&mut self, stored: &str, depth: u32) -> Option<()> {
        match stored.as_bytes()[0] {
            _ if depth > DEPTH_MAX => return None,
            b'{' => self.object(&serde_json::from_str(stored).ok()?, depth)?,
            b'[' => {
                self.list(*b"[]", &serde_json::from_str::<Vec<&RawValue>>(stored).ok()?, |this, item| {
                    this.value(item.get(), depth + 1)
                })?
            }
            b'"' if stored.contains('\\') => self.string(&serde_json::from_str::<String>(stored).ok()?),
            b'"' => self.string(&stored[1..stored.len() - 1]),
            b'-' | b'0'..=b'9' if self.respell && stored.contains(['.', 'e', 'E']) => {
                self.float(stored.parse().ok()?)
            }
            _ => self.out.extend_from_slice(stored.as_bytes()),
        }
        Some(())
    }

    pub fn string(&mut self, mut text: &str) {
        self.out.push(b'"');
        let last_plain = if self.style == Style::Default { b'~' } else { u8::MAX };
        while let Some(special) = text
            .bytes()
            .position(|byte| !(b' '..=last_plain).contains(&byte) || byte == b'"' || byte == b'\\')
        {
            let (plain, mut rest) = (&text[..special], text[special..].chars());
            self.out.extend_from_slice(plain.as_bytes());
            rest.next().into_iter().for_each(|special| self.escape(special));
            text = rest.as_str();
        }
        self.out.extend_from_slice(text.as_bytes());
        self.out.push(b'"');
    }

    fn escape(&mut self, special: char) {
        if let Some(index) = "\"\\\u{8}\u{c}\n\r\t".find(special) {
            return self.out.extend_from_slice(&[b'\\', b"\"\\bfnrt"[index]]);
        }
        for unit in special.encode_utf16(&mut [0; 2]) {
            self.out.extend_from_slice(b"\\u");
            self.out.extend_from_slice(const_hex::Buffer::<2>::new().format(&unit.to_be_bytes()).as_bytes());
        }
    }

    /// Rust's `{:?}` changes to an exponent where Python does, but writes it bare.
    fn float(&mut self, value: f64) {
        let text = format!("{value:?}");
        let _ = match text
            .split_once('e')
            .and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?)))
        {
            Some((digits, exponent)) => write!(self.out, "{digits}e{exponent:+03}"),
            None => self.out.write_all(text.as_bytes()),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_strings_and_numbers_are_written_as_python_writes_them() {
        let stored =
            r#"{"z":[1.50,1E16,1e-7,-0.0,90071992547409931],"é":{"b":"\/\u0041🟢\u007f\t","a":null},"":{}}"#;
        let written = |style| {
            let mut out = Vec::new();
            PythonWriter { out: &mut out, style, respell: true }.value(stored, 0).unwrap();
            String::from_utf8(out).unwrap()
        };
        let expected = r#"{"": {}, "z": [1.5, 1e+16, 1e-07, -0.0, 90071992547409931], "\u00e9": {"a": null, "b": "/A\ud83d\udfe2\u007f\t"}}"#;
        assert_eq!(written(Style::Default), expected);
        let compact = "{\"\":{},\"z\":[1.5,1e+16,1e-07,-0.0,90071992547409931],\"é\":{\"a\":null,\"b\":\"/A🟢\u{7f}\\t\"}}";
        assert_eq!(written(Style::Compact), compact);
    }
}
