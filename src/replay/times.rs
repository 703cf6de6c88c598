//! Times as records write them, and the period that an audit covers.

use crate::error::{Error, Result};
use jiff::civil::{Date, DateTime};
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::Serialize;

const DAY_FIRST: [&str; 4] = ["%d/%m/%y", "%d/%m/%Y", "%d-%m-%Y", "%d.%m.%y"];
const MONTH_FIRST: [&str; 3] = ["%m/%d/%y", "%m/%d/%Y", "%m-%d-%Y"];
/// Dates whose parts cannot be taken for each other.
const PLAIN_DATES: [&str; 9] = [
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%d.%m.%Y",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d-%b-%Y",
    "%d/%b/%Y",
];
const CLOCKS: [&str; 10] = [
    " %H:%M:%S%.f",
    " %H:%M",
    "",
    " %I:%M:%S %p",
    " %I:%M %p",
    ", %I:%M:%S %p",
    ", %H:%M:%S",
    " %H:%M:%S%.f %z",
    " %H:%M:%S%.f %:z",
    ":%H:%M:%S %z",
];

/// ISO 8601, as Unix milliseconds. A time with no offset is taken as UTC.
pub(crate) fn iso_ms(text: &str) -> Option<i64> {
    iso(text, &TimeZone::UTC).map(Timestamp::as_millisecond)
}

fn iso(text: &str, zone: &TimeZone) -> Option<Timestamp> {
    text.parse().ok().or_else(|| zone.to_timestamp(text.parse::<DateTime>().ok()?).ok())
}

pub(crate) fn timestamp(time_ms: i64) -> String {
    Timestamp::from_millisecond(time_ms).map_or_else(|_| time_ms.to_string(), |time| time.to_string())
}

/// Which comes first in a date such as 01/02/2026.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

impl DateOrder {
    /// The first two numbers of a date that ends with its year.
    pub fn leading_numbers(text: &str) -> Option<[u8; 2]> {
        let mut parts =
            text.trim().splitn(3, ['/', '-']).map(|part| part.parse().ok().filter(|_| part.len() <= 2));
        Some([parts.next()??, parts.next()??])
    }
}

/// How a log writes its times.
#[derive(Clone)]
pub(crate) struct LogClock {
    /// A `strftime` pattern. With none, each of the usual forms is tried.
    pub pattern: Option<String>,
    pub order: Option<DateOrder>,
    /// For times that state no offset.
    pub zone: TimeZone,
}

impl LogClock {
    pub fn read_ms(&self, text: &str) -> Option<i64> {
        let time = match &self.pattern {
            Some(pattern) => by_pattern(pattern, text, &self.zone),
            None => unix(text).or_else(|| iso(text, &self.zone)).or_else(|| self.in_words(text)),
        };
        time.map(Timestamp::as_millisecond)
    }

    fn in_words(&self, text: &str) -> Option<Timestamp> {
        if let Ok(time) = jiff::fmt::rfc2822::parse(text) {
            return Some(time.timestamp());
        }
        let (text, zone) = match text.strip_suffix(" UTC").or(text.strip_suffix(" GMT")) {
            Some(text) => (text, TimeZone::UTC),
            None => (text, self.zone.clone()),
        };
        let ordered: &[&str] = match self.order {
            Some(DateOrder::DayFirst) => &DAY_FIRST,
            Some(DateOrder::MonthFirst) => &MONTH_FIRST,
            None => &[],
        };
        // `%Y` reads any digits, so it would take a day for a year.
        let has_a_year = |found: strtime::BrokenDownTime| found.year().is_some_and(|year| year >= 1970);
        let dates = ordered.iter().chain(&PLAIN_DATES);
        dates
            .filter(|date| {
                strtime::BrokenDownTime::parse_prefix(date, text).is_ok_and(|(found, _)| has_a_year(found))
            })
            .find_map(|date| {
                CLOCKS.iter().find_map(|clock| by_pattern(&format!("{date}{clock}"), text, &zone))
            })
    }
}

fn by_pattern(pattern: &str, text: &str, zone: &TimeZone) -> Option<Timestamp> {
    let parts = strtime::parse(pattern, text).ok()?;
    parts.to_timestamp().or_else(|_| zone.to_timestamp(parts.to_datetime()?)).ok()
}

