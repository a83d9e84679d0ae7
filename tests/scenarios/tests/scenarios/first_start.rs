//! `undraft serve` in an empty folder.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{Shutdown, TcpStream},
    os::unix::fs::PermissionsExt,
    process::{Child, Stdio},
};

use serde_json::Value;
use undraft_scenarios::Server;
use undraft_sim::Matching;

use crate::shell::Shell;

/// A server that waits to be set up. It is killed when this is dropped.
pub(crate) struct FirstStart {
    process: Child,
    pub(crate) link: String,
    pub(crate) url: String,
}

impl FirstStart {
    /// The one registry that it may ask is `localhost`, which is the simulator's.
    pub(crate) fn new(shell: &Shell) -> Self {
        let mut command = shell.command(Server::program());
        command
            .arg("serve")
            .env("UNDRAFT_LISTEN", "127.0.0.1:0")
            .env("UNDRAFT_GITHUB__WEB_URL", shell.sim.web_url());
        command.env("UNDRAFT_REGISTRIES__ALLOW", "localhost");
        command.env(
            "UNDRAFT_REGISTRIES__MIRRORS__LOCALHOST",
            shell.sim.registry_url("localhost"),
        );
        let mut process = command
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .expect("the program starts");
        let mut lines = BufReader::new(process.stdout.take().expect("a pipe"))
            .lines()
            .map_while(Result::ok);
        let link = lines
            .find(|line| line.contains("/setup?"))
            .expect("a link")
            .trim()
            .to_owned();
        Self {
            process,
            url: link.split("/setup").next().unwrap_or_default().into(),
            link,
        }
    }
}

impl Drop for FirstStart {
    fn drop(&mut self) {
        self.process.kill().ok();
        self.process.wait().ok();
    }
}

/// Sends a form if there is one. The answer to a redirect is where it leads.
fn fetch(url: &str, form: &[(&str, &str)]) -> (u16, String) {
    let mut encoded = reqwest::Url::parse(url).expect("a URL");
    encoded.query_pairs_mut().clear().extend_pairs(form);
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .expect("a client");
    let request = match encoded.query().filter(|_| !form.is_empty()) {
        Some(body) => client
            .post(url)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body.to_owned()),
        None => client.get(url),
    };
    tokio::runtime::Runtime::new()
        .expect("a runtime")
        .block_on(async {
            let response = request.send().await.expect("an answer");
            let status = response.status().as_u16();
            match response.headers().get("location") {
                Some(location) => (status, location.to_str().expect("an address").into()),
                None => (status, response.text().await.expect("a body")),
            }
        })
}

fn attribute(page: &str, start: &str) -> String {
    let value = page
        .split_once(start)
        .and_then(|(_, rest)| rest.split('"').next());
    value.expect("the attribute").replace("&#34;", "\"")
}

/// Sends the review page's form to GitHub, and returns where that sends the browser.
fn register(review: &str) -> String {
    fetch(
        &attribute(review, "action=\""),
        &[("manifest", &attribute(review, "name=\"manifest\" value=\""))],
    )
    .1
}

#[test]
fn only_the_link_sets_it_up_and_only_once() {
    let shell = Shell::new();
    let server = FirstStart::new(&shell);
    let (setup, token) = server.link.split_once("?token=").unwrap();
    for refused in [
        setup,
        &format!("{setup}?token=0"),
        &format!("{setup}/registered?code=1&state={token}"),
    ] {
        assert_eq!(fetch(refused, &[]).0, 403);
    }
    assert_eq!(fetch(setup, &[("organisation", "example")]).0, 403);
    assert!(!fetch(&server.url, &[]).1.contains(token));
    assert!(
        fetch(
            setup,
            &[("token", token), ("address", "http://localhost:1")]
        )
        .1
        .contains("cannot send webhooks")
    );

    let (_, review) = fetch(
        setup,
        &[
            ("token", token),
            ("address", "https://undraft.example.org/"),
        ],
    );
    let manifest = attribute(&review, "name=\"manifest\" value=\"");
    let mut sent: Value = serde_json::from_str(&manifest).unwrap();
    sent.as_object_mut()
        .unwrap()
        .retain(|key, _| key != "redirect_url" && key != "setup_url");
    assert_eq!(
        sent,
        serde_json::from_str::<Value>(include_str!("../../../../deploy/app-manifest.json"))
            .unwrap()
    );

    let (status, done) = fetch(&register(&review), &[]);
    assert!(
        status == 200 && done.contains("/installations/new"),
        "{done}"
    );
    for name in [
        "app.pem",
        "webhook-secret",
        "dashboard-token",
        "undraft-app.toml",
    ] {
        assert_eq!(
            shell.path(name).metadata().unwrap().permissions().mode() & 0o777,
            0o600,
            "{name}"
        );
    }
    assert_eq!(
        (
            fetch(&server.link, &[]).0,
            fetch(&format!("{}/readyz", server.url), &[]).0
        ),
        (404, 200)
    );

    drop(server);
    shell.undraft("doctor").ends(
        0,
        &[
            "GitHub knows it as the App",
            "the App is not installed anywhere",
        ],
    );
}

#[test]
fn the_key_is_saved_though_the_browser_leaves_while_github_answers() {
    let shell = Shell::new();
    let server = FirstStart::new(&shell);
    let (setup, token) = server.link.split_once("?token=").unwrap();
    let back = register(&fetch(setup, &[("token", token)]).1);

    let connect = || TcpStream::connect(server.url.trim_start_matches("http://")).unwrap();
    let request = format!(
        "GET {} HTTP/1.0\r\n\r\n",
        back.trim_start_matches(&server.url)
    );
    let mut browser = connect();
    let (mut leaving, (left, has_left)) =
        (browser.try_clone().unwrap(), std::sync::mpsc::channel());
    shell
        .sim
        .before(Matching::request("POST", "/conversions$"), move |_| {
            leaving.shutdown(Shutdown::Write).unwrap();
            tokio::task::block_in_place(|| leaving.read_to_end(&mut Vec::new()).ok());
            left.send(()).unwrap();
        });
    browser.write_all(request.as_bytes()).unwrap();
    has_left.recv().unwrap();

    // However a second visit ends, that is after the first.
    let mut browser = connect();
    browser
        .write_all(request.as_bytes())
        .and_then(|()| browser.read_to_end(&mut Vec::new()))
        .ok();
    assert_eq!(shell.read("app.pem"), shell.sim.private_key_pem());
}

#[test]
fn a_key_that_is_already_there_is_not_overwritten() {
    let shell = Shell::new();
    shell.write("app.pem", "another App's");
    let mut serve = shell.command(Server::program());
    crate::shell::Run::of(serve.arg("serve").env("UNDRAFT_LISTEN", "127.0.0.1:0"))
        .ends(2, &["would overwrite app.pem"]);
}
