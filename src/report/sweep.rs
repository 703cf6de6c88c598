//! A sweep's curves or heat maps.

use super::chart::{self, COLOURS, INK, Mark, Panel, Series, figure, up_to};
use super::frame::Columns;
use super::numbers::*;
use super::page::{page, reproduction};
use super::{Bundle, Recipe, Sheet, row};
use crate::error::Result;
use crate::job::{JobResult, ReportFiles};
use crate::protocol::{Name, Tier};
use crate::research::sweep::{Approvals, GridPoint, Sweep, SweptKey};
use crate::stats::share;
use itertools::Itertools;
use maud::html;
use toml::Value;

type Measure = (&'static str, fn(&Approvals) -> Option<f64>);

const MEASURES: [Measure; 2] = [
    ("Share auto-approved", |totals| share(totals.approved, totals.decisions)),
    ("Wrong among auto-approved", |totals| share(totals.wrong_approved, totals.approved)),
];

fn number(value: &Value) -> Option<f64> {
    value.as_float().or(value.as_integer().map(|whole| whole as f64))
}

fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// The one tier whose settings are varied, if there is one. Approvals over all tiers would hide its trend.
fn focus(axes: &[SweptKey]) -> Option<Tier> {
    let tiers =
        axes.iter().filter_map(|axis| Tier::find(axis.key.split_once("tiers.")?.1.split('.').next()?));
    tiers.dedup().exactly_one().ok()
}

fn shown(cell: &GridPoint, focus: Option<Tier>) -> &Approvals {
    focus.map_or(&cell.all, |tier| &cell.tiers[tier])
}

fn table(axes: &[SweptKey], cells: &[GridPoint]) -> Sheet {
    let (focus, keys) = (focus(axes), axes.iter().map(|axis| axis.key.as_str()));
    let header = keys.chain(["Tier", "Auto-approved", "Wrong approvals", "Error rate"]).collect_vec();
    let line = |cell: &GridPoint| {
        let (totals, [approved, wrong]) =
            (shown(cell, focus), MEASURES.map(|(_, measure)| percent(measure(shown(cell, focus)))));
        [
            cell.values.iter().map(text).collect(),
            row![focus.map_or("all", Tier::name), approved, count(totals.wrong_approved), wrong],
        ]
        .concat()
    };
    Sheet::new(&header, cells.iter().map(line))
}

/// An axis with one unit for each value.
fn by_position(axis: &SweptKey) -> chart::Axis {
    let names = axis
        .values
        .iter()
        .map(|value| number(value).map_or(text(value), |number| ((number * 1e4).round() / 1e4).to_string()))
        .collect_vec();
    let tick =
        move |at: &f64| names.get(*at as usize).filter(|_| at.fract() == 0.0).cloned().unwrap_or_default();
    chart::Axis::new(&axis.key, -0.5..axis.values.len() as f64 - 0.5, tick)
}

fn curves(axis: &SweptKey, cells: &[GridPoint], (title, measure): Measure) -> Panel {
    let numbers: Option<Vec<f64>> = axis.values.iter().map(number).collect();
    let numbers = numbers.filter(|numbers| numbers.len() > 1 && numbers.is_sorted());
    let at = |index: usize| numbers.as_ref().map_or(index as f64, |numbers| numbers[index]);
    let points = |totals: &dyn Fn(&GridPoint) -> Approvals| {
        cells
            .iter()
            .enumerate()
            .filter_map(|(index, cell)| Some((at(index), measure(&totals(cell))?)))
            .collect_vec()
    };
    let by_tier = Tier::ALL
        .iter()
        .zip(COLOURS)
        .map(|(tier, colour)| (tier.name(), colour, points(&|cell| cell.tiers[*tier])));
    let lines = by_tier.chain([("all", INK, points(&|cell| cell.all))]).collect_vec();
    let y = chart::Axis::percent("", up_to(lines.iter().flat_map(|line| &line.2).map(|point| point.1)));
    let x = if numbers.is_some() {
        chart::Axis::plain(&axis.key, at(0)..at(cells.len() - 1))
    } else {
        by_position(axis)
    };
    let mark = if numbers.is_some() { Mark::Line } else { Mark::Dot };
    Panel::new(
        title,
        x,
        y,
        lines.into_iter().map(|(name, colour, points)| Series::new(name, mark, colour, points)).collect(),
    )
}

fn heat_map(
    [across, up]: [&SweptKey; 2],
    focus: Option<Tier>,
    cells: &[GridPoint],
    (title, measure): Measure,
) -> Panel {
    let (least, most) = cells
        .iter()
        .filter_map(|cell| measure(shown(cell, focus)))
        .minmax()
        .into_option()
        .unwrap_or_default();
    let around = |index: usize| index as f64 - 0.5..index as f64 + 0.5;
    let shade = |(index, cell): (usize, &GridPoint)| {
        Some((around(index / up.values.len()), around(index % up.values.len()), measure(shown(cell, focus))?))
    };
    let bar = chart::Axis::percent("", least..most.max(least + 0.01));
    Panel {
        heat: Some(chart::HeatMap { cells: cells.iter().enumerate().filter_map(shade).collect(), bar }),
        ..Panel::new(title, by_position(across), by_position(up), Vec::new())
    }
}

fn bundle(axes: &[SweptKey], cells: &[GridPoint], recipe: &Recipe) -> Result<Bundle> {
    let mut bundle = Bundle::default();
    let (panels, caption) = match axes {
        [across, up] => (
            MEASURES.map(|measure| heat_map([across, up], focus(axes), cells, measure)),
            "For the tier that the table names.",
        ),
        _ => (MEASURES.map(|measure| curves(&axes[0], cells, measure)), "By effective tier."),
    };
    let body = html! {
        p.lead { "Every cell has the same " (count(cells[0].all.decisions)) " tasks and the same seed. These are observed rates, with no guarantee." }
        (bundle.figure("sweep", figure(panels), caption))
        (table(axes, cells))
        (reproduction(recipe))
    };
    bundle.add("report.html", page("Sweep", &body));
    let scopes = |cell: &'_ GridPoint| {
        cell.tiers
            .iter()
            .map(|(tier, totals)| (tier.name(), *totals))
            .chain([("all", cell.all)])
            .collect_vec()
    };
    let rows = cells
        .iter()
        .flat_map(|cell| scopes(cell).into_iter().map(move |(scope, totals)| (cell, scope, totals)))
        .collect_vec();
    let columns = axes.iter().enumerate().fold(Columns::of(&rows), |columns, (index, axis)| {
        match axis.values.iter().all(|value| number(value).is_some()) {
            true => columns.number(&axis.key, |row| number(&row.0.values[index])),
            false => columns.text(&axis.key, |row| Some(text(&row.0.values[index]))),
        }
    });
    let columns = columns
        .text("scope", |row| Some(row.1))
        .count("rows", |row| row.2.decisions)
        .count("approved", |row| row.2.approved);
    bundle.add_table("sweep", &columns.count("wrong_approved", |row| row.2.wrong_approved).finish())?;
    Ok(bundle)
}

impl JobResult for Sweep {
    fn job(&self) -> &'static str {
        "sweep"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        vec![table(&self.axes, &self.cells).to_string(), crate::words::overrides(&self.overrides)]
    }

    fn files(&self) -> Result<ReportFiles> {
        let recipe = Recipe { command: self.command.clone(), overrides: self.overrides.clone() };
        Ok(bundle(&self.axes, &self.cells, &recipe)?.into_files())
    }

    fn inputs(&self) -> Vec<std::path::PathBuf> {
        self.inputs.clone()
    }
}
