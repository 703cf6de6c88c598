//! GI readings in flat memory: their range and median, and a thinned series for the plot.

use serde::Serialize;

/// Up to this many readings the median is exact. Past it, it is exact to six places.
const EXACT_MAX: usize = 2_000_000;
const BINS: usize = 1_000_000;
const SERIES_MAX: usize = 1500;

#[derive(Default)]
pub(crate) struct Readings {
    exact: Vec<f64>,
    bins: Vec<u64>,
    count: u64,
    range: Option<(f64, f64)>,
}

#[derive(Serialize)]
pub(crate) struct Spread {
    pub count: u64,
    pub min: Option<f64>,
    pub median: Option<f64>,
    pub max: Option<f64>,
}

impl Readings {
    #[inline]
    pub fn add(&mut self, gi: f64) {
        self.count += 1;
        self.range = Some(self.range.map_or((gi, gi), |(min, max)| (min.min(gi), max.max(gi))));
        self.exact.push(gi);
        if self.exact.len() > EXACT_MAX {
            self.spill();
        }
    }

    fn spill(&mut self) {
        self.bins.resize(BINS + 1, 0);
        self.exact.drain(..).for_each(|gi| self.bins[((gi * BINS as f64 + 0.5) as usize).min(BINS)] += 1);
    }

    pub fn spread(mut self) -> Spread {
        if !self.bins.is_empty() {
            self.spill();
        }
        let mut nth = |rank: u64| {
            if self.bins.is_empty() {
                return *self.exact.select_nth_unstable_by(rank as usize, f64::total_cmp).1;
            }
            let mut seen = 0;
            let reaches = |count: &u64| {
                seen += count;
                seen > rank
            };
            self.bins.iter().position(reaches).unwrap_or(BINS) as f64 / BINS as f64
        };
        let median = (self.count > 0).then(|| nth((self.count - 1) / 2).midpoint(nth(self.count / 2)));
        Spread {
            count: self.count,
            min: self.range.map(|range| range.0),
            median,
            max: self.range.map(|range| range.1),
        }
    }
}

/// Every reading at first, and every second, fourth and so on as more arrive.
#[derive(Default)]
pub(crate) struct Series {
    /// The Unix time in milliseconds where records have one, the record's number, and GI.
    pub points: Vec<(Option<i64>, u64, f64)>,
    pub seen: u64,
    halvings: u32,
}

impl Series {
    #[inline]
    pub fn add(&mut self, time_ms: Option<i64>, record: u64, gi: f64) {
        if self.seen.trailing_zeros() >= self.halvings {
            self.points.push((time_ms, record, gi));
        }
        self.seen += 1;
        if self.points.len() > SERIES_MAX {
            self.points = self.points.iter().copied().step_by(2).collect();
            self.halvings += 1;
        }
    }
}

/// All that the audit keeps of GI, across sources.
#[derive(Default)]
pub(crate) struct GiLog {
    pub readings: Readings,
    pub series: std::collections::BTreeMap<&'static str, Series>,
}

impl GiLog {
    pub fn add(&mut self, format: &'static str, readings: impl IntoIterator<Item = (Option<i64>, u64, f64)>) {
        let series = self.series.entry(format).or_default();
        for (time_ms, record, gi) in readings {
            self.readings.add(gi);
            series.add(time_ms, record, gi);
        }
    }
}
