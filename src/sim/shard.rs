//! Splitting a simulation over processes, and joining the parts to exactly the whole.

use super::Merge;
use crate::error::{Error, ErrorKind, Result};
use crate::files::{DOCUMENT_BYTES_MAX, Guard};
use crate::job::JobResult;
use crate::policy::Override;
use crate::scenario::Scenario;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::{Path, PathBuf};

/// One part of a job, written as `2/8`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    index: u64,
    count: u64,
}

impl Shard {
    /// This shard's share of the runs.
    pub(crate) fn of(self, runs: Range<u64>) -> Range<u64> {
        let edge = |index| (u128::from(runs.end) * u128::from(index) / u128::from(self.count)) as u64;
        edge(self.index - 1)..edge(self.index)
    }
}

impl std::str::FromStr for Shard {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parts = text
            .split_once('/')
            .and_then(|(index, count)| Some(Self { index: index.parse().ok()?, count: count.parse().ok()? }));
        (parts.filter(|shard| (1..=shard.count).contains(&shard.index) && shard.count <= 1_000_000))
            .ok_or_else(|| Error::new("expected I/N, with I from 1 to N, such as 2/8"))
    }
}

impl TryFrom<String> for Shard {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(Shard { index, count }: Shard) -> Self {
        format!("{index}/{count}")
    }
}

/// What all the shards of one job share.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Job<O> {
    version: String,
    pub name: String,
    /// The whole scenario, with its policy, seed and size.
    pub scenario: String,
    table_sha256: Option<String>,
    pub overrides: Vec<Override>,
    pub options: O,
}

impl<O: PartialEq> Job<O> {
    pub fn new(scenario: &Scenario, options: O) -> Self {
        Self {
            version: crate::VERSION.into(),
            name: scenario.name.clone(),
            scenario: scenario.to_toml(),
            table_sha256: scenario.resampled.as_ref().map(|table| table.sha256.clone()),
            overrides: scenario.overrides(),
            options,
        }
    }

    fn difference(&self, other: &Self) -> Option<&'static str> {
        let policy = |job: &Self| job.scenario.parse::<toml::Table>().ok()?.remove("policy");
        [
            (policy(self) != policy(other), "policy"),
            (
                self.scenario != other.scenario || self.table_sha256 != other.table_sha256,
                "scenario, seed or size",
            ),
            (self.options != other.options, "set of options"),
        ]
        .into_iter()
        .find_map(|(differs, what)| differs.then_some(what))
    }
}

/// One shard's file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Partial<O, T> {
    /// The command that wrote it.
    pub command: String,
    pub shard: Shard,
    pub job: Job<O>,
    /// Of the result as stored, so that a damaged file is not merged.
    sha256: String,
    result: Box<serde_json::value::RawValue>,
    #[serde(skip)]
    holds: std::marker::PhantomData<T>,
}

impl<
    O: PartialEq + Serialize + serde::de::DeserializeOwned,
    T: Merge + Serialize + serde::de::DeserializeOwned,
> Partial<O, T>
{
    pub fn new(command: &str, shard: Shard, job: Job<O>, result: &T) -> Self {
        let result = serde_json::value::to_raw_value(result).expect("results serialise");
        let sha256 = crate::files::sha256_hex(result.get().as_bytes());
        Self { command: command.into(), shard, job, sha256, result, holds: std::marker::PhantomData }
    }

    /// Refuses a shard that [`Partial::join`] could not read.
    pub fn write(&self, file: &Path, guard: &Guard) -> Result<ShardFile> {
        let bytes = serde_json::to_vec(self).expect("results serialise");
        if bytes.len() as u64 > DOCUMENT_BYTES_MAX {
            let cause =
                format!("this shard would take {} MiB, and `merge` reads at most 64", bytes.len() >> 20);
            let fix = "use fewer domains with --per-domain, or run the job without shards";
            return Err(Error::new(cause).fix(fix).of_kind(ErrorKind::Limit).in_file(file));
        }
        serde_json::from_slice::<Self>(&bytes)
            .and_then(|read| serde_json::from_str::<T>(read.result.get()))
            .map_err(|error| {
                Error::new(format!("`merge` could not read this shard: {error}")).in_file(file)
            })?;
        guard.write(file, bytes)?;
        Ok(ShardFile { shard: self.shard, file: file.display().to_string() })
    }

    fn read(path: &PathBuf) -> Result<(Shard, Job<O>, T)> {
        let Self { shard, job, sha256, result, .. } = crate::files::read_json(path)?;
        let result = match serde_json::from_str(result.get()) {
            _ if job.version != crate::VERSION => {
                Err(format!("this shard is from version {}, and this is {}", job.version, crate::VERSION))
            }
            Ok(value) if sha256 == crate::files::sha256_hex(result.get().as_bytes()) => Ok(value),
            _ => Err("this shard was changed after it was written".into()),
        };
        Ok((shard, job, result.map_err(|cause| Error::new(cause).fix("run the shard again").in_file(path))?))
    }

    /// Joins every shard of one job, and refuses anything more or less.
    pub fn join(first: &PathBuf, others: &[PathBuf]) -> Result<(Job<O>, T)> {
        let (Shard { index, count }, job, mut all) = Self::read(first)?;
        let mut seen = std::collections::BTreeMap::from([(index, first)]);
        for path in others {
            let (shard, other, part) = Self::read(path)?;
            let refuse = |cause: String| Err(Error::new(cause).in_file(path));
            if let Some(what) =
                job.difference(&other).or((shard.count != count).then_some("number of shards"))
            {
                return refuse(format!("this shard has another {what} than {}", first.display()));
            }
            if let Some(earlier) = seen.insert(shard.index, path) {
                return refuse(format!(
                    "shard {}/{count} is repeated: {} holds it too",
                    shard.index,
                    earlier.display()
                ));
            }
            all.merge(part);
        }
        let missing: Vec<_> = (1..=count)
            .filter(|index| !seen.contains_key(index))
            .take(20)
            .map(|index| format!("{index}/{count}"))
            .collect();
        if missing.is_empty() {
            Ok((job, all))
        } else {
            Err(Error::new(format!("missing shards: {}", missing.join(", "))))
        }
    }
}

/// A shard that has been written.
#[derive(Clone, Debug, Serialize)]
pub struct ShardFile {
    /// Which part it is.
    pub shard: Shard,
    /// Where it is.
    pub file: String,
}

impl JobResult for ShardFile {
    fn job(&self) -> &'static str {
        "shard"
    }

    fn is_fine(&self) -> bool {
        true
    }

    fn paragraphs(&self) -> Vec<String> {
        vec![format!(
            "Wrote shard {} to {}. Join them all with `dvasim merge`.",
            String::from(self.shard),
            self.file
        )]
    }

    fn inputs(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}
