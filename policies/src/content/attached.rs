//! The assets that are no YAML: which of them are looked into, and what programs they hold.

use super::{checksums::Checksums, target::Target};
use crate::Executable;

/// Of a chart that is attached to a release.
pub(crate) const MAX_CHART_SIZE: u64 = 16 << 20;

const ARCHIVES: [&str; 9] = ["tar", "gz", "tgz", "zip", "zst", "xz", "txz", "bz2", "tbz2"];

/// What an asset may be, going by its name and size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Attachment {
    Checksums,
    Chart,
    /// It is named for a platform. Its first bytes tell all that is asked.
    Binary,
    /// It is named for a platform too.
    Archive,
}

impl Attachment {
    pub fn of(name: &str, size: u64) -> Option<Self> {
        if size == 0 {
            return None;
        }
        if Checksums::is_named(name) && size <= Checksums::MAX_SIZE {
            return Some(Self::Checksums);
        }
        let name = name.to_ascii_lowercase();
        let end = extension(&name);
        if Target::of(&name).is_none() {
            let may_be_chart = match end {
                Some("gz") => name.contains("chart") && name.contains(".tar."),
                end => end == Some("tgz"),
            };
            return (may_be_chart && size <= MAX_CHART_SIZE).then_some(Self::Chart);
        }
        match end {
            None | Some("exe" | "bin" | "appimage") => Some(Self::Binary),
            Some(end) if ARCHIVES.contains(&end) => Some(Self::Archive),
            // As in `runc.arm64`.
            Some(end) => Target::of(&format!("name.{end}")).map(|_| Self::Binary),
        }
    }
}

/// Nothing for `tool-1.2.0` and `tool.linux-amd64`, whose last parts are no file types.
pub(super) fn extension(name: &str) -> Option<&str> {
    let (_, end) = name.rsplit_once('.')?;
    let is_type = end.starts_with(|c: char| c.is_ascii_alphabetic())
        && end.chars().all(|c| c.is_ascii_alphanumeric());
    is_type.then_some(end)
}

/// The compiled programs in an asset.
#[derive(Debug, Default)]
pub struct Binaries(pub(crate) Vec<Binary>);

#[derive(Debug)]
pub(crate) struct Binary {
    /// Nothing when it is the asset itself.
    pub(crate) path: Option<String>,
    pub(crate) executable: Executable,
}

/// Why an archive could not be gone through.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArchiveFault {
    Damaged,
    TooLarge,
}

impl Binaries {
    /// What an archive may unpack to, in bytes.
    pub const MAX_UNPACKED: u64 = 4 << 30;
    /// Of one archive. Later ones are not judged.
    pub(crate) const MAX_COUNT: usize = 500;

    /// Of a file that starts with these bytes. Nothing when that is no program.
    pub fn single(header: &[u8]) -> Option<Self> {
        Some(Self(vec![Binary {
            path: None,
            executable: Executable::parse(header)?,
        }]))
    }

    /// Takes note of an archive's entry, if it is a program.
    pub fn add(&mut self, path: &str, header: &[u8]) {
        if self.0.len() < Self::MAX_COUNT
            && !is_library(path)
            && let Some(executable) = Executable::parse(header)
        {
            self.0.push(Binary {
                path: Some(path.chars().take(256).collect()),
                executable,
            });
        }
    }
}

/// Archives bundle these for several platforms, and .NET's are marked for Windows on all of them.
fn is_library(path: &str) -> bool {
    const ENDS: [&str; 10] = [
        "dll", "so", "dylib", "jnilib", "node", "o", "ko", "syso", "efi", "elf",
    ];
    let path = path.to_ascii_lowercase();
    path.contains(".so.") || extension(&path).is_some_and(|end| ENDS.contains(&end))
}
