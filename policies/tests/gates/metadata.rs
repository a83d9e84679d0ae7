use crate::release::{COMPONENTS, COMPONENTS_TEXT, METADATA, METADATA_TEXT, Release};

/// The good release as `tag`, listing these minors of major 1.
fn listing(tag: &str, minors: &[u64]) -> Release {
    let series: Vec<_> = minors
        .iter()
        .map(|minor| format!("{{major: 1, minor: {minor}, contract: v1beta2}}"))
        .collect();
    let header = "apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3\nkind: Metadata";
    Release::at(tag).file(
        METADATA,
        &format!("{header}\nreleaseSeries: [{}]", series.join(", ")),
    )
}

#[test]
fn decodes_as_clusterctl_does() {
    let edited = |from, to| Release::good().edit(METADATA, from, to);
    edited("minor: 2,", "minor: 2, note: new,").finds(&[]);
    edited("minor: 2", "minor: '2'").finds(&["error metadata.invalid"]);
    edited("minor: 2", "minor: 4294967298").finds(&["error metadata.invalid"]);
    edited("v1alpha3", "v1beta1").finds(&["error metadata.api-version"]);
    edited("kind: Metadata", "kind: metadata").finds(&["error metadata.kind-wrong"]);
    edited("releaseSeries", "releaseseries").finds(&["error metadata.series-missing"]);
    Release::at("v0.2.0")
        .edit(METADATA, "major: 1, ", "")
        .finds(&[]);
}

#[test]
fn the_first_of_two_entries_counts() {
    let release = Release::good().edit(
        METADATA,
        "minor: 1, contract: v1beta2",
        "minor: 2, contract: v1alpha4",
    );
    release.finds(&[
        "error metadata.contract-unsupported",
        "warning metadata.series-duplicate",
    ]);
}

#[test]
fn the_highest_version_lists_every_series_from_the_previous_stable_one() {
    let tags = ["v1.0.0", "v1.1.0", "v1.2.0-alpha.0"];
    listing("v1.3.0", &[1, 2, 3]).hosted(&tags).finds(&[]);
    listing("v1.3.0", &[2, 3])
        .hosted(&tags)
        .finds(&["error metadata.upgrade-series-missing"]);
    listing("v1.3.0-rc.0", &[1, 3])
        .hosted(&tags)
        .finds(&["error metadata.upgrade-series-missing"]);
    listing("v1.1.1", &[1]).hosted(&tags).finds(&[]);
}

#[test]
fn a_newly_dropped_series_is_a_warning() {
    listing("v1.3.0", &[2, 3])
        .after(listing("v1.2.0", &[1, 2]))
        .finds(&["warning metadata.series-dropped"]);
    listing("v1.3.0", &[3])
        .after(listing("v1.2.0", &[2]))
        .finds(&["error metadata.upgrade-series-missing"]);
}

#[test]
fn a_future_series_is_an_error_where_latest_would_read_it() {
    listing("v1.2.0", &[2, 3])
        .hosted(&[])
        .finds(&["error metadata.series-future"]);
    listing("v1.2.1", &[2, 3])
        .hosted(&["v1.3.0-rc.0"])
        .finds(&["error metadata.series-future"]);
    listing("v1.2.1", &[2, 3]).hosted(&["v1.3.0"]).finds(&[]);
    listing("v1.2.0-rc.0", &[1, 2, 3])
        .hosted(&["v1.1.0"])
        .finds(&["warning metadata.series-future"]);
    listing("v1.2.0", &[2, 3]).finds(&["warning metadata.series-future"]);
}

#[test]
fn a_broken_file_still_marks_a_provider() {
    let release = Release::good()
        .without(COMPONENTS)
        .file("pond-components.yaml", COMPONENTS_TEXT);
    release
        .clone()
        .edit(METADATA, "minor: 2", "minor: '2'")
        .finds(&["error metadata.invalid"]);
    release
        .edit(METADATA, "releaseSeries", "releaseseries")
        .finds(&["error metadata.series-missing"]);
    Release::empty("v1.2.0")
        .file(METADATA, "name: [a, charm]")
        .finds(&[]);
}

#[test]
fn only_the_first_document_is_read() {
    let with = |rest| Release::good().file(METADATA, &format!("{METADATA_TEXT}{rest}"));
    with("---\nbroken: [\n").finds(&[]);
    with("metadata: pond\n").finds(&["error metadata.invalid"]);
}
