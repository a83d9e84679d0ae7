//! Setup and the dashboard in a real Chromium. Set `UNDRAFT_SCREENSHOTS` to a folder to keep pictures of each page.

use std::{
    io::{BufRead, BufReader},
    os::unix::fs::MetadataExt,
    path::Path,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::Method;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use undraft_scenarios::provider::{self, REPOSITORY};

use crate::{first_start::FirstStart, shell::Shell};

const HOSTILE: &str = "<img src=x onerror=document.title='owned'>";
const IMAGE: &str = "localhost/example/controller:v1.0.0";
const PATIENCE: Duration = Duration::from_mins(1);
/// WebDriver's codes for these keys.
const TAB: &str = "\u{e004}";
const ENTER: &str = "\u{e007}";

/// A WebDriver session.
struct Browser {
    driver: Child,
    session: String,
    client: reqwest::Client,
    runtime: Runtime,
    profile: TempDir,
}

impl Browser {
    fn start() -> Self {
        let driver = Command::new("chromedriver")
            .arg("--port=0")
            .stdout(Stdio::piped())
            .spawn();
        let mut driver = driver.expect("chromedriver is on the PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().expect("a pipe"))
            .lines()
            .map_while(Result::ok);
        let port = lines
            .find_map(|line| Some(line.split_once("successfully on port ")?.1.replace('.', "")));
        let mut browser = Self {
            driver,
            session: format!(
                "http://127.0.0.1:{}/session",
                port.expect("chromedriver listens")
            ),
            client: reqwest::Client::builder()
                .no_proxy()
                .build()
                .expect("a client"),
            runtime: Runtime::new().expect("a runtime"),
            profile: TempDir::new().expect("a temporary folder"),
        };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --no-proxy-server --hide-scrollbars";
        let mut flags: Vec<_> = flags.split_whitespace().map(String::from).collect();
        flags.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1".into());
        flags.push(format!(
            "--user-data-dir={}",
            browser.profile.path().display()
        ));
        // Chromium's sandbox does not start as root.
        if browser
            .profile
            .path()
            .metadata()
            .is_ok_and(|profile| profile.uid() == 0)
        {
            flags.push("--no-sandbox".into());
        }
        let wishes = json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "SEVERE" } });
        let session = browser.call("", &json!({ "capabilities": { "alwaysMatch": wishes } }));
        browser.session = format!(
            "{}/{}",
            browser.session,
            session["sessionId"].as_str().expect("a session")
        );
        browser
    }

    fn send(&self, method: Method, path: &str, body: &Value) -> reqwest::Result<Value> {
        let request = self
            .client
            .request(method, format!("{}{path}", self.session))
            .json(body);
        self.runtime
            .block_on(async { Ok(request.send().await?.json::<Value>().await?["value"].take()) })
    }

    #[track_caller]
    fn call(&self, path: &str, body: &Value) -> Value {
        let value = self
            .send(Method::POST, path, body)
            .expect("chromedriver answers");
        assert!(value.get("error").is_none(), "{path}: {value}");
        value
    }

    fn open(&self, url: &str) {
        self.call("/url", &json!({ "url": url }));
    }

    fn evaluate(&self, expression: &str) -> Value {
        self.call(
            "/execute/sync",
            &json!({ "script": format!("return {expression}"), "args": [] }),
        )
    }

    fn devtools(&self, command: &str, parameters: &Value) -> Value {
        self.call(
            "/goog/cdp/execute",
            &json!({ "cmd": command, "params": parameters }),
        )
    }

    fn element(&self, selector: &str) -> String {
        let found = self.call(
            "/element",
            &json!({ "using": "css selector", "value": selector }),
        );
        let id = found
            .as_object()
            .and_then(|found| found.values().next()?.as_str());
        format!("/element/{}", id.expect("an element"))
    }

    fn click(&self, selector: &str) {
        self.call(&format!("{}/click", self.element(selector)), &json!({}));
    }

    fn press(&self, keys: &str) {
        let strokes = keys
            .chars()
            .flat_map(|key| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key})));
        let keyboard =
            json!({ "type": "key", "id": "keyboard", "actions": strokes.collect::<Vec<_>>() });
        self.call("/actions", &json!({ "actions": [keyboard] }));
    }

    /// Waits for a text to appear, without reloading.
    #[track_caller]
    fn sees(&self, wanted: &str) {
        let started = Instant::now();
        loop {
            let text = self.evaluate("document.body?.innerText ?? ''");
            if text.as_str().is_some_and(|text| text.contains(wanted)) {
                return;
            }
            assert!(started.elapsed() < PATIENCE, "no {wanted:?} in {text}");
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    /// Requires that nothing was injected, and that the page fits a desktop and a phone, light and dark.
    fn inspect(&self, name: &str) {
        let injected = "document.title == 'owned' || !!document.querySelector('main script, [onerror], [onload]')";
        assert_eq!(self.evaluate(injected), false, "{name}");
        let mut backgrounds = Vec::new();
        for (screen, width, scheme) in [
            ("phone", 360, "light"),
            ("dark", 1100, "dark"),
            ("desktop", 1100, "light"),
        ] {
            let metrics =
                json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
            self.devtools("Emulation.setDeviceMetricsOverride", &metrics);
            let media =
                json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] });
            self.devtools("Emulation.setEmulatedMedia", &media);
            assert_eq!(
                self.evaluate("document.documentElement.scrollWidth <= innerWidth"),
                true,
                "{name}, {screen}"
            );
            backgrounds.push(self.evaluate("getComputedStyle(document.body).backgroundColor"));
            if let Some(folder) = std::env::var_os("UNDRAFT_SCREENSHOTS") {
                let picture = self.devtools(
                    "Page.captureScreenshot",
                    &json!({ "captureBeyondViewport": true }),
                );
                let picture = BASE64_STANDARD
                    .decode(picture["data"].as_str().unwrap_or_default())
                    .expect("base64");
                std::fs::write(
                    Path::new(&folder).join(format!("{name}-{screen}.png")),
                    picture,
                )
                .expect("a folder");
            }
        }
        assert_ne!(
            backgrounds[0], backgrounds[1],
            "{name} has no dark mode, or no style at all"
        );
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.send(Method::DELETE, "", &json!({})).ok();
        self.driver.kill().ok();
        self.driver.wait().ok();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn from_an_empty_folder_to_a_published_release() {
    let (shell, browser) = (Shell::new(), Browser::start());
    shell.without_list_lag();
    let server = FirstStart::new(&shell);
    browser.open(&server.link);
    browser.inspect("setup");
    browser.click("[value=members]");
    browser.click("[name=organisation]");
    browser.press(&format!("example{TAB}https://undraft.example.org{ENTER}"));
    browser.sees("\"members\": \"read\"");
    browser.inspect("setup-review");
    browser.click("button");
    browser.sees("The App is running");
    browser.inspect("setup-done");

    shell
        .sim
        .post_webhooks_to(&format!("{}/webhook", server.url));
    // GitHub renames an asset with such a name, so it reaches a finding only through the policy.
    shell.repository.set_policy(&format!(
        "# </pre>{HOSTILE}\nbuild: {{workflow: release.yaml}}\ndraft: adopt\n\
         assets: {{required: [\"{HOSTILE}\"]}}\nfindings: {{assets.missing: warning}}"
    ));
    browser.click(".button");
    browser.sees("Installed");
    browser.open(&server.url);
    browser.sees(REPOSITORY);
    browser.open(&format!("{}/repositories/{REPOSITORY}", server.url));
    browser.sees(&format!("</pre>{HOSTILE}"));

    browser.open(&server.url);
    shell
        .repository
        .push_tag("v1.0.0-<svg/onload=document.title='owned'>", "main");
    shell.repository.push_tag("v1.0.0", "main");
    let draft = shell.repository.by_workflow().create_draft("v1.0.0");
    draft.upload("metadata.yaml", provider::metadata("v1.0.0"));
    draft.upload(
        "infrastructure-components.yaml",
        provider::components(IMAGE),
    );
    shell
        .repository
        .start_run("release.yaml", "v1.0.0")
        .succeed();
    browser.sees("is not in its registry");

    browser.press(&[TAB, ENTER, TAB].concat());
    let checklist = shell.repository.issue(shell.repository.issues()[0].number);
    checklist
        .by("reviewer")
        .comment(&format!("/release hold not yet {HOSTILE}"));
    browser.sees(&format!("holds it: not yet {HOSTILE}"));
    browser.inspect("overview");
    // The keyboard is still on the release's link, though the page has changed under it.
    browser.press(ENTER);
    browser.sees(&format!("{HOSTILE} is missing"));
    browser.sees(&format!("assets.missing · {HOSTILE}"));
    browser.inspect("release-held");

    shell.sim.push_image(IMAGE);
    checklist.comment("/release unhold");
    browser.sees("from tag to release");
    browser.inspect("release-published");
    assert!(shell.repository.is_published("v1.0.0"));
    browser.click("main a");
    browser.sees("The median is");
    browser.inspect("repository");
    let log = browser
        .call("/se/log", &json!({ "type": "browser" }))
        .to_string();
    assert!(
        !log.contains("Content Security Policy") && !log.contains("Uncaught"),
        "{log}"
    );

    browser.open(&format!(
        "{}/repositories/{REPOSITORY}/v1.0.0-<svg%2Fonload=document.title='owned'>",
        server.url
    ));
    browser.sees("Not found");
    browser.inspect("missing");

    // Once the new repository shows, the bot has listed both.
    shell.repository.make_private();
    shell.sim.add_repository("example/another");
    browser.open(&server.url);
    browser.sees("example/another");
    assert_eq!(
        browser.evaluate("document.body.innerHTML.includes('example/provider')"),
        false
    );
    browser.open(&server.url.replace(
        "://",
        &format!("://operator:{}@", shell.read("dashboard-token")),
    ));
    browser.click("[href='/sign-in']");
    browser.sees(REPOSITORY);

    assert_eq!(shell.sim.broken_promises(), Vec::<String>::new());
    drop(server);
    browser.sees("Not up to date");
}
