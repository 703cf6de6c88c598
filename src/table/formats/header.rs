//! Finds the header among the first rows of a sheet, so that a title above it needs no option.

use crate::error::{Error, Result};
use crate::table::batch::Place;
use crate::table::cell::Cell;
use crate::table::request::ColumnRequest;
use itertools::Itertools;

pub(super) const HEADER_WITHIN_ROWS: usize = 50;

/// The first rows of a sheet, or of a text as one delimiter splits it.
pub(super) type Top = Vec<(Place, Vec<String>)>;

/// Which of the tops, and which row in it.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub top: usize,
    pub row: usize,
}

/// The row that has the most of the wanted columns, or else the one that looks most like a header.
pub(super) fn find(tops: &[Top], request: &ColumnRequest) -> Result<Found> {
    let best = (0..tops.len()).rev().filter_map(|top| Some((top, by_names(&tops[top], request)?)));
    if let Some((top, (row, _))) = best.max_by_key(|(top, (row, fit))| (*fit, tops[*top][*row].1.len())) {
        return refuse_rows_above(&tops[top], row).map(|()| Found { top, row });
    }
    let found = by_shape(tops).ok_or_else(|| Error::new("the table has no header"))?;
    let (place, names) = &tops[found.top][found.row];
    request.fit(names).map(|_| found).map_err(|error| error.at(place))
}

/// A title or a few settings may stand above a header. Rows of numbers there would be lost.
fn refuse_rows_above(top: &Top, header: usize) -> Result<()> {
    let is_data = |cells: &[String]| {
        cells.iter().filter(|cell| Cell::Text(cell.as_bytes()).as_number().is_some()).count() > 1
    };
    let mut above = top[..header].iter().filter(|(_, cells)| is_data(cells));
    match (above.next(), above.next()) {
        (Some((place, _)), Some(_)) => {
            Err(Error::new(format!("there are rows of data above the header, which is on {}", top[header].0))
                .fix("keep one table in the file, with one header at its top")
                .at(place))
        }
        _ => Ok(()),
    }
}

/// The first row with the most of the wanted columns, and how many it has.
pub(super) fn by_names(top: &Top, request: &ColumnRequest) -> Option<(usize, usize)> {
    let fits =
        top.iter().enumerate().rev().filter_map(|(row, (_, names))| Some((row, request.fit(names).ok()?)));
    fits.filter(|(_, fit)| *fit > 0).max_by_key(|(_, fit)| *fit)
}

/// Takes the top in which most rows have one width, and in it the first row that is mostly filled.
fn by_shape(tops: &[Top]) -> Option<Found> {
    let usual_width = |top: &Top| {
        let counts = top.iter().map(|(_, cells)| cells.len()).counts();
        counts.into_iter().map(|(width, rows)| (width > 1, rows, width)).max()
    };
    let shapes = tops.iter().enumerate().rev().filter_map(|(top, rows)| Some((top, usual_width(rows)?)));
    let (top, (_, _, width)) = shapes.max_by_key(|(_, shape)| *shape)?;
    let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.trim().is_empty()).count();
    let most = tops[top].iter().map(|(_, cells)| filled(cells)).max()?;
    let row = tops[top].iter().position(|(_, cells)| cells.len() >= width && 2 * filled(cells) > most);
    Some(Found { top, row: row.unwrap_or(0) })
}
