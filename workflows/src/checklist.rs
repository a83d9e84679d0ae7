//! The checklist issue: its tasks, and whether an issue that exists already is one.

use std::{fmt::Write, sync::LazyLock};

use pulldown_cmark::{Event, Options, Parser};
use regex::Regex;
use undraft_policies::{
    Policy, Tag,
    policy::{ReleaseKind, Task},
};

use crate::{
    github::{Issue, Maker},
    markdown,
};

/// Where projects keep the template of their release issue.
const TEMPLATES: [&str; 2] = [
    ".github/ISSUE_TEMPLATE/new_release.md",
    ".github/ISSUE_TEMPLATE/release.md",
];
const BLOCKING: &str = "(blocking)";
const DEFAULT_TEMPLATE: &str = "\
- [ ] Read the release notes
- [ ] Announce the release
- [ ] Add test jobs for the new release branch (minor)
- [ ] Update the table of supported versions (minor)
- [ ] Ask users to try it (prerelease)
";

#[derive(Clone, Debug, PartialEq)]
pub enum Checklist {
    Found(Issue),
    Missing {
        /// The project's issue template, if it has one.
        template: Option<String>,
        /// The command line opens no issues.
        will_open: bool,
    },
    /// The repository has no issues, or the bot only reports.
    Unavailable,
    /// Why the issues could not be listed. There may be a checklist among them.
    Unreadable(String),
}

impl Checklist {
    pub fn issue(&self) -> Option<&Issue> {
        match self {
            Self::Found(issue) => Some(issue),
            Self::Missing { .. } | Self::Unavailable | Self::Unreadable(_) => None,
        }
    }

    /// A label such as Prow's `do-not-merge/hold`. Strangers cannot set labels.
    pub(crate) fn hold_label(&self) -> Option<&str> {
        static HOLD: LazyLock<Regex> = LazyLock::new(|| {
            markdown::pattern(
                r"(?i)(^|/|\bon[- ])hold$|^blocked$|^do[- ]not[- ](publish|release|merge)$",
            )
        });
        self.issue()?
            .labels
            .iter()
            .map(String::as_str)
            .find(|label| HOLD.is_match(label))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct OpenTask {
    pub(crate) text: String,
    pub(crate) blocking: bool,
}

/// The paths at which to look for the project's template.
pub fn template_paths(policy: &Policy) -> Vec<&str> {
    match &policy.checklist.template {
        _ if !policy.checklist.tasks.is_empty() => Vec::new(),
        Some(path) => vec![path],
        None => TEMPLATES.to_vec(),
    }
}

pub fn title(tag: &Tag) -> String {
    format!("Release {tag}")
}

pub(crate) fn body(policy: &Policy, tag: &Tag, template: Option<&str>) -> String {
    let tasks = if policy.checklist.tasks.is_empty() {
        fill_template(template.unwrap_or(DEFAULT_TEMPLATE), tag)
    } else {
        list_tasks(&policy.checklist.tasks, tag)
    };
    markdown::finish(&format!(
        "This list is yours to edit, and the release waits for any task marked `{BLOCKING}`. \
         The comment below says what happens next. Comment `/release help` for the commands.\n\n{}",
        markdown::defuse(tasks.trim())
    ))
}

/// The unticked tasks of the checklist, or of the one that would be opened.
pub(crate) fn open_tasks(policy: &Policy, tag: &Tag, checklist: &Checklist) -> Vec<OpenTask> {
    let body = match checklist {
        Checklist::Found(issue) => &issue.body,
        Checklist::Missing { template, .. } => &body(policy, tag, template.as_deref()),
        Checklist::Unavailable | Checklist::Unreadable(_) => {
            &list_tasks(&policy.checklist.tasks, tag)
        }
    };
    tasks(body)
        .filter(|(done, text)| !done && applies(text, tag))
        .map(|(_, text)| OpenTask {
            text: text.into(),
            blocking: text.to_lowercase().contains(BLOCKING),
        })
        .collect()
}

/// The issues that could be this release's checklist, best first. Whether their authors count is for the caller.
pub fn candidates<'a>(tag: &Tag, issues: &'a [Issue]) -> Vec<&'a Issue> {
    let rank = |issue: &Issue| {
        if issue.maker != Maker::Person && issue.title == title(tag) {
            return Some(0);
        }
        let title = issue.title.to_lowercase();
        let is_plausible = issue.maker != Maker::Us
            && issue.open
            && title.contains("release")
            && tasks(&issue.body).next().is_some();
        let names = |pattern: &str| numbers_in(&title).any(|number| number == tag.fill(pattern));
        match (is_plausible, names("{version}"), names("{major}.{minor}")) {
            (true, true, _) => Some(1),
            (true, false, true) => Some(2),
            _ => None,
        }
    };
    let mut ranked: Vec<_> = issues
        .iter()
        .filter_map(|issue| Some((rank(issue)?, issue)))
        .collect();
    ranked.sort_by_key(|(rank, issue)| (*rank, issue.number));
    ranked.into_iter().map(|(_, issue)| issue).collect()
}

