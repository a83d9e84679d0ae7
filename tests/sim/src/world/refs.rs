//! Moving branches and tags, and all that follows from it.

use serde_json::json;

use super::git::Tree;
use super::repository::{DEFAULT_BRANCH, FirstTagging};
use super::{RepoKey, World};
use crate::json;

impl World {
    /// Points `heads/NAME` or `tags/NAME` at an object, or deletes it, and announces that.
    pub(crate) fn push_ref(
        &mut self,
        repo: RepoKey,
        reference: &str,
        sha: Option<&str>,
        actor: &str,
    ) {
        let before = self.set_ref(repo, reference, sha, actor);
        self.announce(repo, "push", actor, |world| {
            json::push(world, repo, reference, before.as_deref(), actor)
        });
        let event = match (before, sha) {
            (None, Some(_)) => "create",
            (Some(_), None) => "delete",
            _ => return,
        };
        let (kind, name) = reference.split_once('/').unwrap_or_default();
        self.announce(repo, event, actor, |_| {
            json!({
                "ref": name, "ref_type": if kind == "tags" { "tag" } else { "branch" },
                "master_branch": DEFAULT_BRANCH, "description": null, "pusher_type": "user",
            })
        });
    }

    /// The same with no `push`, `create` or `delete` event. Gives the former object.
    pub(crate) fn set_ref(
        &mut self,
        key: RepoKey,
        reference: &str,
        sha: Option<&str>,
        actor: &str,
    ) -> Option<String> {
        let time = self.now();
        let repo = &mut self.repos[key];
        repo.pushed_at = time;
        let before = match sha {
            Some(sha) => repo.refs.insert(reference.to_owned(), sha.to_owned()),
            None => repo.refs.remove(reference),
        };
        match (reference.split_once('/'), sha) {
            (Some(("tags", tag)), Some(sha)) => {
                let commit = self.git.peel(sha).to_owned();
                repo.first_taggings
                    .entry(tag.to_owned())
                    .or_insert(FirstTagging { commit, time });
            }
            (Some(("tags", tag)), None) if self.options.switches.deleted_tag_unpublishes => {
                for release in repo
                    .releases
                    .values_mut()
                    .filter(|release| release.tag == tag)
                {
                    release.draft = true;
                    release.published_at = None;
                }
            }
            (Some(("heads", branch)), Some(sha)) => {
                repo.branch_writers
                    .entry(branch.to_owned())
                    .or_default()
                    .insert(actor.to_owned());
                if branch == DEFAULT_BRANCH && repo.parent.is_none() {
                    self.go_proxy.learn_modules(key, self.git.tree(sha));
                }
                self.follow_branch(key, branch, Some(sha), actor);
            }
            (Some(("heads", branch)), None) => {
                repo.branch_writers.remove(branch);
                self.follow_branch(key, branch, None, actor);
            }
            _ => {}
        }
        before
    }

    /// Adds a commit to a branch. Gives nothing if there is no such branch.
    pub(crate) fn commit_to(
        &mut self,
        repo: RepoKey,
        branch: &str,
        message: &str,
        actor: &str,
        change: impl FnOnce(&mut Tree),
    ) -> Option<String> {
        let parent = self.repos[repo].branch(branch)?.clone();
        let mut tree = self.git.tree(&parent).clone();
        change(&mut tree);
        let sha = self.write_commit(repo, vec![parent], tree, message, actor);
        self.push_ref(repo, &format!("heads/{branch}"), Some(&sha), actor);
        Some(sha)
    }

    /// Adds a merge commit to a branch. Gives nothing on a conflict.
    pub(crate) fn merge_into(
        &mut self,
        repo: RepoKey,
        branch: &str,
        head: &str,
        message: &str,
        actor: &str,
    ) -> Option<String> {
        let base = self.repos[repo].branch(branch)?.clone();
        let tree = self.git.merged_tree(&base, head)?;
        let sha = self.write_commit(repo, vec![base, head.to_owned()], tree, message, actor);
        self.push_ref(repo, &format!("heads/{branch}"), Some(&sha), actor);
        Some(sha)
    }
}
