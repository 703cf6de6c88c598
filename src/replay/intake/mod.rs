//! Finds every file that an audit must cover: in folders, hidden or not, in archives, and on pipes.

mod hashing;
mod layout;
mod recognise;
mod unpack;

pub(super) use hashing::HashedFile;
pub(super) use layout::{ListOpening, RecordLayout};
pub(super) use recognise::{FileContent, recognise};

use crate::error::{Error, InFile, Result};
use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use tempfile::TempDir;
use unpack::Packing;

/// An archive inside this many others is reported, and not opened.
const NESTING_MAX: u32 = 3;

/// A file to audit.
#[derive(Clone)]
pub(crate) struct FoundFile {
    /// What results call it. A member of an archive has the archive's name in front.
    pub name: PathBuf,
    /// Where its content can be read, as often as need be.
    pub path: PathBuf,
    /// Whether the user named it, and so expects it to be a ledger.
    pub is_named: bool,
    pub bytes: u64,
    /// What to give in place of its content's SHA-256. For gzip that is the stored file's, which its owner can check.
    pub known_sha256: Option<String>,
    /// Why it cannot be read, if it cannot.
    pub fault: Option<String>,
}

impl FoundFile {
    pub fn named(path: &Path) -> Self {
        Self {
            name: path.into(),
            path: path.into(),
            is_named: true,
            bytes: 0,
            known_sha256: None,
            fault: None,
        }
    }

    pub fn label(&self) -> String {
        self.name.display().to_string()
    }
}

/// The files of one audit. Unpacked and piped content lasts as long as this does.
#[derive(Default)]
pub(crate) struct Intake {
    pub files: Vec<FoundFile>,
    /// Where each lies on disk, so that no link or second name brings it twice.
    stored: HashSet<PathBuf>,
    scratch: Vec<TempDir>,
    unpacked_bytes: u64,
}

impl Intake {
    /// Each file comes once, in the order of `paths` and then of names. `-` is standard input.
    pub fn of(paths: &[PathBuf]) -> Result<Self> {
        let mut intake = Self::default();
        for path in paths {
            if path == "-" {
                intake.add_stream(path, std::io::stdin())?;
                continue;
            }
            let found = path.metadata().in_file(path)?;
            if found.is_file() || found.is_dir() {
                intake.add_tree(path, path, 0)?;
            } else {
                intake.add_stream(path, File::open(path).in_file(path)?)?;
            }
        }
        Ok(intake)
    }

    /// A pipe can be read only once, and a broken chain is read twice.
    fn add_stream(&mut self, name: &Path, mut stream: impl Read) -> Result<()> {
        let path = self.scratch_folder()?.join("piped");
        let bytes = std::io::copy(&mut stream, &mut File::create(&path).in_file(&path)?).in_file(name)?;
        self.add_file(FoundFile { path, bytes, ..FoundFile::named(name) }, 0)
    }

    fn add_tree(&mut self, root: &Path, root_name: &Path, nesting: u32) -> Result<()> {
        let found = |path: &Path| {
            let inside = path.strip_prefix(root).unwrap_or(path);
            let name = if path == root { root_name.into() } else { root_name.join(inside) };
            FoundFile { name, is_named: path == root, ..FoundFile::named(path) }
        };
        for entry in walkdir::WalkDir::new(root).follow_links(true).sort_by_file_name() {
            match entry.and_then(|entry| Ok((entry.metadata()?, entry))) {
                Ok((kind, _)) if kind.is_dir() => {}
                Ok((kind, entry)) if kind.is_file() => {
                    if self.stored.insert(entry.path().canonicalize().in_file(entry.path())?) {
                        self.add_file(FoundFile { bytes: kind.len(), ..found(entry.path()) }, nesting)?;
                    }
                }
                Ok((_, entry)) => {
                    self.add_fault(found(entry.path()), "it is a pipe, a socket or a device")?
                }
                // The folder that such a link leads back to is being read already.
                Err(error) if error.loop_ancestor().is_some() => {}
                Err(error) => {
                    let path = error.path().unwrap_or(root);
                    let why = match (path.read_link(), error.io_error()) {
                        (Ok(target), _) => {
                            format!("it is a link to {}, which cannot be found", target.display())
                        }
                        (_, Some(cause)) => format!("it cannot be opened ({cause})"),
                        _ => error.to_string(),
                    };
                    self.add_fault(found(path), why)?;
                }
            }
        }
        Ok(())
    }

    fn add_file(&mut self, file: FoundFile, nesting: u32) -> Result<()> {
        let packing = match Packing::of(&file.path) {
            Ok(Some(packing)) => packing,
            Ok(None) => {
                self.files.push(file);
                return Ok(());
            }
            Err(error) => return self.add_fault(file, format!("it cannot be opened ({error})")),
        };
        if nesting >= NESTING_MAX {
            return self
                .add_fault(file, format!("it is an archive inside {NESTING_MAX} others: unpack it first"));
        }
        let folder = self.scratch_folder()?;
        let unpacked = packing.unpack(&file.path, &folder, &mut self.unpacked_bytes);
        // What came out before any damage is audited too.
        if packing == Packing::Gzip {
            let path = folder.join(unpack::GZIP_MEMBER);
            if let Some(found) = path.metadata().ok().filter(|found| found.len() > 0 || unpacked.is_ok()) {
                let known_sha256 = Some(HashedFile::open(&file)?.sha256()?);
                self.add_file(
                    FoundFile { path, bytes: found.len(), known_sha256, ..file.clone() },
                    nesting + 1,
                )?;
            }
        } else {
            self.add_tree(&folder, &file.name, nesting + 1)?;
        }
        unpacked.or_else(|error| {
            let is_named = file.is_named && matches!(packing, Packing::Other(_));
            self.add_fault(
                FoundFile { is_named, ..file },
                format!("not all of it could be unpacked: {error}"),
            )
        })
    }

    fn add_fault(&mut self, file: FoundFile, why: impl ToString) -> Result<()> {
        if file.is_named {
            return Err(Error::new(why.to_string()).in_file(file.name));
        }
        self.files.push(FoundFile { fault: Some(why.to_string()), ..file });
        Ok(())
    }

    fn scratch_folder(&mut self) -> Result<PathBuf> {
        let folder = tempfile::tempdir().in_file(std::env::temp_dir())?;
        let path = folder.path().to_owned();
        self.scratch.push(folder);
        Ok(path)
    }
}
