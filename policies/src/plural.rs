//! The plural that clusterctl expects in a CRD's name.
//!
//! It asks the Go library flect, which knows hundreds of irregular nouns. This knows the regular endings and the
//! nouns that are likely in a kind, and says so when an ending is one where flect may know better.

/// The first ending that fits decides. A word that already ends in a plural stays as it is.
const ENDINGS: &[(&str, &str)] = &[
    ("child", "children"),
    ("person", "people"),
    ("human", "humans"),
    ("man", "men"),
    ("index", "indices"),
    ("vertex", "vertices"),
    ("trix", "trices"),
    ("ysis", "yses"),
    ("datum", "data"),
    ("quota", "quotas"),
    ("medium", "media"),
    ("criterion", "criteria"),
    ("equipment", "equipment"),
    ("information", "information"),
    ("fish", "fish"),
    ("rice", "rice"),
    ("ay", "ays"),
    ("ey", "eys"),
    ("oy", "oys"),
    ("y", "ies"),
    ("lf", "lves"),
    ("us", "uses"),
    ("ss", "sses"),
    ("ch", "ches"),
    ("sh", "shes"),
    ("x", "xes"),
    ("io", "ios"),
    ("lo", "los"),
    ("to", "tos"),
    ("oo", "oos"),
    ("ano", "anos"),
    ("o", "oes"),
];

/// Endings of the Latin, Greek, French and unchanging nouns that [`ENDINGS`] leaves out.
const DOUBTFUL: &str = "a i u z f fe ae um is ex ix ato alo cus dius lus nus pus tus uy money lias ox \
                        dron lion icon enon axon drion oot ooth oose ouse eer eep craft ison lmon imp wine rout ice";

pub(crate) struct Plural {
    pub(crate) word: String,
    pub(crate) is_certain: bool,
}

pub(crate) fn of(kind: &str) -> Plural {
    let kind = kind.to_lowercase();
    let by_ending = ENDINGS.iter().find_map(|(singular, plural)| {
        if kind.ends_with(plural) {
            Some(kind.clone())
        } else {
            Some(format!("{}{plural}", kind.strip_suffix(singular)?))
        }
    });
    let word = by_ending.unwrap_or_else(|| {
        if kind.ends_with('s') {
            kind.clone()
        } else {
            format!("{kind}s")
        }
    });
    let is_known = [
        "data", "quota", "index", "status", "service", "device", "redis",
    ]
    .iter()
    .any(|end| kind.ends_with(end));
    Plural {
        word,
        is_certain: is_known
            || !DOUBTFUL
                .split_whitespace()
                .any(|ending| kind.ends_with(ending)),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn agrees_with_flect() {
        for (kind, plural) in [
            ("AWSClusterRoleIdentity", "awsclusterroleidentities"),
            ("IPAddress", "ipaddresses"),
            ("Metal3Data", "metal3data"),
            ("Index", "indices"),
            ("Redis", "redis"),
            ("Gateway", "gateways"),
            ("OpenStackMachine", "openstackmachines"),
        ] {
            let found = super::of(kind);
            assert_eq!((found.word.as_str(), found.is_certain), (plural, true));
        }
        assert!(!super::of("Cactus").is_certain);
    }
}
