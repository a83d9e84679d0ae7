//! Going through a tar archive once, in little memory and within a limit.

use std::{
    cell::Cell,
    io::{self, BufRead, BufReader, Read},
    ops::ControlFlow,
};

use bzip2::bufread::MultiBzDecoder;
use flate2::bufread::MultiGzDecoder;
use liblzma::{
    bufread::XzDecoder,
    stream::{CONCATENATED, Stream},
};
use undraft_policies::Executable;

/// The tar crate keeps all of an entry's long name and attributes in memory.
const MAX_ENTRY_HEADER: u64 = 1 << 20;
/// 32 MiB, which is as much as builders use at their best compression.
const MAX_ZSTD_WINDOW_LOG: u32 = 25;
/// `xz -9` needs 65 MiB.
const MAX_XZ_MEMORY: u64 = 72 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("it unpacks to more than the limit")]
    TooLarge,
    #[error("it is damaged, or is no tar archive")]
    Damaged(#[from] io::Error),
}

/// An entry, whose content can be read once.
pub(crate) type Entry<'a, 'b> = tar::Entry<'a, Rationed<'b>>;

/// Shows each entry to `visit`, until that has seen enough. `budget` is how many bytes may still be
/// unpacked. An entry that is larger is refused by its stated size, before it is unpacked.
pub(crate) fn walk(
    source: &mut dyn Read,
    budget: &mut u64,
    mut visit: impl FnMut(&mut Entry) -> Result<ControlFlow<()>, Error>,
) -> Result<(), Error> {
    let ration = Cell::new(MAX_ENTRY_HEADER);
    let mut archive = tar::Archive::new(Rationed {
        source: decompressed(source)?,
        ration: &ration,
    });
    for entry in archive.entries()? {
        let mut entry = entry?;
        let header_size = MAX_ENTRY_HEADER - ration.get();
        let cost = entry.size().saturating_add(header_size);
        *budget = budget.checked_sub(cost).ok_or(Error::TooLarge)?;
        ration.set(entry.size());
        if visit(&mut entry)?.is_break() {
            break;
        }
        io::copy(&mut entry, &mut io::sink())?;
        ration.set(MAX_ENTRY_HEADER);
    }
    Ok(())
}

/// As much of a file as tells what kind of program it is.
pub(crate) fn header(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut header = Vec::new();
    file.take(Executable::HEADER_SIZE)
        .read_to_end(&mut header)?;
    Ok(header)
}

/// Like tar and container runtimes, it goes by the first bytes and not by a name or a media type.
pub(crate) fn decompressed<'a>(source: &'a mut dyn Read) -> io::Result<Box<dyn Read + 'a>> {
    let mut magic = Vec::new();
    source.take(6).read_to_end(&mut magic)?;
    let rest = BufReader::with_capacity(1 << 16, source);
    let whole: Box<dyn BufRead> = Box::new(io::Cursor::new(magic.clone()).chain(rest));
    Ok(match magic[..] {
        [0x1f, 0x8b, ..] => Box::new(MultiGzDecoder::new(whole)),
        // The second is a skippable frame.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            let mut decoder = zstd::Decoder::with_buffer(whole)?;
            decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        }
        [0xfd, b'7', b'z', b'X', b'Z', 0] => {
            let stream = Stream::new_stream_decoder(MAX_XZ_MEMORY, CONCATENATED)?;
            Box::new(XzDecoder::new_stream(whole, stream))
        }
        [b'B', b'Z', b'h', b'1'..=b'9', ..] => Box::new(MultiBzDecoder::new(whole)),
        _ => whole,
    })
}

/// Fails when more is read than [`walk`] has allowed for the next step.
pub(crate) struct Rationed<'a> {
    source: Box<dyn Read + 'a>,
    ration: &'a Cell<u64>,
}

impl Read for Rationed<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.ration.get().checked_sub(count as u64);
        self.ration.set(left.ok_or(io::ErrorKind::FileTooLarge)?);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// An entry that claims this size, followed by endless zeros.
    fn endless(kind: tar::EntryType, size: u64) -> Result<(), Error> {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_cksum();
        let mut source = header.as_bytes().chain(io::repeat(0));
        walk(&mut source, &mut (1 << 30), |_| {
            Ok(ControlFlow::Continue(()))
        })
    }

    #[test]
    fn an_entry_or_a_name_past_the_limit_is_not_unpacked() {
        assert!(endless(tar::EntryType::Regular, 2 << 20).is_ok());
        let entry = endless(tar::EntryType::Regular, 1 << 50);
        assert!(matches!(entry, Err(Error::TooLarge)));
        let name = endless(tar::EntryType::GNULongName, 1 << 50);
        assert!(matches!(name, Err(Error::Damaged(_))));
    }
}
