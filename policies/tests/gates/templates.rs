//! Cluster templates beside the release's own CRDs.

use crate::release::{COMPONENTS, Release, TEMPLATE};

fn with(version: &str, rest: &str) -> Release {
    let text = format!(
        "apiVersion: infrastructure.cluster.x-k8s.io/{version}\nkind: PondCluster\n\
         metadata:\n  name: ${{CLUSTER_NAME}}\n{rest}\n"
    );
    let fields = "properties:\n          size: {type: integer, minimum: 1}\n          \
                  tags: {type: object, additionalProperties: {type: string}}\n          \
                  extra: {type: object, x-kubernetes-preserve-unknown-fields: true}";
    Release::good()
        .edit(COMPONENTS, "properties:", fields)
        .file(TEMPLATE, &text)
}

#[test]
fn a_template_must_use_a_version_that_is_served() {
    let error = ["error templates.version-unserved"];
    with("v1alpha1", "").finds(&[]);
    with("${POND_API}", "").finds(&[]);
    with("v1alpha4", "").finds(&error);
    with("v1alpha1", "")
        .edit(
            COMPONENTS,
            "v1alpha1, served: true",
            "v1alpha1, served: false",
        )
        .finds(&error);
    with("v1alpha4", "")
        .edit(TEMPLATE, "PondCluster", "LakeCluster")
        .finds(&[]);
}

#[test]
fn fields_and_values_are_held_to_the_schema() {
    with("v1beta1", "size: ${SIZE}\ntags: {a: b}\nextra: {any: [1]}").finds(&[]);
    let misspelt = with("v1beta1", "sise: 1");
    misspelt.finds(&["warning templates.field-unknown"]);
    assert_eq!(misspelt.finding("templates.field-unknown").line, Some(5));
    for value in ["size: ${SIZE:=0}", "size: many", "tags: [a]"] {
        with("v1beta1", value).finds(&["warning templates.value-invalid"]);
    }
}

#[test]
fn only_a_provider_of_clusters_needs_a_template() {
    let release = Release::good().without(TEMPLATE);
    release.finds(&["warning templates.none"]);
    release
        .edit(COMPONENTS, "PondCluster", "PondMachine")
        .edit(COMPONENTS, "pondclusters", "pondmachines")
        .finds(&[]);
}
