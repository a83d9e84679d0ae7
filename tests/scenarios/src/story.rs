//! The real bot, in this process and on the simulator's clock.

use std::{
    fmt::Write,
    path::{Path, PathBuf},
    pin::Pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{body::Body, http::Request};
use jiff::Timestamp;
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tower::ServiceExt;
use undraft::{Bot, Clock, Config};
use undraft_sim::{
    APP_LOGIN, CheckRun, IssueHandle, Moment, Options, Repository, RunHandle, Sim, Webhook,
};

use crate::{Courier, courier, provider};

/// More than any story needs at one moment. Reaching it means that the bot never rests.
const MOST_TURNS: usize = 300;
/// A long wait is crossed in at most this many steps, skipping the timers in between.
const MOST_STEPS: u32 = 40;

/// Real time, which only a pass that waits for one that hangs can reach.
const STALL: Duration = Duration::from_mins(1);

type Work = Pin<Box<dyn Future<Output = anyhow::Result<Timestamp>>>>;

enum Turn {
    Done(Timestamp),
    Crashed,
    Hangs,
}

#[derive(Default)]
pub struct Setup {
    pub options: Options,
    /// Added to the bot's configuration. `{dir}` stands for its folder.
    pub config: String,
    /// Registries to simulate besides the usual ones.
    pub registries: Vec<String>,
}

/// When it is dropped, the simulator checks the promises, and one more pass must write nothing.
pub struct Story {
    pub sim: Sim,
    pub repository: Repository,
    /// Kills and restarts the bot at this moment of a coming write: the first, the second and so on.
    pub crash: Option<(usize, Moment)>,
    /// Does that again and again.
    pub keeps_crashing: bool,
    pub crashes: usize,
    /// Off for a caller that judges the end itself.
    pub checks_at_end: bool,
    pub courier: Courier,
    orders: courier::Orders,
    bot: Option<Bot>,
    /// Passes whose request hangs. Each keeps all that it has taken, as it would beside the bot's other workers.
    hanging: Vec<Work>,
    /// How far the bot's host is ahead of the simulator.
    clock_ahead: Arc<Mutex<Duration>>,
    config: PathBuf,
    next_due: Timestamp,
    /// Replayed to ask for a pass.
    some_webhook: Option<Webhook>,
    runtime: Runtime,
    folder: TempDir,
}

impl Story {
    /// The example provider with this policy, which the bot has read.
    pub fn new(policy: &str) -> Self {
        let mut story = Self::with(Setup::default());
        story.adopt(policy);
        story
    }

    /// The same, some seconds after `tag` was pushed. Its image is there already.
    pub fn tagged(tag: &str, policy: &str) -> Self {
        let mut story = Self::new(policy);
        story.sim.push_image(&provider::image(tag));
        story.repository.push_tag(tag, "main");
        story.wait(Duration::from_secs(10));
        story
    }

    /// The example provider before it has a policy. The bot has not looked yet.
    pub fn with(setup: Setup) -> Self {
        if std::env::var_os("RUST_LOG").is_some() {
            tracing_subscriber::fmt()
                .with_env_filter(tracing_subscriber::EnvFilter::from_default_env())
                .with_test_writer()
                .try_init()
                .ok();
        }
        let sim = Sim::start_with(setup.options);
        for host in &setup.registries {
            sim.registry_url(host);
        }
        let repository = sim.add_repository(provider::REPOSITORY);
        repository.commit("main", &[("OWNERS", provider::OWNERS)]);
        // No story cuts the power, so none needs to wait for a disk.
        let folder = tempfile::tempdir_in("/dev/shm")
            .or_else(|_| tempfile::tempdir())
            .expect("a temporary folder");
        let config = write_config(&sim, folder.path(), &setup.config);
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .expect("a runtime");
        let (courier, orders) = courier::new();
        Self {
            next_due: sim.now(),
            sim,
            repository,
            crash: None,
            keeps_crashing: false,
            crashes: 0,
            checks_at_end: true,
            courier,
            orders,
            bot: None,
            hanging: Vec::new(),
            clock_ahead: Arc::default(),
            config,
            some_webhook: None,
            runtime,
            folder,
        }
    }

    /// Commits the policy, and lets the bot read it.
    pub fn adopt(&mut self, policy: &str) {
        self.repository.set_policy(policy);
        self.wait(Duration::from_secs(5));
    }

    /// The folder of the bot's configuration and database.
    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn bot(&mut self) -> Bot {
        let start = || {
            let config = Config::load(Some(&self.config)).expect("a configuration");
            let sim = self.sim.clone();
            let ahead = self.clock_ahead.clone();
            let clock = Clock::new(move || sim.now() + *ahead.lock().expect("no holder panics"));
            self.runtime
                .block_on(Bot::start(config, clock))
                .expect("the bot starts")
        };
        self.bot.get_or_insert_with(start).clone()
    }

    pub fn set_clock_ahead(&self, by: Duration) {
        *self.clock_ahead.lock().expect("no holder panics") = by;
    }

    pub fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
        self.runtime.block_on(future)
    }

    /// Ends the bot without warning. It starts again when it is next needed.
    pub fn restart(&mut self) {
        let _context = self.runtime.enter();
        self.hanging.clear();
        self.bot = None;
        self.sim.note_bot_restart();
    }

    pub fn lose_database(&mut self) {
        self.restore_backup();
        self.sim.note_lost_database();
    }

    /// Starts again from `undraft0.db`, which is empty unless the story has made it.
    pub fn restore_backup(&mut self) {
        self.restart();
        // The old connection closes in the background, so the new database gets another name.
        let config = std::fs::read_to_string(&self.config).expect("the configuration");
        std::fs::write(&self.config, config.replacen(".db\"", "0.db\"", 1))
            .expect("the configuration");
    }

    /// Delivers the webhooks and lets the bot work, until nothing more is due at this moment.
    pub fn settle(&mut self) {
        for _ in 0..MOST_TURNS {
            let webhooks = self.sim.take_webhooks();
            for webhook in &webhooks {
                assert!(
                    self.post(webhook).is_success(),
                    "the bot refused a {} webhook",
                    webhook.event
                );
            }
            let push = webhooks.into_iter().find(|webhook| webhook.event == "push");
            self.some_webhook = self.some_webhook.take().or(push);
            let has_news = |sim: &Sim| sim.next_webhook_due().is_some_and(|due| due <= sim.now());
            if self.work() && self.next_due > self.sim.now() && !has_news(&self.sim) {
                return;
            }
        }
        panic!("the bot does not come to rest");
    }

    /// Lets time pass, with the bot at work.
    pub fn wait(&mut self, duration: Duration) {
        self.wait_until(duration, |_| false);
    }

    /// Lets time pass until `done`, and returns how long that took. Nothing if `limit` passed first.
    pub fn wait_until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Option<Duration> {
        let stride = if limit > Duration::from_hours(1) {
            limit / MOST_STEPS
        } else {
            Duration::ZERO
        };
        self.wait_in_strides(limit, stride, done)
    }

    /// Like [`Self::wait_until`], moving the clock by at least `stride` at a time.
    pub fn wait_in_strides(
        &mut self,
        limit: Duration,
        stride: Duration,
        done: impl Fn(&Self) -> bool,
    ) -> Option<Duration> {
        let start = self.sim.now();
        loop {
            self.settle();
            let now = self.sim.now();
            let elapsed = now.duration_since(start).unsigned_abs();
            if done(self) || elapsed >= limit {
                return done(self).then_some(elapsed);
            }
            let next = self
                .sim
                .next_webhook_due()
                .map_or(self.next_due, |due| due.min(self.next_due));
            self.sim.advance(
                next.duration_since(now)
                    .unsigned_abs()
                    .max(stride)
                    .min(limit.saturating_sub(elapsed)),
            );
        }
    }

    /// Waits for the publication, and returns how long it took.
    #[track_caller]
    pub fn published_within(&mut self, tag: &str, limit: Duration) -> Duration {
        let took = self.wait_until(limit, |story| story.repository.is_published(tag));
        took.unwrap_or_else(|| {
            panic!(
                "{tag} is not published after {limit:?}:\n{}",
                self.summary(tag)
            )
        })
    }

    /// Waits, and requires that the release stays unpublished and that its check run says `why`.
    #[track_caller]
    pub fn held(&mut self, tag: &str, duration: Duration, why: &str) {
        self.wait(duration);
        assert!(!self.repository.is_published(tag), "{tag} was published");
        let summary = self.summary(tag);
        assert!(
            summary
                .lines()
                .next()
                .is_some_and(|line| line.contains(why)),
            "{tag} does not say {why:?}:\n{summary}"
        );
    }

    pub fn post(&mut self, webhook: &Webhook) -> axum::http::StatusCode {
        self.request(courier::request(webhook)).status()
    }

    /// Sends a request to the bot's own routes.
    pub fn request(&mut self, request: Request<Body>) -> axum::response::Response {
        let router = self.bot().router();
        self.runtime
            .block_on(router.oneshot(request))
            .expect("a router cannot fail")
    }

    /// Tags the head of `main`, and finishes the workflow with the provider's files as its artifact.
    pub fn tag_and_build(&mut self, tag: &str) -> RunHandle {
        self.repository.push_tag(tag, "main");
        self.settle();
        let run = self.repository.start_run("release.yaml", tag);
        run.add_artifact("release-assets", &provider::files(tag))
            .succeed();
        self.settle();
        run
    }

    /// A release that was published by hand, with its image.
    pub fn released_earlier(&self, tag: &str) {
        self.repository.push_tag(tag, "main");
        self.sim.push_image(&provider::image(tag));
        self.repository
            .create_draft(tag)
            .upload_all(&provider::files(tag))
            .publish();
    }

    #[track_caller]
    pub fn checklist(&self, tag: &str) -> IssueHandle {
        let title = format!("Release {tag}");
        let issue = self
            .repository
            .issues()
            .into_iter()
            .find(|issue| issue.title == title);
        self.repository.issue(issue.expect("a checklist").number)
    }

    /// The status comment, wherever it is.
    #[track_caller]
    pub fn status(&self, tag: &str) -> String {
        let marker = format!("<!-- undraft:status {tag} -->");
        let mut comments = self.repository.comments().into_iter();
        let status =
            comments.find(|comment| comment.author == APP_LOGIN && comment.body.ends_with(&marker));
        let body = status.expect("a status comment").body;
        // That line is for `undraft publish`, and people do not see it.
        let lines = body
            .split('\n')
            .filter(|line| !line.starts_with("<!-- undraft:state "));
        lines.collect::<Vec<_>>().join("\n")
    }

    /// The newest check run of the release.
    pub fn check_run(&self, tag: &str) -> Option<CheckRun> {
        self.repository
            .check_runs()
            .into_iter()
            .rfind(|run| run.name == format!("undraft {tag}"))
    }

    pub fn summary(&self, tag: &str) -> String {
        self.check_run(tag)
            .and_then(|run| run.summary)
            .unwrap_or_else(|| "(no check run)".into())
    }

    /// Comments, lets the bot work, and returns its reactions and its reply.
    pub fn say(&mut self, issue: &IssueHandle, text: &str) -> String {
        let comment = issue.comment(text);
        self.wait(Duration::from_secs(5));
        let marker = format!("<!-- undraft:reply issue-{} -->", comment.id());
        let replies = issue
            .comments()
            .into_iter()
            .filter_map(|reply| Some(reply.body.strip_suffix(&marker)?.trim_end().to_owned()));
        [format!("[{}]", comment.reactions().join(" "))]
            .into_iter()
            .chain(replies)
            .collect::<Vec<_>>()
            .join(" ")
    }

    /// A text with the simulator's ports replaced by the real names, for snapshots and for people.
    pub fn readable(&self, text: &str) -> String {
        text.replace(&self.sim.web_url(), "https://github.com")
    }

    /// What the simulator holds against the bot, and what one more pass over the same world would write.
    pub fn faults_at_rest(&mut self) -> Vec<String> {
        self.crash = None;
        self.sim.clear_faults();
        self.settle();
        let mut faults = self.sim.broken_promises();
        self.sim.take_requests();
        self.another_pass();
        faults.extend(
            self.sim
                .writes()
                .iter()
                .map(|write| format!("a second pass wrote {} {}", write.method, write.path)),
        );
        faults
    }

    /// Has the bot look again although nothing is due.
    pub(crate) fn another_pass(&mut self) {
        if let Some(mut webhook) = self.some_webhook.clone() {
            webhook
                .headers
                .retain(|(name, _)| !name.eq_ignore_ascii_case("x-github-delivery"));
            webhook
                .headers
                .push(("x-github-delivery", format!("again-{}", fastrand::u64(..))));
            self.post(&webhook);
        }
        self.work();
    }

    /// Returns whether the bot came to an end of its work.
    fn work(&mut self) -> bool {
        let bot = self.bot();
        let logged = self.crash.map(|_| self.sim.writes().len());
        let tripwire = self
            .crash
            .map(|(nth, moment)| self.sim.tripwire(nth, moment));
        let router = bot.router();
        let mut work: Work = Box::pin(async move { bot.work().await });
        let hang = self.sim.next_hang();
        let turn = self.runtime.block_on(async {
            tokio::select! {
                next_due = &mut work => Turn::Done(next_due.expect("the database works")),
                () = async { tripwire.expect("the branch is off without one").await }, if tripwire.is_some() => Turn::Crashed,
                () = hang => Turn::Hangs,
                () = tokio::time::sleep(STALL), if !self.hanging.is_empty() => panic!("a pass waits for one that hangs"),
                never = self.orders.carry_out(&self.sim, router) => match never {},
            }
        });
        let next_due = match turn {
            Turn::Done(next_due) => next_due,
            Turn::Hangs => {
                self.hanging.push(work);
                return false;
            }
            Turn::Crashed => {
                self.runtime.block_on(async { drop(work) });
                self.crashes += 1;
                if !self.keeps_crashing {
                    self.crash = None;
                }
                self.restart();
                return false;
            }
        };
        if let (Some((nth, _)), Some(logged)) = (&mut self.crash, logged) {
            *nth = nth.saturating_sub(self.sim.writes().len() - logged).max(1);
        }
        self.next_due = next_due;
        true
    }
}

