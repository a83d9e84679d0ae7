//! Which system and processor a program is for, going by the first bytes of its file.

use std::fmt;

use object::{
    Endianness, FileKind, LittleEndian, elf, macho, pe,
    read::{
        elf::FileHeader,
        macho::{FatArch, MachHeader, MachOFatFile},
        pe::ImageNtHeaders,
    },
};

/// The header of a compiled program. Systems and architectures have Go's names, as images do.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Executable {
    /// Nothing for an ELF file that names none, as those for Linux do not.
    system: Option<&'static str>,
    /// Several for a universal binary of macOS.
    architectures: Vec<&'static str>,
}

impl Executable {
    /// How much of a file [`Self::parse`] needs.
    pub const HEADER_SIZE: u64 = 4096;

    /// Nothing for any other file, and for a program whose processor is not known here.
    pub fn parse(header: &[u8]) -> Option<Self> {
        match FileKind::parse(header).ok()? {
            FileKind::Elf32 => read_elf::<elf::FileHeader32<Endianness>>(header),
            FileKind::Elf64 => read_elf::<elf::FileHeader64<Endianness>>(header),
            FileKind::MachO32 => read_mach::<macho::MachHeader32<Endianness>>(header),
            FileKind::MachO64 => read_mach::<macho::MachHeader64<Endianness>>(header),
            FileKind::MachOFat32 => read_universal::<macho::FatArch32>(header),
            FileKind::MachOFat64 => read_universal::<macho::FatArch64>(header),
            FileKind::Pe32 => read_pe::<pe::ImageNtHeaders32>(header),
            FileKind::Pe64 => read_pe::<pe::ImageNtHeaders64>(header),
            _ => None,
        }
    }

    /// Such as `linux/arm64`.
    pub fn platform(&self) -> String {
        format!("{}/{}", self.system(), self.architectures.join("+"))
    }

    /// Whether it starts on a platform such as `linux/arm/v7`. Headers do not tell variants apart.
    pub fn runs_on(&self, platform: &str) -> bool {
        let mut parts = platform.split('/');
        parts.next().is_none_or(|system| self.is_for_system(system))
            && parts.next().is_none_or(|name| self.is_for_processor(name))
    }

    pub(crate) fn is_for_system(&self, system: &str) -> bool {
        match self.system {
            Some(own) => own == system,
            None => !matches!(system, "darwin" | "windows"),
        }
    }

    pub(crate) fn is_for_processor(&self, architecture: &str) -> bool {
        // amd64 runs 32-bit x86 programs. So does Windows on Arm, whose installers often are such.
        let runs_x86 =
            architecture == "amd64" || (architecture == "arm64" && self.system() == "windows");
        self.architectures.contains(&architecture)
            || (runs_x86 && self.architectures.contains(&"386"))
    }

    fn system(&self) -> &'static str {
        self.system.unwrap_or("linux")
    }
}

impl fmt::Display for Executable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.platform())
    }
}

fn read_elf<Header: FileHeader<Endian = Endianness>>(bytes: &[u8]) -> Option<Executable> {
    let header = Header::parse(bytes).ok()?;
    let endian = header.endian().ok()?;
    let bits = if header.is_class_64() { 64 } else { 32 };
    let architecture = match (header.e_machine(endian), bits, endian) {
        (elf::EM_386, ..) => "386",
        (elf::EM_X86_64, ..) => "amd64",
        (elf::EM_ARM, ..) => "arm",
        (elf::EM_AARCH64, ..) => "arm64",
        (elf::EM_PPC64, _, Endianness::Little) => "ppc64le",
        (elf::EM_PPC64, _, Endianness::Big) => "ppc64",
        (elf::EM_S390, ..) => "s390x",
        (elf::EM_RISCV, 64, _) => "riscv64",
        (elf::EM_LOONGARCH, 64, _) => "loong64",
        (elf::EM_MIPS, 64, Endianness::Little) => "mips64le",
        (elf::EM_MIPS, 64, Endianness::Big) => "mips64",
        (elf::EM_MIPS, _, Endianness::Little) => "mipsle",
        (elf::EM_MIPS, _, Endianness::Big) => "mips",
        _ => return None,
    };
    let system = match header.e_ident().os_abi {
        elf::ELFOSABI_FREEBSD => Some("freebsd"),
        elf::ELFOSABI_NETBSD => Some("netbsd"),
        elf::ELFOSABI_OPENBSD => Some("openbsd"),
        _ => None,
    };
    Some(Executable {
        system,
        architectures: vec![architecture],
    })
}

fn read_mach<Header: MachHeader<Endian = Endianness>>(bytes: &[u8]) -> Option<Executable> {
    let header = Header::parse(bytes, 0).ok()?;
    for_macos([header.cputype(header.endian().ok()?)])
}

fn read_universal<Entry: FatArch>(bytes: &[u8]) -> Option<Executable> {
    let file = MachOFatFile::<Entry>::parse(bytes).ok()?;
    for_macos(file.arches().iter().map(FatArch::cputype))
}

/// A Java class starts like a universal binary, and is told from one by its unknown processors.
fn for_macos(processors: impl IntoIterator<Item = macho::CpuType>) -> Option<Executable> {
    let mut architectures = Vec::new();
    for processor in processors {
        architectures.push(match processor {
            macho::CPU_TYPE_X86 => "386",
            macho::CPU_TYPE_X86_64 => "amd64",
            macho::CPU_TYPE_ARM64 => "arm64",
            _ => return None,
        });
    }
    (!architectures.is_empty()).then_some(Executable {
        system: Some("darwin"),
        architectures,
    })
}

fn read_pe<Headers: ImageNtHeaders>(bytes: &[u8]) -> Option<Executable> {
    let mut offset = u64::from(pe::ImageDosHeader::parse(bytes).ok()?.nt_headers_offset());
    let (headers, _) = Headers::parse(bytes, &mut offset).ok()?;
    let architecture = match headers.file_header().machine.get(LittleEndian) {
        pe::IMAGE_FILE_MACHINE_I386 => "386",
        pe::IMAGE_FILE_MACHINE_AMD64 => "amd64",
        pe::IMAGE_FILE_MACHINE_ARMNT => "arm",
        pe::IMAGE_FILE_MACHINE_ARM64 => "arm64",
        _ => return None,
    };
    Some(Executable {
        system: Some("windows"),
        architectures: vec![architecture],
    })
}
