//! Where a request may go. Repositories choose the registry, and the registry chooses its realm and redirects.

use url::Url;

use super::RegistryConfig;
use crate::network::{Reach, Route};

/// The address of `path` on a registry, or why it may not be asked.
pub(super) fn address(config: &RegistryConfig, host: &str, path: &str) -> Result<Route, String> {
    let api_host = if host == "docker.io" {
        "registry-1.docker.io"
    } else {
        host
    };
    let url = Url::parse(&format!("https://{api_host}{path}"))
        .map_err(|_| format!("`{host}` is not a valid host"))?;
    if let Some(mirror) = config.mirrors.get(host) {
        Ok(rebased(&url, mirror))
    } else if config.names(host) {
        Ok(Route {
            url,
            furthest: Reach::Private,
        })
    } else if config.matches(host) && Reach::of(&url) == Reach::Public {
        Ok(Route {
            url,
            furthest: Reach::Public,
        })
    } else if config.matches(host) {
        Err(format!(
            "`{host}` is a private address, which is asked only when it is given as a mirror"
        ))
    } else {
        Err(format!(
            "`{host}` is not among the registries that the bot's operator allows (`registries.allow`)"
        ))
    }
}

/// Where to go when the registry at `start` points at `target`, or why not to.
pub(super) fn follow(config: &RegistryConfig, start: &Route, target: Url) -> Result<Route, String> {
    let host = authority(&target);
    if let Some(mirror) = config.mirrors.get(&host) {
        return Ok(rebased(&target, mirror));
    }
    if !target.username().is_empty() || target.password().is_some() {
        return Err(format!(
            "it points at `{host}` with a password in the address"
        ));
    }
    if target.origin() == start.url.origin() {
        return Ok(Route {
            url: target,
            ..*start
        });
    }
    // Only a mirror can be plain HTTP, and an operator who chose one has chosen a network without TLS.
    let is_inside = start.url.scheme() == "http" || Reach::of(&start.url) == Reach::Private;
    if target.scheme() != "https" && target.scheme() != start.url.scheme() {
        return Err(format!("it points at `{host}` without HTTPS"));
    }
    let furthest = if is_inside || config.names(&host) {
        Reach::Private
    } else {
        Reach::Public
    };
    if Reach::of(&target) > furthest {
        return Err(format!("it points at the private address `{host}`"));
    }
    Ok(Route {
        url: target,
        furthest,
    })
}

/// The host, and the port unless it is the usual one.
pub(super) fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port()
        .map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

fn rebased(url: &Url, mirror: &Url) -> Route {
    let mut rebased = mirror.clone();
    rebased.set_path(&format!(
        "{}{}",
        mirror.path().trim_end_matches('/'),
        url.path()
    ));
    rebased.set_query(url.query());
    Route {
        url: rebased,
        furthest: Reach::Private,
    }
}

#[cfg(test)]
mod tests {
    //! These only compute addresses. Nothing is sent, and no name is resolved.

    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn only_allowed_hosts_have_an_address() {
        let mut config = RegistryConfig {
            allow: vec!["*.example.test".into()],
            ..RegistryConfig::default()
        };
        config
            .mirrors
            .insert("mirrored.test".into(), url("http://127.0.0.1:5000/cache/"));
        let address = |host| address(&config, host, "/v2/").map(|route| route.url.to_string());

        assert_eq!(
            address("eu.example.test").unwrap(),
            "https://eu.example.test/v2/"
        );
        assert_eq!(
            address("mirrored.test").unwrap(),
            "http://127.0.0.1:5000/cache/v2/"
        );
        assert!(
            address("badexample.test")
                .unwrap_err()
                .contains("registries.allow")
        );
    }

    #[test]
    fn a_wildcard_does_not_allow_private_addresses() {
        let config = RegistryConfig {
            allow: vec!["*".into()],
            ..RegistryConfig::default()
        };
        for host in ["localhost:5000", "127.0.0.1", "127.1", "2130706433:80"] {
            assert!(
                address(&config, host, "/v2/")
                    .unwrap_err()
                    .contains("private"),
                "{host}"
            );
        }
    }

    #[test]
    fn only_a_private_mirror_may_point_at_private_addresses() {
        let config = RegistryConfig::default();
        let furthest = |start, target| {
            let start = Route {
                url: url(start),
                furthest: Reach::Private,
            };
            follow(&config, &start, url(target))
                .ok()
                .map(|route| route.furthest)
        };
        let public = "https://registry.example.test";
        let mirror = "http://127.0.0.1:5000";
        for target in [
            "http://127.0.0.1:5001/",
            "https://localhost/",
            "https://[::ffff:127.0.0.1]/",
            "https://[64:ff9b::127.0.0.1]/",
        ] {
            assert_eq!(furthest(public, target), None, "{target}");
            assert_eq!(furthest(mirror, target), Some(Reach::Private), "{target}");
        }
        assert_eq!(furthest(public, "http://registry.example.test/"), None);
        assert_eq!(
            furthest(public, "https://registry.example.test/token"),
            Some(Reach::Private)
        );
        assert_eq!(
            furthest(public, "https://storage.example.test/"),
            Some(Reach::Public)
        );
    }
}
