//! Git objects: blobs, commits with whole file trees, and annotated tags.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use jiff::Timestamp;

use super::{RepoKey, World};
use crate::crypto;

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Blob {
    pub(crate) sha: String,
    pub(crate) content: Bytes,
}

impl Blob {
    pub(crate) fn new(content: impl Into<Bytes>) -> Self {
        let content = content.into();
        Self {
            sha: crypto::git_sha("blob", &content),
            content,
        }
    }
}

/// Files by their whole path.
pub(crate) type Tree = BTreeMap<String, Blob>;

pub(crate) struct Commit {
    pub(crate) sha: String,
    pub(crate) parents: Vec<String>,
    pub(crate) tree: Tree,
    pub(crate) message: String,
    pub(crate) author: String,
    pub(crate) time: Timestamp,
    /// Orders commits that a standing clock gave the same time.
    sequence: u64,
    network: RepoKey,
}

pub(crate) struct TagObject {
    pub(crate) name: String,
    pub(crate) message: String,
    pub(crate) target: String,
    pub(crate) tagger: String,
    pub(crate) time: Timestamp,
}

pub(crate) struct Change<'a> {
    pub(crate) path: &'a str,
    pub(crate) before: Option<&'a Blob>,
    pub(crate) after: Option<&'a Blob>,
}

pub(crate) fn changes<'a>(before: &'a Tree, after: &'a Tree) -> Vec<Change<'a>> {
    let paths: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    let all = paths.into_iter().map(|path| Change {
        path,
        before: before.get(path),
        after: after.get(path),
    });
    all.filter(|change| change.before.map(|blob| &blob.sha) != change.after.map(|blob| &blob.sha))
        .collect()
}

/// Whether `after` adds or changes a workflow file.
pub(crate) fn alters_workflows(before: &Tree, after: &Tree) -> bool {
    after.iter().any(|(path, blob)| {
        path.starts_with(".github/workflows/") && before.get(path) != Some(blob)
    })
}

static NO_FILES: Tree = Tree::new();

#[derive(Default)]
pub(crate) struct Objects {
    pub(crate) commits: BTreeMap<String, Commit>,
    pub(crate) tags: BTreeMap<String, TagObject>,
    /// Trees that were made through the API.
    pub(crate) loose_trees: BTreeMap<String, Tree>,
}

impl Objects {
    /// The commit at the end of a chain of tag objects.
    pub(crate) fn peel<'a>(&'a self, mut sha: &'a str) -> &'a str {
        while let Some(tag) = self.tags.get(sha) {
            sha = &tag.target;
        }
        sha
    }

    pub(crate) fn tree(&self, sha: &str) -> &Tree {
        self.commits
            .get(sha)
            .map_or(&NO_FILES, |commit| &commit.tree)
    }

    /// The commit and its ancestors, newest first.
    pub(crate) fn history(&self, sha: &str) -> Vec<&Commit> {
        let mut found = BTreeMap::new();
        let mut waiting = vec![sha];
        while let Some(commit) = waiting.pop().and_then(|sha| self.commits.get(sha)) {
            if found.insert(Reverse(commit.sequence), commit).is_none() {
                waiting.extend(commit.parents.iter().map(String::as_str));
            }
        }
        found.into_values().collect()
    }

    /// The commits of `head` that `base` lacks, newest first.
    pub(crate) fn ahead(&self, base: &str, head: &str) -> Vec<&Commit> {
        let known: BTreeSet<u64> = self
            .history(base)
            .iter()
            .map(|commit| commit.sequence)
            .collect();
        self.history(head)
            .into_iter()
            .filter(|commit| !known.contains(&commit.sequence))
            .collect()
    }

    pub(crate) fn contains(&self, head: &str, ancestor: &str) -> bool {
        self.history(head)
            .iter()
            .any(|commit| commit.sha == ancestor)
    }

    pub(crate) fn merge_base(&self, one: &str, other: &str) -> Option<&Commit> {
        let known: BTreeSet<u64> = self
            .history(one)
            .iter()
            .map(|commit| commit.sequence)
            .collect();
        self.history(other)
            .into_iter()
            .find(|commit| known.contains(&commit.sequence))
    }

    /// What `head` changed since it parted from `base`.
    pub(crate) fn proposed_changes(&self, base: &str, head: &str) -> Vec<Change<'_>> {
        changes(
            self.merge_base(base, head)
                .map_or(&NO_FILES, |commit| &commit.tree),
            self.tree(head),
        )
    }

    pub(crate) fn changes_of<'a>(&'a self, commit: &'a Commit) -> Vec<Change<'a>> {
        changes(
            commit
                .parents
                .first()
                .map_or(&NO_FILES, |parent| self.tree(parent)),
            &commit.tree,
        )
    }

    /// Nothing when both sides changed one file differently.
    pub(crate) fn merged_tree(&self, base: &str, head: &str) -> Option<Tree> {
        let mut tree = self.tree(base).clone();
        for change in self.proposed_changes(base, head) {
            let replaced = match change.after {
                Some(blob) => tree.insert(change.path.to_owned(), blob.clone()),
                None => tree.remove(change.path),
            };
            if replaced.as_ref() != change.before && replaced.as_ref() != change.after {
                return None;
            }
        }
        Some(tree)
    }
}

impl World {
    /// The commit that a tag, a branch or a commit name of at least seven digits stands for.
    pub(crate) fn resolve(&self, repo: RepoKey, name: &str) -> Option<&Commit> {
        let refs = &self.repos[repo].refs;
        let name = if name == "HEAD" {
            super::repository::DEFAULT_BRANCH
        } else {
            name.trim_start_matches("refs/")
        };
        if let Some(sha) = ["", "tags/", "heads/"]
            .iter()
            .find_map(|kind| refs.get(&format!("{kind}{name}")))
        {
            return self.git.commits.get(self.git.peel(sha));
        }
        let (sha, commit) = self.git.commits.range(name.to_owned()..).next()?;
        (name.len() >= 7 && sha.starts_with(name) && commit.network == self.repos[repo].network)
            .then_some(commit)
    }

    pub(crate) fn tag_commit(&self, repo: RepoKey, tag: &str) -> Option<&str> {
        self.repos[repo]
            .refs
            .get(&format!("tags/{tag}"))
            .map(|sha| self.git.peel(sha))
    }

    pub(crate) fn has_object(&self, repo: RepoKey, sha: &str) -> bool {
        self.git
            .commits
            .get(self.git.peel(sha))
            .is_some_and(|commit| commit.network == self.repos[repo].network)
    }

    pub(crate) fn write_commit(
        &mut self,
        repo: RepoKey,
        parents: Vec<String>,
        tree: Tree,
        message: &str,
        author: &str,
    ) -> String {
        let sequence = self.next_id();
        let sha = crypto::git_sha("commit", format!("{sequence} {message}").as_bytes());
        let commit = Commit {
            sha: sha.clone(),
            parents,
            tree,
            message: message.to_owned(),
            author: author.to_owned(),
            time: self.now(),
            sequence,
            network: self.repos[repo].network,
        };
        self.git.commits.insert(sha.clone(), commit);
        sha
    }

    pub(crate) fn write_tag_object(
        &mut self,
        name: &str,
        message: &str,
        target: &str,
        tagger: &str,
    ) -> String {
        let sha = crypto::git_sha("tag", format!("{} {name}", self.next_id()).as_bytes());
        let tag = TagObject {
            name: name.to_owned(),
            message: message.to_owned(),
            target: target.to_owned(),
            tagger: tagger.to_owned(),
            time: self.now(),
        };
        self.git.tags.insert(sha.clone(), tag);
        sha
    }
}
