//! Reads a ledger's file: streamed while its SHA-256 is taken, or whole.

use crate::error::{InFile, Result};
use crate::files;
use memmap2::MmapMut;
use rayon::prelude::*;
use sha2::{Digest, Sha256};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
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

/// A copy in memory of our own: a mapping of the file itself could change between hashing and checking.
pub(super) fn read_in_parallel(path: &Path) -> io::Result<MmapMut> {
    const PIECE_BYTES: usize = 8 << 20;
    let mut bytes = MmapMut::map_anon(path.metadata()?.len() as usize)?;
    #[cfg(target_os = "linux")]
    let _only_a_hint = bytes.advise(memmap2::Advice::HugePage);
    bytes.par_chunks_mut(PIECE_BYTES).enumerate().try_for_each(|(index, piece)| {
        let mut file = File::open(path)?;
        file.seek(SeekFrom::Start((index * PIECE_BYTES) as u64))?;
        file.read_exact(piece)
    })?;
    Ok(bytes)
}
