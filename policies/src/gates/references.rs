//! The rules of the `components` gate about the objects that other objects name.
//!
//! A cluster accepts a name that leads nowhere. The fault shows later, as a pod that does not start
//! or a webhook that does not answer. These are warnings, since a project may tell its users to
//! make an object themselves.

use std::collections::BTreeSet;

use super::{
    Context, access,
    components::{REFERENCE_MISSING, WEBHOOK_UNREACHABLE},
};
use crate::{
    Finding,
    content::{
        Id,
        rbac::Binding,
        wiring::{Certificate, Input, Service, Webhook},
    },
    installation::Installation,
    layout::Components,
    prose::{listed, quoted},
};

const HINT: &str =
    "Ship it or correct the name. A kustomize `namePrefix` often misses a reference.";

pub(super) fn check(context: &Context) -> Vec<Finding> {
    let installations = Installation::all(&context.components);
    let previous = Installation::all(&context.previous_components);
    let mut findings = Vec::new();
    // What is not shipped may be in a file that is still to come.
    for installation in installations
        .iter()
        .filter(|each| each.is_complete(context.is_uploading))
    {
        for file in &installation.files {
            let found = in_file(installation, file);
            findings.extend(found.into_iter().map(|each| each.in_file(file.name)));
        }
        let before = previous.iter().find(|each| each.is_like(installation));
        findings.extend(access::not_granted(installation, before));
        findings.extend(access::not_shipped(installation, before));
    }
    // Many webhooks share one Service, and alternative files mostly share a fault.
    let mut seen = BTreeSet::new();
    findings.retain(|finding| seen.insert((finding.code.clone(), finding.subjects.clone())));
    findings
}

fn in_file(installation: &Installation, file: &Components) -> Vec<Finding> {
    let manifest = file.manifest;
    let mut findings = Vec::new();
    let mut need = |wanted: &Id, owner: &Id, line, consequence| {
        if !installation.provides(wanted) {
            findings.push(missing(wanted, owner, line, consequence));
        }
    };
    for workload in &manifest.workloads {
        need(
            &workload.account,
            &workload.id,
            workload.line,
            "Its pods are not created.",
        );
    }
    for input in &manifest.wiring.inputs {
        if !may_be_made_later(installation, input) {
            need(
                &input.source,
                &input.workload,
                input.line,
                "Its pods do not start until it exists.",
            );
        }
    }
    for binding in &manifest.bindings {
        // A binding for another component may as well name that component's role.
        let is_ours =
            |account| installation.owns_namespace_of(account) || installation.provides(account);
        if binding.accounts.iter().any(is_ours) {
            need(
                &binding.role,
                &binding.id,
                binding.line,
                "The binding grants nothing.",
            );
        }
    }
    for webhook in &manifest.wiring.webhooks {
        need(
            &webhook.service,
            &webhook.owner,
            webhook.line,
            "Calls to the webhook fail.",
        );
        if let Some(certificate) = &webhook.certificate {
            need(
                certificate,
                &webhook.owner,
                webhook.line,
                "No CA is injected, so the API server does not trust the webhook.",
            );
        }
    }
    for Certificate {
        id, line, issuer, ..
    } in &manifest.wiring.certificates
    {
        if let Some(issuer) = issuer {
            need(issuer, id, *line, "The certificate is never issued.");
        }
    }
    let bindings = manifest.bindings.iter();
    findings.extend(bindings.filter_map(|binding| idle(installation, binding)));
    let webhooks = manifest.wiring.webhooks.iter();
    findings.extend(webhooks.filter_map(|webhook| unreachable(installation, webhook)));
    findings
}

fn missing(wanted: &Id, owner: &Id, line: u64, consequence: &str) -> Finding {
    let place = match &wanted.namespace {
        Some(namespace) => format!(" in {}", quoted(namespace)),
        None => String::new(),
    };
    let message = format!(
        "{} names {}{place}, which the release does not ship. {consequence}",
        quoted(owner),
        quoted(wanted)
    );
    Finding {
        line: Some(line),
        ..REFERENCE_MISSING.finding(message, HINT).about([wanted])
    }
}

