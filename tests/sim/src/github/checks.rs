//! Check runs and commit statuses.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::call::{Call, in_undocumented_order};
use super::contents::find_commit;
use crate::json;
use crate::wire::{Outcome, Response};
use crate::world::actions::CheckRun;
use crate::world::{APP_ID, APP_LOGIN, RepoKey, World};

const CONCLUSIONS: [&str; 7] = [
    "action_required",
    "cancelled",
    "failure",
    "neutral",
    "success",
    "skipped",
    "timed_out",
];
const LONGEST_TEXT: usize = 65_535;

#[derive(serde::Deserialize)]
struct Fields {
    name: Option<String>,
    status: Option<String>,
    conclusion: Option<String>,
    external_id: Option<String>,
    details_url: Option<String>,
    output: Option<Output>,
    actions: Option<Vec<Value>>,
}

#[derive(serde::Deserialize)]
struct Output {
    title: String,
    summary: String,
    text: Option<String>,
    #[serde(default)]
    annotations: Vec<Value>,
}

impl Fields {
    fn problem(&self) -> Option<&'static str> {
        let fits = |action: &Value| {
            let limits = [("label", 20), ("identifier", 20), ("description", 40)];
            limits.iter().all(|(field, most)| {
                action[field]
                    .as_str()
                    .is_some_and(|text| text.chars().count() <= *most)
            })
        };
        match (
            self.status.as_deref(),
            self.conclusion.as_deref(),
            &self.output,
            &self.actions,
        ) {
            (Some(status), ..) if !["queued", "in_progress", "completed"].contains(&status) => {
                Some("Unknown status.")
            }
            (Some("completed"), None, ..) => Some("\"conclusion\" wasn't supplied."),
            (_, Some(conclusion), ..) if !CONCLUSIONS.contains(&conclusion) => {
                Some("Unknown conclusion.")
            }
            (.., Some(actions)) if actions.len() > 3 || !actions.iter().all(fits) => {
                Some("Too many or too long actions.")
            }
            (.., Some(output), _) if output.annotations.len() > 50 => {
                Some("No more than 50 annotations are allowed.")
            }
            (.., Some(output), _) if output.summary.len() > LONGEST_TEXT => {
                Some("summary exceeds a maximum bytesize of 65535")
            }
            (
                ..,
                Some(Output {
                    text: Some(text), ..
                }),
                _,
            ) if text.chars().count() > LONGEST_TEXT => {
                Some("Only 65535 characters are allowed in text.")
            }
            _ => None,
        }
    }
}

pub(super) fn get(world: &World, repo: RepoKey, id: u64, status: u16) -> Outcome {
    let check = world.repos[repo]
        .check_runs
        .get(&id)
        .ok_or_else(Response::not_found)?;
    Ok(Response::json(status, &json::check_run(world, repo, check)))
}

pub(super) fn create(world: &mut World, call: &Call, repo: RepoKey) -> Outcome {
    let check = CheckRun {
        sha: find_commit(world, repo, call.required("head_sha")?)?
            .sha
            .clone(),
        id: world.next_id(),
        name: call.required("name")?.to_owned(),
        status: "queued".to_owned(),
        author: call.login().to_owned(),
        started_at: world.now(),
        ..CheckRun::default()
    };
    let id = save(world, call, repo, check)?;
    world.announce_check_run(repo, id, json!({"action": "created"}), call.login());
    get(world, repo, id, 201)
}

pub(super) fn update(world: &mut World, call: &Call, repo: RepoKey, id: u64) -> Outcome {
    let check = world.repos[repo]
        .check_runs
        .get(&id)
        .ok_or_else(Response::not_found)?
        .clone();
    if check.author != call.login() {
        return Err(call.caller.refusal("checks=write"));
    }
    save(world, call, repo, check)?;
    if call.body["conclusion"].is_string() {
        world.announce_check_run(repo, id, json!({"action": "completed"}), call.login());
    }
    get(world, repo, id, 200)
}

fn save(world: &mut World, call: &Call, repo: RepoKey, mut check: CheckRun) -> Outcome<u64> {
    let fields: Fields = call.fields()?;
    if let Some(problem) = fields.problem() {
        return Err(Response::malformed(problem));
    }
    if fields.conclusion.is_some() {
        (check.status, check.conclusion, check.completed_at) =
            ("completed".to_owned(), fields.conclusion, Some(world.now()));
    } else if let Some(status) = fields.status {
        if check.conclusion.is_some() && !world.options.switches.completed_checks_reopen {
            return Err(Response::invalid_because(
                "CheckRun",
                "status",
                "a completed check run cannot be reopened",
            ));
        }
        (check.status, check.conclusion, check.completed_at) = (status, None, None);
    }
    if let Some(output) = fields.output {
        (check.title, check.summary, check.text) =
            (Some(output.title), Some(output.summary), output.text);
        check.annotations.extend(output.annotations);
    }
    check.name = fields.name.unwrap_or(check.name);
    check.actions = fields.actions.unwrap_or(check.actions);
    check.external_id = fields.external_id.or(check.external_id);
    check.details_url = fields.details_url.or(check.details_url);
    let id = check.id;
    world.repos[repo].check_runs.insert(id, check);
    Ok(id)
}

pub(super) fn list(world: &World, call: &Call, repo: RepoKey, name: &str) -> Outcome {
    let (sha, request) = (&find_commit(world, repo, name)?.sha, call.request);
    let app_id = |check: &CheckRun| {
        if check.author == APP_LOGIN {
            APP_ID
        } else {
            json::id_of(&check.author)
        }
    };
    let keeps_all = request.query("filter") == Some("all");
    let newest: BTreeMap<_, _> = (world.repos[repo].check_runs.values())
        .filter(|check| check.sha == *sha && request.admits("check_name", &check.name))
        .filter(|check| {
            request.admits("app_id", &app_id(check).to_string())
                && request.admits("status", &check.status)
        })
        .map(|check| {
            (
                (&check.author, &check.name, keeps_all.then_some(check.id)),
                check,
            )
        })
        .collect();
    let checks = in_undocumented_order(world, newest.into_values(), |check| check.id);
    Ok(call.counted_page(world, "check_runs", &checks, |check| {
        json::check_run(world, repo, check)
    }))
}

pub(super) fn combined_status(world: &World, repo: RepoKey, name: &str) -> Outcome {
    let sha = &world
        .resolve(repo, name)
        .ok_or_else(Response::not_found)?
        .sha;
    let statuses: Vec<_> = world.repos[repo]
        .statuses
        .iter()
        .filter(|status| status.sha == *sha)
        .collect();
    Ok(Response::json(
        200,
        &json::combined_status(world, repo, sha, &statuses),
    ))
}
