//! Comments in conversations and on files, and reactions to both.

use super::call::{Call, number};
use super::issues;
use crate::wire::{Outcome, Response};
use crate::world::issues::{Comment, Reaction};
use crate::world::{RepoKey, World};
use crate::{Access, json};

/// `kind` is the path's `issues` for conversations, or its `pulls` for comments on files.
fn is_under(kind: &str, comment: &Comment) -> bool {
    comment.path.is_some() == (kind == "pulls")
}

pub(super) fn route(
    world: &mut World,
    call: &Call,
    repo: RepoKey,
    kind: &str,
    path: &[&str],
) -> Outcome {
    let method = call.request.method.as_str();
    let Some((id, rest)) = path.split_first() else {
        return if method == "GET" {
            list(world, call, repo, kind, None)
        } else {
            Err(Response::not_found())
        };
    };
    let comment = world.repos[repo]
        .comments
        .get(&number(id)?)
        .filter(|comment| is_under(kind, comment));
    let comment = comment.ok_or_else(Response::not_found)?.clone();
    let permission = issues::permission_for(issues::find(world, call, repo, comment.issue)?);
    if call.request.is_write() {
        call.caller.require_to_take_part(world, repo, permission)?;
        if rest.is_empty() && comment.author != call.login() {
            call.caller
                .require(world, repo, permission, Access::Write)?;
        }
    }
    match (method, rest) {
        ("GET", []) => Ok(Response::json(200, &json::comment(world, repo, &comment))),
        ("PATCH", []) => {
            let edited = world.edit_comment(repo, comment.id, checked_body(call)?, call.login())?;
            if call.caller.is_bot() {
                world.audit_comment_change(repo, &comment, &edited.body, call.login());
            }
            Ok(Response::json(200, &json::comment(world, repo, &edited)))
        }
        ("DELETE", []) => {
            world.delete_comment(repo, comment.id, call.login())?;
            if call.caller.is_bot() {
                world.audit_comment_change(repo, &comment, "", call.login());
            }
            Ok(Response::empty(204))
        }
        ("GET", ["reactions"]) => Ok(call.page(world, &comment.reactions, |reaction| {
            json::reaction(world, reaction)
        })),
        ("POST", ["reactions"]) => react(world, call, repo, comment),
        _ => Err(Response::not_found()),
    }
}

pub(super) fn list(
    world: &World,
    call: &Call,
    repo: RepoKey,
    kind: &str,
    issue: Option<u64>,
) -> Outcome {
    match issue {
        Some(issue) => _ = issues::find(world, call, repo, issue)?,
        None => {
            call.caller.require(
                world,
                repo,
                if kind == "pulls" {
                    "pull_requests"
                } else {
                    "issues"
                },
                Access::Read,
            )?;
        }
    }
    let is_recent = call.since()?;
    let mut comments: Vec<_> = (world.repos[repo].comments.values())
        .filter(|it| {
            is_under(kind, it)
                && issue.is_none_or(|issue| issue == it.issue)
                && is_recent(it.updated_at)
        })
        .collect();
    // One issue's comments always come oldest first, and `direction` means nothing without `sort`.
    if (issue.is_none() || kind == "pulls") && call.request.query("sort").is_some() {
        call.sort(&mut comments, "desc", |comment| comment.updated_at);
    }
    Ok(call.page(world, &comments, |comment| {
        json::comment(world, repo, comment)
    }))
}

fn checked_body<'a>(call: &'a Call) -> Outcome<&'a str> {
    let body = call.required("body")?;
    if body.trim().is_empty() {
        return Err(Response::invalid_because(
            "IssueComment",
            "body",
            "Body cannot be blank",
        ));
    }
    issues::check_length("IssueComment", body).map(|()| body)
}

pub(super) fn create(world: &mut World, call: &Call, repo: RepoKey, issue: u64) -> Outcome {
    call.caller.require_to_take_part(
        world,
        repo,
        issues::permission_for(issues::find(world, call, repo, issue)?),
    )?;
    let comment = world.add_comment(repo, issue, None, checked_body(call)?, call.login());
    if call.caller.is_bot() {
        world.audit_new_comment(repo, &comment);
    }
    Ok(Response::json(201, &json::comment(world, repo, &comment)))
}

fn react(world: &mut World, call: &Call, repo: RepoKey, mut comment: Comment) -> Outcome {
    let content = call.required("content")?;
    if !json::REACTIONS.contains(&content) {
        return Err(Response::invalid("Reaction", "content", "invalid"));
    }
    if let Some(present) = comment
        .reactions
        .iter()
        .find(|it| it.content == content && it.author == call.login())
    {
        return Ok(Response::json(200, &json::reaction(world, present)));
    }
    let (author, content) = (call.login().to_owned(), content.to_owned());
    let reaction = Reaction {
        id: world.next_id(),
        author,
        content,
        created_at: world.now(),
    };
    let response = Response::json(201, &json::reaction(world, &reaction));
    comment.reactions.push(reaction);
    world.repos[repo].comments.insert(comment.id, comment);
    Ok(response)
}
