//! Reads a file as text while taking the SHA-256 of its bytes as stored.

use crate::error::{InFile, Result};
use crate::files;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

pub(super) struct HashedFile {
    file: File,
    hasher: Option<Sha256>,
}

impl HashedFile {
    pub fn open(path: &Path, hashes: bool) -> Result<Self> {
        Ok(Self { file: File::open(path).in_file(path)?, hasher: hashes.then(Sha256::new) })
    }

    pub fn blocks(&mut self) -> files::Blocks<impl Read + Send> {
        files::Blocks::new(files::decoded(self))
    }

    /// Takes in whatever was left unread.
    pub fn sha256(mut self) -> Result<String> {
        io::copy(&mut self, &mut io::sink())?;
        Ok(self.hasher.map(|hasher| const_hex::encode(hasher.finalize())).unwrap_or_default())
    }
}

impl Read for HashedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        self.hasher.iter_mut().for_each(|hasher| hasher.update(&buffer[..count]));
        Ok(count)
    }
}
