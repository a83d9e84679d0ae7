//! A file of checksums, as `sha256sum`, `shasum`, `openssl` and `goreleaser` write them.

use std::sync::LazyLock;

use regex::Regex;

use super::{Flaw, decode};

/// `SUM  NAME` or a bare `SUM`, `SHA256 (NAME) = SUM`, and `NAME: SUM`.
static FORMS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
    let sum = "(?:sha256:|sha512:)?(?<sum>[0-9a-fA-F]{128}|[0-9a-fA-F]{64})";
    let forms = [
        format!(r"^\\?{sum}(?:\s+\*?(?<name>.+))?$"),
        format!(r"^\\?SHA2?-?(?:256|512) ?\((?<name>.+)\) ?= ?{sum}$"),
        format!(r"^(?<name>[^\s:]+):?\s+{sum}$"),
    ];
    forms.map(|form| Regex::new(&form).expect("the pattern is valid"))
});

#[derive(Debug, Default)]
pub(crate) struct Checksums {
    pub(crate) entries: Vec<Entry>,
    /// The lines that hold no checksum of any algorithm, and are no comments.
    pub(crate) other_lines: Vec<(u64, String)>,
    pub(crate) has_other_algorithm: bool,
}

#[derive(Debug)]
pub(crate) struct Entry {
    pub(crate) line: u64,
    /// Nothing for a bare checksum, and for one of standard input.
    path: Option<String>,
    /// In lower case.
    pub(crate) sum: String,
}

impl Entry {
    /// A release has no folders, so the path of the build is left out.
    pub(crate) fn name(&self) -> Option<&str> {
        self.path.as_deref()?.rsplit(['/', '\\']).next()
    }

    pub(crate) fn has_folder(&self) -> bool {
        self.path.as_deref() != self.name()
    }

    pub(crate) fn is_sha512(&self) -> bool {
        self.sum.len() == 128
    }
}

impl Checksums {
    pub(crate) const MAX_SIZE: u64 = 1 << 20;
    const MAX_OTHER_LINES: usize = 100;

    /// Whether an asset of this name holds SHA-256 or SHA-512 checksums.
    pub(crate) fn is_named(name: &str) -> bool {
        const SIGNS: [&str; 4] = ["checksum", "sha256", "sha512", "shasum"];
        const OTHER_ALGORITHMS: [&str; 4] = ["blake", "b2sum", "b3sum", "sha3"];
        let name = name.to_ascii_lowercase();
        let has_sign = |text: &str| SIGNS.iter().any(|sign| text.contains(sign));
        let is_text = super::attached::extension(&name)
            .is_none_or(|end| matches!(end, "txt" | "sum" | "sums") || has_sign(end));
        has_sign(&name) && is_text && !OTHER_ALGORITHMS.iter().any(|other| name.contains(other))
    }

    pub(super) fn parse(bytes: &[u8]) -> Result<Self, Flaw> {
        let text = decode(bytes)?.replace("\r\n", "\n");
        let mut checksums = Self::default();
        for (number, line) in (1..).zip(text.split(['\n', '\r'])) {
            let line = line.trim_start_matches('\u{feff}').trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            if let Some(entry) = entry(number, line) {
                checksums.entries.push(entry);
            } else if has_other_sum(line) {
                checksums.has_other_algorithm = true;
            } else if checksums.other_lines.len() < Self::MAX_OTHER_LINES {
                checksums.other_lines.push((number, line.into()));
            }
        }
        Ok(checksums)
    }
}

/// The name of the file that a sidecar such as `tool.tar.gz.sha256` would be about.
pub(crate) fn subject(sidecar: &str) -> Option<&str> {
    let name = sidecar.strip_suffix(".txt").unwrap_or(sidecar);
    Some(name.rsplit_once(['.', '-', '_'])?.0)
}

fn entry(line: u64, text: &str) -> Option<Entry> {
    let parts = FORMS.iter().find_map(|form| form.captures(text))?;
    let path = match parts.name("name").map(|name| name.as_str()) {
        None | Some("-" | "stdin") => None,
        Some(path) => Some(path.trim_start_matches("./").into()),
    };
    Some(Entry {
        line,
        path,
        sum: parts["sum"].to_ascii_lowercase(),
    })
}

/// As long as those of MD5, SHA-1, SHA-224 or SHA-384, or tagged with an algorithm's name.
fn has_other_sum(line: &str) -> bool {
    let mut sums = line.split(|c: char| !c.is_ascii_hexdigit());
    sums.any(|sum| matches!(sum.len(), 32 | 40 | 56 | 96)) || line.contains(") = ")
}
