//! Audits our own ledger in flat memory: workers check each line alone, and one pass joins them up.

mod record;
mod sequence;

pub(crate) use record::{Context, Decided, Entry, id_text};

use super::Settings;
use super::finding::{Damage, Finding};
use super::gi_log::GiLog;
use super::hashing::HashedFile;
use super::source::{Intactness, Source};
use crate::error::{InFile, Result};
use crate::files::{self, Block, Blocks};
use crate::ledger::line::Line;
use crate::parallel::map_in_order;
use sequence::Sequence;
use std::io::Read;
use std::path::Path;

pub(crate) const FORMAT: &str = "dvasim_ledger";

pub(crate) struct Ledger<'a> {
    path: &'a Path,
    /// The header's policy and key, or why they cannot be had.
    pub context: Result<Context, String>,
}

impl<'a> Ledger<'a> {
    pub fn open(path: &'a Path) -> Result<Self> {
        let first = Blocks::new(files::open_text(path)?).next().transpose().in_file(path)?;
        let context =
            Context::find(first.iter().flat_map(Block::lines).map(|(_, line)| without_return(line)))
                .in_file(path)?;
        Ok(Self { path, context })
    }

    /// Checks every line. `extract` sees each decision and review on a worker, and `sink` gets what it
    /// makes of them, in file order. Also returns whether the settings' tip is among the lines.
    pub fn audit<T: Send>(
        &self,
        settings: &Settings,
        gi: &mut GiLog,
        extract: impl Fn(u64, &Entry) -> Option<T> + Sync,
        mut sink: impl FnMut(Vec<T>) -> Result<()> + Send,
    ) -> Result<(Source, bool)> {
        let mut sequence = Sequence::new(
            Source::new(self.path, FORMAT, Intactness::Intact),
            self.context.as_ref().ok(),
            settings,
        );
        let mut file = HashedFile::open(self.path, !settings.skips_file_hash)?;
        let check = |block: Result<Block>| {
            let block = match block {
                Ok(block) => block,
                Err(error) => {
                    return Ok((
                        record::Checked::unreadable(format!(
                            "{}, so nothing after it was read",
                            error.cause()
                        )),
                        Vec::new(),
                    ));
                }
            };
            let mut extracted = Vec::new();
            let checked = record::check_block(&block, self.context.as_ref().ok(), |number, entry| {
                extracted.extend(extract(number, entry))
            });
            Ok((checked, extracted))
        };
        map_in_order(file.blocks(), check, |(checked, extracted)| {
            sequence.follow(checked, gi);
            sink(extracted)
        })?;

        let mut head = Vec::new();
        std::fs::File::open(self.path)
            .and_then(|file| file.take(3).read_to_end(&mut head))
            .in_file(self.path)?;
        let has_mark = encoding_rs::Encoding::for_bom(&head).is_some();
        let (mut source, breaks, holds_tip) = sequence.finish(has_mark);
        if let Err(cause) = &self.context {
            source.report(
                Finding::damage(
                    Damage::Unreadable,
                    format!("{cause}, so no signature or decision could be checked"),
                )
                .at(1, None),
            );
        }
        if !breaks.is_empty() {
            let links = |block: Block| {
                block
                    .lines()
                    .map(|(_, line)| Line::split(without_return(line)).map(|line| record::link(&line, true)))
                    .collect::<Vec<_>>()
            };
            let again = Blocks::new(files::open_text(self.path)?).map_while(Result::ok).flat_map(links);
            breaks
                .diagnose(again, |place| format!("record {place}"))
                .into_iter()
                .for_each(|finding| source.report(finding));
        }
        if source.integrity == Intactness::Broken {
            source.signer = source.signer.max(super::Signer::Unchecked);
        }
        source.sha256 = file.sha256().in_file(self.path)?;
        Ok((source, holds_tip))
    }
}

fn without_return(line: &[u8]) -> &[u8] {
    line.strip_suffix(b"\r").unwrap_or(line)
}
