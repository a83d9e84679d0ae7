//! What the git repository says about the commit that is released.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;

use crate::{Policy, Tag, policy::Tagger};

static MODULE_DIRECTIVE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r#"(?m)^[\s\u{feff}]*module[\s("]+([^\s")/][^\s")]*?)(?:[\s")]|//|$)"#;
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Clone, Debug)]
pub struct Source {
    pub branch: SeriesBranch,
    /// The root module, and the nested ones that are released with it.
    pub modules: Vec<GoModule>,
    /// Who makes the tags of this release, which a person may have done in the bot's place.
    pub tagger: Tagger,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SeriesBranch {
    None,
    HasCommit,
    LacksCommit,
}

#[derive(Clone, Debug)]
pub struct GoModule {
    /// What comes before the version in its tags: `api/`, or nothing for the root module.
    pub prefix: String,
    pub path: ModulePath,
    /// Its path in the previous release. Read only when `path` does not fit the version.
    pub previous_path: Option<ModulePath>,
    pub is_tagged: bool,
}

impl GoModule {
    /// The prefixes of the nested modules that the policy names or the previous release tagged.
    pub fn nested_prefixes(
        policy: &Policy,
        previous: Option<&Tag>,
        tag_names: &BTreeSet<String>,
    ) -> BTreeSet<String> {
        let named = policy.tag.modules.iter();
        let mut prefixes: BTreeSet<_> = named.map(|folder| format!("{folder}/")).collect();
        if let Some(previous) = previous.map(Tag::to_string) {
            let tagged = tag_names.iter();
            let tagged = tagged.filter_map(|name| name.strip_suffix(&previous));
            let nested = tagged.filter(|prefix| prefix.ends_with('/'));
            prefixes.extend(nested.map(String::from));
        }
        prefixes
    }
}

/// The name that a `go.mod` gives its module.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ModulePath(pub(crate) String);

impl ModulePath {
    pub fn from_go_mod(text: &str) -> Option<Self> {
        let path = MODULE_DIRECTIVE.captures(text)?.get(1)?;
        Some(Self(path.as_str().into()))
    }

    /// Whether Go accepts this version for the module: <https://go.dev/ref/mod#major-version-suffixes>.
    pub fn fits(&self, tag: &Tag) -> bool {
        let major = tag.version().major;
        match self.split() {
            (_, Some(suffix)) => suffix == major,
            (_, None) => major < 2,
        }
    }

    /// The path that would fit.
    pub(crate) fn for_version(&self, tag: &Tag) -> String {
        let (base, _) = self.split();
        match tag.version().major {
            0 | 1 if !self.is_gopkg() => base.into(),
            major => format!("{base}{}{major}", self.separator()),
        }
    }

    fn split(&self) -> (&str, Option<u64>) {
        let parts = self.0.rsplit_once(self.separator());
        match parts.map(|(base, number)| (base, number.parse())) {
            Some((base, Ok(major))) => (base, Some(major)),
            _ => (&self.0, None),
        }
    }

    fn separator(&self) -> &'static str {
        if self.is_gopkg() { ".v" } else { "/v" }
    }

    fn is_gopkg(&self) -> bool {
        self.0.starts_with("gopkg.in/")
    }
}
