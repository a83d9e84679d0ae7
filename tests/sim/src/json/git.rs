//! Refs, tags, commits, files and pushes.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{api_url, extended, node_id, time, user, web_url};
use crate::crypto;
use crate::world::git::{Blob, Change, Commit, TagObject};
use crate::world::{RepoKey, World};

const NO_OBJECT: &str = "0000000000000000000000000000000000000000";
const LARGEST_INLINE_FILE: usize = 1 << 20;

fn object(world: &World, api: &str, sha: &str) -> Value {
    let kind = if world.git.tags.contains_key(sha) {
        "tag"
    } else {
        "commit"
    };
    json!({"type": kind, "sha": sha, "url": format!("{api}/git/{kind}s/{sha}")})
}

fn email(login: &str) -> String {
    format!("{}@users.example", login.trim_end_matches("[bot]"))
}

fn signature(login: &str, at: Timestamp) -> Value {
    json!({"name": login, "email": email(login), "date": time(at)})
}

fn unsigned() -> Value {
    json!({"verified": false, "reason": "unsigned", "signature": null, "payload": null, "verified_at": null})
}

pub(crate) fn tree_sha(commit: &Commit) -> String {
    crypto::git_sha("tree", commit.sha.as_bytes())
}

pub(crate) fn reference(world: &World, repo: RepoKey, name: &str, sha: &str) -> Value {
    let api = api_url(world, repo);
    let mut reference = json!({"ref": format!("refs/{name}"), "node_id": node_id(name), "url": format!("{api}/git/refs/{name}")});
    reference["object"] = object(world, &api, sha);
    reference
}

pub(crate) fn tag_object(world: &World, repo: RepoKey, sha: &str, tag: &TagObject) -> Value {
    let api = api_url(world, repo);
    json!({
        "sha": sha, "node_id": node_id(sha), "url": format!("{api}/git/tags/{sha}"), "tag": tag.name,
        "message": tag.message, "tagger": signature(&tag.tagger, tag.time), "object": object(world, &api, &tag.target),
        "verification": unsigned(),
    })
}

fn commit_link(world: &World, repo: RepoKey, sha: &str) -> Value {
    let (api, web) = (api_url(world, repo), web_url(world, repo));
    json!({"sha": sha, "url": format!("{api}/commits/{sha}"), "html_url": format!("{web}/commit/{sha}")})
}

pub(crate) fn git_commit(world: &World, repo: RepoKey, commit: &Commit) -> Value {
    let (tree, author) = (tree_sha(commit), signature(&commit.author, commit.time));
    let parents: Value = commit
        .parents
        .iter()
        .map(|sha| commit_link(world, repo, sha))
        .collect();
    let details = json!({
        "node_id": node_id(&commit.sha), "message": commit.message, "author": author, "committer": author,
        "tree": {"sha": tree, "url": format!("{}/git/trees/{tree}", api_url(world, repo))},
        "parents": parents, "comment_count": 0, "verification": unsigned(),
    });
    extended(commit_link(world, repo, &commit.sha), details)
}

pub(crate) fn commit(world: &World, repo: RepoKey, commit: &Commit) -> Value {
    let (inner, author) = (git_commit(world, repo, commit), user(world, &commit.author));
    let details = json!({
        "node_id": node_id(&commit.sha), "commit": inner, "parents": inner["parents"], "author": author,
        "committer": author, "comments_url": format!("{}/commits/{}/comments", api_url(world, repo), commit.sha),
    });
    extended(commit_link(world, repo, &commit.sha), details)
}

/// A commit as events and workflow runs show it.
pub(crate) fn simple_commit(world: &World, repo: RepoKey, commit: &Commit) -> Value {
    let changes = world.git.changes_of(commit);
    let paths = |status| {
        changes
            .iter()
            .filter(|it| change_status(it) == status)
            .map(|it| it.path)
            .collect::<Value>()
    };
    let author =
        json!({"name": commit.author, "email": email(&commit.author), "username": commit.author});
    json!({
        "id": commit.sha, "tree_id": tree_sha(commit), "distinct": true, "message": commit.message,
        "timestamp": time(commit.time), "url": format!("{}/commit/{}", web_url(world, repo), commit.sha),
        "author": author, "committer": author,
        "added": paths("added"), "removed": paths("removed"), "modified": paths("modified"),
    })
}

fn change_status(change: &Change) -> &'static str {
    match (change.before, change.after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "modified",
    }
}

