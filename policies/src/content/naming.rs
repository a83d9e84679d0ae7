//! The forms that Kubernetes demands of names and labels.

use super::{
    Flaw, FlawKind,
    object::{Object, containers},
    variables::has_stand_in,
};
use crate::{prose::quoted, yaml::Node};

/// The characters that a name may have, besides letters and digits, and its length.
struct Form {
    inner: &'static str,
    has_capitals: bool,
    longest: usize,
}

const DNS_LABEL: Form = Form {
    inner: "-",
    has_capitals: false,
    longest: 63,
};
const DNS_SUBDOMAIN: Form = Form {
    inner: "-.",
    has_capitals: false,
    longest: 253,
};
const LABEL: Form = Form {
    inner: "-_.",
    has_capitals: true,
    longest: 63,
};

impl Form {
    /// What is wrong with `text`, as the end of a sentence.
    fn fault(&self, text: &str) -> Option<String> {
        if has_stand_in(text) {
            return None;
        }
        let is_allowed = |c: char| {
            c.is_ascii_lowercase()
                || c.is_ascii_digit()
                || self.inner.contains(c)
                || (self.has_capitals && c.is_ascii_uppercase())
        };
        let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
        if let Some(character) = text.chars().find(|c| !is_allowed(*c)) {
            Some(format!("may not contain {}", quoted(character)))
        } else if text.len() > self.longest {
            Some(format!("is longer than {} characters", self.longest))
        } else if !text.starts_with(is_alphanumeric) || !text.ends_with(is_alphanumeric) {
            Some("must begin and end with a letter or a digit".into())
        } else {
            None
        }
    }
}

/// Nothing for the kinds that take nearly any name, as roles do, and for those that we do not know.
fn form_of(kind: &str) -> Option<Form> {
    match kind {
        "Namespace" | "Service" | "StatefulSet" => Some(DNS_LABEL),
        // A Job's name becomes a label of its pods, and a CronJob adds 11 characters for its Jobs.
        "Job" => Some(Form {
            longest: 63,
            ..DNS_SUBDOMAIN
        }),
        "CronJob" => Some(Form {
            longest: 52,
            ..DNS_SUBDOMAIN
        }),
        "Certificate"
        | "ClusterIssuer"
        | "ConfigMap"
        | "CustomResourceDefinition"
        | "DaemonSet"
        | "Deployment"
        | "Ingress"
        | "Issuer"
        | "MutatingWebhookConfiguration"
        | "NetworkPolicy"
        | "Pod"
        | "PriorityClass"
        | "Secret"
        | "ServiceAccount"
        | "StorageClass"
        | "ValidatingWebhookConfiguration" => Some(DNS_SUBDOMAIN),
        _ => None,
    }
}

pub(super) fn check(object: &Object) -> Vec<Flaw> {
    let mut faults = Faults {
        subject: &object.subject,
        flaws: Vec::new(),
    };
    if let Some(form) = object.known_kind().and_then(form_of)
        && let Some(name) = object.node.at("metadata.name")
    {
        faults.check("the name", name, |text| form.fault(text));
    }
    faults.check_metadata(object.node);
    if let Some(pod) = object.pod() {
        if object.kind != "Pod" {
            faults.check_metadata(pod);
        }
        for name in containers(pod).filter_map(|container| container.get("name")) {
            faults.check("the container name", name, |text| DNS_LABEL.fault(text));
        }
    }
    faults.flaws
}

struct Faults<'a> {
    subject: &'a str,
    flaws: Vec<Flaw>,
}

impl Faults<'_> {
    fn check_metadata(&mut self, owner: &Node) {
        for (key, value) in owner.entries_at("metadata.labels") {
            self.check("the label key", key, key_fault);
            if value.text() != Some("") {
                self.check("the label value", value, |text| LABEL.fault(text));
            }
        }
        for (key, _) in owner.entries_at("metadata.annotations") {
            self.check("the annotation key", key, |text| {
                key_fault(&text.to_lowercase())
            });
        }
    }

    fn check(&mut self, what: &str, node: &Node, fault: impl Fn(&str) -> Option<String>) {
        if let Some(text) = node.text()
            && let Some(fault) = fault(text)
        {
            let detail = format!("in {}, {what} {} {fault}", self.subject, quoted(text));
            self.flaws
                .push(Flaw::new(FlawKind::Rejected, node.line, detail));
        }
    }
}

fn key_fault(key: &str) -> Option<String> {
    match key.split_once('/') {
        Some((prefix, name)) => DNS_SUBDOMAIN.fault(prefix).or_else(|| LABEL.fault(name)),
        None => LABEL.fault(key),
    }
}
