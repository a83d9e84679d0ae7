//! The world as indented text.

use undraft_sim::{Issue, Release, Repository, Sim};

#[derive(Default)]
struct Outline(Vec<String>);

impl Outline {
    fn add(&mut self, depth: usize, line: &str) {
        self.0.push(format!("{}{line}", "  ".repeat(depth)));
    }

    fn quote(&mut self, depth: usize, text: &str) {
        for line in text.lines() {
            self.add(depth, format!("| {line}").trim_end());
        }
    }
}

pub(crate) fn describe(sim: &Sim) -> String {
    let mut outline = Outline::default();
    for repository in sim.repositories() {
        describe_repository(&mut outline, &repository);
    }
    for (image, digest) in sim.images() {
        outline.add(0, &format!("image {image} {digest}"));
    }
    for message in sim.slack_messages() {
        outline.add(0, &format!("slack {message}"));
    }
    let broken = sim.broken_promises();
    outline.add(0, &format!("broken promises: {}", broken.len()));
    for promise in broken {
        outline.add(1, &promise);
    }
    outline.0.join("\n")
}

fn describe_repository(outline: &mut Outline, repository: &Repository) {
    outline.add(0, &format!("repository {}", repository.full_name()));
    for (branch, commit) in repository.branches() {
        outline.add(1, &format!("branch {branch} at {commit:.7}"));
    }
    for tag in repository.tags() {
        outline.add(1, &format!("tag {} at {:.7}", tag.name, tag.commit));
    }
    let latest = repository.latest();
    for release in repository.releases() {
        describe_release(outline, &release, latest.as_deref());
    }
    for check in repository.check_runs() {
        let result = check.conclusion.unwrap_or(check.status);
        outline.add(
            1,
            &format!("check run {:?} on {:.7}: {result}", check.name, check.sha),
        );
        for text in [check.title, check.summary, check.text]
            .into_iter()
            .flatten()
        {
            outline.quote(2, &text);
        }
    }
    for issue in repository
        .issues()
        .iter()
        .chain(&repository.pull_requests())
    {
        describe_issue(outline, repository, issue);
    }
}

fn describe_release(outline: &mut Outline, release: &Release, latest: Option<&str>) {
    let state = match &release.published_by {
        Some(publisher) if !release.draft => format!("published by {publisher}"),
        _ => format!("draft by {}", release.author),
    };
    let mark = match latest {
        _ if release.prerelease => ", prerelease",
        Some(tag) if tag == release.tag && !release.draft => ", latest",
        _ => "",
    };
    outline.add(1, &format!("release {}: {state}{mark}", release.tag));
    outline.quote(2, release.notes.as_deref().unwrap_or_default());
    for asset in &release.assets {
        let size = if asset.uploaded {
            format!("{} bytes", asset.content.len())
        } else {
            "unfinished".to_owned()
        };
        outline.add(
            2,
            &format!("asset {}: {size}, by {}", asset.name, asset.uploader),
        );
    }
}

fn describe_issue(outline: &mut Outline, repository: &Repository, issue: &Issue) {
    let kind = if issue.pull.is_some() {
        "pull request"
    } else {
        "issue"
    };
    let state = match &issue.pull {
        Some(pull) if pull.merged_at.is_some() => "merged",
        _ if issue.is_open() => "open",
        _ => "closed",
    };
    outline.add(
        1,
        &format!(
            "{kind} #{} {:?} by {}: {state}",
            issue.number, issue.title, issue.author
        ),
    );
    outline.quote(2, &issue.body);
    for comment in repository.issue(issue.number).comments() {
        let reactions: String = comment
            .reactions
            .iter()
            .flat_map(|reaction| [" :", &reaction.content, ":"])
            .collect();
        outline.add(2, &format!("comment by {}{reactions}", comment.author));
        outline.quote(3, &comment.body);
    }
}
