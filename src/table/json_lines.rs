//! A table with one JSON object a line. A key that a line lacks is a blank.

use super::{Cell, Columns, Rows, USUAL_LABELS};
use crate::error::{Error, Result};
use crate::files::{Block, Blocks};
use itertools::Itertools;
use rayon::prelude::*;
use serde::Deserialize;
use serde_json::value::RawValue;
use std::borrow::Cow;
use std::collections::BTreeMap;

#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(#[serde(borrow)] Cow<'a, str>);

type Row<'a> = BTreeMap<Name<'a>, &'a RawValue>;

fn parse((number, line): (u64, &[u8])) -> Result<(u64, Row<'_>)> {
    Ok((number, serde_json::from_slice(line).map_err(|error| Error::json(&error, number))?))
}

pub(super) fn read<'a>(text: &str, columns: &'a Columns) -> Result<Vec<Rows<'a>>> {
    let blocks: Vec<Block> = Blocks::new(text.as_bytes()).try_collect()?;
    let wanted = wanted_keys(&blocks, columns)?;
    let read_block = |block: &Block| {
        let mut rows = Rows::new(columns);
        for row in block.filled_lines().map(parse) {
            let (number, row) = row?;
            let cell = |column: usize| {
                let raw =
                    row.iter().find(|(key, _)| key.0 == wanted[column]).map_or("", |(_, value)| value.get());
                let quoted = raw.starts_with('"').then(|| serde_json::from_str::<String>(raw).ok()).flatten();
                Cell(quoted.map_or(raw.as_bytes().into(), |text| text.into_bytes().into()))
            };
            rows.push(cell).map_err(|error| error.at(format!("line {number}")))?;
        }
        Ok(rows)
    };
    blocks.par_iter().map(read_block).collect::<Vec<_>>().into_iter().collect()
}

/// The wanted keys as the file spells them, reading no further than it takes to meet them all.
fn wanted_keys(blocks: &[Block], columns: &Columns) -> Result<Vec<String>> {
    let mut seen: Vec<String> = Vec::new();
    for row in blocks.iter().flat_map(Block::filled_lines).map(parse) {
        let before = seen.len();
        for Name(key) in row?.1.into_keys() {
            if seen.len() < 2000 && !seen.iter().any(|known| *known == key) {
                seen.push(key.into_owned());
            }
        }
        let label_is_final = columns.label.is_some() || seen.iter().any(|key| key == USUAL_LABELS[0]);
        if seen.len() > before && label_is_final && columns.positions(&seen).is_ok() {
            break;
        }
    }
    Ok(columns.positions(&seen)?.into_iter().map(|position| seen[position].clone()).collect())
}
