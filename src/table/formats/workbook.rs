//! Excel and OpenDocument workbooks. The sheet is the one that has the wanted columns.

use super::damage::decode;
use super::header::{self, HEADER_WITHIN_ROWS, Top};
use super::{BatchTasks, task};
use crate::error::{Error, Result};
use crate::table::batch::{Batch, Column, Place, Slot};
use crate::table::input::{SharedBytes, read_whole};
use crate::table::request::{ColumnRequest, is_same_name};
use calamine::{Data, Reader, Sheets};
use itertools::Itertools;
use std::io::{Cursor, Read};
use std::sync::Arc;

const FORMAT: &str = "a workbook";
const CELLS_MAX: usize = 20_000_000;

type Workbook = Sheets<Cursor<SharedBytes>>;

/// The cells that hold something, row by row. A sheet's extent is no guide to how many there are.
struct Worksheet {
    name: String,
    cells: Vec<Filled>,
    text: Vec<u8>,
}

struct Filled {
    row: u32,
    column: u32,
    slot: Slot,
}

pub(super) fn open(reader: impl Read, sheet: Option<&str>, request: &ColumnRequest) -> Result<BatchTasks> {
    let bytes = Cursor::new(SharedBytes(Arc::new(read_whole(reader)?)));
    let mut workbook = decode(FORMAT, || calamine::open_workbook_auto_from_rs(bytes)).map_err(|error| {
        error.fix("if it is a zip archive, unpack it; if it has a password, save it without")
    })?;
    let is_worksheet = |sheet: &&calamine::Sheet| sheet.typ == calamine::SheetType::WorkSheet;
    let mut names =
        workbook.sheets_metadata().iter().filter(is_worksheet).map(|sheet| sheet.name.clone()).collect_vec();
    if let Some(sheet) = sheet {
        let name = names.iter().find(|name| is_same_name(name, sheet));
        names = vec![name.ok_or_else(|| Error::unknown("sheet", sheet, &names))?.clone()];
    }
    let mut sheets: Vec<_> =
        names.into_iter().map(|name| Worksheet::read(&mut workbook, name)).try_collect()?;
    let tops = sheets.iter().map(Worksheet::top).collect_vec();
    let fitting =
        sheets.iter().zip(&tops).filter(|(_, top)| header::by_names(top, request).is_some()).collect_vec();
    if fitting.len() > 1 {
        let names = fitting.iter().map(|(sheet, _)| format!("`{}`", sheet.name)).join(", ");
        return Err(Error::new(format!("more than one sheet has these columns: {names}"))
            .fix("name the sheet with --rows"));
    }
    let found = header::find(&tops, request)?;
    let batch =
        sheets.swap_remove(found.top).into_batch(found.row, &tops[found.top][found.row].1, request)?;
    Ok(Box::new(std::iter::once(task(|| Ok(batch)))))
}

impl Worksheet {
    fn read(workbook: &mut Workbook, name: String) -> Result<Self> {
        let mut sheet = Self { name, cells: Vec::new(), text: Vec::new() };
        decode(FORMAT, || sheet.fill(workbook))??;
        sheet.cells.sort_by_key(|cell| (cell.row, cell.column));
        Ok(sheet)
    }

    /// The outer error is the decoder's, and the inner one a limit of ours.
    fn fill(&mut self, workbook: &mut Workbook) -> Result<Result<()>, calamine::Error> {
        if let Sheets::Xlsx(workbook) = workbook {
            let mut cells = workbook.worksheet_cells_reader(&self.name)?;
            while let Some(cell) = cells.next_cell()? {
                if let Err(error) = self.add(cell.get_position(), &cell.get_value().clone().into()) {
                    return Ok(Err(error));
                }
            }
            return Ok(Ok(()));
        }
        let range = workbook.worksheet_range(&self.name)?;
        let (top, left) = range.start().unwrap_or_default();
        Ok(range
            .used_cells()
            .try_for_each(|(row, column, data)| self.add((top + row as u32, left + column as u32), data)))
    }

    fn add(&mut self, (row, column): (u32, u32), data: &Data) -> Result<()> {
        let slot = match data {
            Data::Empty => return Ok(()),
            Data::String(text) if text.trim().is_empty() => return Ok(()),
            Data::Bool(value) => Slot::Bool(*value),
            Data::Int(value) => Slot::Integer(*value),
            Data::Float(value) if value.is_finite() => Slot::Number(*value),
            Data::DateTime(moment) if moment.is_datetime() => {
                Slot::store(iso_text(moment).as_bytes(), &mut self.text)?
            }
            other => Slot::store(other.to_string().as_bytes(), &mut self.text)?,
        };
        self.cells.push(Filled { row, column, slot });
        if self.cells.len() > CELLS_MAX { Err(too_many_cells()) } else { Ok(()) }
    }

    fn rows(&self) -> impl Iterator<Item = (Place, &[Filled])> {
        self.cells
            .chunk_by(|a, b| a.row == b.row)
            .map(|cells| (Place::Row(u64::from(cells[0].row) + 1), cells))
    }

    fn top(&self) -> Top {
        let texts = |cells: &[Filled]| {
            let mut texts = Vec::new();
            for cell in cells.iter().filter(|cell| cell.column < 1 << 14) {
                texts.resize(cell.column as usize, String::new());
                texts.push(cell.slot.cell(&self.text).text().trim().chars().take(1000).collect());
            }
            texts
        };
        self.rows().take(HEADER_WITHIN_ROWS).map(|(place, cells)| (place, texts(cells))).collect()
    }

    fn into_batch(self, header_row: usize, names: &[String], request: &ColumnRequest) -> Result<Batch> {
        let rows = self.rows().skip(header_row + 1).collect_vec();
        let taken = names
            .iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty() && request.takes(name))
            .collect_vec();
        if taken.len() * rows.len() > CELLS_MAX {
            return Err(too_many_cells());
        }
        let column = |(position, name): (usize, &String)| {
            let slot = |cells: &[Filled]| {
                let found = cells.binary_search_by_key(&position, |cell| cell.column as usize);
                found.map_or(Slot::Null, |index| cells[index].slot)
            };
            Column { name: name.clone(), slots: rows.iter().map(|(_, cells)| slot(cells)).collect() }
        };
        let columns = taken.into_iter().map(column).collect();
        let places = rows.iter().map(|(place, _)| *place).collect();
        Ok(Batch { places, columns, text: self.text, ..Batch::default() })
    }
}

fn too_many_cells() -> Error {
    crate::table::past_limit("the sheet has more cells than the limit of 20 million").fix("save it as CSV")
}

fn iso_text(moment: &calamine::ExcelDateTime) -> String {
    let (year, month, day, hour, minute, second, milli) = moment.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    match (hour, minute, second, milli) {
        (0, 0, 0, 0) => date,
        (.., 0) => format!("{date}T{hour:02}:{minute:02}:{second:02}"),
        _ => format!("{date}T{hour:02}:{minute:02}:{second:02}.{milli:03}"),
    }
}
