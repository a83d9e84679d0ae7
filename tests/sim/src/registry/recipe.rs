//! What goes into an image: its labels, its command and its layers.

use std::io::Write;

use serde_json::{Value, json};
use tar::EntryType;

/// One platform's image. `platform` is what the index says about it.
#[derive(Clone, Debug)]
pub struct PlatformImage {
    pub(crate) platform: String,
    pub(crate) label: String,
    pub(crate) config: Value,
    pub(crate) layers: Vec<Layer>,
}

impl PlatformImage {
    /// An image with no layers and no command.
    pub fn empty(platform: &str) -> Self {
        Self {
            platform: platform.into(),
            label: platform.into(),
            config: json!({}),
            layers: Vec::new(),
        }
    }

    /// An image whose entrypoint `/manager` was compiled for `compiled_for`.
    pub fn manager(platform: &str, compiled_for: &str) -> Self {
        Self::empty(platform)
            .layer(Layer::new().file("etc/passwd", "nonroot:x:65532:65532::/:/sbin/nologin\n"))
            .layer(Layer::new().program("manager", program(compiled_for)))
            .config("Entrypoint", ["/manager"].as_slice())
    }

    /// The platform that its config names, as when it was built on another platform's base image.
    pub fn labelled(mut self, platform: &str) -> Self {
        self.label = platform.into();
        self
    }

    /// Sets a key such as `Entrypoint`, `Cmd`, `Env` or `WorkingDir`.
    pub fn config(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.config[key] = value.into();
        self
    }

    /// Puts a layer on top of the others.
    pub fn layer(mut self, layer: Layer) -> Self {
        self.layers.push(layer);
        self
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    Gzip,
    Zstd,
    None,
}

/// A tar archive. A whiteout is an empty file whose name starts with `.wh.`.
#[derive(Clone, Debug, Default)]
pub struct Layer {
    entries: Vec<Entry>,
    pub(crate) compression: Compression,
}

#[derive(Clone, Debug)]
struct Entry {
    path: String,
    kind: EntryType,
    mode: u32,
    /// For a link, its target.
    content: Vec<u8>,
}

impl Layer {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn file(self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.entry(path, EntryType::Regular, 0o644, content.into())
    }

    /// A file that may be executed.
    pub fn program(self, path: &str, content: impl Into<Vec<u8>>) -> Self {
        self.entry(path, EntryType::Regular, 0o755, content.into())
    }

    pub fn symlink(self, path: &str, target: &str) -> Self {
        self.entry(path, EntryType::Symlink, 0o777, target.into())
    }

    pub fn hard_link(self, path: &str, target: &str) -> Self {
        self.entry(path, EntryType::Link, 0o755, target.into())
    }

    pub fn compressed(mut self, compression: Compression) -> Self {
        self.compression = compression;
        self
    }

    /// The archive as it is stored.
    pub fn bytes(&self) -> Vec<u8> {
        let tar = self.tar();
        match self.compression {
            Compression::None => Ok(tar),
            Compression::Zstd => zstd::encode_all(&*tar, 0),
            Compression::Gzip => {
                let mut gzip = flate2::write::GzEncoder::new(vec![], flate2::Compression::fast());
                gzip.write_all(&tar).and_then(|()| gzip.finish())
            }
        }
        .expect("memory takes any write")
    }

    pub(crate) fn tar(&self) -> Vec<u8> {
        let mut archive = tar::Builder::new(Vec::new());
        for entry in &self.entries {
            let mut header = tar::Header::new_gnu();
            header.set_entry_type(entry.kind);
            header.set_mode(entry.mode);
            let appended = if entry.kind.is_file() {
                header.set_size(entry.content.len() as u64);
                archive.append_data(&mut header, &entry.path, &*entry.content)
            } else {
                header.set_size(0);
                let target = String::from_utf8_lossy(&entry.content);
                archive.append_link(&mut header, &entry.path, &*target)
            };
            appended.expect("an entry's path is relative");
        }
        archive.into_inner().expect("memory takes any write")
    }

    fn entry(mut self, path: &str, kind: EntryType, mode: u32, content: Vec<u8>) -> Self {
        self.entries.push(Entry {
            path: path.into(),
            kind,
            mode,
            content,
        });
        self
    }
}

/// The header of a program for a platform such as `linux/arm64`, `darwin/amd64` or `windows/amd64`.
pub fn program(platform: &str) -> Vec<u8> {
    let parts: Vec<_> = platform.split('/').collect();
    match parts[..] {
        ["darwin", "amd64"] => mach_o(0x0100_0007),
        ["darwin", "arm64"] => mach_o(0x0100_000c),
        ["windows", "amd64"] => portable_executable(0x8664),
        ["windows", "arm64"] => portable_executable(0xaa64),
        ["linux", "386"] => elf(1, 3_u16.to_le_bytes()),
        ["linux", "amd64", ..] => elf(2, 62_u16.to_le_bytes()),
        ["linux", "arm", ..] => elf(1, 40_u16.to_le_bytes()),
        ["linux", "arm64", ..] => elf(2, 183_u16.to_le_bytes()),
        ["linux", "ppc64le"] => elf(2, 21_u16.to_le_bytes()),
        ["linux", "riscv64"] => elf(2, 243_u16.to_le_bytes()),
        ["linux", "s390x"] => elf(2, 22_u16.to_be_bytes()),
        _ => panic!("the simulator has no program for {platform}"),
    }
}

fn elf(class: u8, machine: [u8; 2]) -> Vec<u8> {
    // Each of the machines' numbers fits in one byte, so its place shows the byte order.
    let (order, executable) = if machine[0] == 0 {
        (2, [0, 2])
    } else {
        (1, [2, 0])
    };
    let mut header = vec![0; 64];
    header[..7].copy_from_slice(&[0x7f, b'E', b'L', b'F', class, order, 1]);
    header[16..18].copy_from_slice(&executable);
    header[18..20].copy_from_slice(&machine);
    header
}

fn mach_o(processor: u32) -> Vec<u8> {
    let words = [0xfeed_facf, processor, 0, 2, 0, 0, 0, 0];
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

fn portable_executable(machine: u16) -> Vec<u8> {
    let mut header = vec![0; 512];
    header[..2].copy_from_slice(b"MZ");
    header[0x3c] = 0x80;
    header[0x80..0x82].copy_from_slice(b"PE");
    header[0x84..0x86].copy_from_slice(&machine.to_le_bytes());
    // The size of the optional header, and the mark of its 64-bit form.
    header[0x94] = 240;
    header[0x98..0x9a].copy_from_slice(&0x20b_u16.to_le_bytes());
    header
}
