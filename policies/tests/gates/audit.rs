use std::{collections::BTreeSet, sync::Arc};

use undraft_policies::{
    Fact, Policy, Tag, Verdict,
    audit::{Audit, Versions, configured_providers},
    facts::Content,
};

use crate::release::{COMPONENTS, IMAGE, METADATA, METADATA_TEXT, Release};

const HEADER: &str =
    "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata\nreleaseSeries:\n";

fn tags(list: &str) -> BTreeSet<Tag> {
    list.split_whitespace()
        .map(|tag| tag.parse().unwrap())
        .collect()
}

/// Every tag is in git and on the proxy.
fn versions(published: &str, unreleased: &str) -> Versions {
    let mut versions = Versions::new(
        "frogs/pond".parse().unwrap(),
        "2026-01-04T12:00:00Z".parse().unwrap(),
    );
    versions.published = tags(published);
    versions.flagged = versions
        .published
        .iter()
        .filter(|tag| tag.is_prerelease())
        .cloned()
        .collect();
    versions.tags = tags(&format!("{published} {unreleased}"));
    versions.proxy = Fact::Present(versions.tags.clone());
    versions
}

/// Every release's metadata lists these series of v1, each as its minor number and contract.
fn audit(mut versions: Versions, series: &[(u64, &str)]) -> Audit {
    let lines = series
        .iter()
        .map(|(minor, contract)| format!("- {{major: 1, minor: {minor}, contract: {contract}}}\n"));
    let text = lines.fold(HEADER.to_owned(), |text, line| text + &line);
    let policy = Policy::parse("preset: cluster-api").unwrap();
    while let Some(tag) = versions.metadata_wanted(&policy) {
        versions.metadata.insert(
            tag,
            Fact::Present(Arc::new(Content::parse("metadata.yaml", text.as_bytes()))),
        );
    }
    versions.audit(&policy)
}

