use proptest::prelude::*;
use undraft_policies::promotion::{ImageList, Route};
use undraft_workflows::promotion::change::{self, Addition, ChangeError};

/// In these tests `<a>` stands for the quoted digest `sha256:aaa…`.
fn expand(text: &str) -> String {
    "abcdef".chars().fold(text.to_owned(), |text, digit| {
        text.replace(&format!("<{digit}>"), &format!("\"{}\"", digest(digit)))
    })
}

fn digest(digit: char) -> String {
    format!("sha256:{}", digit.to_string().repeat(64))
}

fn addition(image: &str, tag: &str, digit: char) -> Addition {
    Addition {
        image: image.into(),
        tag: tag.into(),
        digest: digest(digit).parse().unwrap(),
    }
}

#[track_caller]
fn check(before: &str, additions: &[Addition], after: &str) {
    let changed = change::apply(&expand(before), additions).unwrap();
    assert_eq!(changed, expand(after));
    assert_eq!(
        change::apply(&changed, additions).unwrap(),
        changed,
        "a second run changes nothing"
    );
}

#[test]
fn it_keeps_to_the_files_own_order() {
    let new = [addition("one", "v0.11.0", 'f')];
    check(
        "- name: one\n  dmap:\n    <a>: [\"v0.1.0\"]\n    <b>: [\"v0.10.0\"]\n    <c>: [\"v0.2.0\"]\n",
        &new,
        "- name: one\n  dmap:\n    <a>: [\"v0.1.0\"]\n    <b>: [\"v0.10.0\"]\n    <f>: [\"v0.11.0\"]\n    <c>: [\"v0.2.0\"]\n",
    );
    check(
        "- name: one\n  dmap:\n    <a>: [\"v0.2.0\"]\n    <b>: [\"v0.10.0\"]\n",
        &new,
        "- name: one\n  dmap:\n    <a>: [\"v0.2.0\"]\n    <b>: [\"v0.10.0\"]\n    <f>: [\"v0.11.0\"]\n",
    );
}

#[test]
fn it_keeps_the_newest_first_where_the_file_does() {
    check(
        "- name: one\n  dmap:\n    <a>: [\"0.10.0\"]\n    <b>: [\"0.9.0\"]\n    <c>: [\"0.8.0\"]\n",
        &[
            addition("one", "0.11.0", 'f'),
            addition("one", "0.9.1", 'e'),
        ],
        "- name: one\n  dmap:\n    <f>: [\"0.11.0\"]\n    <a>: [\"0.10.0\"]\n    <e>: [\"0.9.1\"]\n    \
         <b>: [\"0.9.0\"]\n    <c>: [\"0.8.0\"]\n",
    );
}

#[test]
fn it_keeps_every_other_byte() {
    check(
        "\u{feff}# Keep me\r\n---\r\n  - dmap:  # and me\r\n        <a>: ['v1.0.0']\r\n\r\n    name: one",
        &[addition("one", "v1.1.0", 'f')],
        "\u{feff}# Keep me\r\n---\r\n  - dmap:  # and me\r\n        <a>: ['v1.0.0']\r\n        <f>: [\"v1.1.0\"]\r\n\r\n    name: one",
    );
    check(
        "- name: one\n  dmap:\n    <a>: [\"v1.0.0\"]",
        &[addition("one", "v1.1.0", 'f')],
        "- name: one\n  dmap:\n    <a>: [\"v1.0.0\"]\n    <f>: [\"v1.1.0\"]\n",
    );
}

#[test]
fn it_adds_several_versions_and_new_images() {
    check(
        "- name: a\n  dmap:\n    <a>: [\"v1.0.0\"]\n# About c\n- name: c\n  dmap:\n",
        &[
            addition("a", "v1.1.0", 'b'),
            addition("a", "v1.0.1", 'c'),
            addition("b", "v1.1.0", 'd'),
            addition("c", "v1.1.0", 'e'),
        ],
        "- name: a\n  dmap:\n    <a>: [\"v1.0.0\"]\n    <c>: [\"v1.0.1\"]\n    <b>: [\"v1.1.0\"]\n\
         - name: b\n  dmap:\n    <d>: [\"v1.1.0\"]\n# About c\n- name: c\n  dmap:\n    <e>: [\"v1.1.0\"]\n",
    );
}

#[test]
fn it_fills_an_empty_file() {
    let entry = "- name: one\n  dmap:\n    <f>: [\"v1.0.0\"]\n";
    for (before, kept) in [
        ("", ""),
        ("# No images yet\n", "# No images yet\n"),
        ("[]\n", ""),
        ("- name: one\n  dmap: {}\n", ""),
    ] {
        check(
            before,
            &[addition("one", "v1.0.0", 'f')],
            &[kept, entry].concat(),
        );
    }
}