/// The one version that a title such as "Release v1.2.3" is about.
pub fn version_in(title: &str) -> Option<Tag> {
    let title = title.to_lowercase();
    let mut versions = numbers_in(&title).filter_map(|number| format!("v{number}").parse().ok());
    match (versions.next(), versions.next()) {
        (Some(only), None) if title.contains("release") => Some(only),
        _ => None,
    }
}

fn numbers_in(title: &str) -> impl Iterator<Item = &str> {
    title
        .split(|c: char| !c.is_alphanumeric() && !".-".contains(c))
        .map(|word| word.trim_start_matches('v').trim_end_matches('.'))
}

/// Each task that GitHub shows as a checkbox: whether it is ticked, and its first line.
fn tasks(body: &str) -> impl Iterator<Item = (bool, &str)> {
    Parser::new_ext(body, Options::ENABLE_TASKLISTS)
        .into_offset_iter()
        .filter_map(|(event, range)| match event {
            Event::TaskListMarker(done) => {
                Some((done, body.get(range.end..)?.lines().next()?.trim()))
            }
            _ => None,
        })
}

fn list_tasks(tasks: &[Task], tag: &Tag) -> String {
    tasks
        .iter()
        .filter(|task| task.only.is_none_or(|only| only == kind(tag)))
        .fold(String::new(), |mut list, task| {
            let text = tag.fill(&task.text).replace(['\r', '\n'], " ");
            let _ = writeln!(
                list,
                "- [ ] {text} {}",
                if task.blocking { BLOCKING } else { "" }
            );
            list
        })
}

fn fill_template(template: &str, tag: &Tag) -> String {
    static FRONT_MATTER: LazyLock<Regex> =
        LazyLock::new(|| markdown::pattern(r"(?s)\A\s*---\n.*?\n---\n"));
    static PLACEHOLDER: LazyLock<Regex> =
        LazyLock::new(|| markdown::pattern(r"(?i)\bvX\.[XY]\.[XZ]\b"));

    let template = template
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n");
    let text = tag.fill(&PLACEHOLDER.replace_all(&FRONT_MATTER.replace(&template, ""), "{tag}"));
    let lines = text
        .lines()
        .filter(|line| !line.contains("[ ]") || applies(line, tag));
    lines.collect::<Vec<_>>().join("\n")
}

/// A task marked `(minor)`, `(patch)` or `(prerelease)` is for those releases only.
fn applies(task: &str, tag: &Tag) -> bool {
    let marks = [
        ("(minor)", ReleaseKind::Minor),
        ("(patch)", ReleaseKind::Patch),
        ("(prerelease)", ReleaseKind::Prerelease),
    ];
    let task = task.to_lowercase();
    let kinds: Vec<_> = marks
        .into_iter()
        .filter(|(mark, _)| task.contains(mark))
        .map(|(_, kind)| kind)
        .collect();
    kinds.is_empty() || kinds.contains(&kind(tag))
}

fn kind(tag: &Tag) -> ReleaseKind {
    match tag.version().patch {
        _ if tag.is_prerelease() => ReleaseKind::Prerelease,
        0 => ReleaseKind::Minor,
        _ => ReleaseKind::Patch,
    }
}