impl Drop for Story {
    fn drop(&mut self) {
        if self.checks_at_end && !std::thread::panicking() {
            assert_eq!(self.faults_at_rest(), Vec::<String>::new());
        }
        self.restart();
    }
}

/// Writes a configuration for a bot that talks only to this simulator, and returns its path.
pub fn write_config(sim: &Sim, folder: &Path, extra: &str) -> PathBuf {
    let write = |name: &str, text: &str| {
        std::fs::write(folder.join(name), text).expect("a writable folder");
        folder.join(name)
    };
    write("app.pem", &sim.private_key_pem());
    write("webhook-secret", &sim.webhook_secret());
    write("chat-url", &sim.slack_url());
    write("token", &sim.user_token("machine-user"));
    let mut config = format!(
        r#"listen = "127.0.0.1:0"
database = "sqlite://{{dir}}/undraft.db"
go_proxy = "{}"
chat.webhook_url_file = "{{dir}}/chat-url"
github.api_url = "{}"
github.app_id = {}
github.private_key_file = "{{dir}}/app.pem"
github.webhook_secret_file = "{{dir}}/webhook-secret"
registries.allow = []
"#,
        sim.go_proxy_url(),
        sim.api_url(),
        sim.app_id(),
    );
    if !extra.contains("github.accounts") {
        config += "github.accounts = ['*']\n";
    }
    for (host, url) in sim.mirrors() {
        let _ = writeln!(config, r#"registries.mirrors."{host}" = "{url}""#);
    }
    write(
        "undraft.toml",
        &(config + extra).replace("{dir}", &folder.to_string_lossy()),
    )
}
