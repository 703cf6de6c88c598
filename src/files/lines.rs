//! Cuts a stream into blocks, at line ends or between records, so that workers share it in flat memory.

use crate::error::{Error, Result};
use std::io::Read;

/// A longer line is refused.
pub(crate) const LINE_BYTES_MAX: usize = 16 << 20;
const BLOCK_BYTES: usize = 1 << 19;

/// A stretch of a stream. If it was cut at line ends, only the last block can lack its final one.
pub(crate) struct Block {
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// A line feed or, in a file that has none, a carriage return.
    pub line_end: u8,
}

#[cfg(feature = "reports")]
impl Block {
    /// A stream that cannot be split at its line ends, and so is held to the limit of one line.
    pub fn whole(reader: impl Read) -> Result<Self> {
        let mut bytes = Vec::new();
        reader.take(LINE_BYTES_MAX as u64 + 1).read_to_end(&mut bytes)?;
        let too_large =
            || Error::new("a document is larger than the limit of 16 MiB").fix("write one record a line");
        (bytes.len() <= LINE_BYTES_MAX)
            .then_some(Self { first_line: 1, bytes, line_end: b'\n' })
            .ok_or_else(too_large)
    }

    /// Each line with its number, without its line end.
    pub fn lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        let body = self.bytes.strip_suffix(&[self.line_end]).unwrap_or(&self.bytes);
        let mut start = 0;
        let ends = memchr::memchr_iter(self.line_end, body).chain([body.len()]);
        (self.first_line..).zip(ends.map(move |end| &body[std::mem::replace(&mut start, end + 1)..end]))
    }

    pub fn filled_lines(&self) -> impl Iterator<Item = (u64, &[u8])> {
        self.lines().filter(|(_, line)| !line.trim_ascii().is_empty())
    }
}

pub(crate) struct Blocks<R> {
    reader: Option<R>,
    /// What was read beyond the last cut.
    uncut: Vec<u8>,
    boundary: Boundary,
    next_line: u64,
}

enum Boundary {
    /// The stream's line end, once one has been seen.
    AfterLine(Option<u8>),
    #[cfg_attr(not(feature = "reports"), expect(dead_code))]
    BeforeMark(Vec<u8>),
}

impl<R: Read> Blocks<R> {
    /// Blocks of whole lines.
    pub fn new(reader: R) -> Self {
        Self { reader: Some(reader), uncut: Vec::new(), boundary: Boundary::AfterLine(None), next_line: 1 }
    }

    /// Blocks that begin with `mark` or, where a block has none, with a whole character.
    #[cfg(feature = "reports")]
    pub fn before(reader: R, mark: Vec<u8>) -> Self {
        Self { boundary: Boundary::BeforeMark(mark), ..Self::new(reader) }
    }

    fn read_block(&mut self) -> Result<Option<Block>> {
        let Some(mut reader) = self.reader.take() else { return Ok(None) };
        let mut bytes = Vec::with_capacity(BLOCK_BYTES + self.uncut.len());
        bytes.append(&mut self.uncut);
        loop {
            let start = bytes.len();
            let is_last = reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes)? < BLOCK_BYTES;
            let cut = self.boundary.last_cut(&bytes[start..]);
            if is_last {
                break;
            }
            if let Some(cut) = cut {
                self.uncut = bytes.split_off(start + cut);
                self.reader = Some(reader);
                break;
            }
            if bytes.len() > LINE_BYTES_MAX {
                let place = format!("line {}", self.next_line);
                return Err(Error::new("the line is longer than the limit of 16 MiB").at(place));
            }
        }
        let (first_line, mut line_end) = (self.next_line, b'\n');
        if let Boundary::AfterLine(Some(end)) = self.boundary {
            line_end = end;
            self.next_line += memchr::memchr_iter(end, &bytes).count() as u64;
        }
        Ok((!bytes.is_empty()).then_some(Block { first_line, bytes, line_end }))
    }
}

impl Boundary {
    fn last_cut(&mut self, bytes: &[u8]) -> Option<usize> {
        match self {
            Self::AfterLine(end) => {
                *end = end.or_else(|| b"\n\r".iter().copied().find(|end| bytes.contains(end)));
                memchr::memrchr((*end)?, bytes).map(|at| at + 1)
            }
            Self::BeforeMark(mark) => {
                let last_character = || bytes.iter().rposition(|byte| !(0x80..0xc0).contains(byte));
                let cut = memchr::memmem::rfind(bytes, mark).filter(|at| *at > 0).or_else(last_character);
                cut.filter(|at| *at > 0).or(Some(bytes.len()))
            }
        }
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_block().transpose()
    }
}