#[test]
fn a_digest_that_is_there_gains_the_tag() {
    let new = [addition("one", "v1.0.0", 'a')];
    check(
        "- name: one\n  dmap:\n    <a>: [\"v1.0.0-rc.0\"] # [old]\n",
        &new,
        "- name: one\n  dmap:\n    <a>: [\"v1.0.0-rc.0\",\"v1.0.0\"] # [old]\n",
    );
    check(
        "- name: one\n  dmap:\n    <a>:\n    - v1.0.0-rc.0\n",
        &new,
        "- name: one\n  dmap:\n    <a>:\n    - v1.0.0-rc.0\n    - \"v1.0.0\"\n",
    );
}

#[test]
fn it_refuses_to_move_a_tag_or_to_guess_at_a_layout() {
    let new = [addition("one", "v1.0.0", 'b')];
    let apply = |text| change::apply(&expand(text), &new);
    assert!(matches!(
        apply("- name: one\n  dmap:\n    <a>: [\"v1.0.0\"]\n"),
        Err(ChangeError::Spent { .. })
    ));
    assert!(matches!(
        apply("- {name: one, dmap: {<a>: [v0.9.0]}}\n"),
        Err(ChangeError::Layout(_))
    ));
    assert!(matches!(
        apply("name: one"),
        Err(ChangeError::Unreadable(_))
    ));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn whatever_the_file_it_promotes_exactly_what_was_asked_or_refuses(
        parts in prop::collection::vec(prop::sample::select(&[
            "- name: one\n", "- name: two\n", "  dmap:\n", "  dmap: {}\n", "    <a>: [\"v1\"]\n", "    <b>:\n", "    - v2\n",
            "    <f>: []\n", "# é\n", "[]\n", "-\n", "\r\n", "---\n", "[", "é",
        ][..]), 0..8),
    ) {
        let (text, new) = (expand(&parts.concat()), addition("one", "v3", 'f'));
        Route::parse(&text).ok();
        if let Ok(after) = change::apply(&text, std::slice::from_ref(&new)) {
            let mut expected = ImageList::parse(&text).unwrap().entries();
            expected.insert((new.image, new.tag, new.digest));
            prop_assert_eq!(ImageList::parse(&after).unwrap().entries(), expected);
        }
    }
}

mod corpus {
    use super::*;

    #[test]
    #[ignore = "needs the corpus"]
    fn each_real_file_gains_one_line_for_each_image_after_the_version_before() {
        let folders: Vec<_> = crate::corpus("promoter")
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        assert_eq!(folders.len(), 9);
        for folder in folders {
            let before = std::fs::read_to_string(folder.join("images.yaml")).unwrap();
            let list = ImageList::parse(&before).unwrap();
            let highest = list
                .entries()
                .into_iter()
                .filter_map(|(_, tag, _)| tag.parse::<undraft_policies::Tag>().ok())
                .max()
                .unwrap();
            let (major, minor) = highest.series();
            let tag = format!("v{major}.{minor}.{}", highest.version().patch + 1);
            let current = list
                .images
                .iter()
                .filter(|image| list.digest(&image.name, &highest.to_string()).is_some());
            let additions: Vec<_> = current
                .map(|image| addition(&image.name, &tag, 'f'))
                .collect();

            let after = change::apply(&before, &additions).unwrap();
            let line = expand(&format!("    <f>: [\"{tag}\"]\n"));
            assert_eq!(
                (after.matches(&line).count(), after.replace(&line, "")),
                (additions.len(), before),
                "{folder:?}"
            );
            for earlier in after.split(&line).take(additions.len()) {
                assert!(
                    earlier
                        .lines()
                        .last()
                        .unwrap()
                        .contains(&format!("\"v{major}.{minor}.")),
                    "{folder:?}"
                );
            }
        }
    }

    #[test]
    #[ignore = "needs the corpus"]
    fn the_production_path_comes_from_the_manifest() {
        let route = |project| {
            Route::parse(
                &std::fs::read_to_string(
                    crate::corpus("promoter")
                        .join(project)
                        .join("promoter-manifest.yaml"),
                )
                .unwrap(),
            )
            .unwrap()
        };
        let vsphere = route("capi-vsphere");
        assert_eq!(
            [vsphere.staging, vsphere.production],
            [
                "gcr.io/k8s-staging-capi-vsphere",
                "registry.k8s.io/cluster-api-vsphere"
            ]
        );
        for project in [
            "capi-cloudstack",
            "capi-ipam-ic",
            "capi-openstack",
            "capi-operator",
            "cluster-api",
            "cluster-api-aws",
            "cluster-api-azure",
            "cluster-api-helm",
        ] {
            assert_eq!(
                route(project).production,
                format!("registry.k8s.io/{project}")
            );
        }
    }
}