pub(crate) fn changed_file(world: &World, repo: RepoKey, head: &str, change: &Change) -> Value {
    let [before, after] = [change.before, change.after].map(|blob| {
        blob.map(|it| String::from_utf8_lossy(&it.content))
            .unwrap_or_default()
    });
    let diff = similar::TextDiff::from_lines(&*before, &*after)
        .unified_diff()
        .to_string();
    let [additions, deletions] =
        ['+', '-'].map(|sign| diff.lines().filter(|line| line.starts_with(sign)).count());
    let (web, path) = (web_url(world, repo), change.path);
    json!({
        "sha": change.after.or(change.before).map(|blob| &blob.sha), "filename": path, "status": change_status(change),
        "additions": additions, "deletions": deletions, "changes": additions + deletions,
        "patch": diff.trim_end_matches('\n'),
        "blob_url": format!("{web}/blob/{head}/{path}"), "raw_url": format!("{web}/raw/{head}/{path}"),
        "contents_url": format!("{}/contents/{path}?ref={head}", api_url(world, repo)),
    })
}

pub(crate) fn comparison(
    world: &World,
    repo: RepoKey,
    base: &Commit,
    head: &Commit,
    merge_base: &Commit,
) -> Value {
    let (ahead, behind) = (
        world.git.ahead(&base.sha, &head.sha),
        world.git.ahead(&head.sha, &base.sha),
    );
    let status = match (ahead.len(), behind.len()) {
        (0, 0) => "identical",
        (_, 0) => "ahead",
        (0, _) => "behind",
        _ => "diverged",
    };
    let commits: Value = ahead
        .iter()
        .rev()
        .take(250)
        .map(|it| commit(world, repo, it))
        .collect();
    let changes = world.git.proposed_changes(&base.sha, &head.sha);
    let files: Value = changes
        .iter()
        .map(|change| changed_file(world, repo, &head.sha, change))
        .collect();
    let path = format!("compare/{}...{}", base.sha, head.sha);
    let page = format!("{}/{path}", web_url(world, repo));
    json!({
        "status": status, "ahead_by": ahead.len(), "behind_by": behind.len(), "total_commits": ahead.len(),
        "base_commit": commit(world, repo, base), "merge_base_commit": commit(world, repo, merge_base),
        "commits": commits, "files": files, "url": format!("{}/{path}", api_url(world, repo)), "html_url": page,
        "permalink_url": page, "diff_url": format!("{page}.diff"), "patch_url": format!("{page}.patch"),
    })
}

/// An entry of a directory: a file, or another directory if there is no blob.
pub(crate) fn directory_entry(
    world: &World,
    repo: RepoKey,
    commit: &str,
    path: &str,
    blob: Option<&Blob>,
) -> Value {
    let (api, web) = (api_url(world, repo), web_url(world, repo));
    let sha = blob.map_or_else(
        || crypto::git_sha("tree", format!("{commit}{path}").as_bytes()),
        |it| it.sha.clone(),
    );
    let url = format!("{api}/contents/{path}?ref={commit}");
    let (git, html) = (
        format!("{api}/git/blobs/{sha}"),
        format!("{web}/blob/{commit}/{path}"),
    );
    json!({
        "type": if blob.is_some() { "file" } else { "dir" }, "name": path.rsplit('/').next(), "path": path, "sha": sha,
        "size": blob.map_or(0, |blob| blob.content.len()), "url": url, "git_url": git, "html_url": html,
        "download_url": blob.map(|_| format!("{web}/raw/{commit}/{path}")),
        "_links": {"self": url, "git": git, "html": html},
    })
}

pub(crate) fn file(world: &World, repo: RepoKey, commit: &str, path: &str, blob: &Blob) -> Value {
    let content = if blob.content.len() > LARGEST_INLINE_FILE {
        json!({"encoding": "none", "content": ""})
    } else {
        json!({"encoding": "base64", "content": crypto::wrapped_base64(&blob.content, 60)})
    };
    extended(
        directory_entry(world, repo, commit, path, Some(blob)),
        content,
    )
}

pub(crate) fn push(
    world: &World,
    repo: RepoKey,
    reference: &str,
    before: Option<&str>,
    pusher: &str,
) -> Value {
    let after = world.repos[repo].refs.get(reference).map(String::as_str);
    let head = after.and_then(|sha| world.git.commits.get(world.git.peel(sha)));
    let (forced, commits) = match before.zip(after) {
        Some(_) if reference.starts_with("tags/") => (true, Vec::new()),
        Some((before, after)) => (
            !world.git.contains(after, before),
            world.git.ahead(before, after),
        ),
        None => (false, Vec::new()),
    };
    let commits: Value = commits
        .iter()
        .rev()
        .map(|commit| simple_commit(world, repo, commit))
        .collect();
    json!({
        "ref": format!("refs/{reference}"), "before": before.unwrap_or(NO_OBJECT), "after": after.unwrap_or(NO_OBJECT),
        "created": before.is_none(), "deleted": after.is_none(), "forced": forced, "base_ref": null,
        "compare": format!("{}/compare/{reference}", web_url(world, repo)), "commits": commits,
        "head_commit": head.map(|commit| simple_commit(world, repo, commit)),
        "pusher": {"name": pusher, "email": email(pusher)},
    })
}
