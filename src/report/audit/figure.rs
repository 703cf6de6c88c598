//! GI against real dates, with the thresholds and the breaches marked.

use super::answer::day;
use crate::replay::Audit;
use crate::replay::survey::gi::{GiPoint, GiSeries, Thinned};
use crate::report::chart::*;
use itertools::Itertools;

const DAY_MS: f64 = 86_400_000.0;

pub(super) fn gi_figure(audit: &Audit) -> Option<String> {
    figure(audit.series.iter().filter_map(|(format, series)| panel(format, series)))
}

fn precise(time_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(time_ms).map(|time| format!("{time:.3}")).unwrap_or_default()
}

fn panel(format: &str, series: &GiSeries) -> Option<Panel> {
    let all = || series.ordinary.points.iter().chain(&series.breaches.points);
    // A few records with a bad time must not take the dates away from the rest.
    let dated = all().filter(|point| point.time_ms.is_some()).count();
    let origin = all().filter_map(|point| point.time_ms).min().filter(|_| 2 * dated > all().count());
    let origin = origin.map(|first| first - first.rem_euclid(DAY_MS as i64));
    let (first_ms, last_ms) =
        all().filter_map(|point| point.time_ms).minmax().into_option().unwrap_or_default();
    // The axis counts whole days, hours or minutes from a midnight, so that its ticks fall on them.
    let (unit_ms, shown) = match (last_ms - first_ms) as f64 {
        span if span > 300.0 * DAY_MS => (DAY_MS, 0..7),
        span if span > 4.0 * DAY_MS => (DAY_MS, 5..10),
        span if span > DAY_MS => (DAY_MS / 24.0, 5..16),
        span if span > DAY_MS / 6.0 => (DAY_MS / 24.0, 11..16),
        span if span > DAY_MS / 360.0 => (60_000.0, 11..16),
        span if span > 10_000.0 => (1000.0, 11..19),
        _ => (1000.0, 11..21),
    };
    let x_of = |point: &GiPoint| {
        origin.map_or(Some(point.record as f64), |origin| Some((point.time_ms? - origin) as f64 / unit_ms))
    };
    let points = |part: &Thinned| {
        part.points.iter().filter_map(|point| Some((x_of(point)?, point.gi.clamp(0.0, 1.0)))).collect_vec()
    };
    let (first, last) = all().filter_map(x_of).minmax().into_option()?;
    let margin = ((last - first) * 0.01).max(if first == last { 1.0 } else { 0.0 });
    let across = first - margin..last + margin;
    let x = match origin {
        Some(origin) => Axis::new(
            &format!("Time (UTC), {}", [first_ms, last_ms].map(day).iter().dedup().join(" to ")),
            across.clone(),
            move |units| {
                precise(origin + (units * unit_ms).round() as i64)
                    .get(shown.clone())
                    .unwrap_or_default()
                    .replace('T', " ")
            },
        ),
        None => Axis::plain("Record", across.clone()),
    };
    let gates = series.gates.iter().sorted_by_key(|(_, level)| *level).chunk_by(|(_, level)| *level);
    let mut drawn = vec![Series::new("GI", Mark::Specks, COLOURS[0], points(&series.ordinary))];
    for ((level, alike), colour) in gates.into_iter().zip([GREY, COLOURS[2], COLOURS[3], INK, COLOURS[4]]) {
        let name = format!("{} {level}", alike.map(|(name, _)| name).join(", "));
        drawn.push(Series::level(name, colour, &across, level.to_f64()));
    }
    if series.breaches.seen > 0 {
        drawn.push(Series::new("breach", Mark::Dot, COLOURS[1], points(&series.breaches)));
    }
    let lowest = all()
        .map(|point| point.gi)
        .chain(series.gates.iter().map(|(_, level)| level.to_f64()))
        .fold(1.0, f64::min);
    let bottom = (((lowest - 0.01) * 20.0).floor() / 20.0).max(0.0);
    Some(Panel::new(format.replace('_', " "), x, Axis::plain("GI", bottom..1.0), drawn))
}
