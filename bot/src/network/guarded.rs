//! Requests to hosts that others choose. The resolver that makes the connection keeps them out of private networks,
//! so a name cannot answer one thing to a check and another to the request.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    path::PathBuf,
};

use futures_util::future::BoxFuture;
use http::Method;
use hyper_util::client::proxy::matcher::Matcher;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::OnceCell;
use url::{Host, Url};

/// How far into the operator's own network an address is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Public,
    Private,
    /// Link-local addresses, where clouds keep their metadata services, and others that are no server's.
    Forbidden,
}

/// An address, and the furthest that its host may lead.
#[derive(Clone, Debug)]
pub(crate) struct Route {
    pub(crate) url: Url,
    pub(crate) furthest: Reach,
}

type Lookup = fn(String) -> BoxFuture<'static, io::Result<Vec<SocketAddr>>>;

pub(crate) struct Guarded {
    /// For the requests whose host is not resolved here: those to an IP address, and those through a proxy.
    plain: reqwest::Client,
    /// A client for each reach, so that a connection which one may have is never reused by the other.
    public: OnceCell<reqwest::Client>,
    private: OnceCell<reqwest::Client>,
    ca_file: Option<PathBuf>,
    proxies: Matcher,
    lookup: Lookup,
}

#[derive(Clone, Copy)]
struct Resolver {
    furthest: Reach,
    lookup: Lookup,
}

#[derive(Debug, thiserror::Error)]
enum Unresolved {
    #[error("`{0}` is at a private address, which is asked only when it is given as a mirror")]
    Private(String),
    #[error("{0}")]
    Failed(io::Error),
}

impl Guarded {
    pub(crate) fn new(plain: reqwest::Client, ca_file: Option<PathBuf>) -> Self {
        Self {
            plain,
            public: OnceCell::new(),
            private: OnceCell::new(),
            ca_file,
            proxies: Matcher::from_system(),
            lookup: |name| {
                Box::pin(async { Ok(tokio::net::lookup_host((name, 0)).await?.collect()) })
            },
        }
    }

    /// Every name leads to this machine, and nothing goes through a proxy.
    #[cfg(test)]
    pub(crate) fn on_loopback() -> Self {
        let plain = super::builder(None).unwrap().no_proxy().build().unwrap();
        Self {
            proxies: Matcher::builder().build(),
            lookup: |_| Box::pin(async { Ok(vec![([127, 0, 0, 1], 0).into()]) }),
            ..Self::new(plain, None)
        }
    }

    /// Begins a request, or says why it may not be sent.
    pub(crate) async fn request(
        &self,
        method: Method,
        route: &Route,
    ) -> Result<reqwest::RequestBuilder, String> {
        let Route { url, furthest } = route;
        if Reach::of(url) > *furthest {
            let host = url.host_str().unwrap_or_default();
            return Err(Unresolved::Private(host.into()).to_string());
        }
        let resolver = Resolver {
            furthest: *furthest,
            lookup: self.lookup,
        };
        let client = match url.domain() {
            None => &self.plain,
            Some(name) if self.is_proxied(url) => {
                // The proxy makes the connection, and may know a name that does not resolve here.
                if let Err(refusal @ Unresolved::Private(_)) = resolver.addresses(name.into()).await
                {
                    return Err(refusal.to_string());
                }
                &self.plain
            }
            Some(_) => self
                .direct(resolver)
                .await
                .map_err(|error| format!("{error:#}"))?,
        };
        Ok(client.request(method, url.clone()))
    }

    fn is_proxied(&self, url: &Url) -> bool {
        let uri = url.as_str().parse::<http::Uri>();
        uri.is_ok_and(|uri| self.proxies.intercept(&uri).is_some())
    }

