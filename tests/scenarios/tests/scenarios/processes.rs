//! A real `undraft serve` is started, stopped and killed.

use std::sync::{Mutex, mpsc};

use axum::http::StatusCode;
use undraft_peers::Postgres;
use undraft_scenarios::{
    Deployment, minutes,
    provider::{self, image},
    webhook::with_header,
};
use undraft_sim::{Fault, Matching, Repeat};

const TAG: &str = "v1.0.0";

#[test]
fn sigterm_finishes_the_current_write_and_starts_no_other() {
    let deployment = Deployment::default();
    let Deployment {
        sim, repository, ..
    } = &deployment;
    let mut server = deployment.start();
    deployment.await_adoption(&server);
    let ((arrive, arrived), (answer, answered)) = (mpsc::channel(), mpsc::channel::<()>());
    sim.before(Matching::request("POST", "/assets$"), move |_| {
        arrive.send(()).unwrap();
        tokio::task::block_in_place(|| answered.recv().ok());
    });
    sim.push_image(&image(TAG));
    provider::tag_and_build(repository, TAG);
    deployment.serve_until(&server, "an upload is under way", || {
        arrived.try_recv().is_ok()
    });

    server.signal("TERM");
    server.eventually("it has heard the signal", minutes(1), || {
        server.log().contains("stopping")
    });
    drop(answer);
    assert!(server.wait().success());
    assert_eq!(repository.release(TAG).snapshot().assets.len(), 1);
    assert_eq!(
        deployment.query("SELECT about FROM repositories WHERE claimed_by IS NOT NULL"),
        [""; 0]
    );

    let server = deployment.start();
    deployment.serve_until(&server, "the release is published", || {
        repository.is_published(TAG)
    });
    assert_eq!(sim.broken_promises(), [""; 0]);
}

#[test]
fn a_second_process_on_one_sqlite_file_is_refused() {
    let deployment = Deployment::default();
    let first = deployment.start();
    let log = deployment.try_start(&[]).err().unwrap();
    assert!(
        log.contains("another undraft is using") && log.contains("use Postgres"),
        "{log}"
    );
    assert_eq!(deployment.get(&first, "/readyz").0, StatusCode::OK);
}

#[test]
fn a_wrong_setting_is_named() {
    let deployment = Deployment::default();
    let not_pem = deployment
        .folder()
        .join("webhook-secret")
        .display()
        .to_string();
    for (name, value, message) in [
        (
            "UNDRAFT_DATABASE",
            "mysql://127.0.0.1",
            "must start with sqlite:// or postgres://",
        ),
        ("UNDRAFT_LISTEN", "8080", "listen"),
        ("UNDRAFT_GITHUB__APP_IDS", "1", "app_ids"),
        (
            "UNDRAFT_GITHUB__PRIVATE_KEY_FILE",
            &not_pem,
            "not an RSA private key",
        ),
        ("UNDRAFT_CA_FILE", &not_pem, "holds no PEM certificate"),
    ] {
        let log = deployment.try_start(&[(name, value)]).err().unwrap();
        assert!(log.contains(message), "{name}: {log}");
    }
}

#[test]
fn json_logs_have_a_span_for_each_pass() {
    let deployment = Deployment::default();
    // Kubernetes sets the second for a Service named undraft.
    let server = deployment.start_with(&[
        ("UNDRAFT_LOG_FORMAT", "json"),
        ("UNDRAFT_PORT", "tcp://127.0.0.1:80"),
    ]);
    deployment.prepare_release(&server, TAG);
    let lines: Vec<serde_json::Value> = server
        .log()
        .lines()
        .map(|line| serde_json::from_str(line).expect(line))
        .collect();
    let action = lines.iter().find(|line| line["tag"] == TAG).unwrap();
    assert_eq!(
        [&action["span"]["name"], &action["span"]["repository"]],
        ["pass", provider::REPOSITORY]
    );
}

#[test]
fn sigkill_loses_nothing_acknowledged_on_sqlite() {
    sigkill_loses_nothing_acknowledged(&Deployment::default());
}

#[test]
#[ignore = "needs Postgres"]
fn sigkill_loses_nothing_acknowledged_on_postgres() {
    let (postgres, mut deployment) = (Postgres::start(), Deployment::default());
    deployment.database = postgres.url();
    sigkill_loses_nothing_acknowledged(&deployment);
}

fn sigkill_loses_nothing_acknowledged(deployment: &Deployment) {
    let Deployment {
        sim, repository, ..
    } = deployment;
    let mut server = deployment.start();
    deployment.prepare_release(&server, TAG);
    sim.inject(Fault::Outage, Matching::any(), Repeat::UntilCleared);
    sim.take_webhooks();
    // Once it is deleted, its delivery is the only trace of it.
    repository
        .issue(repository.issues()[0].number)
        .comment("/release hold not today")
        .delete();
    let [command, other] = sim
        .take_webhooks()
        .try_into()
        .expect("a creation and a deletion");

    let acknowledged = Mutex::new(Vec::new());
    let send_until_it_dies = || {
        loop {
            let webhook = with_header(
                &other,
                "x-github-delivery",
                Some(&fastrand::u128(..).to_string()),
            );
            let Some(StatusCode::ACCEPTED) = deployment.post(&server, &webhook) else {
                return;
            };
            acknowledged.lock().expect("the list").push(webhook);
        }
    };
    let answer = std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(send_until_it_dies);
        }
        server.eventually("webhooks flow", minutes(1), || {
            acknowledged.lock().expect("the list").len() > 100
        });
        let answer = deployment.post(&server, &command);
        server.signal("KILL");
        answer
    });
    assert_eq!(answer, Some(StatusCode::ACCEPTED));
    server.wait();

    sim.clear_faults();
    sim.push_image(&image(TAG));
    let server = deployment.start();
    for webhook in acknowledged.into_inner().expect("the list") {
        assert_eq!(
            deployment.post(&server, &webhook),
            Some(StatusCode::OK),
            "it was not seen before"
        );
    }
    let is_held = || {
        repository
            .comments()
            .iter()
            .any(|comment| comment.body.contains("not today"))
    };
    deployment.serve_until(&server, "the hold is shown", is_held);
    assert!(!repository.is_published(TAG));
}
