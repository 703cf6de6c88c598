//! The one guard before every output: no command loses a file that someone wanted.

use super::staged::Staged;
use super::written::{Written, WrittenFile, fingerprint_of, report_of};
use crate::error::{Error, ErrorKind, InFile, Result};
use same_file::Handle;
use std::fs::File;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

/// Keys and ledgers show what they are within this many bytes.
const HEAD_BYTES: u64 = 64 << 10;
/// Field names that only a ledger has: ours, and the Mobius services'.
const LEDGER_FIELDS: [&str; 11] = [
    "\"dvasim_ledger\"",
    "\"event_hash\"",
    "\"block_hash\"",
    "\"attestation_hash\"",
    "\"chain_tip_hash\"",
    "\"source_hash\"",
    "\"day_root\"",
    "\"dva_tier\"",
    "\"integrity_domains\"",
    "\"hash_of\"",
    // Every line of our own ledger has this, so one that has lost its header is known too.
    ",\"prev\":\"",
];

/// Decides whether a file may be written, and writes it whole or not at all.
///
/// It never replaces an input, a key or a ledger, by any path or link. It deletes only what dvasim
/// wrote there before and nobody has edited since, and unless forced it replaces only that too.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    force: bool,
    inputs: Vec<PathBuf>,
}

impl Guard {
    /// With `force`, other people's files and edited ones may be replaced too.
    pub fn new(force: bool) -> Self {
        Self { force, inputs: Vec::new() }
    }

    /// Adds files that the job reads. `-` is standard input.
    #[must_use]
    pub fn reading(mut self, inputs: impl IntoIterator<Item = impl Into<PathBuf>>) -> Self {
        self.inputs.extend(inputs.into_iter().map(Into::into));
        self
    }

    /// Fails if the path may not be written. Writing checks again, so this only refuses early.
    pub fn check(&self, path: &Path) -> Result<()> {
        self.admit(path).map(drop)
    }

