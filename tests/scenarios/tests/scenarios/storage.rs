//! The database and the temporary files, when they are damaged, silent, left behind or looked at by others.

use std::{
    fs,
    os::unix::fs::{FileExt, PermissionsExt},
    path::Path,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use axum::{
    body::Body,
    http::{Request, StatusCode},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};
use undraft_peers::Postgres;
use undraft_scenarios::{
    Deployment, Story,
    provider::{self, POLICY, image},
    seconds,
};
use undraft_sim::{Fault, Matching, Repeat};

const TAG: &str = "v1.0.0";

fn is_ready(story: &mut Story) -> bool {
    let request = Request::get("/readyz").body(Body::empty()).unwrap();
    story.request(request).status() == StatusCode::OK
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_database_that_only_reads_is_not_ready() {
    let mut story = Story::new(POLICY);
    story.query(
        "CREATE TRIGGER full BEFORE INSERT ON deliveries BEGIN SELECT RAISE(FAIL, 'full'); END",
    );
    assert!(!is_ready(&mut story));
    story.query("DROP TRIGGER full");
    assert!(is_ready(&mut story));
}

#[test]
fn it_is_not_ready_after_a_webhook_was_lost() {
    let mut story = Story::new(POLICY);
    story.repository.create_branch("topic", "main");
    let webhook = story.sim.take_webhooks().remove(0);
    story.query(
        "CREATE TRIGGER full BEFORE INSERT ON deliveries BEGIN SELECT RAISE(FAIL, 'full'); END",
    );
    assert_eq!(story.post(&webhook), StatusCode::SERVICE_UNAVAILABLE);
    story.query("DROP TRIGGER full");
    assert!(!is_ready(&mut story));
    story.wait(seconds(10));
    assert!(is_ready(&mut story));
}

#[test]
fn a_damaged_database_is_named_wherever_the_damage_is() {
    for offset in [0, 3 * 4096] {
        let deployment = Deployment::default();
        drop(deployment.start());
        deployment.query("VACUUM");
        let path = deployment.folder().join("undraft.db");
        let file = fs::File::options().write(true).open(path).unwrap();
        file.write_all_at(&[b'x'; 4096], offset).unwrap();

        let log = deployment.try_start(&[]).err().unwrap();
        assert!(
            log.contains("undraft.db: it is damaged") && log.contains("restore a backup"),
            "{log}"
        );
    }
}

#[test]
fn only_its_owner_can_read_the_database() {
    let deployment = Deployment::default();
    let files = [
        "undraft.db",
        "undraft.db-wal",
        "undraft.db-shm",
        "undraft.db.lock",
    ]
    .map(|name| deployment.folder().join(name));
    for start in ["the first start", "a start on files that others could read"] {
        let server = deployment.start();
        assert_eq!(
            files.each_ref().map(|file| mode(file)),
            [0o600; 4],
            "{start}"
        );
        drop(server);
        for file in &files {
            fs::set_permissions(file, fs::Permissions::from_mode(0o644)).unwrap();
        }
    }
}

#[test]
fn what_a_kill_leaves_unpacked_is_gone_at_the_next_start() {
    let deployment = Deployment::default();
    let temporary = tempfile::tempdir().unwrap();
    let environment = [("TMPDIR", temporary.path().to_str().unwrap())];
    let folders = || fs::read_dir(&temporary).unwrap().count();
    let server = deployment.start_with(&environment);
    deployment.await_adoption(&server);
    let uploads = Matching::request("POST", "/assets$");
    deployment.sim.inject(Fault::Hang, uploads, Repeat::Once);
    provider::tag_and_build(&deployment.repository, TAG);
    deployment.serve_until(&server, "an upload hangs", || {
        deployment.sim.writes().iter().any(|it| it.status == 0)
    });
    drop(server);
    assert_eq!(folders(), 1);

    deployment
        .sim
        .inject(Fault::Outage, Matching::any(), Repeat::UntilCleared);
    let _server = deployment.start_with(&environment);
    assert_eq!(folders(), 0);
}

/// Passes a connection on until `failovers` changes. From then on it stays open and says nothing.
async fn relay(
    mut client: TcpStream,
    server: String,
    failovers: Arc<AtomicUsize>,
) -> std::io::Result<()> {
    let opened = failovers.load(SeqCst);
    let (mut from_server, mut to_server) = TcpStream::connect(server).await?.into_split();
    let (mut from_client, mut to_client) = client.split();
    let queries = async {
        let mut buffer = vec![0; 8192];
        while let count @ 1.. = from_client.read(&mut buffer).await? {
            if failovers.load(SeqCst) == opened {
                to_server.write_all(&buffer[..count]).await?;
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = queries => ended,
        ended = tokio::io::copy(&mut from_server, &mut to_client) => ended.map(drop),
    }
}

#[test]
#[ignore = "needs Postgres"]
fn a_release_goes_on_after_every_connection_to_postgres_went_silent() {
    let postgres = Postgres::start();
    let mut deployment = Deployment::default();
    deployment.database = postgres.url();
    let direct: reqwest::Url = postgres.url().parse().unwrap();
    let address = format!("127.0.0.1:{}", direct.port().unwrap());
    let failovers = Arc::new(AtomicUsize::new(0));
    let relayed = deployment.block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let relayed = postgres
            .url()
            .replace(&address, &listener.local_addr().unwrap().to_string());
        let failovers = failovers.clone();
        tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                tokio::spawn(relay(client, address.clone(), failovers.clone()));
            }
        });
        relayed
    });
    let server = deployment.start_with(&[("UNDRAFT_DATABASE", &relayed)]);
    deployment.await_adoption(&server);

    deployment.sim.push_image(&image(TAG));
    provider::tag_and_build(&deployment.repository, TAG);
    let in_a_pass = failovers.clone();
    deployment
        .sim
        .before(Matching::request("POST", "/assets$"), move |_| {
            in_a_pass.fetch_add(1, SeqCst);
        });
    deployment.serve_until(&server, "the release is published", || {
        deployment.repository.is_published(TAG)
    });
    assert!(
        server.log().contains("no answer within"),
        "{}",
        server.log()
    );
}
