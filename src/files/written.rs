//! A hidden record in each output folder of what dvasim wrote there, so that it can tell its own
//! unedited files from anyone else's.

use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use xxhash_rust::xxh3::Xxh3Default;

pub(crate) const RECORD_NAME: &str = ".dvasim-written";

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Written(BTreeMap<String, WrittenFile>);

#[derive(Serialize, Deserialize)]
pub(super) struct WrittenFile {
    pub xxh3: String,
    /// The job of whose report the file is a part.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Written {
    /// A record that is missing or damaged vouches for nothing, which is the safe side.
    pub fn read(folder: &Path) -> Self {
        let Ok(mut file) = File::open(folder.join(RECORD_NAME)) else { return Self::default() };
        drop(file.lock_shared());
        Self::parse(&mut file)
    }

    fn parse(file: &mut File) -> Self {
        let mut record: Self = serde_json::from_reader(io::BufReader::new(file)).unwrap_or_default();
        record.0.retain(|name, _| Path::new(name).file_name().is_some_and(|last| last == &**name));
        record
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &WrittenFile)> {
        self.0.iter().map(|(name, entry)| (name.as_str(), entry))
    }

    pub fn fingerprint(&self, path: &Path) -> Option<String> {
        self.0.get(&name_of(path)).map(|entry| entry.xxh3.clone())
    }

    /// Adds a file to its folder's record.
    pub fn add(path: &Path, entry: WrittenFile) -> io::Result<()> {
        let folder = super::folder_of(path);
        let mut file = File::options()
            .read(true)
            .write(true)
            .create(true)
            .truncate(false)
            .open(folder.join(RECORD_NAME))?;
        // Shards finish side by side. Where locks are not supported, a lost entry only makes the guard stricter.
        drop(file.lock());
        let mut record = Self::parse(&mut file);
        record.0.insert(name_of(path), entry);
        record.0.retain(|name, _| folder.join(name).exists());
        let text = serde_json::to_vec_pretty(&record)?;
        file.rewind()?;
        file.write_all(&text)?;
        file.set_len(text.len() as u64)
    }
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

pub(super) fn fingerprint(hasher: &Xxh3Default) -> String {
    format!("{:032x}", hasher.digest128())
}

pub(super) fn fingerprint_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut block) = (File::open(path)?, Xxh3Default::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut block)? {
            0 => return Ok(fingerprint(&hasher)),
            length => hasher.update(&block[..length]),
        }
    }
}

/// The job of whose report this file is an unedited part.
pub(crate) fn report_of(path: &Path) -> Option<String> {
    let entry = Written::read(super::folder_of(path)).0.remove(&name_of(path))?;
    entry.report.filter(|_| fingerprint_of(path).is_ok_and(|found| found == entry.xxh3))
}