    async fn direct(&self, resolver: Resolver) -> anyhow::Result<&reqwest::Client> {
        let client = match resolver.furthest {
            Reach::Public => &self.public,
            Reach::Private | Reach::Forbidden => &self.private,
        };
        let build = async || {
            let builder = super::builder(self.ca_file.as_deref())?.read_timeout(super::SILENCE);
            Ok(builder.no_proxy().dns_resolver(resolver).build()?)
        };
        client.get_or_try_init(build).await
    }
}

impl Resolver {
    async fn addresses(self, name: String) -> Result<Vec<SocketAddr>, Unresolved> {
        let addresses = (self.lookup)(name.clone())
            .await
            .map_err(Unresolved::Failed)?;
        if addresses
            .iter()
            .any(|address| Reach::of_address(address.ip()) > self.furthest)
        {
            return Err(Unresolved::Private(name));
        }
        Ok(addresses)
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let addresses = self.addresses(name.as_str().into());
        Box::pin(async { Ok(Box::new(addresses.await?.into_iter()) as Addrs) })
    }
}

impl Reach {
    /// As far as it can be told without resolving a name.
    pub(crate) fn of(url: &Url) -> Self {
        match url.host() {
            Some(Host::Domain(name))
                if name.trim_end_matches('.').rsplit('.').next() == Some("localhost") =>
            {
                Self::Private
            }
            Some(Host::Domain(_)) => Self::Public,
            Some(Host::Ipv4(address)) => Self::of_address(address.into()),
            Some(Host::Ipv6(address)) => Self::of_address(address.into()),
            None => Self::Forbidden,
        }
    }

    fn of_address(address: IpAddr) -> Self {
        match address.to_canonical() {
            address if address.is_unspecified() || address.is_multicast() => Self::Forbidden,
            address if address.is_loopback() => Self::Private,
            IpAddr::V4(address) if address.is_link_local() => Self::Forbidden,
            IpAddr::V6(address) if address.is_unicast_link_local() => Self::Forbidden,
            IpAddr::V4(address) if address.is_private() => Self::Private,
            IpAddr::V6(address) if address.is_unique_local() => Self::Private,
            // Carrier-grade NAT.
            IpAddr::V4(address) if matches!(address.octets(), [100, 64..128, ..]) => Self::Private,
            // NAT64 leads to the IPv4 address in the last four bytes.
            IpAddr::V6(address) if matches!(address.segments(), [0x64, 0xff9b, 0, 0, 0, 0, ..]) => {
                let [.., a, b, c, d] = address.octets();
                Self::of_address([a, b, c, d].into())
            }
            _ => Self::Public,
        }
    }
}

#[cfg(test)]
mod tests {
    use axum::Router;
    use tokio::net::TcpListener;

    use super::*;
    use crate::network::describe;

    #[tokio::test]
    async fn a_name_is_judged_by_the_address_that_it_connects_to() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        tokio::spawn(axum::serve(listener, Router::new()).into_future());
        let guarded = Guarded::on_loopback();
        let get = async |furthest| {
            let url = format!("http://pond.test:{port}/").parse().unwrap();
            let request = guarded
                .request(Method::GET, &Route { url, furthest })
                .await?;
            request.send().await.map_err(describe)
        };

        assert_eq!(get(Reach::Private).await.unwrap().status(), 404);
        // The connection is still open, and must not be used.
        assert_eq!(
            get(Reach::Public).await.unwrap_err(),
            "`pond.test` is at a private address, which is asked only when it is given as a mirror"
        );
    }

    #[tokio::test]
    async fn a_proxy_is_not_asked_for_a_name_that_is_private_here() {
        let guarded = Guarded {
            proxies: Matcher::builder().all("http://127.0.0.1:1").build(),
            ..Guarded::on_loopback()
        };
        // No request is sent.
        let is_begun = async |furthest| {
            let url = "https://pond.test/".parse().unwrap();
            guarded
                .request(Method::GET, &Route { url, furthest })
                .await
                .is_ok()
        };
        assert!(is_begun(Reach::Private).await);
        assert!(!is_begun(Reach::Public).await);
    }
}
