//! What a file's objects need of each other for its pods to start and its webhooks to answer.

use super::{
    Id, Labels,
    object::{Object, containers, labels, strings},
    variables::spelled,
};
use crate::yaml::Node;

pub(super) const INJECT_CA_FROM: &str = "cert-manager.io/inject-ca-from";

/// The service CA operator makes the Secret that a Service names under one of these.
const SERVING_SECRET: [&str; 2] = [
    "service.beta.openshift.io/serving-cert-secret-name",
    "service.alpha.openshift.io/serving-cert-secret-name",
];

#[derive(Debug, Default)]
pub(crate) struct Wiring {
    /// The Secrets and ConfigMaps without which a pod does not start.
    pub(crate) inputs: Vec<Input>,
    pub(crate) services: Vec<Service>,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) certificates: Vec<Certificate>,
    /// The Secrets that the cluster makes because an object asks for them.
    pub(crate) issued: Vec<Id>,
}

#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) workload: Id,
    pub(crate) source: Id,
    pub(crate) line: u64,
}

#[derive(Debug)]
pub(crate) struct Service {
    pub(crate) id: Id,
    pub(crate) selector: Labels,
    /// Empty when a variable decides one of them.
    pub(crate) ports: Vec<Port>,
}

#[derive(Debug)]
pub(crate) struct Port {
    pub(crate) number: i64,
    /// The container port that it leads to, if it goes by name.
    pub(crate) target: Option<String>,
}

/// A Service that the API server calls: for admission, for conversion, or as an aggregated API.
#[derive(Debug)]
pub(crate) struct Webhook {
    pub(crate) owner: Id,
    pub(crate) line: u64,
    pub(crate) service: Id,
    /// Nothing when a variable decides it.
    pub(crate) port: Option<i64>,
    /// The Certificate whose authority cert-manager injects.
    pub(crate) certificate: Option<Id>,
}

#[derive(Debug)]
pub(crate) struct Certificate {
    pub(crate) id: Id,
    pub(crate) line: u64,
    pub(crate) dns_names: Vec<String>,
    pub(crate) is_authority: bool,
    /// Nothing for an issuer that the cluster's owner provides, such as a `ClusterIssuer`.
    pub(crate) issuer: Option<Id>,
}

impl Wiring {
    pub(super) fn add(&mut self, object: &Object) {
        let node = object.node;
        match object.known_kind() {
            Some("Service") => self.add_service(object),
            Some("Certificate") => self.add_certificate(object),
            Some("MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
                for webhook in node.items_at("webhooks") {
                    self.add_webhook(object, webhook.at("clientConfig.service"));
                }
            }
            Some("CustomResourceDefinition") => {
                let service = node.at("spec.conversion.webhook.clientConfig.service");
                self.add_webhook(object, service);
            }
            Some("APIService") => self.add_webhook(object, node.at("spec.service")),
            _ => self.add_inputs(object),
        }
    }

    fn add_service(&mut self, object: &Object) {
        let ports = object.node.items_at("spec.ports").iter().map(|port| {
            let named = port.get("targetPort").filter(|it| it.integer().is_none());
            Some(Port {
                number: port.get("port")?.integer()?,
                target: named.and_then(Node::text).map(spelled),
            })
        });
        self.services.push(Service {
            id: object.id.clone(),
            selector: labels(object.node, "spec.selector"),
            ports: ports.collect::<Option<_>>().unwrap_or_default(),
        });
        for key in SERVING_SECRET {
            if let Some(name) = object.annotation(key).and_then(Node::text) {
                self.issued.push(object.neighbour("Secret", name));
            }
        }
    }

    fn add_certificate(&mut self, object: &Object) {
        let node = object.node;
        let issuer = match node.text_at("spec.issuerRef.kind") {
            None | Some("Issuer") => node.text_at("spec.issuerRef.name"),
            Some(_) => None,
        };
        self.certificates.push(Certificate {
            id: object.id.clone(),
            line: node.line,
            dns_names: strings(node, "spec.dnsNames"),
            is_authority: node.at("spec.isCA").and_then(Node::boolean) == Some(true),
            issuer: issuer.map(|name| object.neighbour("Issuer", name)),
        });
        if let Some(name) = node.text_at("spec.secretName") {
            self.issued.push(object.neighbour("Secret", name));
        }
    }

    fn add_webhook(&mut self, owner: &Object, service: Option<&Node>) {
        let Some(service) = service else { return };
        let Some(name) = service.text_at("name") else {
            return;
        };
        let certificate = owner
            .annotation(INJECT_CA_FROM)
            .and_then(|source| source.text()?.split_once('/'))
            .map(|(namespace, name)| Id::new("Certificate", name, Some(namespace)));
        self.webhooks.push(Webhook {
            owner: owner.id.clone(),
            line: service.line,
            service: Id::new("Service", name, service.text_at("namespace")),
            port: service.get("port").map_or(Some(443), Node::integer),
            certificate,
        });
    }

    fn add_inputs(&mut self, object: &Object) {
        let Some(pod) = object.pod() else { return };
        let mut add = |kind, source: Option<&Node>| {
            let Some(source) = source else { return };
            let name = source.text_at("name").or(source.text_at("secretName"));
            let is_required = source
                .get("optional")
                .is_none_or(|optional| optional.boolean() == Some(false));
            if is_required && let Some(name) = name {
                self.inputs.push(Input {
                    workload: object.id.clone(),
                    source: object.neighbour(kind, name),
                    line: source.line,
                });
            }
        };
        for volume in pod.items_at("spec.volumes") {
            for source in volume.items_at("projected.sources").iter().chain([volume]) {
                add("Secret", source.get("secret"));
                add("ConfigMap", source.get("configMap"));
            }
        }
        for container in containers(pod) {
            for variable in container.items_at("env") {
                add("Secret", variable.at("valueFrom.secretKeyRef"));
                add("ConfigMap", variable.at("valueFrom.configMapKeyRef"));
            }
            for source in container.items_at("envFrom") {
                add("Secret", source.get("secretRef"));
                add("ConfigMap", source.get("configMapRef"));
            }
        }
    }
}
