//! Unpacking artifacts into one flat folder. The names and sizes in a zip are not trusted.

use std::{
    collections::BTreeMap,
    fs::File,
    io::{Read, Seek, Write},
};

use aws_lc_rs::digest;
use undraft_policies::Digest;

use super::files::{self, ASSET_LIMIT};
use crate::scratch::Scratch;

/// GitHub's limit for one release.
const MOST_FILES: usize = 1000;
const TOTAL_LIMIT: u64 = 4 << 30;
/// Real manifests shrink about twentyfold, and a bomb a thousandfold.
const MOST_EXPANSION: u64 = 200;
const EXPANSION_ALLOWANCE: u64 = 64 << 20;

/// The inner error is the artifact's fault, and the outer one is ours.
type Outcome = anyhow::Result<Result<(), String>>;

pub(super) struct Folder {
    directory: Scratch,
    files: BTreeMap<String, Digest>,
    size: u64,
}

impl Folder {
    pub(super) fn new() -> anyhow::Result<Self> {
        Ok(Self {
            directory: Scratch::new()?,
            files: BTreeMap::new(),
            size: 0,
        })
    }

    pub(super) fn finish(self) -> (Scratch, BTreeMap<String, Digest>) {
        (self.directory, self.files)
    }

    pub(super) fn add_file(&mut self, name: &str, mut file: File) -> Outcome {
        file.rewind()?;
        self.add(name, file, TOTAL_LIMIT)
    }

    pub(super) fn add_zip(&mut self, file: File) -> Outcome {
        let limit = TOTAL_LIMIT
            .min(self.size + EXPANSION_ALLOWANCE + file.metadata()?.len() * MOST_EXPANSION);
        let Ok(mut archive) = zip::ZipArchive::new(file) else {
            return Ok(Err("the zip is damaged".into()));
        };
        for index in 0..archive.len() {
            let Ok(entry) = archive.by_index(index) else {
                return Ok(Err("the zip is damaged".into()));
            };
            if entry.is_dir() {
                continue;
            }
            let path = String::from_utf8_lossy(entry.name_raw()).into_owned();
            if entry.is_symlink() || entry.enclosed_name().is_none() {
                return Ok(Err(format!("`{path}` points outside the artifact")));
            }
            // A release has no folders.
            if let Err(fault) =
                self.add(path.rsplit('/').next().unwrap_or_default(), entry, limit)?
            {
                return Ok(Err(fault));
            }
        }
        Ok(Ok(()))
    }

    /// `limit` is for all files together.
    fn add(&mut self, name: &str, mut source: impl Read, limit: u64) -> Outcome {
        if !keeps_its_name(name) {
            return Ok(Err(format!(
                "GitHub would rename `{name}`; use only letters, digits and `-_+@.` in names"
            )));
        }
        if self
            .files
            .keys()
            .any(|other| other.eq_ignore_ascii_case(name))
        {
            return Ok(Err(format!("two files are named `{name}`")));
        }
        if self.files.len() >= MOST_FILES {
            return Ok(Err(format!("there are more than {MOST_FILES} files")));
        }

        let mut file = File::create_new(self.directory.path().join(name))?;
        let mut hasher = digest::Context::new(&digest::SHA256);
        let mut buffer = vec![0; 64 << 10];
        let start = self.size;
        loop {
            let Ok(count) = source.read(&mut buffer) else {
                return Ok(Err(format!("`{name}` is damaged")));
            };
            if count == 0 {
                break;
            }
            self.size += count as u64;
            if self.size > limit || self.size - start >= ASSET_LIMIT {
                return Ok(Err(format!(
                    "`{name}` unpacks to more than the limit of {} MiB",
                    limit.min(ASSET_LIMIT) >> 20
                )));
            }
            hasher.update(&buffer[..count]);
            file.write_all(&buffer[..count])?;
        }
        if self.size == start {
            return Ok(Err(format!("`{name}` is empty")));
        }
        self.files.insert(name.into(), files::finish(hasher)?);
        Ok(Ok(()))
    }
}

fn keeps_its_name(name: &str) -> bool {
    let is_kept = |part: &str| {
        !part.is_empty()
            && part
                .bytes()
                .all(|b| b.is_ascii_alphanumeric() || b"-_+@".contains(&b))
    };
    name.len() <= 255 && name.split('.').all(is_kept)
}

#[cfg(test)]
mod tests {
    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    fn unpack(entries: &[(&str, &[u8])]) -> Result<Vec<String>, String> {
        let mut zip = ZipWriter::new(tempfile::tempfile().unwrap());
        for (name, bytes) in entries {
            zip.start_file(*name, SimpleFileOptions::default()).unwrap();
            zip.write_all(bytes).unwrap();
        }
        let mut folder = Folder::new().unwrap();
        folder.add_zip(zip.finish().unwrap()).unwrap()?;
        Ok(folder.finish().1.into_keys().collect())
    }

    #[test]
    fn folders_are_flattened() {
        assert_eq!(
            unpack(&[("out/a.yaml", b"a"), ("b.yaml", b"b")]).unwrap(),
            ["a.yaml", "b.yaml"]
        );
    }

    #[test]
    fn what_cannot_become_an_asset_is_refused() {
        let refusal = |entries| unpack(entries).unwrap_err();
        assert_eq!(
            refusal(&[("../a.yaml", b"a")]),
            "`../a.yaml` points outside the artifact"
        );
        assert_eq!(
            refusal(&[("x/a.yaml", b"a"), ("y/A.yaml", b"b")]),
            "two files are named `A.yaml`"
        );
        assert_eq!(refusal(&[("a.yaml", b"")]), "`a.yaml` is empty");
        assert!(refusal(&[("my notes.md", b"a")]).starts_with("GitHub would rename `my notes.md`"));
    }

    #[test]
    fn a_bomb_stops_at_the_limit() {
        let refusal = unpack(&[("bomb.bin", &vec![0; 96 << 20])]).unwrap_err();
        assert!(
            refusal.starts_with("`bomb.bin` unpacks to more than the limit"),
            "{refusal}"
        );
    }
}
