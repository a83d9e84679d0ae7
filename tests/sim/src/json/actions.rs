//! Workflows, runs, artifacts, check runs and statuses.

use serde_json::{Value, json};

use super::{
    api_url, app, id_of, minimal_repository, node_id, simple_commit, time, user, web_url,
    with_links,
};
use crate::world::actions::{Artifact, CheckRun, CommitStatus, Run};
use crate::world::{RepoKey, World};

pub(crate) fn workflow(world: &World, repo: RepoKey, file: &str) -> Value {
    let (id, created) = (id_of(file), time(world.repos[repo].created_at));
    let page = format!("{}/actions/workflows/{file}", web_url(world, repo));
    json!({
        "id": id, "node_id": node_id(id), "name": file, "path": format!(".github/workflows/{file}"), "state": "active",
        "created_at": created, "updated_at": created, "html_url": page, "badge_url": format!("{page}/badge.svg"),
        "url": format!("{}/actions/workflows/{id}", api_url(world, repo)),
    })
}

pub(crate) fn run(world: &World, repo: RepoKey, run: &Run) -> Value {
    let (api, id, workflow_id) = (api_url(world, repo), run.id, id_of(&run.workflow));
    let suffix = if world.options.switches.run_path_has_ref {
        format!("@{}", run.branch)
    } else {
        String::new()
    };
    let mut object = json!({
        "id": id, "node_id": node_id(id), "name": run.workflow, "display_title": run.workflow,
        "path": format!(".github/workflows/{}{suffix}", run.workflow), "workflow_id": workflow_id,
        "event": run.event, "head_branch": run.branch, "head_sha": run.sha, "run_number": run.number,
        "run_attempt": run.attempt, "status": run.status(), "conclusion": run.conclusion, "pull_requests": [],
        "check_suite_id": id, "check_suite_node_id": node_id(id), "previous_attempt_url": null,
        "created_at": time(run.created_at), "run_started_at": time(run.created_at), "updated_at": time(run.updated_at),
        "html_url": format!("{}/actions/runs/{id}", web_url(world, repo)),
        "check_suite_url": format!("{api}/check-suites/{id}"),
        "workflow_url": format!("{api}/actions/workflows/{workflow_id}"),
    });
    object["actor"] = user(world, &run.actor);
    object["triggering_actor"] = user(world, &run.actor);
    object["head_commit"] = world
        .git
        .commits
        .get(&run.sha)
        .map(|commit| simple_commit(world, repo, commit))
        .into();
    object["repository"] = minimal_repository(world, repo);
    object["head_repository"] = minimal_repository(world, run.head_repo);
    let links = [
        ("url", ""),
        ("jobs_url", "/jobs"),
        ("logs_url", "/logs"),
        ("artifacts_url", "/artifacts"),
        ("cancel_url", "/cancel"),
        ("rerun_url", "/rerun"),
    ];
    with_links(object, &format!("{api}/actions/runs/{id}"), &links)
}

pub(crate) fn artifact(world: &World, repo: RepoKey, run: &Run, artifact: &Artifact) -> Value {
    let url = format!("{}/actions/artifacts/{}", api_url(world, repo), artifact.id);
    json!({
        "id": artifact.id, "node_id": node_id(artifact.id), "name": artifact.name, "size_in_bytes": artifact.content.len(),
        "url": url, "archive_download_url": format!("{url}/zip"), "expired": artifact.expires_at <= world.now(),
        "digest": world.options.switches.artifact_digests.then_some(&artifact.digest),
        "created_at": time(artifact.created_at), "updated_at": time(artifact.created_at),
        "expires_at": time(artifact.expires_at),
        "workflow_run": {
            "id": run.id, "repository_id": world.repos[repo].id, "head_repository_id": world.repos[run.head_repo].id,
            "head_branch": run.branch, "head_sha": run.sha,
        },
    })
}

pub(crate) fn check_run(world: &World, repo: RepoKey, check: &CheckRun) -> Value {
    let url = format!("{}/check-runs/{}", api_url(world, repo), check.id);
    let page = format!("{}/runs/{}", web_url(world, repo), check.id);
    json!({
        "id": check.id, "node_id": node_id(check.id), "name": check.name, "head_sha": check.sha, "status": check.status,
        "conclusion": check.conclusion, "external_id": check.external_id.as_deref().unwrap_or_default(),
        "url": url, "html_url": page, "details_url": check.details_url.as_ref().unwrap_or(&page),
        "started_at": time(check.started_at), "completed_at": check.completed_at.map(time),
        "output": {
            "title": check.title, "summary": check.summary, "text": check.text,
            "annotations_count": check.annotations.len(), "annotations_url": format!("{url}/annotations"),
        },
        "check_suite": {"id": id_of(&check.sha)}, "app": app(world, &check.author), "pull_requests": [],
    })
}

pub(crate) fn combined_status(
    world: &World,
    repo: RepoKey,
    sha: &str,
    statuses: &[&CommitStatus],
) -> Value {
    let any = |state| statuses.iter().any(|status| status.state == state);
    let state = if any("failure") || any("error") {
        "failure"
    } else if any("pending") || statuses.is_empty() {
        "pending"
    } else {
        "success"
    };
    let commit = format!("{}/commits/{sha}", api_url(world, repo));
    let status = |status: &&CommitStatus| {
        json!({
            "id": status.id, "node_id": node_id(status.id), "context": status.context, "state": status.state,
            "description": null, "target_url": null, "avatar_url": null, "url": format!("{commit}/statuses"),
            "created_at": time(status.time), "updated_at": time(status.time),
        })
    };
    json!({
        "state": state, "sha": sha, "total_count": statuses.len(), "statuses": statuses.iter().map(status).collect::<Value>(),
        "repository": minimal_repository(world, repo), "commit_url": commit, "url": format!("{commit}/status"),
    })
}
