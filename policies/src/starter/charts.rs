//! Where a project's Helm charts may be. Only a registry can say whether they are.

use std::collections::BTreeSet;

use super::tree::{Tree, file_name};
use crate::{Facts, ImageReference};

/// Each name is looked up in each registry, with and without the `v`.
const MOST_NAMES: usize = 8;
const MOST_REGISTRIES: usize = 4;

/// The charts among the release's files and in the tree, those named after `project` first.
pub(super) fn names(tree: &Tree, release: Option<&Facts>, project: &str) -> Vec<String> {
    let mut names = Vec::new();
    if let Some(Facts { tag, files, .. }) = release {
        for end in [tag.fill("-{version}.tgz"), tag.fill("-{tag}.tgz")] {
            let packaged = files
                .0
                .iter()
                .filter_map(|file| file.name.strip_suffix(&end));
            names.extend(packaged.map(String::from));
        }
    }
    let mut folders: Vec<_> = tree
        .paths()
        .filter_map(|path| path.strip_suffix("/Chart.yaml"))
        .collect();
    folders.sort_by_key(|folder| (!file_name(folder).starts_with(project), folder.len()));
    for folder in folders.into_iter().take(MOST_NAMES) {
        let chart = tree.yaml(&format!("{folder}/Chart.yaml"));
        names.extend(chart.and_then(|chart| chart.text_at("name").map(String::from)));
    }
    first_distinct(names, MOST_NAMES)
}

/// The registries that the release's commands name, and the usual places beside its images.
pub(super) fn registries(named: &[String], images: &[ImageReference]) -> Vec<String> {
    let mut registries = named.to_vec();
    for image in images {
        if let Some((parent, _)) = image.name().rsplit_once('/') {
            registries.push(format!("{parent}/charts"));
            registries.push(format!("{}/charts", image.name()));
        }
    }
    first_distinct(registries, MOST_REGISTRIES)
}

/// Whether users could pull from there: it is spelled out, and neither local nor for staging.
pub(super) fn is_public(registry: &str) -> bool {
    let host = registry.split('/').next().unwrap_or_default();
    let is_domain = host
        .rsplit_once('.')
        .is_some_and(|(_, end)| end.chars().all(|c| c.is_ascii_alphabetic()));
    is_domain
        && !registry.contains("staging")
        && format!("{registry}/chart")
            .parse::<ImageReference>()
            .is_ok()
}

fn first_distinct(mut names: Vec<String>, most: usize) -> Vec<String> {
    let mut seen = BTreeSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names.truncate(most);
    names
}
