//! Reads a stream in blocks of whole lines, so that workers can share it in flat memory.

use crate::error::{Error, Result};
use std::io::Read;

/// A longer line is refused.
pub(crate) const LINE_BYTES_MAX: usize = 16 << 20;
const BLOCK_BYTES: usize = 1 << 19;

/// Whole lines. Only a stream's last block can lack its final line end.
pub(crate) struct Block {
    pub first_line: u64,
    pub bytes: Vec<u8>,
    /// A line feed or, in a file that has none, a carriage return.
    pub line_end: u8,
}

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
    unfinished_line: Vec<u8>,
    next_line: u64,
    line_end: Option<u8>,
}

impl<R: Read> Blocks<R> {
    pub fn new(reader: R) -> Self {
        Self { reader: Some(reader), unfinished_line: Vec::new(), next_line: 1, line_end: None }
    }

    fn read_block(&mut self) -> Result<Option<Block>> {
        let Some(mut reader) = self.reader.take() else { return Ok(None) };
        let mut bytes = Vec::with_capacity(BLOCK_BYTES + self.unfinished_line.len());
        bytes.append(&mut self.unfinished_line);
        loop {
            let start = bytes.len();
            if reader.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut bytes)? == 0 {
                break;
            }
            self.line_end =
                self.line_end.or_else(|| b"\n\r".iter().copied().find(|end| bytes[start..].contains(end)));
            if let Some(end) = self.line_end.and_then(|end| memchr::memrchr(end, &bytes[start..])) {
                self.unfinished_line = bytes.split_off(start + end + 1);
                self.reader = Some(reader);
                break;
            }
            if bytes.len() > LINE_BYTES_MAX {
                let place = format!("line {}", self.next_line);
                return Err(Error::new("the line is longer than the limit of 16 MiB").at(place));
            }
        }
        let (first_line, line_end) = (self.next_line, self.line_end.unwrap_or(b'\n'));
        self.next_line += memchr::memchr_iter(line_end, &bytes).count() as u64;
        Ok((!bytes.is_empty()).then_some(Block { first_line, bytes, line_end }))
    }
}

impl<R: Read> Iterator for Blocks<R> {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read_block().transpose()
    }
}
