//! What is promoted with a version.

use std::{collections::BTreeSet, fmt::Write};

use undraft_policies::{
    Digest, Policy, Tag,
    promotion::{ImageList, Route, Set},
};

fn route() -> Route {
    Route {
        staging: "gcr.io/k8s-staging-pond".into(),
        production: "registry.k8s.io/pond".into(),
    }
}

/// An `images.yaml` of these `name:tag`.
fn list(entries: &str) -> ImageList {
    let mut text = String::new();
    for entry in entries.split_whitespace() {
        let (name, tag) = entry.split_once(':').unwrap();
        let digest = Digest::of(entry.as_bytes());
        writeln!(text, "- name: {name}\n  dmap:\n    {digest}: ['{tag}']").unwrap();
    }
    ImageList::parse(&text).unwrap()
}

fn members(policy: &str, entries: &str, tag: &str) -> String {
    let policy = Policy::parse(policy).unwrap();
    let set = Set::of(
        &policy,
        &route(),
        &list(entries),
        &tag.parse().unwrap(),
        &[],
    );
    let members = set.members.iter();
    let names: Vec<_> = members
        .map(|image| format!("{}:{}", image.name, image.tag))
        .collect();
    names.join(" ")
}

#[test]
fn it_follows_the_version_before_in_its_own_series() {
    let history = "a:v1.0.0 a-amd64:v1.0.0 a:v1.0.1 old:v1.0.1 a:v1.1.0 new:v1.1.0";
    assert_eq!(members("", history, "v1.0.2"), "a:v1.0.2 old:v1.0.2");
    assert_eq!(members("", history, "v1.1.1"), "a:v1.1.1 new:v1.1.1");
    assert_eq!(members("", history, "v0.9.0"), "");
}

#[test]
fn a_stable_version_has_what_its_candidate_or_its_predecessor_had() {
    let history = "a:v1.0.0 b:v1.0.0 a:v1.1.0-rc.0 c:v1.1.0-rc.0";
    assert_eq!(members("", history, "v1.1.0"), "a:v1.1.0 b:v1.1.0 c:v1.1.0");
    assert_eq!(
        members("", history, "v1.1.0-rc.1"),
        "a:v1.1.0-rc.1 c:v1.1.0-rc.1"
    );
}

#[test]
fn each_tag_keeps_its_form() {
    let history = "charts/a:1.0.0 a:v1.0.0 a:v1.0.0-minimal a:v1.0 a:v1.0.0-k8s.v1.30.0";
    assert_eq!(
        members("", history, "v1.1.0"),
        "a:v1.1.0 a:v1.1.0-minimal charts/a:1.1.0"
    );
}

#[test]
fn the_policy_adds_to_it_and_tells_whose_versions_count() {
    let policy = "images: [{name: registry.k8s.io/pond/a}, {name: ghcr.io/pond/elsewhere}]\n\
                  charts: [{name: oci://registry.k8s.io/pond/charts/a}]";
    let history = "a:v1.0.0 b:v1.0.0 neighbour:v1.0.7";
    assert_eq!(
        members(policy, history, "v1.1.0"),
        "a:v1.1.0 b:v1.1.0 charts/a:1.1.0"
    );
}

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn it_gives_what_real_projects_promoted() {
        let mut versions = 0;
        let mut differing = BTreeSet::new();
        for folder in crate::corpus("promoter").read_dir().unwrap() {
            let folder = folder.unwrap().path();
            let project = folder.file_name().unwrap().to_str().unwrap();
            let text = std::fs::read_to_string(folder.join("images.yaml")).unwrap();
            let list = ImageList::parse(&text).unwrap();
            let entries = list.entries();
            let tags = entries.iter().filter_map(|(_, tag, _)| tag.parse().ok());
            for tag in tags.collect::<BTreeSet<Tag>>() {
                let set = Set::of(&Policy::default(), &route(), &list, &tag, &[]);
                if !set.has_precedent {
                    continue;
                }
                let promoted = entries.iter().filter(|entry| entry.1 == tag.to_string());
                let promoted: BTreeSet<_> = promoted.map(|(name, ..)| name).collect();
                versions += 1;
                if promoted != set.members.iter().map(|image| &image.name).collect() {
                    differing.insert(format!("{project} {tag}"));
                }
            }
        }
        // The others added or dropped an image.
        assert!(versions > 400 && differing.len() <= 11, "{differing:?}");
    }
}
