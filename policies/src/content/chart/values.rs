//! What a chart's templates can refer to, and the images that its values name.

use std::{collections::BTreeMap, rc::Rc, sync::LazyLock};

use regex::Regex;

use super::Chart;
use crate::{
    ImageReference,
    yaml::{Node, Type},
};

/// Values past these limits are left out.
const MAX_COUNT: usize = 50_000;
const MAX_PATH: usize = 200;
/// No image has a longer name.
pub(super) const MAX_TEXT: usize = 512;

/// How templates put a `v` before a tag, or take it away.
static RESPELLING: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#":v\{\{|[":]v%[sv]|":?v""#).expect("the pattern is valid"));

/// By paths such as `.Values.image.tag` and `.Chart.AppVersion`.
pub(super) struct Values(BTreeMap<String, Value>);

#[derive(Clone, Default)]
pub(super) struct Value {
    /// Empty for a list or a mapping.
    pub(super) text: String,
    /// As `if` and `default` see it.
    pub(super) is_true: bool,
}

impl Value {
    pub(super) fn text(text: impl Into<String>) -> Self {
        let text = text.into();
        Self {
            is_true: !text.is_empty(),
            text,
        }
    }

    pub(super) fn truth(is_true: bool) -> Self {
        Self {
            text: is_true.to_string(),
            is_true,
        }
    }

    fn of(node: &Node) -> Self {
        let text = node.text().unwrap_or_default();
        let is_true = match node.type_of() {
            Type::Null => false,
            Type::Boolean => node.boolean() == Some(true),
            Type::Integer | Type::Float => node.integer() != Some(0),
            Type::String => !text.is_empty(),
            Type::Sequence => !node.items().is_empty(),
            Type::Mapping => !node.entries().is_empty(),
        };
        // Helm reads `tag: 1.10` as a number, and writes `1.1`.
        let text = match (node.type_of(), text.parse::<f64>()) {
            (Type::Integer | Type::Float, Ok(number)) => number.to_string(),
            _ => text.chars().take(MAX_TEXT).collect(),
        };
        Self { text, is_true }
    }
}

impl Values {
    pub(super) fn new(chart: &Chart, documents: &[Rc<Node>]) -> Self {
        let app_version = chart.app_version.as_deref().unwrap_or_default();
        let mut values = Self(BTreeMap::from([
            (".Chart.Name".into(), Value::text(&chart.name)),
            (".Chart.Version".into(), Value::text(&chart.version)),
            (".Chart.AppVersion".into(), Value::text(app_version)),
        ]));
        for document in documents {
            values.add(".Values", document);
        }
        values
    }

    fn add(&mut self, path: &str, node: &Node) {
        if path.len() > MAX_PATH || self.0.len() >= MAX_COUNT {
            return;
        }
        self.0.insert(path.into(), Value::of(node));
        for (key, value) in node.entries() {
            self.add(&format!("{path}.{}", key.text().unwrap_or_default()), value);
        }
    }

    /// Nothing for what only an installation knows, such as `.Release.Name`.
    pub(super) fn get(&self, path: &str) -> Option<Value> {
        match self.0.get(path) {
            None if path.starts_with(".Values.") => Some(Value::default()),
            found => found.cloned(),
        }
    }

    /// Those under keys such as `image`, as one text or in parts, unless their feature is off.
    pub(super) fn images(&self, templates: &[&str]) -> Vec<ImageReference> {
        if templates.iter().any(|text| RESPELLING.is_match(text)) {
            return Vec::new();
        }
        let default_tag = self.default_tag(templates);
        let paths = self.0.keys().filter(|path| {
            let is_image = |key: &str| key.ends_with("image") || key.ends_with("images");
            let path = path.to_ascii_lowercase();
            path.rsplit('.').take(2).any(is_image)
        });
        paths
            .filter(|path| self.is_enabled(path))
            .filter_map(|path| self.image(path, default_tag))
            .collect()
    }

    fn image(&self, path: &str, default_tag: Option<&str>) -> Option<ImageReference> {
        if let Some(text) = self.text(path) {
            let image: ImageReference = text.parse().ok()?;
            if image.tag().is_some() || image.digest().is_some() {
                return text.contains('/').then_some(image);
            }
            // As with `proxyImage` and `proxyImageTag`, or `image` and `tag`.
            let plain_tag = || self.text(&format!("{}.tag", path.strip_suffix(".image")?));
            return image.with_tag(self.text(&format!("{path}Tag")).or_else(plain_tag)?);
        }
        let registry = self.first_text(path, &["registry", "defaultRegistry", "hub"]);
        let repository = self.first_text(path, &["repository", "repo"]);
        let name = match (repository, self.first_text(path, &["name", "image"])) {
            (Some(repository), Some(name)) if !repository.ends_with(name) => {
                format!("{repository}/{name}")
            }
            (repository, name) => repository.or(name)?.into(),
        };
        let name = match registry {
            Some(registry) => format!("{}/{name}", registry.trim_end_matches('/')),
            None => name,
        };
        let name: ImageReference = name.parse().ok()?;
        match self.first_text(path, &["digest"]) {
            Some(digest) => Some(name.with_digest(&digest.parse().ok()?)),
            None => name.with_tag(self.first_text(path, &["tag", "version"]).or(default_tag)?),
        }
    }

    /// What an empty tag stands for. Nothing where that is in doubt.
    fn default_tag(&self, templates: &[&str]) -> Option<&str> {
        let shared = [
            "global.image.tag",
            "global.imageTag",
            "global.tag",
            "tag",
            "version",
        ];
        if self.first_text(".Values", &shared).is_some() {
            return None;
        }
        let is_used_for_images = |field: &str| {
            let mut lines = templates.iter().flat_map(|text| text.lines());
            lines.any(|line| {
                line.contains(field)
                    && (line.contains("mage") || line.contains("tag"))
                    && !line.contains("app.kubernetes.io/version")
            })
        };
        let mut fields = [".Chart.AppVersion", ".Chart.Version"].into_iter();
        self.text(fields.find(|field| is_used_for_images(field))?)
    }

    fn is_enabled(&self, path: &str) -> bool {
        let parents = path.match_indices('.').map(|(end, _)| &path[..end]);
        let is_off = |parent: &str| {
            ["enabled", "enable", "create"].iter().any(|switch| {
                let switch = self.0.get(&format!("{parent}.{switch}"));
                switch.is_some_and(|switch| !switch.is_true)
            })
        };
        !parents.chain([path]).any(is_off)
    }

    fn text(&self, path: &str) -> Option<&str> {
        let text = self.0.get(path)?.text.as_str();
        (!text.is_empty()).then_some(text)
    }

    fn first_text(&self, parent: &str, keys: &[&str]) -> Option<&str> {
        keys.iter()
            .find_map(|key| self.text(&format!("{parent}.{key}")))
    }
}
