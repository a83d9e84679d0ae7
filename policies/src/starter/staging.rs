//! The image promoter's project, whose name need not be that in the images' path.

use std::{cmp::Reverse, collections::BTreeMap, sync::LazyLock};

use regex::Regex;

use super::{
    shell::regex,
    tree::{Tree, file_name, has_extension},
};
use crate::ImageReference;

/// Older projects have a registry of their own, and newer ones a folder in a shared one.
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| regex(r"k8s-staging-(?:images/)?([a-z0-9][a-z0-9-]*)(?:/([\w.-]+))?"));
static STAGING_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"^\s*(?:export +)?\w*(?:STAGING|REGISTRY|PROJECT)\w*\s*[:?]*="));
/// Build files name these for the tools that they run.
const SHARED: [&str; 4] = ["images", "test-infra", "build-image", "releng"];

/// The projects that the build files name, the likeliest for `image` first.
pub(super) fn named(tree: &Tree, image: &ImageReference) -> Vec<String> {
    let mut scores = BTreeMap::new();
    let texts = tree
        .paths()
        .filter(|path| is_build_file(path))
        .filter_map(|path| tree.text(path));
    for line in texts.flat_map(str::lines) {
        let code = line.split('#').next().unwrap_or_default();
        for found in MENTION.captures_iter(code) {
            let project = &found[1];
            let named_image = found.get(2).map(|name| name.as_str());
            let signs = [
                named_image == Some(file_name(image.repository())),
                STAGING_VARIABLE.is_match(code),
                project == usual(image),
            ];
            // Another project's image, such as a linter's, says nothing about this one.
            if SHARED.contains(&project) || (named_image.is_some() && !signs.contains(&true)) {
                continue;
            }
            let score = signs.iter().filter(|sign| **sign).count();
            let best = scores.entry(project.to_owned()).or_insert(0);
            *best = score.max(*best);
        }
    }
    let mut projects: Vec<_> = scores.into_iter().collect();
    projects.sort_by_key(|(_, score)| Reverse(*score));
    projects.into_iter().map(|(project, _)| project).collect()
}

/// The name that most projects have.
pub(super) fn usual(image: &ImageReference) -> &str {
    image.repository().split('/').next().unwrap_or_default()
}

fn is_build_file(path: &str) -> bool {
    let is_usual = path.starts_with("Makefile") || path == "cloudbuild.yaml";
    !path.contains('/') && (is_usual || has_extension(path, &["mk"]))
}