    /// As [`check`](Self::check) for each path, and fails too if two of them are one file.
    pub fn check_all(&self, paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<()> {
        let (mut targets, mut refusals) = (std::collections::HashSet::new(), Vec::new());
        for path in paths {
            match self.admit(path.as_ref()).map(|target| targets.insert(target)) {
                Ok(true) => {}
                Ok(false) => {
                    return Err(refusal(
                        path.as_ref(),
                        "two outputs name this one file",
                        "give each its own name",
                    ));
                }
                Err(refused) => refusals.push(refused),
            }
        }
        // Whoever is about to add --force should know every file that it would cost.
        let Some((first, others)) = refusals.split_first() else { return Ok(()) };
        match crate::words::first_few(others.iter().filter_map(Error::file), 10) {
            _ if others.is_empty() => Err(first.clone()),
            names => Err(first.clone().and(format!("; these are in the way too: {names}"))),
        }
    }

    /// Writes one file.
    pub fn write(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.stage_bytes(path, bytes.as_ref())?.finish()
    }

    /// Writes a file that lives under version control, where a record beside it would conflict in every merge.
    pub(crate) fn write_unrecorded(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.stage_bytes(path, bytes.as_ref())?.unrecorded().finish()
    }

    /// Writes a job's report to a folder, and deletes what is left of the report that was there.
    pub fn write_report(&self, job: &str, folder: &Path, files: &[(String, Vec<u8>)]) -> Result<()> {
        let written = Written::read(folder);
        let is_replaced = |name: &str| files.iter().any(|(new, _)| new == name);
        let mut superseded = vec![job];
        for (name, entry) in written.entries().filter(|(name, _)| is_replaced(name)) {
            let Some(other) = entry.report.as_deref().filter(|other| *other != job) else { continue };
            if !self.force && folder.join(name).exists() {
                let cause = format!("this folder holds the report of `dvasim {other}`");
                return Err(refusal(
                    folder,
                    &cause,
                    "choose another folder, or replace that report with --force",
                ));
            }
            superseded.push(other);
        }
        let is_superseded =
            |entry: &WrittenFile| entry.report.as_deref().is_some_and(|job| superseded.contains(&job));
        let stale: Vec<_> = (written.entries())
            .filter(|(name, entry)| is_superseded(entry) && !is_replaced(name))
            .map(|(name, _)| folder.join(name))
            // A file that someone has edited is theirs now, and stays.
            .filter(|path| report_of(path).is_some())
            .filter(|path| !self.is_input(path).unwrap_or(false))
            .collect();
        self.check_all(stale.iter().cloned().chain(files.iter().map(|(name, _)| folder.join(name))))?;

        // Every file is written before any is renamed, so a full disk leaves the earlier report whole.
        let staged = files.iter().map(|(name, bytes)| self.stage_bytes(&folder.join(name), bytes));
        Staged::finish_all(staged.collect::<Result<_>>()?, Some(job), &stale)
    }

    /// Begins a file that appears once it is finished.
    pub(crate) fn stage(&self, path: &Path) -> Result<Staged> {
        Staged::beside(self.admit(path)?, self.clone())
    }

    /// Creates a file that is written in place and that no later run may replace, such as a ledger.
    #[cfg(feature = "reports")]
    pub(crate) fn create(&self, path: &Path) -> Result<File> {
        let target = self.admit(path)?;
        let earlier = std::fs::metadata(&target).ok();
        if earlier.is_some() {
            std::fs::remove_file(&target).in_file(path)?;
        }
        std::fs::create_dir_all(super::folder_of(&target)).in_file(path)?;
        let file = File::create_new(&target).in_file(path)?;
        if let Some(earlier) = earlier {
            file.set_permissions(earlier.permissions()).in_file(path)?;
        }
        Ok(file)
    }

    fn stage_bytes(&self, path: &Path, bytes: &[u8]) -> Result<Staged> {
        let mut file = self.stage(path)?;
        file.write_all(bytes).in_file(path)?;
        Ok(file)
    }

    /// The file that the path really names, if it may be written.
    fn admit(&self, path: &Path) -> Result<PathBuf> {
        let target = resolve(path).in_file(path)?;
        let Ok(found) = std::fs::symlink_metadata(&target) else { return Ok(target) };
        let never = |cause: &str| Err(refusal(path, cause, "choose another name"));
        if found.is_symlink() {
            return never("this is a link that points nowhere");
        }
        if !found.is_file() {
            return never("this exists and is not a regular file");
        }
        if self.is_input(&target)? {
            return never("this is also an input, and dvasim never replaces what it reads");
        }
        let fingerprint = Written::read(super::folder_of(&target)).fingerprint(&target);
        if fingerprint.is_some() && fingerprint == Some(fingerprint_of(&target).in_file(path)?) {
            return Ok(target);
        }
        if let Some(what) = precious(&target).in_file(path)? {
            let cause = format!("this is {what}, which dvasim never replaces, even with --force");
            return Err(refusal(path, &cause, "choose another name, or move that file away yourself"));
        }
        if self.force || found.len() == 0 {
            return Ok(target);
        }
        let cause = match fingerprint {
            Some(_) => "this file has been edited since dvasim wrote it",
            None => "this file exists, and dvasim has no record of writing it",
        };
        Err(refusal(path, cause, "choose another name, or give it up with --force"))
    }

    fn is_input(&self, target: &Path) -> Result<bool> {
        let target = Handle::from_path(target).in_file(target)?;
        // Opening a named pipe would wait for a writer, and only a regular file can be the target.
        let open = |input: &PathBuf| match input.to_str() {
            Some("-") => Handle::stdin().ok(),
            _ if input.is_file() => Handle::from_path(input).ok(),
            _ => None,
        };
        Ok(self.inputs.iter().filter_map(open).any(|input| input == target))
    }
}

fn refusal(path: &Path, cause: &str, fix: &str) -> Error {
    Error::new(cause).fix(fix).of_kind(ErrorKind::Protected).in_file(path)
}

/// The path with its links followed, as far as it exists. A rename would replace a link itself.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    if let Ok(real) = path.canonicalize() {
        return Ok(real);
    }
    let folder = resolve_folder(path)?;
    Ok(match path.file_name() {
        Some(name) => folder.join(name).canonicalize().unwrap_or_else(|_| folder.join(name)),
        // The path ends in `..`, below a folder that does not exist yet.
        None => super::folder_of(&folder).to_owned(),
    })
}

fn resolve_folder(path: &Path) -> std::io::Result<PathBuf> {
    match path.parent() {
        Some(folder) if folder != "" => resolve(folder),
        _ => Path::new(".").canonicalize(),
    }
}

/// Says what the file is, if it is something that cannot be made again.
fn precious(path: &Path) -> std::io::Result<Option<&'static str>> {
    let mut head = Vec::new();
    super::decoded(File::open(path)?).take(HEAD_BYTES).read_to_end(&mut head)?;
    if head.starts_with(&[0x1f, 0x8b]) {
        head.clear();
        // A damaged archive is judged by as much of it as unpacks.
        drop(flate2::read::GzDecoder::new(File::open(path)?).take(HEAD_BYTES).read_to_end(&mut head));
    }
    let head = String::from_utf8_lossy(&head);
    Ok(if head.contains("-----BEGIN ") && head.contains("KEY-----") {
        Some("a key")
    } else {
        LEDGER_FIELDS.iter().any(|field| head.contains(field)).then_some("a ledger")
    })
}
