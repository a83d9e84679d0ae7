//! Pull requests, their files and their reviews.

use super::call::{Call, number};
use super::issues;
use crate::wire::{Outcome, Response};
use crate::world::issues::Issue;
use crate::world::pulls::Pull;
use crate::world::{RepoKey, World};
use crate::{Access, json};

pub(super) fn route(
    world: &mut World,
    call: &Call,
    repo: RepoKey,
    method: &str,
    path: &[&str],
) -> Outcome {
    call.caller
        .require(world, repo, "pull_requests", Access::Read)?;
    let (status, number) = match (method, path) {
        ("GET", []) => return Ok(list(world, call, repo)),
        ("GET", [pull, "files"]) => {
            let (_, pull) = find(world, repo, number(pull)?)?;
            let changes = world.git.proposed_changes(&pull.base_sha, &pull.head_sha);
            return Ok(call.page(world, &changes, |change| {
                json::changed_file(world, repo, &pull.head_sha, change)
            }));
        }
        ("GET", [pull, "reviews"]) => {
            let (issue, pull) = find(world, repo, number(pull)?)?;
            return Ok(call.page(world, &pull.reviews, |review| {
                json::review(world, repo, issue.number, review)
            }));
        }
        ("POST", []) => (201, create(world, call, repo)?),
        ("GET", [pull]) => (200, number(pull)?),
        ("PATCH", [pull]) => {
            let number = find(world, repo, number(pull)?)?.0.number;
            (200, issues::update(world, call, repo, number)?)
        }
        _ => return Err(Response::not_found()),
    };
    let (issue, pull) = find(world, repo, number)?;
    Ok(Response::json(
        status,
        &for_api_version(call, json::pull_request(world, repo, issue, pull)),
    ))
}

fn for_api_version(call: &Call, mut pull: serde_json::Value) -> serde_json::Value {
    if let Some(fields) = pull.as_object_mut().filter(|_| call.uses_newer_api()) {
        fields.retain(|name, _| name != "merge_commit_sha" && name != "assignee");
    }
    pull
}

fn find(world: &World, repo: RepoKey, number: u64) -> Outcome<(&Issue, &Pull)> {
    let issue = world.repos[repo].issues.get(&number);
    issue
        .and_then(|issue| Some((issue, issue.pull.as_ref()?)))
        .ok_or_else(Response::not_found)
}

/// The repository itself, its parent or the fork that `owner` has.
pub(super) fn relative_of(world: &World, repo: RepoKey, owner: &str) -> Option<RepoKey> {
    let mut family = [repo]
        .into_iter()
        .chain(world.repos[repo].parent)
        .chain(world.repos[repo].forks.iter().copied());
    family.find(|relative| world.repos[*relative].owner.eq_ignore_ascii_case(owner))
}

fn list(world: &World, call: &Call, repo: RepoKey) -> Response {
    // GitHub ignores a `head` that names no owner.
    let head = call
        .request
        .query("head")
        .and_then(|head| head.split_once(':'));
    let pulls: Vec<_> = (issues::selected(world, call, repo).into_iter())
        .filter_map(|issue| Some((issue, issue.pull.as_ref()?)))
        .filter(|(_, pull)| call.request.admits("base", &pull.base_branch))
        .filter(|(_, pull)| {
            head.is_none_or(|head| head == (&world.repos[pull.head_repo].owner, &pull.head_branch))
        })
        .collect();
    call.page(world, &pulls, |(issue, pull)| {
        for_api_version(call, json::listed_pull_request(world, repo, issue, pull))
    })
}

fn create(world: &mut World, call: &Call, repo: RepoKey) -> Outcome<u64> {
    let fields = issues::checked_fields(world, call, repo, "pull_requests")?;
    call.required("title")?;
    let head = call.required("head")?;
    let (owner, branch) = head
        .split_once(':')
        .unwrap_or((&world.repos[repo].owner, head));
    let head_repo = match call.body["head_repo"].as_str() {
        Some(name) => world
            .find_repo(name)
            .or_else(|| world.find_repo(&format!("{owner}/{name}"))),
        None => relative_of(world, repo, owner),
    };
    let head_repo =
        head_repo.filter(|head| world.repos[*head].network == world.repos[repo].network);
    let head_repo = head_repo.ok_or_else(|| Response::invalid("PullRequest", "head", "invalid"))?;
    if head_repo != repo
        && call.body["maintainer_can_modify"] != false
        && !call.caller.can_write(world, head_repo, "contents")
    {
        return Err(Response::invalid_because(
            "PullRequest",
            "fork_collab",
            "fork_collab needs write access to the fork",
        ));
    }
    let pull = Pull {
        head_repo,
        head_branch: branch.to_owned(),
        base_branch: call.required("base")?.to_owned(),
        draft: call.body["draft"] == true,
        ..Pull::default()
    };
    let number = world.open_pull(repo, fields, pull, call.login())?;
    if call.caller.is_bot() {
        world.audit_new_issue(repo, number);
    }
    Ok(number)
}
