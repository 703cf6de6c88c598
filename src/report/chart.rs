//! Figures, drawn by plotters as SVG. They are drawn at twice their size, as plotters rounds to pixels.

use crate::files::one_line;
use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;
use std::ops::Range;

const PANEL: (u32, u32) = (960, 620);
const COLOUR_BAR_WIDTH: u32 = 170;
const LEGEND_ROW: u32 = 44;
const FONT: &str = "sans-serif";

/// Six of Okabe and Ito's colours and two of Tol's, which stay apart for colour-blind readers.
pub(super) const COLOURS: [RGBColor; 8] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(51, 34, 136),
    RGBColor(153, 153, 51),
];
pub(super) const INK: RGBColor = RGBColor(27, 31, 36);
pub(super) const GREY: RGBColor = RGBColor(125, 133, 144);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Mark {
    Line,
    Dashed,
    Area,
    Dot,
    /// A larger dot, for the one point that matters.
    Target,
    Ring,
    Specks,
}

pub(super) struct Series {
    name: String,
    mark: Mark,
    colour: RGBColor,
    points: Vec<(f64, f64)>,
}

impl Series {
    pub fn new(
        name: impl ToString,
        mark: Mark,
        colour: RGBColor,
        points: impl IntoIterator<Item = (f64, f64)>,
    ) -> Self {
        Self { name: name.to_string(), mark, colour, points: points.into_iter().collect() }
    }

    /// A dashed line across the whole panel.
    pub fn level(name: impl ToString, colour: RGBColor, x: &Range<f64>, y: f64) -> Self {
        Self::new(name, Mark::Dashed, colour, [(x.start, y), (x.end, y)])
    }
}

pub(super) struct Axis {
    label: String,
    range: Range<f64>,
    tick: Box<dyn Fn(&f64) -> String>,
}

impl Axis {
    pub fn new(label: &str, range: Range<f64>, tick: impl Fn(&f64) -> String + 'static) -> Self {
        let range = if range.end > range.start { range } else { range.start..range.start + 1.0 };
        Self { label: one_line(label).into(), range, tick: Box::new(tick) }
    }

    pub fn plain(label: &str, range: Range<f64>) -> Self {
        Self::new(label, range, |value| ((value * 1e6).round() / 1e6).to_string())
    }

    pub fn percent(label: &str, range: Range<f64>) -> Self {
        Self::new(label, range, |share| format!("{}%", (share * 1e6).round() / 1e4))
    }
}

pub(super) struct Panel {
    pub title: String,
    pub x: Axis,
    pub y: Axis,
    pub series: Vec<Series>,
    pub heat: Option<HeatMap>,
}

pub(super) struct HeatMap {
    /// Each cell's x, y and value.
    pub cells: Vec<(Range<f64>, Range<f64>, f64)>,
    /// The colour bar, whose range the values lie in.
    pub bar: Axis,
}

impl Panel {
    pub fn new(title: impl ToString, x: Axis, y: Axis, series: Vec<Series>) -> Self {
        Self { title: title.to_string(), x, y, series, heat: None }
    }
}

/// From 0 to a little over the greatest value.
pub(super) fn up_to(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    0.0..values.into_iter().fold(0.0, f64::max) * 1.08
}

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

