//! Telling the release from the simulator's record, so that nothing is said that did not happen.

use anstream::println;
use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use undraft_scenarios::Story;
use undraft_sim::{Consumer, LoggedRequest};

const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BOT: Style = AnsiColor::Cyan.on_default().bold();
const GOOD: Style = AnsiColor::Green.on_default();
const BAD: Style = AnsiColor::Red.on_default();

/// How the writes that are worth telling end, and the words for them.
const DEEDS: [(&str, &str); 7] = [
    ("/releases", "drafts the release"),
    ("/issues", "opens the checklist"),
    (
        "/dispatches",
        "starts the assets workflow on a staging branch",
    ),
    ("/assets", "copies the files to the draft"),
    ("/git/commits", "prepares the change to images.yaml"),
    ("/pulls", "opens the promotion pull request"),
    (
        "/git/tags",
        "prepares the annotated tag, which nobody can see yet",
    ),
];

pub(crate) struct Narrator {
    tag: String,
    /// A user who upgrades from the previous release.
    user: Option<Consumer>,
    is_asked_to_publish: bool,
    start: Timestamp,
    tagged: Option<Timestamp>,
    published: Option<Timestamp>,
}

impl Narrator {
    pub(crate) fn begin(story: &Story, tag: &str, policy: &str, previous: Option<&str>) -> Self {
        println!(
            "{BOLD}undraft releases {tag}.{BOLD:#} The bot is real. GitHub and the registries are simulated, at 100 ms a call."
        );
        println!("\n{DIM}.github/undraft.yaml{DIM:#}");
        for line in policy.lines() {
            println!("    {line}");
        }
        story.sim.take_requests();
        let user = previous.map(|from| Consumer::Upgrade { from: from.into() });
        Self {
            tag: tag.into(),
            user,
            is_asked_to_publish: false,
            start: story.sim.now(),
            tagged: None,
            published: None,
        }
    }

    pub(crate) fn deed(&mut self, story: &Story, actor: &str, deed: &str) {
        println!();
        self.is_asked_to_publish = deed.ends_with("/release publish");
        self.line(story.sim.now(), BOLD, actor, deed);
        self.tagged = self
            .tagged
            .or(story.repository.tag(&self.tag).map(|_| story.sim.now()));
    }

    pub(crate) fn response(&mut self, story: &Story) {
        let is_done = |request: &LoggedRequest| request.is_write && request.status < 300;
        let writes: Vec<_> = story
            .sim
            .take_requests()
            .into_iter()
            .filter(is_done)
            .collect();
        let mut deeds: Vec<_> = DEEDS
            .iter()
            .filter_map(|(end, deed)| {
                Some((
                    writes
                        .iter()
                        .find(|write| write.method == "POST" && write.path.ends_with(end))?
                        .time,
                    *deed,
                ))
            })
            .collect();
        let last = |method: &str, part: &str| {
            writes
                .iter()
                .rfind(|write| write.method == method && write.path.contains(part))
                .map(|write| write.time)
        };
        if self.tagged.is_none() && story.repository.tag(&self.tag).is_some() {
            self.tagged = last("POST", "/git/refs");
            deeds.extend(
                self.tagged
                    .map(|at| (at, "reads everything once more, and makes the tag")),
            );
        }
        if self.published.is_none() && story.repository.is_published(&self.tag) {
            self.published = last("PATCH", "/releases/");
            deeds.extend(self.published.map(|at| (at, "publishes the release")));
        }
        if self.is_asked_to_publish && self.published.is_none() {
            deeds.extend(last("POST", "/reactions").map(|at| {
                (
                    at,
                    "refuses, since no command skips a gate, and replies why",
                )
            }));
        }
        deeds.sort_unstable();
        for (at, deed) in deeds {
            self.line(at, BOT, "undraft", deed);
        }

        let headline = plain(story.summary(&self.tag).lines().next().unwrap_or_default());
        self.line(story.sim.now(), BOT, "undraft", &story.readable(&headline));
        match self
            .user
            .as_ref()
            .map(|user| story.repository.consume(user))
        {
            Some(Ok(version)) => self.line(
                story.sim.now(),
                DIM,
                "user",
                &format!("{GOOD}clusterctl upgrade gets {version}{GOOD:#}"),
            ),
            Some(Err(error)) => self.line(
                story.sim.now(),
                DIM,
                "user",
                &format!("{BAD}clusterctl upgrade fails: {error}{BAD:#}"),
            ),
            None => {}
        }
    }

    pub(crate) fn conclude(&self, story: &Story) {
        for promise in story.sim.broken_promises() {
            println!("{BAD}A promise was broken: {promise}{BAD:#}");
        }
        let Some((tagged, published)) = self.tagged.zip(self.published) else {
            println!("\n{BAD}{} was not published.{BAD:#}", self.tag);
            let comments = story.repository.comments();
            let findings = comments
                .iter()
                .flat_map(|comment| comment.body.lines())
                .filter(|line| line.starts_with("- ❌"));
            return findings.for_each(|finding| println!("{}", plain(finding)));
        };
        let window = published.duration_since(tagged);
        println!("\n{BOLD}The window, from tag to publication: {window:#}.{BOLD:#}");
        if window.as_secs() > 1 {
            println!("Close it with `cargo demo --flow tag-last`.");
        }
    }

    fn line(&self, at: Timestamp, style: Style, actor: &str, text: &str) {
        let seconds = at.duration_since(self.start).as_secs();
        println!(
            "{DIM}{:>3}:{:02}{DIM:#}  {style}{actor:<10}{style:#}  {text}",
            seconds / 60,
            seconds % 60
        );
    }
}

/// A line of the bot's Markdown for a terminal.
fn plain(markdown: &str) -> String {
    let without_link = markdown
        .split_once("](")
        .and_then(|(before, rest)| Some(before.replace('[', "") + rest.split_once(')')?.1));
    without_link
        .as_deref()
        .unwrap_or(markdown)
        .replace("**", "")
        .replace(['`', '\\'], "")
}
