//! The platform that a file's name says it is for, in the spellings of Go, Rust and `uname`.

use std::fmt;

use crate::Executable;

/// A name may have several words of a kind, as `windows-exporter-linux-amd64` has. Any of them counts.
#[derive(Debug, Default)]
pub(crate) struct Target {
    systems: Vec<&'static str>,
    /// For each word, what it may mean.
    architectures: Vec<&'static [&'static str]>,
}

impl Target {
    /// Nothing when the name says neither a system nor an architecture.
    pub(crate) fn of(name: &str) -> Option<Self> {
        let mut name = name.to_ascii_lowercase();
        for (spelling, word) in [
            ("x86_64", "amd64"),
            ("x86-64", "amd64"),
            ("arm_64", "arm64"),
            ("arm-64", "arm64"),
            ("aarch_64", "arm64"),
        ] {
            name = name.replace(spelling, word);
        }
        let mut target = Self::default();
        let mut follows_system = false;
        for (index, word) in name.split(|c: char| !c.is_ascii_alphanumeric()).enumerate() {
            // Here these are a program's own name, or a part of a version.
            let is_ordinary = match word {
                "arm" | "mac" | "win" | "x86" | "apple" => index == 0,
                "386" => !follows_system,
                _ => false,
            };
            follows_system = system(word).is_some();
            if !is_ordinary {
                target.systems.extend(system(word));
                target.architectures.extend(architectures(word));
            }
        }
        (!target.systems.is_empty() || !target.architectures.is_empty()).then_some(target)
    }

    pub(crate) fn is_met_by(&self, executable: &Executable) -> bool {
        let has_system = |system: &&str| executable.is_for_system(system);
        let has_processor = |name: &&str| {
            // Outside Linux and the BSDs, `arm` is said of the 64-bit processors too.
            let may_be_64 = *name == "arm" && !executable.is_for_system("linux");
            executable.is_for_processor(name) || (may_be_64 && executable.is_for_processor("arm64"))
        };
        let mut architectures = self.architectures.iter().copied().flatten();
        (self.systems.is_empty() || self.systems.iter().any(has_system))
            && (self.architectures.is_empty() || architectures.any(has_processor))
    }
}

impl fmt::Display for Target {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let architecture = self.architectures.last().and_then(|names| names.first());
        let parts = self.systems.last().into_iter().chain(architecture);
        formatter.write_str(&parts.copied().collect::<Vec<_>>().join("/"))
    }
}

fn system(word: &str) -> Option<&'static str> {
    Some(match word {
        "linux" | "linux32" | "linux64" => "linux",
        "darwin" | "macos" | "macosx" | "mac" | "osx" | "apple" => "darwin",
        "windows" | "win" | "win32" | "win64" | "exe" => "windows",
        "freebsd" => "freebsd",
        "netbsd" => "netbsd",
        "openbsd" => "openbsd",
        _ => return None,
    })
}

fn architectures(word: &str) -> Option<&'static [&'static str]> {
    Some(match word {
        "amd64" | "amd64v1" | "amd64v2" | "amd64v3" | "amd64v4" | "x64" => &["amd64"],
        "386" | "i386" | "i586" | "i686" | "ia32" => &["386"],
        "x86" => &["386", "amd64"],
        "arm64" | "arm64v8" | "aarch64" => &["arm64"],
        "armv8" => &["arm64", "arm"],
        "arm" | "arm32" | "armel" | "armhf" | "armv5" | "armv6" | "armv6l" | "armv7" | "armv7l" => {
            &["arm"]
        }
        "ppc64le" | "ppc64el" | "powerpc64le" => &["ppc64le"],
        "ppc64" | "powerpc64" => &["ppc64", "ppc64le"],
        "s390x" => &["s390x"],
        "riscv64" | "riscv64gc" => &["riscv64"],
        "loong64" | "loongarch64" => &["loong64"],
        "mips" => &["mips"],
        "mipsle" | "mipsel" => &["mipsle"],
        "mips64" => &["mips64"],
        "mips64le" | "mips64el" => &["mips64le"],
        _ => return None,
    })
}
