//! A real process among proxies, private authorities, IPv6 and slow links.

use std::{
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Command,
    sync::Arc,
};

use axum::http::StatusCode;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpListener,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{
        ServerConfig,
        crypto::aws_lc_rs,
        pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    },
};
use undraft_scenarios::{
    Deployment, Server, Story, minutes,
    provider::{self, POLICY, image},
    seconds,
    webhook::signed,
};
use undraft_sim::Matching;

const TAG: &str = "v1.0.0";

/// Writes `ca.pem`, and returns a server for 127.0.0.1 that it has signed.
fn private_authority(folder: &Path) -> anyhow::Result<TlsAcceptor> {
    for arguments in [
        "-subj /CN=authority -keyout ca.key -out ca.pem",
        "-subj /CN=github -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key \
         -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    ] {
        let mut openssl = Command::new("openssl");
        openssl.args(
            "req -x509 -noenc -days 1 -newkey ec -pkeyopt ec_paramgen_curve:P-256".split(' '),
        );
        let output = openssl
            .args(arguments.split(' '))
            .current_dir(folder)
            .output()?;
        anyhow::ensure!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
    }
    let chain = vec![CertificateDer::from_pem_file(folder.join("server.pem"))?];
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key"))?;
    let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    Ok(Arc::new(
        config
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?,
    )
    .into())
}

/// A proxy that inspects TLS, as those of companies do. Every tunnel leads to `upstream`.
async fn tunnel(
    client: tokio::net::TcpStream,
    tls: TlsAcceptor,
    upstream: String,
) -> anyhow::Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") && client.read_line(&mut head).await? > 0 {}
    anyhow::ensure!(head.starts_with("CONNECT "));
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let (mut client, mut upstream) = (
        tls.accept(client).await?,
        tokio::net::TcpStream::connect(upstream).await?,
    );
    Ok(tokio::io::copy_bidirectional(&mut client, &mut upstream)
        .await
        .map(drop)?)
}

fn connect(server: &Server, request: &[u8]) -> std::io::Result<TcpStream> {
    let mut stream = TcpStream::connect(server.url.trim_start_matches("http://"))?;
    stream.set_read_timeout(Some(seconds(30)))?;
    stream.write_all(request)?;
    Ok(stream)
}

#[test]
#[ignore = "needs openssl"]
fn github_is_reached_through_https_proxy_once_its_authority_is_trusted() {
    let deployment = Deployment::default();
    let (tls, upstream) = (
        private_authority(deployment.folder()).unwrap(),
        deployment.sim.api_url().replace("http://", ""),
    );
    let address = deployment.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(tunnel(client, tls.clone(), upstream.clone()));
            }
        });
        address
    });
    // A request that left the proxy out would reach the same listener, which answers only CONNECT.
    let (proxy, api) = (format!("http://{address}"), format!("https://{address}"));
    let environment = [
        ("HTTPS_PROXY", &*proxy),
        ("NO_PROXY", ""),
        ("UNDRAFT_GITHUB__API_URL", &api),
    ];

    let server = deployment.start_with(&environment);
    server.eventually("the certificate is refused", minutes(1), || {
        server.log().contains("UnknownIssuer")
    });
    assert!(deployment.sim.requests().is_empty());
    drop(server);

    let ca_file = deployment.folder().join("ca.pem").display().to_string();
    let server =
        deployment.start_with(&[&environment[..], &[("UNDRAFT_CA_FILE", &ca_file)]].concat());
    deployment.await_adoption(&server);
    provider::tag_and_build(&deployment.repository, TAG);
    // The simulator's storage has no TLS, and a download does not go from HTTPS to plain HTTP.
    deployment.serve_until(&server, "it gets that far", || {
        server.log().contains("redirected to plain HTTP")
    });
    assert_eq!(deployment.repository.releases().len(), 1);
}

#[test]
#[ignore = "needs IPv6 on loopback"]
fn it_listens_on_ipv6() {
    let deployment = Deployment::default();
    let server = deployment.start_with(&[("UNDRAFT_LISTEN", "[::1]:0")]);
    assert!(server.url.starts_with("http://[::1]:"));
    assert_eq!(deployment.get(&server, "/readyz").0, StatusCode::OK);
}

#[test]
#[ignore = "needs 15 seconds of real time"]
fn slow_clients_time_out_and_hold_up_no_ordinary_webhook() {
    let deployment = Deployment::default();
    let server = deployment.start();
    let large = [
        &b"POST /webhook HTTP/1.1\r\nhost: undraft\r\ncontent-length: 9000000\r\n\r\n"[..],
        &vec![b' '; 70_000],
    ]
    .concat();
    let silent =
        [&b""[..], b"POST /webhook HTTP/1.1\r\n"].map(|head| connect(&server, head).unwrap());
    let stalled = [(); 20].map(|()| connect(&server, &large).unwrap());

    let ping = signed(&deployment.sim.webhook_secret(), "ping", "{}");
    assert_eq!(deployment.post(&server, &ping), Some(StatusCode::OK));
    for mut stream in silent {
        assert!(
            stream.read_to_end(&mut Vec::new()).is_ok(),
            "the connection stays open"
        );
    }
    for mut stream in stalled {
        let mut status = [0; 12];
        stream.read_exact(&mut status).unwrap();
        assert_eq!(&status, b"HTTP/1.1 408");
    }
}

#[test]
#[ignore = "needs 35 seconds of real time"]
fn an_upload_may_take_longer_than_any_other_request() {
    let mut story = Story::new(POLICY);
    story
        .sim
        .before(Matching::request("POST", "/assets$"), |_| {
            tokio::task::block_in_place(|| std::thread::sleep(seconds(35)));
        });
    story.sim.push_image(&image(TAG));
    provider::tag_and_build(&story.repository, TAG);
    story.settle();
    assert!(story.repository.is_published(TAG));
}
