//! Unpacks gzip, zip and tar files into a scratch folder.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Component, Path, PathBuf};

pub(super) const GZIP_MEMBER: &str = "content";

/// For one audit in all, so that a small archive cannot fill the disk.
const UNPACKED_GIB_MAX: u64 = 4;
const MEMBERS_MAX: usize = 200_000;

/// Packings that are known by their first bytes, and not read.
const OTHERS: [(&[u8], &str); 6] = [
    (b"\xfd7zXZ\0", "xz"),
    (b"\x28\xb5\x2f\xfd", "zstd"),
    (b"BZh", "bzip2"),
    (b"7z\xbc\xaf\x27\x1c", "7-Zip"),
    (b"Rar!\x1a\x07", "RAR"),
    (b"\x04\x22\x4d\x18", "LZ4"),
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Packing {
    Gzip,
    Zip,
    Tar,
    Other(&'static str),
}

impl Packing {
    pub fn of(path: &Path) -> io::Result<Option<Self>> {
        let mut head = Vec::with_capacity(262);
        File::open(path)?.take(262).read_to_end(&mut head)?;
        Ok(if head.starts_with(b"\x1f\x8b") {
            Some(Self::Gzip)
        } else if head.starts_with(b"PK\x03\x04") {
            (!is_office_document(path)).then_some(Self::Zip)
        } else if head.get(257..) == Some(b"ustar") && head.contains(&0) {
            Some(Self::Tar)
        } else {
            OTHERS.iter().find(|(mark, _)| head.starts_with(mark)).map(|(_, name)| Self::Other(name))
        })
    }

    /// `total_bytes` counts what the audit has unpacked so far.
    pub fn unpack(self, archive: &Path, folder: &Path, total_bytes: &mut u64) -> io::Result<()> {
        let stored = BufReader::new(File::open(archive)?);
        let mut target = ScratchFolder { folder, total_bytes, members: 0 };
        match self {
            Self::Gzip => target.write(GZIP_MEMBER.as_ref(), flate2::bufread::MultiGzDecoder::new(stored)),
            Self::Zip => {
                let mut zip = zip::ZipArchive::new(stored)?;
                for index in 0..zip.len() {
                    let member = zip.by_index(index)?;
                    // Archives made on Windows can have its separator.
                    let name = String::from_utf8_lossy(member.name_raw()).replace('\\', "/");
                    if !name.ends_with('/') {
                        target.write(name.as_ref(), member)?;
                    }
                }
                Ok(())
            }
            Self::Tar => {
                let mut links = Vec::new();
                for member in tar::Archive::new(stored).entries()? {
                    let member = member?;
                    let kind = member.header().entry_type();
                    if kind.is_file() || kind.is_gnu_sparse() {
                        let name = member.path()?.into_owned();
                        target.write(&name, member)?;
                    } else if kind.is_symlink() {
                        links.push(member.path()?.display().to_string());
                    }
                }
                // A link may lead out of the archive, so it is never made, and what it names is not audited.
                links.first().map_or(Ok(()), |link| {
                    Err(io::Error::other(format!("its member {link} is a link, which was not followed")))
                })
            }
            Self::Other(name) => {
                Err(io::Error::other(format!("dvasim does not open {name} files, so unpack it first")))
            }
        }
    }
}

/// Workbooks and other documents are zip files too.
fn is_office_document(path: &Path) -> bool {
    let zip = File::open(path).ok().and_then(|file| zip::ZipArchive::new(BufReader::new(file)).ok());
    zip.is_some_and(|zip| {
        ["[Content_Types].xml", "mimetype"].iter().any(|name| zip.index_for_name(name).is_some())
    })
}

struct ScratchFolder<'a> {
    folder: &'a Path,
    total_bytes: &'a mut u64,
    members: usize,
}

impl ScratchFolder<'_> {
    /// Whatever a member's name says, it lands inside the folder, and replaces nothing.
    fn write(&mut self, name: &Path, content: impl Read) -> io::Result<()> {
        self.members += 1;
        if self.members > MEMBERS_MAX {
            return Err(io::Error::other("it has more files than the limit of 200,000, so unpack it first"));
        }
        let inside: PathBuf = name.components().filter(|part| matches!(part, Component::Normal(_))).collect();
        let path = self.folder.join(inside);
        std::fs::create_dir_all(path.parent().unwrap_or(self.folder))?;
        let mut file = File::create_new(&path).map_err(|error| {
            io::Error::other(format!("its member {} clashes with another ({error})", name.display()))
        })?;
        let room = (UNPACKED_GIB_MAX << 30).saturating_sub(*self.total_bytes);
        let written = io::copy(&mut content.take(room + 1), &mut file)?;
        *self.total_bytes += written;
        if written > room {
            std::fs::remove_file(path)?;
            return Err(io::Error::other(format!(
                "it expands past the limit of {UNPACKED_GIB_MAX} GiB, so unpack it first"
            )));
        }
        Ok(())
    }
}
