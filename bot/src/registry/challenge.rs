//! The `WWW-Authenticate` header.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    Bearer {
        realm: String,
        service: Option<String>,
        scope: Option<String>,
    },
}

impl Challenge {
    pub(super) fn parse(header: &str) -> Option<Self> {
        let (scheme, parameters) = header.trim().split_once(' ').unwrap_or((header, ""));
        let get = |name| parameter(parameters, name).map(str::to_owned);
        match scheme.to_ascii_lowercase().as_str() {
            "basic" => Some(Self::Basic),
            "bearer" => Some(Self::Bearer {
                realm: get("realm")?,
                service: get("service"),
                scope: get("scope"),
            }),
            _ => None,
        }
    }
}

/// A quoted value may hold commas, as a scope with several actions does.
fn parameter<'a>(mut rest: &'a str, wanted: &str) -> Option<&'a str> {
    loop {
        let (name, after) = rest.split_once('=')?;
        let (value, after) = match after.strip_prefix('"') {
            Some(quoted) => quoted.split_once('"')?,
            None => after.split_once(',').unwrap_or((after, "")),
        };
        if name.trim_matches([',', ' ']).eq_ignore_ascii_case(wanted) {
            return Some(value);
        }
        rest = after;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::Challenge;

    #[test]
    fn reads_quoted_and_bare_parameters() {
        let found = Challenge::parse(
            r#"Bearer scope="repository:a:pull,push", realm="https://a.test/t?x=1",service=a"#,
        );
        let service = Some("a".into());
        let scope = Some("repository:a:pull,push".into());
        assert_eq!(
            found,
            Some(Challenge::Bearer {
                realm: "https://a.test/t?x=1".into(),
                service,
                scope
            })
        );
        assert_eq!(
            Challenge::parse(r#"basic realm="x""#),
            Some(Challenge::Basic)
        );
    }

    proptest! {
        #[test]
        fn a_realm_comes_from_the_header(header in "Bearer (realm|scope|[=\", é]){0,20}") {
            if let Some(Challenge::Bearer { realm, .. }) = Challenge::parse(&header) {
                prop_assert!(header.contains(&realm));
            }
        }
    }
}
