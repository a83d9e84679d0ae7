//! Commits, branches and tags. Wherever a commit is wanted, a branch, a tag or a commit's name will do.

use std::collections::BTreeMap;

use crate::Repository;
use crate::world::git::{Blob, Tree};
use crate::world::repository::{DEFAULT_BRANCH, POLICY_PATH};

/// GitHub sends no events for a push of more tags than this.
const MOST_ANNOUNCED_TAGS: usize = 3;

/// A tag as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tag {
    pub name: String,
    pub commit: String,
    /// Nothing for a lightweight tag, and the same for `tagger`.
    pub message: Option<String>,
    pub tagger: Option<String>,
}

impl Repository {
    /// The name of a commit.
    pub fn sha(&self, commit: &str) -> String {
        self.world()
            .resolve(self.key, commit)
            .unwrap_or_else(|| panic!("there is no commit {commit}"))
            .sha
            .clone()
    }

    /// Commits files, given as paths and contents, and gives the commit's name.
    pub fn commit(&self, branch: &str, files: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> String {
        let message = format!(
            "Update {}",
            files.first().map_or("nothing", |(path, _)| path.as_ref())
        );
        let files = files.iter().map(|(path, content)| {
            (
                path.as_ref().to_owned(),
                Blob::new(content.as_ref().to_vec()),
            )
        });
        self.change_tree(branch, &message, |tree| tree.extend(files))
    }

    /// Commits `.github/undraft.yaml` to `main`.
    pub fn set_policy(&self, policy: &str) -> String {
        self.commit(DEFAULT_BRANCH, &[(POLICY_PATH, policy)])
    }

    pub fn delete_file(&self, branch: &str, path: &str) -> String {
        self.change_tree(branch, &format!("Delete {path}"), |tree| {
            _ = tree.remove(path)
        })
    }

    fn change_tree(&self, branch: &str, message: &str, change: impl FnOnce(&mut Tree)) -> String {
        let sha = self
            .world()
            .commit_to(self.key, branch, message, &self.actor, change);
        sha.unwrap_or_else(|| panic!("there is no branch {branch}"))
    }

    /// Creates the branch at a commit, or forces it there.
    pub fn create_branch(&self, branch: &str, commit: &str) {
        let sha = self.sha(commit);
        self.world().push_ref(
            self.key,
            &format!("heads/{branch}"),
            Some(&sha),
            &self.actor,
        );
    }

    pub fn delete_branch(&self, branch: &str) {
        self.delete_ref(&format!("heads/{branch}"));
    }

    /// Pushes an annotated tag, and gives the name of its commit. If the tag exists, this moves it.
    pub fn push_tag(&self, tag: &str, commit: &str) -> String {
        self.push_tags(&[tag], commit)
    }

    /// Pushes annotated tags together. More than three send no webhooks.
    pub fn push_tags(&self, tags: &[impl AsRef<str>], commit: &str) -> String {
        let sha = self.sha(commit);
        let mut world = self.world();
        for tag in tags.iter().map(AsRef::as_ref) {
            let (reference, object) = (
                format!("tags/{tag}"),
                world.write_tag_object(tag, tag, &sha, &self.actor),
            );
            if tags.len() > MOST_ANNOUNCED_TAGS {
                world.set_ref(self.key, &reference, Some(&object), &self.actor);
            } else {
                world.push_ref(self.key, &reference, Some(&object), &self.actor);
            }
        }
        sha
    }

    pub fn push_lightweight_tag(&self, tag: &str, commit: &str) -> String {
        let sha = self.sha(commit);
        self.world()
            .push_ref(self.key, &format!("tags/{tag}"), Some(&sha), &self.actor);
        sha
    }

    pub fn delete_tag(&self, tag: &str) {
        self.delete_ref(&format!("tags/{tag}"));
    }

    fn delete_ref(&self, reference: &str) {
        let mut world = self.world();
        assert!(
            world.repos[self.key].refs.contains_key(reference),
            "there is no ref {reference}"
        );
        world.push_ref(self.key, reference, None, &self.actor);
    }

    pub fn tags(&self) -> Vec<Tag> {
        let world = self.world();
        let describe = |(name, sha): (&String, &String)| Tag {
            name: name.replacen("tags/", "", 1),
            commit: world.git.peel(sha).to_owned(),
            message: world.git.tags.get(sha).map(|object| object.message.clone()),
            tagger: world.git.tags.get(sha).map(|object| object.tagger.clone()),
        };
        world.repos[self.key]
            .refs_under("tags/")
            .map(describe)
            .collect()
    }

    pub fn tag(&self, name: &str) -> Option<Tag> {
        self.tags().into_iter().find(|tag| tag.name == name)
    }

    /// The head commit of each branch.
    pub fn branches(&self) -> BTreeMap<String, String> {
        let world = self.world();
        world.repos[self.key]
            .refs_under("heads/")
            .map(|(name, sha)| (name.replacen("heads/", "", 1), sha.clone()))
            .collect()
    }

    pub fn file(&self, commit: &str, path: &str) -> Option<String> {
        let world = self.world();
        Some(
            String::from_utf8_lossy(&world.resolve(self.key, commit)?.tree.get(path)?.content)
                .into_owned(),
        )
    }
}
