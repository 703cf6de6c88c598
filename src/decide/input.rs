//! Cases as people save them: one JSON object a line, one list, or objects laid out over many lines.

use crate::error::{Error, Result};
use crate::files::{self, Block, Blocks};
use crate::protocol::CaseSpec;
use std::io::{BufRead, BufReader, Cursor, Read};

/// A part of the input that one thread decides.
pub(super) enum InputPiece {
    Lines(Block),
    Document(Block),
}

pub(super) fn pieces<'a>(
    input: impl Read + Send + 'a,
) -> Result<Box<dyn Iterator<Item = Result<InputPiece>> + Send + 'a>> {
    let (mut input, mut head) = (BufReader::new(files::decoded(input)), Vec::new());
    let mut start = input.by_ref().take(files::LINE_BYTES_MAX as u64);
    while head.trim_ascii().is_empty() && start.read_until(b'\n', &mut head)? > 0 {}
    // A first line that opens a list, or an object that it does not close, begins one document.
    let is_document = head.trim_ascii().starts_with(b"[")
        || serde_json::from_slice::<serde::de::IgnoredAny>(&head).is_err_and(|error| error.is_eof());
    let input = Cursor::new(head).chain(input);
    Ok(if is_document {
        Box::new([Block::whole(input).map(InputPiece::Document)].into_iter())
    } else {
        Box::new(Blocks::new(input).map(|block| block.map(InputPiece::Lines)))
    })
}

impl InputPiece {
    pub fn bytes(&self) -> usize {
        let (Self::Lines(block) | Self::Document(block)) = self;
        block.bytes.len()
    }

    /// Visits each case with its number, up to the first error, which it places.
    pub fn try_for_each(&self, mut visit: impl FnMut(u64, &CaseSpec) -> Result<()>) -> Result<()> {
        match self {
            Self::Lines(block) => {
                for (number, line) in block.filled_lines() {
                    let at_line = |error: Error| error.at(format!("line {number}"));
                    let text = str::from_utf8(line)
                        .map_err(|_| at_line(Error::new("the line is not UTF-8 text")))?;
                    let spec = serde_json::from_str(text).map_err(|error| Error::json(&error, number))?;
                    visit(number, &spec).map_err(at_line)?;
                }
            }
            Self::Document(Block { bytes, .. }) => {
                let cases: Result<Vec<CaseSpec>, _> = if bytes.trim_ascii_start().starts_with(b"[") {
                    serde_json::from_slice(bytes)
                } else {
                    serde_json::Deserializer::from_slice(bytes).into_iter().collect()
                };
                for (number, spec) in (1..).zip(&cases.map_err(|error| Error::json(&error, 1))?) {
                    visit(number, spec).map_err(|error| error.at(format!("case {number}")))?;
                }
            }
        }
        Ok(())
    }
}
