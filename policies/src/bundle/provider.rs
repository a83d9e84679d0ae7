//! What a provider is called in a management cluster.

use std::{fmt, str::FromStr};

use super::LONGEST_LABEL;
use crate::{InvalidName, layout};

pub struct Provider {
    pub(super) role: ProviderType,
    pub(super) name: Label,
    pub(super) namespace: Label,
}

impl Provider {
    pub fn new(
        provider_type: ProviderType,
        name: Label,
        namespace: Label,
    ) -> Result<Self, &'static str> {
        if (provider_type.kind() == "CoreProvider") != (name.0 == "cluster-api") {
            return Err("the core provider must be named `cluster-api`, and no other may be");
        }
        Ok(Self {
            role: provider_type,
            name,
            namespace,
        })
    }
}

/// A DNS-1123 label, as names and namespaces must be.
#[derive(Clone, Debug)]
pub struct Label(String);

impl FromStr for Label {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let is_valid = (1..=LONGEST_LABEL).contains(&text.len())
            && text.trim_matches('-') == text
            && text
                .bytes()
                .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        let expected = "a name of at most 63 lower-case letters, digits and inner hyphens";
        if is_valid {
            Ok(Self(text.into()))
        } else {
            Err(InvalidName {
                text: text.into(),
                expected,
            })
        }
    }
}

impl fmt::Display for Label {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&self.0)
    }
}

/// It displays as the operator spells it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ProviderType {
    kind: &'static str,
    in_operator: &'static str,
    in_file_name: &'static str,
}

const TYPES: [(&str, &str, &str); 7] = [
    ("CoreProvider", "core", "core"),
    ("BootstrapProvider", "bootstrap", "bootstrap"),
    ("ControlPlaneProvider", "control-plane", "control-plane"),
    ("InfrastructureProvider", "infrastructure", "infrastructure"),
    ("IPAMProvider", "ipam", "ipam"),
    (
        "RuntimeExtensionProvider",
        "runtimeextension",
        "runtime-extension",
    ),
    ("AddonProvider", "addon", "addon"),
];

impl ProviderType {
    pub(super) fn of_file(name: &str) -> Option<Self> {
        layout::provider_type(name)?.parse().ok()
    }

    pub(super) fn kind(self) -> &'static str {
        self.kind
    }

    pub(super) fn components_file(self) -> String {
        format!("{}-components.yaml", self.in_file_name)
    }
}

impl FromStr for ProviderType {
    type Err = InvalidName;

    /// Takes any of a type's spellings.
    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let plain = text.to_lowercase().replace('-', "");
        let found = TYPES.into_iter().find(|(kind, ..)| {
            kind.to_lowercase().strip_suffix("provider")
                == Some(plain.strip_suffix("provider").unwrap_or(&plain))
        });
        let expected =
            "core, bootstrap, control-plane, infrastructure, ipam, runtime-extension or addon";
        let (kind, in_operator, in_file_name) = found.ok_or_else(|| InvalidName {
            text: text.into(),
            expected,
        })?;
        Ok(Self {
            kind,
            in_operator,
            in_file_name,
        })
    }
}

impl fmt::Display for ProviderType {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.in_operator)
    }
}
