//! Looking into binaries, archives, charts and checksum files, in little memory.

use std::{
    cell::Cell,
    fs::File,
    io::{self, Cursor, Read, Seek, SeekFrom},
    ops::ControlFlow,
};

use undraft_policies::facts::{ArchiveFault, Attachment, Binaries, ChartFiles, Content, Package};
use zip::result::ZipError;

use crate::archive::{self, Error};

/// A zip's list of files is kept in memory. This is enough for about 80,000.
const MAX_ZIP_DIRECTORY: u64 = 8 << 20;

pub(crate) fn read(kind: Attachment, file: &mut File) -> io::Result<Content> {
    Ok(match kind {
        Attachment::Checksums => {
            let mut bytes = Vec::new();
            file.read_to_end(&mut bytes)?;
            Content::of_checksums(&bytes)
        }
        Attachment::Chart => Content::of_package(chart(file)),
        Attachment::Binary => binary(file)?,
        Attachment::Archive => Content::of_binaries(archived(file).map_err(|error| fault(&error))),
    })
}

/// Reads only the start of the file.
pub(crate) fn binary(mut source: &mut dyn Read) -> io::Result<Content> {
    let binaries = Binaries::single(&archive::header(&mut source)?);
    Ok(Content::of_binaries(Ok(binaries.unwrap_or_default())))
}

pub(crate) fn chart(source: &mut dyn Read) -> Package {
    let mut files = ChartFiles::default();
    let mut budget = ChartFiles::MAX_UNPACKED;
    let unpacked = archive::walk(source, &mut budget, |entry| {
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if let Some(path) = ChartFiles::wanted(&name) {
            if entry.size() > ChartFiles::MAX_FILE_SIZE {
                return Err(Error::TooLarge);
            }
            let mut bytes = Vec::new();
            entry.read_to_end(&mut bytes)?;
            files.add(path, bytes);
        }
        Ok(ControlFlow::Continue(()))
    });
    files.into_package(unpacked.map_err(|error| fault(&error)))
}

/// A tar or zip archive, or one compressed file.
fn archived(file: &mut File) -> Result<Binaries, Error> {
    let start = archive::header(file)?;
    file.rewind()?;
    if start.starts_with(b"PK") {
        return zipped(file);
    }
    let mut content = archive::decompressed(file)?;
    let header = archive::header(&mut content)?;
    if let Some(binaries) = Binaries::single(&header) {
        return Ok(binaries);
    }
    let is_tar = header.get(257..262) == Some(b"ustar");
    let is_compressed = header != start;
    if !is_tar && is_compressed {
        // Such as a disk image.
        return Ok(Binaries::default());
    }
    let mut binaries = Binaries::default();
    let mut budget = Binaries::MAX_UNPACKED;
    let mut whole = Cursor::new(header).chain(content);
    archive::walk(&mut whole, &mut budget, |entry| {
        let header = archive::header(entry)?;
        binaries.add(&String::from_utf8_lossy(&entry.path_bytes()), &header);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(binaries)
}

fn zipped(file: &mut File) -> Result<Binaries, Error> {
    // The search for the list in a zip that is cut short uses up the ration too.
    let has_end = has_zip_end(file)?;
    let ration = Cell::new(MAX_ZIP_DIRECTORY);
    let source = RationedFile {
        file,
        ration: &ration,
    };
    let mut archive = zip::ZipArchive::new(source).map_err(|error| match ration.get() {
        0 if has_end => Error::TooLarge,
        _ => Error::Damaged(error.into()),
    })?;
    // Only the start of each entry is unpacked, so a size that is understated does no harm. Entries
    // that share their bytes still count against the limit.
    ration.set(Binaries::MAX_UNPACKED);
    if archive.decompressed_size() > Some(Binaries::MAX_UNPACKED.into()) {
        return Err(Error::TooLarge);
    }
    let mut binaries = Binaries::default();
    for index in 0..archive.len() {
        let mut entry = match archive.by_index(index) {
            Ok(entry) => entry,
            Err(error @ (ZipError::Io(_) | ZipError::InvalidArchive(_))) => {
                return Err(Error::Damaged(error.into()));
            }
            // It is encrypted, or compressed in a rare way.
            Err(_) => continue,
        };
        let header = archive::header(&mut entry)?;
        binaries.add(&String::from_utf8_lossy(entry.name_raw()), &header);
    }
    Ok(binaries)
}

/// The record that ends a zip is followed by at most 64 KiB of comment.
fn has_zip_end(file: &mut File) -> io::Result<bool> {
    let start = file.metadata()?.len().saturating_sub(65 << 10);
    file.seek(SeekFrom::Start(start))?;
    let mut end = Vec::new();
    file.read_to_end(&mut end)?;
    Ok(end.windows(4).any(|bytes| bytes == b"PK\x05\x06"))
}

/// Fails once its ration has been read.
struct RationedFile<'a> {
    file: &'a mut File,
    ration: &'a Cell<u64>,
}

impl Read for RationedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let left = self.ration.get();
        if left == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let count = self.file.read(buffer)?;
        self.ration.set(left.saturating_sub(count as u64));
        Ok(count)
    }
}

impl Seek for RationedFile<'_> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.file.seek(position)
    }
}

fn fault(error: &Error) -> ArchiveFault {
    match error {
        Error::TooLarge => ArchiveFault::TooLarge,
        Error::Damaged(_) => ArchiveFault::Damaged,
    }
}