/// For `init` on v1.6, v1.7 and v1.11, `upgrade` and the operator: the version, or the first word of why not.
fn table(audit: &Audit) -> String {
    let short = |text: String| {
        text.trim_start_matches("gets ")
            .split([':', ' '])
            .next()
            .unwrap()
            .to_owned()
    };
    audit
        .consumers
        .iter()
        .map(|each| short(each.outcome.to_string()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn codes(audit: &Audit) -> Vec<&str> {
    audit
        .all_findings()
        .map(|(_, finding)| finding.code.as_str())
        .collect()
}

const OLD: &[(u64, &str)] = &[(1, "v1beta1"), (2, "v1beta1")];

#[test]
fn a_stranded_tag_breaks_old_clients_and_every_upgrade() {
    let mut versions = versions("v1.1.0 v1.2.0", "v1.2.1 v1.1.1");
    versions.dates = versions
        .dates_wanted()
        .into_iter()
        .map(|tag| (tag, "2026-01-01T09:00:00Z".parse().unwrap()))
        .collect();
    let audit = audit(versions, OLD);
    assert_eq!(table(&audit), "fails v1.2.0 v1.2.0 fails v1.2.0");
    assert_eq!(
        codes(&audit),
        ["audit.tag-stranded", "audit.tag-unreleased"]
    );
    assert!(
        audit.findings[0]
            .message
            .starts_with("`v1.2.1` was tagged 3 days ago")
    );
    assert_eq!((audit.verdict, audit.decay().len()), (Verdict::Fail, 1));
}

#[test]
fn newer_clients_skip_four_tags_and_not_five() {
    let four = "v1.2.1 v1.2.2 v1.2.3 v1.2.4";
    assert_eq!(
        table(&audit(versions("v1.2.0", four), OLD)),
        "fails v1.2.0 v1.2.0 fails v1.2.0"
    );
    assert_eq!(
        table(&audit(versions("v1.2.0", &format!("{four} v1.2.5")), OLD)),
        "fails fails fails fails fails"
    );
}

#[test]
fn a_prerelease_matters_only_to_upgrades() {
    let stranded = audit(versions("v1.2.0", "v1.3.0-alpha.0"), OLD);
    assert_eq!(table(&stranded), "v1.2.0 v1.2.0 v1.2.0 fails v1.2.0");
    assert!(
        stranded.findings[0]
            .hint
            .contains("`v1.3.0-alpha.1` or higher")
    );
    let unlisted = audit(versions("v1.2.0 v1.3.0-alpha.0", ""), OLD);
    assert_eq!(
        unlisted.consumers[3].outcome.to_string(),
        "fails: `metadata.yaml` of `v1.3.0-alpha.0` lacks the series 1.3"
    );
}

#[test]
fn each_client_goes_to_the_series_of_its_own_contract() {
    let mixed = &[(1, "v1beta1"), (2, "v1beta2")];
    assert_eq!(
        table(&audit(versions("v1.1.3 v1.2.0", ""), mixed)),
        "v1.1.3 v1.1.3 v1.2.0 v1.2.0 v1.2.0"
    );
    assert_eq!(
        table(&audit(versions("v1.1.3 v1.2.0", "v1.1.4"), mixed)),
        "fails v1.1.3 v1.2.0 v1.2.0 v1.2.0"
    );
    let modern = audit(versions("v1.2.0", ""), &[(2, "v1beta2")]);
    assert_eq!(
        (table(&modern).as_str(), modern.verdict),
        ("not not v1.2.0 v1.2.0 v1.2.0", Verdict::Pass)
    );
    let future = audit(versions("v1.2.0", ""), &[(2, "v1beta1"), (3, "v1beta2")]);
    assert_eq!(
        (table(&future).as_str(), codes(&future)),
        ("v1.2.0 v1.2.0 fails fails fails", vec!["audit.metadata"])
    );
}

#[test]
fn a_release_without_metadata_is_not_skipped() {
    let mut versions = versions("v1.2.0 v1.2.1", "");
    versions
        .metadata
        .insert("v1.2.1".parse().unwrap(), Fact::Absent);
    assert_eq!(
        table(&audit(versions, OLD)),
        "fails fails fails fails fails"
    );
}

#[test]
fn a_burnt_version_needs_a_higher_one() {
    let mut versions = versions("v1.2.0", "v1.2.1 v1.1.9");
    versions.tags = tags("v1.2.0");
    let audit = audit(versions, OLD);
    assert_eq!(codes(&audit), ["audit.version-burnt", "audit.version-lost"]);
    assert!(
        audit.findings[0]
            .hint
            .starts_with("Release `v1.2.2` or higher")
    );
}

#[test]
fn without_a_proxy_the_releases_count_and_with_a_silent_one_nothing_does() {
    let with = |proxy| {
        audit(
            Versions {
                proxy,
                ..versions("v1.2.0", "v1.2.1")
            },
            OLD,
        )
    };
    assert_eq!(
        table(&with(Fact::Absent)),
        "v1.2.0 v1.2.0 v1.2.0 v1.2.0 v1.2.0"
    );
    let silent = with(Fact::Unknown("timed out".into()));
    assert_eq!(table(&silent), "unknown unknown unknown unknown unknown");
    assert!(silent.verdict == Verdict::Wait && silent.may_hide_decay());
}

#[test]
fn wrong_flags_are_warnings() {
    let mut versions = versions("v1.1.0 v1.2.0-rc.0 v1.2.0", "");
    versions.flagged = tags("v1.2.0");
    versions.latest = Some("v1.1.0".into());
    let audit = audit(versions, OLD);
    assert_eq!(
        codes(&audit),
        [
            "audit.latest-wrong",
            "audit.prerelease-flag",
            "audit.prerelease-flag"
        ]
    );
    assert_eq!(audit.verdict, Verdict::Pass);
}

#[test]
fn a_version_that_the_proxy_calls_incompatible_breaks_upgrades_although_it_is_released() {
    let mut versions = versions("v1.1.0 v1.2.0 v2.0.0", "");
    versions.set_proxy_list("v1.1.0\nv1.2.0\nv2.0.0+incompatible\n");
    let audit = audit(versions, OLD);
    assert_eq!(table(&audit), "fails v1.2.0 v1.2.0 fails v1.2.0");
    assert_eq!(codes(&audit), ["audit.version-incompatible"]);
}

#[test]
fn an_upgrade_passes_over_a_series_with_an_unknown_contract() {
    let series = [(1, "v1beta2"), (2, "v1beta2"), (3, "v1beta3")];
    let audit = audit(versions("v1.1.0 v1.2.0 v1.3.0", ""), &series);
    assert_eq!(audit.consumers[3].outcome.to_string(), "gets v1.2.0");
}

#[test]
fn a_refused_upgrade_fails_only_those_who_upgrade() {
    let mut versions = versions("v1.1.0 v1.2.0", "");
    let previous = Release::at("v1.1.0").edit(COMPONENTS, "Namespaced", "Cluster");
    let facts = Release::good().after(previous).facts;
    versions.examined.insert(facts.tag.clone(), Ok(facts));
    assert_eq!(
        table(&audit(versions, OLD)),
        "v1.2.0 v1.2.0 v1.2.0 fails v1.2.0"
    );
}

#[test]
fn a_withdrawn_image_is_an_error_and_not_a_wait() {
    let mut versions = versions("v1.2.0", "");
    versions.examined.insert(
        "v1.2.0".parse().unwrap(),
        Ok(Release::good().registry(&[(IMAGE, Fact::Absent)]).facts),
    );
    let audit = audit(versions, OLD);
    assert_eq!(
        (codes(&audit), audit.decay().len()),
        (vec!["images.missing"], 1)
    );
    assert_eq!(
        (table(&audit).as_str(), audit.releases[0].verdict),
        ("fails fails fails fails fails", Verdict::Fail)
    );
    assert_eq!(
        serde_json::from_str::<Audit>(&serde_json::to_string(&audit).unwrap()).unwrap(),
        audit
    );
}

#[test]
fn the_newest_release_of_three_series_is_examined() {
    let versions = versions(
        "v1.0.0 v1.1.0 v1.1.1 v1.2.0 v1.2.1-rc.0 v1.3.0-rc.0",
        "v1.4.0",
    );
    assert!(
        versions
            .recent(&Policy::default())
            .iter()
            .rev()
            .eq(&tags("v1.1.1 v1.2.0 v1.3.0-rc.0"))
    );
}

#[test]
fn a_clusterctl_config_is_read_or_refused_at_its_line() {
    let read = |url: &str| {
        configured_providers(&format!(
            "\u{feff}A: b\r\nProviders:\r\n- name: pond\r\n  URL: {url}\r\n"
        ))
    };
    assert_eq!(
        read("https://github.com/frogs/pond/releases/latest/x.yaml").unwrap()[0].repository,
        "frogs/pond".parse().ok()
    );
    assert_eq!(
        read("/home/frog/pond/v1.2.0/x.yaml").unwrap()[0].repository,
        None
    );
    assert!(
        read("https://github.com/frogs/pond/releases/download/v1/x.yaml")
            .unwrap_err()
            .starts_with("line 3: ")
    );
    assert!(
        configured_providers("providers: pond")
            .unwrap_err()
            .contains("must be a list")
    );
}

#[test]
fn broken_components_fail_the_consumers_that_mind() {
    let with = |from, to, policy: &str| {
        let mut versions = versions("v1.2.0", "");
        versions.examined.insert(
            "v1.2.0".parse().unwrap(),
            Ok(Release::good().edit(COMPONENTS, from, to).facts),
        );
        let metadata = Arc::new(Content::parse(METADATA, METADATA_TEXT.as_bytes()));
        versions
            .metadata
            .insert("v1.2.0".parse().unwrap(), Fact::Present(metadata));
        table(&versions.audit(&Policy::parse(policy).unwrap()))
    };
    assert_eq!(
        with("replicas: 1", "replicas: '1'", ""),
        "not not fails fails fails"
    );
    assert_eq!(
        with("pondclusters", "ponds", ""),
        "not not fails v1.2.0 v1.2.0"
    );
    let strict = "findings: {components.no-manager: error}";
    assert_eq!(
        with("name: manager", "name: main", strict),
        "not not v1.2.0 v1.2.0 v1.2.0"
    );
}

#[test]
fn a_tag_is_not_called_harmless_while_the_releases_are_unread() {
    let mut versions = versions("v1.2.0", "v1.2.1");
    versions
        .dates
        .insert("v1.2.1".parse().unwrap(), versions.now);
    versions
        .examined
        .insert("v1.2.0".parse().unwrap(), Err("timed out".into()));
    assert!(
        versions.audit(&Policy::default()).findings[0]
            .message
            .ends_with("is not known.")
    );
}
