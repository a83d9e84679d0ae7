//! Trees and commits, made without moving a ref.

use std::collections::BTreeMap;

use serde_json::json;

use super::call::Call;
use crate::json;
use crate::wire::{Outcome, Response};
use crate::world::git::{Blob, Tree};
use crate::world::{RepoKey, World};

pub(super) fn get_commit(world: &World, repo: RepoKey, sha: &str, status: u16) -> Outcome {
    let commit = world
        .git
        .commits
        .get(sha)
        .filter(|_| world.has_object(repo, sha))
        .ok_or_else(Response::not_found)?;
    Ok(Response::json(
        status,
        &json::git_commit(world, repo, commit),
    ))
}

/// GitHub takes a commit or a ref in place of the tree's own id.
pub(super) fn get_tree(world: &World, call: &Call, repo: RepoKey, name: &str) -> Outcome {
    let commit = world.resolve(repo, name).ok_or_else(Response::not_found)?;
    let api = json::api_url(world, repo);
    let mut entries = BTreeMap::new();
    for (path, blob) in &commit.tree {
        for (end, _) in path.match_indices('/') {
            let folder = &path[..end];
            let sha = crate::crypto::git_sha("tree", format!("{}/{folder}", commit.sha).as_bytes());
            let url = format!("{api}/git/trees/{sha}");
            let entry =
                json!({"path": folder, "mode": "040000", "type": "tree", "sha": sha, "url": url});
            entries.insert(folder, entry);
        }
        let entry = json!({
            "path": path,
            "mode": "100644",
            "type": "blob",
            "sha": blob.sha,
            "size": blob.content.len(),
            "url": format!("{api}/git/blobs/{}", blob.sha),
        });
        entries.insert(path.as_str(), entry);
    }
    if call.request.query("recursive").is_none() {
        entries.retain(|path, _| !path.contains('/'));
    }
    let sha = json::tree_sha(commit);
    let url = format!("{api}/git/trees/{sha}");
    let tree: Vec<_> = entries.into_values().collect();
    Ok(Response::json(
        200,
        &json!({"sha": sha, "url": url, "truncated": false, "tree": tree}),
    ))
}

pub(super) fn create_tree(world: &mut World, call: &Call, repo: RepoKey) -> Outcome {
    let mut tree = call.body["base_tree"]
        .as_str()
        .map_or(Ok(Tree::new()), |base| find_tree(world, base))?;
    let invalid = || Response::error(422, "Invalid tree info");
    for entry in call.body["tree"].as_array().ok_or_else(invalid)? {
        let (path, content) = entry["path"]
            .as_str()
            .zip(entry["content"].as_str())
            .ok_or_else(invalid)?;
        if entry["mode"] != "100644" || entry["type"] != "blob" {
            return Err(invalid());
        }
        tree.insert(path.to_owned(), Blob::new(content.to_owned()));
    }
    let sha = crate::crypto::git_sha("tree", world.next_id().to_string().as_bytes());
    world.git.loose_trees.insert(sha.clone(), tree);
    let url = format!("{}/git/trees/{sha}", json::api_url(world, repo));
    Ok(Response::json(
        201,
        &json!({"sha": sha, "url": url, "truncated": false, "tree": []}),
    ))
}

pub(super) fn create_commit(world: &mut World, call: &Call, repo: RepoKey) -> Outcome {
    let tree = find_tree(world, call.required("tree")?)?;
    let parents = call.body["parents"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|parent| parent.as_str());
    let parents: Vec<String> = parents.map(Into::into).collect();
    if !parents.iter().all(|parent| world.has_object(repo, parent)) {
        return Err(Response::error(
            422,
            "Parent SHA does not exist or is not a commit object",
        ));
    }
    let sha = world.write_commit(repo, parents, tree, call.required("message")?, call.login());
    get_commit(world, repo, &sha, 201)
}

fn find_tree(world: &World, sha: &str) -> Outcome<Tree> {
    let committed = || {
        world
            .git
            .commits
            .values()
            .find(|commit| json::tree_sha(commit) == sha)
            .map(|it| &it.tree)
    };
    world
        .git
        .loose_trees
        .get(sha)
        .or_else(committed)
        .cloned()
        .ok_or_else(|| Response::error(422, "Tree SHA does not exist"))
}