/// Panels two to a row, over one legend. `None` if there are none.
pub(super) fn figure(panels: impl IntoIterator<Item = Panel>) -> Option<String> {
    let panels = panels.into_iter().collect_vec();
    let legend = panels
        .iter()
        .flat_map(|panel| &panel.series)
        .filter(|series| !series.name.is_empty() && !series.points.is_empty())
        .unique_by(|series| &series.name)
        .collect_vec();
    let (columns, rows) = (panels.len().min(2) as u32, panels.len().div_ceil(2) as u32);
    let width = if columns == 1 { PANEL.0 * 3 / 2 } else { PANEL.0 * 2 };
    let (mut places, mut x, mut row) = (Vec::new(), 110, 0);
    for series in &legend {
        let length = 90 + 14 * series.name.chars().count() as u32;
        (x, row) = if x + length > width { (110, row + 1) } else { (x, row) };
        places.push((x as i32, (LEGEND_ROW * row + LEGEND_ROW / 2) as i32));
        x += length;
    }
    let height = PANEL.1 * rows + if legend.is_empty() { 0 } else { LEGEND_ROW * (row + 1) };
    let mut svg = String::new();
    let draw = |root: Area| -> Drawn {
        root.fill(&WHITE)?;
        let (above, below) = root.split_vertically(PANEL.1 * rows);
        above
            .split_evenly((rows as usize, columns as usize))
            .iter()
            .zip(&panels)
            .try_for_each(|(area, panel)| draw_panel(area, panel))?;
        legend.iter().zip(places).try_for_each(|(series, place)| draw_key(&below, series, place))?;
        root.present()
    };
    panels.first()?;
    draw(SVGBackend::with_string(&mut svg, (width, height)).into_drawing_area())
        .expect("memory takes any write");
    Some(svg.replacen(
        &format!("width=\"{width}\" height=\"{height}\""),
        &format!("width=\"{}\" height=\"{}\"", width / 2, height / 2),
        1,
    ))
}

/// Viridis, which keeps its order in grey and for colour-blind readers.
fn shade(value: f64, range: &Range<f64>) -> ShapeStyle {
    const STOPS: [[f64; 3]; 5] = [
        [68.0, 1.0, 84.0],
        [59.0, 82.0, 139.0],
        [33.0, 145.0, 140.0],
        [94.0, 201.0, 98.0],
        [253.0, 231.0, 37.0],
    ];
    let place =
        ((value - range.start) / (range.end - range.start)).clamp(0.0, 1.0) * (STOPS.len() - 1) as f64;
    let stop = (place as usize).min(STOPS.len() - 2);
    let [red, green, blue] = [0, 1, 2]
        .map(|part| STOPS[stop][part] + (STOPS[stop + 1][part] - STOPS[stop][part]) * (place - stop as f64));
    RGBColor(red as u8, green as u8, blue as u8).filled()
}

fn draw_colour_bar(area: &Area, bar: &Axis) -> Drawn {
    const BANDS: u32 = 48;
    let mut chart = ChartBuilder::on(area)
        .margin_top(18)
        .margin_bottom(102)
        .right_y_label_area_size(COLOUR_BAR_WIDTH - 30)
        .build_cartesian_2d(0.0..1.0, bar.range.clone())?;
    chart
        .configure_mesh()
        .disable_mesh()
        .y_desc(&bar.label)
        .y_labels(6)
        .y_label_formatter(&bar.tick)
        .label_style((FONT, 29).into_font().color(&INK))
        .axis_style(GREY.stroke_width(2))
        .draw()?;
    let edge =
        |band: u32| bar.range.start + (bar.range.end - bar.range.start) * f64::from(band) / f64::from(BANDS);
    let bands = (0..BANDS).map(|band| {
        Rectangle::new([(0.0, edge(band)), (1.0, edge(band + 1))], shade(edge(band), &bar.range))
    });
    chart.draw_series(bands).map(drop)
}

/// The stretches of a line that lie under the top of its panel. Plotters would draw the rest along the edge.
fn under(top: f64, points: &[(f64, f64)]) -> Vec<Vec<(f64, f64)>> {
    let mut stretches = vec![points.iter().copied().take(1).filter(|first| first.1 <= top).collect_vec()];
    for (from, to) in points.iter().copied().tuple_windows() {
        if from.1 > top && to.1 <= top {
            stretches.push(Vec::new());
        }
        let crosses = (from.1 > top) != (to.1 > top);
        let crossing = crosses.then(|| (from.0 + (to.0 - from.0) * (top - from.1) / (to.1 - from.1), top));
        let stretch = stretches.last_mut().expect("it starts with one");
        stretch.extend(crossing.into_iter().chain((to.1 <= top).then_some(to)));
    }
    stretches.retain(|stretch| !stretch.is_empty());
    stretches
}