/// A binding that gives its role to nothing that exists, or to a `default` that nothing uses.
fn idle(installation: &Installation, binding: &Binding) -> Option<Finding> {
    let is_meant = |account: &Id| {
        if !installation.owns_namespace_of(account) {
            true
        } else if account.name == "default" {
            installation
                .workloads()
                .any(|each| each.account.name == "default")
        } else {
            installation.provides(account)
        }
    };
    let account = binding.accounts.first()?;
    if binding.accounts.iter().any(is_meant) {
        return None;
    }
    let message = format!(
        "{} gives its role to {}, which the release does not ship. The workloads go without the role.",
        quoted(&binding.id),
        quoted(account)
    );
    Some(Finding {
        line: Some(binding.line),
        ..REFERENCE_MISSING.finding(message, HINT).about([account])
    })
}

/// By the user, in a namespace that was there before, or by another workload such as a Job that
/// makes certificates.
fn may_be_made_later(installation: &Installation, input: &Input) -> bool {
    let resource = format!("{}s", input.source.kind.to_lowercase());
    let can_create = |account| {
        let mut rules = installation.rules_of(account);
        rules.any(|(_, rule)| rule.allows("create", "", &resource))
    };
    !installation.owns_namespace_of(&input.source)
        || installation
            .workloads()
            .any(|other| other.id != input.workload && can_create(&other.account))
}

fn unreachable(installation: &Installation, webhook: &Webhook) -> Option<Finding> {
    let service = installation.service(&webhook.service)?;
    let fault = route_fault(installation, webhook, service)
        .or_else(|| certificate_fault(installation, webhook))?;
    let message = format!(
        "Calls to the webhook of {} fail, since {fault}.",
        quoted(&webhook.owner)
    );
    let hint = "Make the webhook, its Service, its Certificate and the pods agree.";
    Some(Finding {
        line: Some(webhook.line),
        ..WEBHOOK_UNREACHABLE
            .finding(message, hint)
            .about([&service.id])
    })
}

fn route_fault(
    installation: &Installation,
    webhook: &Webhook,
    service: &Service,
) -> Option<String> {
    let name = quoted(&service.id);
    let is_selected = |labels| service.selector.is_subset(labels);
    let mut selected = installation
        .workloads()
        .filter(|workload| is_selected(&workload.pod_labels))
        .peekable();
    if !service.selector.is_empty() && selected.peek().is_none() {
        return Some(format!("{name} selects no pod"));
    }
    let number = webhook.port?;
    if service.ports.is_empty() {
        return None;
    }
    let Some(port) = service.ports.iter().find(|port| port.number == number) else {
        return Some(format!("{name} has no port {number}"));
    };
    let target = port.target.as_ref()?;
    if service.selector.is_empty()
        || target.contains("${")
        || selected.any(|workload| workload.port_names.contains(target))
    {
        return None;
    }
    Some(format!(
        "{name} leads to the port {}, which its pods lack",
        quoted(target)
    ))
}

fn certificate_fault(installation: &Installation, webhook: &Webhook) -> Option<String> {
    let certificate = installation.certificate(webhook.certificate.as_ref()?)?;
    let service = &webhook.service.name;
    let is_for_service = |name: &String| {
        name.contains("${") || name.starts_with("*.") || name.starts_with(&format!("{service}."))
    };
    // The authority that is injected need not be the certificate that is served.
    if certificate.is_authority || certificate.dns_names.iter().any(is_for_service) {
        return None;
    }
    Some(format!(
        "{} is for {}, and not for the Service {}",
        quoted(&certificate.id),
        listed(&certificate.dns_names),
        quoted(service)
    ))
}
