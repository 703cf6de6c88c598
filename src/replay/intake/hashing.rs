//! Reads a file while taking the SHA-256 of its bytes as stored.

use super::FoundFile;
use crate::error::{InFile, Result};
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, Read};

pub(crate) struct HashedFile<'a> {
    found: &'a FoundFile,
    file: File,
    hasher: Sha256,
}

impl<'a> HashedFile<'a> {
    pub fn open(found: &'a FoundFile) -> Result<Self> {
        Ok(Self { found, file: File::open(&found.path).in_file(&found.name)?, hasher: Sha256::new() })
    }

    /// Takes in whatever was left unread.
    pub fn sha256(mut self) -> Result<String> {
        if let Some(known) = &self.found.known_sha256 {
            return Ok(known.clone());
        }
        io::copy(&mut self, &mut io::sink()).in_file(&self.found.name)?;
        Ok(const_hex::encode(self.hasher.finalize()))
    }
}

impl Read for HashedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read(buffer)?;
        if self.found.known_sha256.is_none() {
            self.hasher.update(&buffer[..count]);
        }
        Ok(count)
    }
}
