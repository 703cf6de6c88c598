//! GI readings in flat memory: their range and median, and a thinned series for the plot.

use crate::policy::Policy;
use crate::protocol::{Name, Score};
use serde::Serialize;

/// Up to this many readings the median is exact. Past it, it is exact to six places.
const EXACT_MAX: usize = 2_000_000;
const BINS: usize = 1_000_000;
const SERIES_MAX: usize = 3000;

#[derive(Default)]
pub(crate) struct GiValues {
    exact: Vec<f64>,
    bins: Vec<u64>,
    count: u64,
    range: Option<(f64, f64)>,
}

/// The range of the records' GI.
#[derive(Debug, Serialize)]
pub struct GiSpread {
    /// How many records state a GI.
    pub count: u64,
    /// The lowest.
    pub min: Option<f64>,
    /// The median.
    pub median: Option<f64>,
    /// The highest.
    pub max: Option<f64>,
}

impl GiValues {
    #[inline]
    pub fn add(&mut self, gi: f64) {
        self.count += 1;
        self.range = Some(self.range.map_or((gi, gi), |(min, max)| (min.min(gi), max.max(gi))));
        self.exact.push(gi);
        if self.exact.len() > EXACT_MAX {
            self.spill();
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    fn spill(&mut self) {
        self.bins.resize(BINS + 1, 0);
        self.exact.drain(..).for_each(|gi| self.bins[((gi * BINS as f64 + 0.5) as usize).min(BINS)] += 1);
    }

    pub fn spread(mut self) -> GiSpread {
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
        GiSpread {
            count: self.count,
            min: self.range.map(|range| range.0),
            median,
            max: self.range.map(|range| range.1),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct GiPoint {
    /// Where the record has a real time.
    pub time_ms: Option<i64>,
    pub record: u64,
    pub gi: f64,
}

/// Every point at first, and every second, fourth and so on as more arrive.
#[derive(Default)]
pub(crate) struct Thinned {
    pub points: Vec<GiPoint>,
    pub seen: u64,
    halvings: u32,
}

/// One format's GI, for the plot.
pub(crate) struct GiSeries {
    pub ordinary: Thinned,
    /// Thinned apart, so that a few breaches in a long ledger all show.
    pub breaches: Thinned,
    /// The thresholds of the policy that the records are judged by.
    pub gates: Vec<(&'static str, Score)>,
}

impl GiSeries {
    pub fn new(policy: &Policy) -> Self {
        let tiers =
            policy.tiers.iter().filter_map(|(tier, rules)| Some((tier.name(), rules.threshold.score()?)));
        let gates = tiers.chain([("publishing", policy.gate.publish)]).collect();
        Self { ordinary: Thinned::default(), breaches: Thinned::default(), gates }
    }

    #[inline]
    pub fn add(&mut self, point: GiPoint, is_breach: bool) {
        let series = if is_breach { &mut self.breaches } else { &mut self.ordinary };
        if series.seen.trailing_zeros() >= series.halvings {
            series.points.push(point);
        }
        series.seen += 1;
        if series.points.len() > SERIES_MAX {
            series.points = series.points.iter().copied().step_by(2).collect();
            series.halvings += 1;
        }
    }
}