/// Seconds, or thousandths, millionths or billionths of one, for any time from 1973 to 2286.
fn unix(text: &str) -> Option<Timestamp> {
    let number: f64 = text.parse().ok()?;
    let per_second = [1.0, 1e3, 1e6, 1e9].into_iter().find(|unit| (1e8..1e10).contains(&(number / unit)))?;
    Timestamp::from_millisecond((number / per_second * 1e3).round() as i64).ok()
}

/// The earliest and the latest of some times, in Unix milliseconds. Its JSON has them in ISO 8601.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Span {
    /// The earliest.
    #[serde(rename = "first", serialize_with = "as_iso")]
    pub first_ms: i64,
    /// The latest.
    #[serde(rename = "last", serialize_with = "as_iso")]
    pub last_ms: i64,
}

fn as_iso<S: serde::Serializer>(time_ms: &i64, to: S) -> Result<S::Ok, S::Error> {
    to.serialize_str(&timestamp(*time_ms))
}

impl Span {
    pub(crate) fn at(time_ms: i64) -> Self {
        Self { first_ms: time_ms, last_ms: time_ms }
    }

    pub(crate) fn over(spans: impl IntoIterator<Item = Self>) -> Option<Self> {
        spans
            .into_iter()
            .reduce(|a, b| Self { first_ms: a.first_ms.min(b.first_ms), last_ms: a.last_ms.max(b.last_ms) })
    }
}

/// The times whose records are held to the rules. Both ends are included.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Period {
    pub since_ms: Option<i64>,
    pub until_ms: Option<i64>,
}

impl Period {
    /// A date with no time stands for the whole of that day, in UTC.
    pub fn parse(since: Option<&str>, until: Option<&str>) -> Result<Self> {
        let read = |flag: &str, text: &str| {
            iso_ms(text.trim()).ok_or_else(|| {
                Error::new(format!("`{text}` is not a date"))
                    .fix("write it as 2026-03-31 or 2026-03-31T17:00:00Z")
                    .in_file(flag)
            })
        };
        let end = |text: &str| match text.trim().parse::<Date>() {
            Ok(day) if text.trim().len() <= 10 => {
                read("--until", &day.saturating_add(1.day()).to_string()).map(|next| next - 1)
            }
            _ => read("--until", text),
        };
        let period = Self {
            since_ms: since.map(|text| read("--since", text)).transpose()?,
            until_ms: until.map(end).transpose()?,
        };
        match period.since_ms.zip(period.until_ms) {
            Some((since, until)) if since > until => Err(Error::new("--since is later than --until")),
            _ => Ok(period),
        }
    }

    pub fn is_narrowed(self) -> bool {
        self != Self::default()
    }

    /// A record with no time may lie in the period, so it is kept.
    pub fn holds(self, time_ms: Option<i64>) -> bool {
        time_ms.is_none_or(|time| {
            self.since_ms.is_none_or(|since| time >= since) && self.until_ms.is_none_or(|until| time <= until)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_usual_ways_to_write_a_time_agree() {
        let clock = LogClock { pattern: None, order: Some(DateOrder::DayFirst), zone: TimeZone::UTC };
        for text in [
            "2026-02-03T14:30:00Z",
            "2026-02-03 16:30:00+02:00",
            "2026-02-03 14:30",
            "2026-02-03 14:30:00 UTC",
            "2026-02-03 15:30:00 +0100",
            "1770129000",
            "1770129000000",
            "1770129000000000000",
            "03/02/2026 14:30",
            "3/2/26 2:30 PM",
            "03.02.2026 14:30:00",
            "2026/02/03 14:30:00",
            "Feb 3, 2026 2:30 PM",
            "Tue, 03 Feb 2026 14:30:00 GMT",
            "03/Feb/2026:14:30:00 +0000",
            "03-02-2026 14:30",
        ] {
            assert_eq!(clock.read_ms(text), Some(1_770_129_000_000), "{text}");
        }
        for text in ["2026-02-03T14-30-00Z", "2026-02-30", "12", "soon"] {
            assert_eq!(clock.read_ms(text), None, "{text}");
        }
        assert_eq!(LogClock { order: None, ..clock }.read_ms("03/02/2026 14:30"), None);
    }

    #[test]
    fn a_period_that_ends_on_a_date_includes_that_day() {
        let period = Period::parse(Some("2026-02-03"), Some("2026-02-03")).unwrap();
        let held =
            ["2026-02-02T23:59:59Z", "2026-02-03T00:00:00Z", "2026-02-03T23:59:59Z", "2026-02-04T00:00:00Z"]
                .map(|time| period.holds(iso_ms(time)));
        assert_eq!(held, [false, true, true, false]);
    }
}
