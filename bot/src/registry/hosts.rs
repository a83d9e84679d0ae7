//! Where a request may go. Repositories choose the registry, and the registry chooses its realm and redirects.

use std::net::IpAddr;

use url::{Host, Url};

use super::RegistryConfig;

/// How far into the operator's own network an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    Public,
    Private,
    /// Link-local addresses, where clouds keep their metadata services, and others that are no server's.
    Forbidden,
}

/// The address of `path` on a registry, or why it may not be asked.
pub(super) fn address(config: &RegistryConfig, host: &str, path: &str) -> Result<Url, String> {
    let api_host = if host == "docker.io" {
        "registry-1.docker.io"
    } else {
        host
    };
    let url = Url::parse(&format!("https://{api_host}{path}"))
        .map_err(|_| format!("`{host}` is not a valid host"))?;
    if let Some(mirror) = config.mirrors.get(host) {
        Ok(rebased(&url, mirror))
    } else if config.names(host) || (config.matches(host) && reach(&url) == Reach::Public) {
        Ok(url)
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
pub(super) async fn follow(
    config: &RegistryConfig,
    start: &Url,
    target: Url,
) -> Result<Url, String> {
    let host = authority(&target);
    if let Some(mirror) = config.mirrors.get(&host) {
        return Ok(rebased(&target, mirror));
    }
    if !target.username().is_empty() || target.password().is_some() {
        return Err(format!(
            "it points at `{host}` with a password in the address"
        ));
    }
    if target.origin() == start.origin() {
        return Ok(target);
    }
    // Only a mirror can be plain HTTP, and an operator who chose one has chosen a network without TLS.
    let is_inside = start.scheme() == "http" || reach(start) == Reach::Private;
    if target.scheme() != "https" && target.scheme() != start.scheme() {
        return Err(format!("it points at `{host}` without HTTPS"));
    }
    let furthest = if is_inside || config.names(&host) {
        Reach::Private
    } else {
        Reach::Public
    };
    if resolved_reach(&target).await > furthest {
        return Err(format!("it points at the private address `{host}`"));
    }
    Ok(target)
}

/// The host, and the port unless it is the usual one.
pub(super) fn authority(url: &Url) -> String {
    let host = url.host_str().unwrap_or_default();
    url.port()
        .map_or_else(|| host.into(), |port| format!("{host}:{port}"))
}

fn rebased(url: &Url, mirror: &Url) -> Url {
    let mut rebased = mirror.clone();
    rebased.set_path(&format!(
        "{}{}",
        mirror.path().trim_end_matches('/'),
        url.path()
    ));
    rebased.set_query(url.query());
    rebased
}

/// A name that does not resolve here may still resolve at a proxy.
async fn resolved_reach(url: &Url) -> Reach {
    let (Some(Host::Domain(name)), Reach::Public) = (url.host(), reach(url)) else {
        return reach(url);
    };
    let addresses = tokio::net::lookup_host((name, 443))
        .await
        .into_iter()
        .flatten();
    addresses
        .map(|address| reach_of(address.ip()))
        .max()
        .unwrap_or(Reach::Public)
}

fn reach(url: &Url) -> Reach {
    match url.host() {
        Some(Host::Domain(name))
            if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
        {
            Reach::Private
        }
        Some(Host::Domain(_)) => Reach::Public,
        Some(Host::Ipv4(address)) => reach_of(address.into()),
        Some(Host::Ipv6(address)) => reach_of(address.into()),
        None => Reach::Forbidden,
    }
}

fn reach_of(address: IpAddr) -> Reach {
    let (is_link_local, is_private) = match address.to_canonical() {
        IpAddr::V4(address) => {
            let is_carrier_grade = matches!(address.octets(), [100, 64..128, ..]);
            (
                address.is_link_local(),
                address.is_private() || address.is_loopback() || is_carrier_grade,
            )
        }
        IpAddr::V6(address) => (
            address.is_unicast_link_local(),
            address.is_unique_local() || address.is_loopback(),
        ),
    };
    if is_link_local || address.to_canonical().is_unspecified() || address.is_multicast() {
        Reach::Forbidden
    } else if is_private {
        Reach::Private
    } else {
        Reach::Public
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
        let address = |host| address(&config, host, "/v2/").map(String::from);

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

    #[tokio::test]
    async fn only_a_private_mirror_may_point_at_private_addresses() {
        let config = RegistryConfig::default();
        let (public, mirror) = (
            url("https://registry.example.test"),
            url("http://127.0.0.1:5000"),
        );
        for target in [
            "http://127.0.0.1:5001/",
            "https://localhost/",
            "https://[::ffff:127.0.0.1]/",
        ] {
            assert!(
                follow(&config, &public, url(target)).await.is_err(),
                "{target}"
            );
            assert!(
                follow(&config, &mirror, url(target)).await.is_ok(),
                "{target}"
            );
        }
        assert!(
            follow(&config, &public, url("http://registry.example.test/"))
                .await
                .is_err()
        );
        assert!(
            follow(&config, &public, url("https://registry.example.test/token"))
                .await
                .is_ok()
        );
    }
}
