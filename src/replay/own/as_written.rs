//! Reads a decision's fields quickly, if they are spelled exactly as the writer spells the common ones.
//!
//! Parsing was the largest part of a replay. On any other spelling this gives up, and serde reads the line,
//! so it accepts nothing that serde would refuse.

use crate::policy::Policy;
use crate::protocol::*;

/// A decision's record, but for its result.
#[derive(Debug, PartialEq)]
pub(super) struct DecisionFields<'a> {
    /// As JSON.
    pub id: &'a str,
    pub run: Option<u64>,
    pub at_ms: Option<u64>,
    pub state: State,
    pub is_rerun: bool,
    pub truth: Option<bool>,
    pub requester: Option<&'a str>,
    pub case: Case<'a>,
}

/// `text` is the line up to, and without, its `result`.
pub(super) fn read<'a>(text: &'a str, policy: &Policy) -> Option<DecisionFields<'a>> {
    let mut at = Cursor(text.strip_prefix(r#"{"type":"decision","id":"#)?);
    let quoted = at.0;
    let fields = DecisionFields {
        id: &quoted[..at.text()?.len() + 2],
        run: at.optional(r#","run":"#, Cursor::count)?,
        at_ms: at.optional(r#","at_ms":"#, Cursor::count)?,
        state: at.after(r#","state":"#)?.name()?,
        is_rerun: at.takes(r#","rerun":true"#),
        truth: at.optional(r#","truth":"#, Cursor::switch)?,
        requester: at.optional(r#","requester":"#, Cursor::text)?,
        case: at.after(r#","case":{"#)?.case(policy)?,
    };
    (at.0 == "}").then_some(fields)
}

/// The text that is left. Each reader returns `None` to give up.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn case(&mut self, policy: &Policy) -> Option<Case<'a>> {
        let mut case = Case::NEUTRAL;
        if self.takes(r#""signal":{"severity":"#) {
            let signal =
                Signal { severity: self.name()?, confidence: self.after(r#","confidence":"#)?.name()? };
            (case.origin, case.confidence) = (Origin::Signal(signal), signal.confidence);
        } else {
            self.after(r#""request":{"#)?.request(policy, &mut case)?;
        }
        self.after("}")?.table(r#","engines":{"#, |name, at| {
            let engine = policy.engines.find(name)?;
            case.engines[engine] = at.reply()?;
            Some(engine.index())
        })?;
        case.patch = !self.takes(r#","patch":false"#);
        self.table(r#","domains":{"#, |name, at| {
            let domain = IntegrityDomain::find(name)?;
            case.signals[domain] = at.count().filter(|level| *level <= 5)? as u8;
            Some(domain as usize)
        })?;
        case.confidence = self.optional(r#","confidence":"#, Self::name)?.unwrap_or(case.confidence);
        self.table(r#","sentinels":{"#, |name, at| {
            let sentinel = Sentinel::find(name)?;
            case.sentinels[sentinel] = at.reply()?;
            Some(sentinel as usize)
        })?;
        case.harm = self.optional(r#","harm":"#, Self::score)?.unwrap_or(case.harm);
        case.mii = self.components(r#","mii":{"#, case.mii)?;
        case.mii_after_reflection = self.components(r#","mii_after_reflection":{"#, case.mii)?;
        Some(case)
    }

    fn request(&mut self, policy: &Policy, case: &mut Case<'a>) -> Option<()> {
        if self.takes(r#""prompt":"#) {
            case.prompt = Some(self.text()?);
            self.after(",")?;
        }
        case.origin = Origin::Request(Request {
            kind: policy.kinds.find(self.after(r#""kind":"#)?.text()?)?,
            risk: self.after(r#","risk":"#)?.name()?,
            tier: self.optional(r#","tier":"#, Self::name)?,
            intent: self.after(r#","intent":"#)?.name()?,
        });
        case.domain = self.optional(r#","domain":"#, Self::text)?;
        let needs_no_folding = |byte: u8| byte.is_ascii_graphic() && !byte.is_ascii_uppercase();
        case.domain
            .is_none_or(|domain| !domain.is_empty() && domain.bytes().all(needs_no_folding))
            .then_some(())
    }

    fn components(&mut self, opening: &str, mut values: Components) -> Option<Components> {
        self.table(opening, |name, at| {
            let component = Component::find(name)?;
            values[component] = at.score()?;
            Some(component as usize)
        })?;
        Some(values)
    }

    /// An object that may be absent. `entry` reads a value and returns its key's place, so that none comes twice.
    #[inline]
    fn table(
        &mut self,
        opening: &str,
        mut entry: impl FnMut(&str, &mut Self) -> Option<usize>,
    ) -> Option<()> {
        let (mut has_more, mut seen) = (self.takes(opening), 0u8);
        while has_more {
            let key = 1 << entry(self.text()?, self.after(":")?)?;
            if seen & key != 0 {
                return None;
            }
            seen |= key;
            has_more = self.takes(",");
            if !has_more {
                self.after("}")?;
            }
        }
        Some(())
    }

    #[inline]
    fn takes(&mut self, expected: &str) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    #[inline]
    fn after(&mut self, expected: &str) -> Option<&mut Self> {
        self.takes(expected).then_some(self)
    }

    #[inline]
    fn optional<T>(&mut self, key: &str, value: impl FnOnce(&mut Self) -> Option<T>) -> Option<Option<T>> {
        if self.takes(key) { value(self).map(Some) } else { Some(None) }
    }

    /// A string with no escape.
    #[inline]
    fn text(&mut self) -> Option<&'a str> {
        let inside = self.0.strip_prefix('"')?;
        let (text, rest) =
            inside.split_at(inside.bytes().position(|byte| matches!(byte, b'"' | b'\\' | ..b' '))?);
        self.0 = rest.strip_prefix('"')?;
        Some(text)
    }

    #[inline]
    fn name<T: Name>(&mut self) -> Option<T> {
        T::find(self.text()?)
    }

    fn switch(&mut self) -> Option<bool> {
        if self.takes("true") { Some(true) } else { self.takes("false").then_some(false) }
    }

    /// At least one digit and at most so many, with how many there were.
    #[inline]
    fn digits(&mut self, most: usize) -> Option<(u64, usize)> {
        let digits = self.0.bytes().take(most).take_while(u8::is_ascii_digit);
        let (value, count) =
            digits.fold((0, 0), |(value, count), digit| (value * 10 + u64::from(digit - b'0'), count + 1));
        self.0 = &self.0[count..];
        (count > 0).then_some((value, count))
    }

    #[inline]
    fn count(&mut self) -> Option<u64> {
        if self.takes("0") { Some(0) } else { self.digits(18).map(|(value, _)| value) }
    }

    #[inline]
    fn score(&mut self) -> Option<Score> {
        if self.takes("1.0") {
            return Some(Score::ONE);
        }
        let (value, places) = self.after("0.")?.digits(9)?;
        Some(Score::from_nanos(value * 10u64.pow(9 - places as u32)))
    }

    #[inline]
    fn reply(&mut self) -> Option<Option<Score>> {
        if self.takes(r#""fail""#) { Some(None) } else { self.score().map(Some) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::own::record::Stored;

    /// Whether the quick reader took the text, in which case serde must read the same from it.
    fn agrees(text: &str, policy: &Policy) -> bool {
        let Some(quick) = read(text, policy) else { return false };
        let closed = format!("{text}}}");
        let stored: Stored = serde_json::from_str(&closed).unwrap_or_else(|error| panic!("{error}: {text}"));
        assert_eq!(quick, stored.decision_fields(policy).unwrap(), "{text}");
        true
    }

    #[test]
    fn whatever_it_reads_serde_reads_alike() {
        let ledgers = concat!(
            include_str!("../../../fixtures/format-2/served.jsonl"),
            include_str!("../../../fixtures/format-1/ledger.jsonl"),
        );
        let lines: Vec<_> =
            ledgers.lines().filter_map(|line| Some(line.split_once(",\"result\":")?.0)).collect();
        let policy = Policy::default();
        assert!(2 * lines.iter().filter(|line| agrees(line, &policy)).count() > lines.len());
        for line in &lines[..6] {
            for at in 0..line.len() {
                for other in ["", "0", "7", "A", " ", "\t", "\"", "\\", ",", "}", "é"] {
                    agrees(&[&line[..at], other, &line[at..]].concat(), &policy);
                    agrees(&[&line[..at], other, &line[at + 1..]].concat(), &policy);
                }
            }
        }
    }
}
