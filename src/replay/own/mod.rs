//! Audits our own ledger in flat memory: workers check each line alone, and one pass joins them up.

mod as_written;
mod breaks;
mod compare;
mod context;
mod difference;
mod lives;
mod record;
mod replayed;
mod sequence;
mod steps;
pub(crate) mod what_if;

pub(super) use compare::compare;
pub(crate) use context::Context;
pub(crate) use lives::LifeStep;
pub(crate) use record::{Decided, Entry, id_text};
pub(super) use replayed::OwnLedgers;
pub(crate) use replayed::ShownDecision;

use super::finding::{Damage, Finding, Intactness};
use super::intake::{FoundFile, HashedFile};
use super::source::Source;
use crate::error::{InFile, Result};
use crate::files::{self, Block, Blocks};
use crate::ledger::line::Line;
use crate::parallel::map_in_order;
use record::Checked;
use sequence::Sequence;
use std::io::Read;
use std::path::Path;

pub(crate) const FORMAT: &str = "dvasim_ledger";

pub(crate) struct Ledger {
    file: FoundFile,
    /// The header's policy and key, or why they cannot be had.
    pub context: Result<Context, String>,
}

impl Ledger {
    pub fn open(path: &Path) -> Result<Self> {
        Self::of(FoundFile::named(path))
    }

    /// Leaves the SHA-256 of the whole file empty, which saves a tenth of the work.
    pub fn open_unhashed(path: &Path) -> Result<Self> {
        Self::of(FoundFile { known_sha256: Some(String::new()), ..FoundFile::named(path) })
    }

    pub(super) fn of(file: FoundFile) -> Result<Self> {
        let first = Blocks::new(files::open_text(&file.path)?).next().transpose().in_file(&file.name)?;
        let lines = first.iter().flat_map(Block::lines).map(|(_, line)| without_return(line));
        Ok(Self { context: Context::find(lines).in_file(&file.name)?, file })
    }

    /// Checks every line. `extract` sees each entry on a worker, with its record's number, and `sink`
    /// gets what it makes of them, in file order.
    pub fn audit<T: Send>(
        &self,
        extract: impl Fn(u64, &Entry) -> Option<T> + Sync,
        mut sink: impl FnMut(Vec<T>) -> Result<()> + Send,
    ) -> Result<Source> {
        self.audit_blocks(extract, |sequence, checked, extracted| {
            sequence.follow(checked);
            sink(extracted)
        })
    }

    /// `follow` must pass each block's lines on to the sequence.
    fn audit_blocks<T: Send>(
        &self,
        extract: impl Fn(u64, &Entry) -> Option<T> + Sync,
        mut follow: impl FnMut(&mut Sequence, Checked, Vec<T>) -> Result<()> + Send,
    ) -> Result<Source> {
        let context = self.context.as_ref().ok();
        let mut sequence = Sequence::new(Source::new(&self.file.name, FORMAT, Intactness::Intact), context);
        let mut stored = HashedFile::open(&self.file)?;
        let check = |block: Result<Block>| {
            let mut extracted = Vec::new();
            let checked = match block {
                Ok(block) => record::check_block(&block, context, |number, entry| {
                    extracted.extend(extract(number, entry))
                }),
                Err(error) => Checked::unreadable(format!("{}, so nothing after it was read", error.cause())),
            };
            Ok((checked, extracted))
        };
        map_in_order(Blocks::new(files::decoded(&mut stored)), check, |(checked, extracted)| {
            follow(&mut sequence, checked, extracted)
        })?;

        let (mut source, breaks) = sequence.finish(self.has_byte_order_mark()?);
        if let Err(cause) = &self.context {
            let message = format!("{cause}, so no signature or decision could be checked");
            source.report(Finding::damage(Damage::Unreadable, message).at(1, None));
        }
        if !breaks.is_empty() {
            let links = self.lines(|line| Line::split(line).map(|line| record::link(&line, true)))?;
            breaks.diagnose(links).into_iter().for_each(|finding| source.report(finding));
        }
        source.sha256 = stored.sha256()?;
        Ok(source)
    }

    /// Reads the file again, as far as it can be read.
    fn lines<T>(&self, make: impl Fn(&[u8]) -> T) -> Result<impl Iterator<Item = T>> {
        let blocks = Blocks::new(files::open_text(&self.file.path)?).map_while(Result::ok);
        Ok(blocks.flat_map(move |block| {
            block.lines().map(|(_, line)| make(without_return(line))).collect::<Vec<_>>()
        }))
    }

    fn has_byte_order_mark(&self) -> Result<bool> {
        let mut head = Vec::new();
        std::fs::File::open(&self.file.path)
            .and_then(|file| file.take(3).read_to_end(&mut head))
            .in_file(&self.file.name)?;
        Ok(encoding_rs::Encoding::for_bom(&head).is_some())
    }
}

fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}
