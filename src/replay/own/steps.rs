//! A ledger as the lives of its decisions, for an export or a server that continues it.

use super::lives::{LifeStep, Step};
use super::{Entry, Ledger};
use crate::error::{Error, Result};
use crate::protocol::State;
use crate::replay::intake::{FileContent, FoundFile, Intake, recognise};
use crate::replay::source::Source;
use std::collections::VecDeque;
use std::path::Path;

impl Ledger {
    /// Opens one ledger, which may be packed or come from a pipe. It can be read while the second value lives.
    pub fn take_in(path: &Path) -> Result<(Self, impl Sized + use<>)> {
        let refuse = |cause: &str, fix| Err(Error::new(cause).fix(fix).in_file(path));
        if path.is_dir() {
            return refuse("this is a folder", "name one ledger");
        }
        let intake = Intake::of(&[path.to_owned()])?;
        match intake.files.as_slice() {
            [.., FoundFile { fault: Some(fault), .. }] => {
                refuse(fault, "see what is wrong with `dvasim replay`")
            }
            [file] if matches!(recognise(file)?, FileContent::OwnLedger) => {
                Ok((Self::of(FoundFile { known_sha256: Some(String::new()), ..file.clone() })?, intake))
            }
            _ => {
                refuse("this is not a ledger that dvasim wrote", "write one with `dvasim run --ledger FILE`")
            }
        }
    }

    /// As [`audit`](Self::audit), but each extracted value comes with the life that its record left behind.
    /// Also returns the state in which the ledger ends, if it shows that.
    pub fn follow_lives<T: Send>(
        &self,
        extract: impl Fn(u64, &Entry) -> Option<T> + Sync,
        mut sink: impl FnMut(Vec<LifeStep<T>>) -> Result<()> + Send,
    ) -> Result<(Source, Option<State>)> {
        let (mut waiting, mut last_step, mut state) = (VecDeque::new(), None, None);
        let numbered = |record, entry: &Entry| Some((record, extract(record, entry)?));
        let source = self.audit_blocks(numbered, |sequence, checked, extracted| {
            sequence
                .lives
                .iter_mut()
                .for_each(|lives| lives.steps = Some(Vec::with_capacity(extracted.len() + 1)));
            sequence.follow(checked);
            let Some(lives) = &mut sequence.lives else { return Ok(()) };
            (last_step, state) = (lives.last_step(), lives.state());
            waiting.extend(extracted);
            sink(paired(lives.steps.take().into_iter().flatten(), &mut waiting))
        })?;
        sink(paired(last_step, &mut waiting)).map(|()| (source, state))
    }
}

/// Both come in the order of their records. A value with no step is of a record that the audit has objected to.
fn paired<T>(steps: impl IntoIterator<Item = Step>, waiting: &mut VecDeque<(u64, T)>) -> Vec<LifeStep<T>> {
    let mut pairs = Vec::with_capacity(waiting.len());
    for Step { decision_record, life, value: wanted } in steps {
        while let Some((record, value)) = waiting.pop_front_if(|(record, _)| *record <= wanted) {
            if record == wanted {
                pairs.push(LifeStep { decision_record, life, value });
            }
        }
    }
    pairs
}