fn draw_panel(area: &Area, panel: &Panel) -> Drawn {
    let area =
        area.margin(18, 0, 0, 0).titled(&one_line(&panel.title), (FONT, 36).into_font().color(&INK))?;
    let bar_width = if panel.heat.is_some() { COLOUR_BAR_WIDTH } else { 0 };
    let (area, beside) = area.split_horizontally(area.dim_in_pixel().0 - bar_width);
    let mut chart = ChartBuilder::on(&area)
        .margin(18)
        .margin_right(48)
        .x_label_area_size(84)
        .y_label_area_size(124)
        .build_cartesian_2d(panel.x.range.clone(), panel.y.range.clone())?;
    chart
        .configure_mesh()
        .x_desc(&panel.x.label)
        .y_desc(&panel.y.label)
        .x_labels(7)
        .y_labels(7)
        .x_label_formatter(&panel.x.tick)
        .y_label_formatter(&panel.y.tick)
        .label_style((FONT, 29).into_font().color(&INK))
        .max_light_lines(0)
        .bold_line_style(RGBColor(229, 231, 235).stroke_width(2))
        .axis_style(GREY.stroke_width(2))
        .draw()?;
    if let Some(HeatMap { cells, bar }) = &panel.heat {
        let cells = cells.iter().map(|(x, y, value)| {
            Rectangle::new([(x.start, y.start), (x.end, y.end)], shade(*value, &bar.range))
        });
        chart.draw_series(cells)?;
        draw_colour_bar(&beside, bar)?;
    }
    let top = panel.y.range.end;
    for Series { mark, colour, points, .. } in &panel.series {
        let stretches = match mark {
            Mark::Line | Mark::Dashed | Mark::Area => under(top, points),
            Mark::Dot | Mark::Target | Mark::Ring | Mark::Specks => {
                vec![points.iter().copied().filter(|point| point.1 <= top).collect()]
            }
        };
        for points in stretches {
            match mark {
                Mark::Line => chart.draw_series(LineSeries::new(points, colour.stroke_width(4))),
                Mark::Dashed => {
                    chart.draw_series(DashedLineSeries::new(points, 12, 8, colour.stroke_width(3)))
                }
                Mark::Area => chart.draw_series(
                    AreaSeries::new(points, 0.0, colour.mix(0.25)).border_style(colour.stroke_width(3)),
                ),
                Mark::Dot | Mark::Target | Mark::Ring | Mark::Specks => {
                    chart.draw_series(points.into_iter().map(|point| dot(point, *mark, *colour)))
                }
            }?;
        }
    }
    Ok(())
}

fn dot<P>(centre: P, mark: Mark, colour: RGBColor) -> Circle<P, i32> {
    match mark {
        Mark::Ring => Circle::new(centre, 16, colour.stroke_width(4)),
        Mark::Target => Circle::new(centre, 13, colour.filled()),
        Mark::Specks => Circle::new(centre, 4, colour.mix(0.6).filled()),
        _ => Circle::new(centre, 9, colour.filled()),
    }
}

fn draw_key(area: &Area, Series { name, mark, colour, .. }: &Series, (x, y): (i32, i32)) -> Drawn {
    let stroke = |from, to, width| {
        area.draw(&PathElement::new([(x + from, y), (x + to, y)], colour.stroke_width(width)))
    };
    match mark {
        Mark::Line => stroke(0, 44, 4),
        Mark::Dashed => stroke(0, 16, 3).and(stroke(28, 44, 3)),
        Mark::Area => area.draw(&Rectangle::new([(x, y - 10), (x + 44, y + 10)], colour.mix(0.5).filled())),
        _ => area.draw(&dot((x + 22, y), *mark, *colour)),
    }?;
    area.draw_text(&one_line(name), &(FONT, 29).into_font().color(&INK), (x + 54, y - 10))
}
