//! A Go module proxy: it knows tags, not releases, and forgets nothing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use semver::Version;
use serde_json::json;

use crate::json;
use crate::wire::{self, Outcome, Request, Response};
use crate::world::git::Tree;
use crate::world::{RepoKey, World};

#[derive(Default)]
pub(crate) struct GoProxy {
    /// The repository and the tag prefix for each module path that a `go.mod` declares, without its `/vN`.
    modules: BTreeMap<String, (RepoKey, String)>,
    fetched: BTreeSet<(RepoKey, String)>,
    missing_until: BTreeMap<(RepoKey, String), Timestamp>,
}

impl GoProxy {
    pub(crate) fn learn_modules(&mut self, repo: RepoKey, tree: &Tree) {
        for (path, blob) in tree {
            let Some(directory) = path.strip_suffix("go.mod") else {
                continue;
            };
            if let Some(module) = String::from_utf8_lossy(&blob.content)
                .lines()
                .find_map(|it| it.strip_prefix("module "))
            {
                self.modules.insert(
                    split_major(module.trim()).0.to_lowercase(),
                    (repo, directory.to_owned()),
                );
            }
        }
    }
}

fn split_major(module: &str) -> (&str, u64) {
    let split = module
        .rsplit_once("/v")
        .and_then(|(base, major)| Some((base, major.parse().ok()?)));
    split
        .filter(|(_, major)| *major >= 2)
        .unwrap_or((module, 1))
}

impl World {
    /// The versions in the list of one major version, where 1 also stands for 0.
    pub(crate) fn proxy_versions(&self, repo: RepoKey, prefix: &str, major: u64) -> Vec<Version> {
        let (now, proxy) = (self.now(), &self.go_proxy);
        let known = self.repos[repo]
            .first_taggings
            .iter()
            .filter(|(tag, first)| {
                let key = (repo, (*tag).clone());
                let is_due = first.time + self.options.switches.go_proxy_lag <= now
                    || proxy.fetched.contains(&key);
                is_due
                    && proxy
                        .missing_until
                        .get(&key)
                        .is_none_or(|until| *until <= now)
            });
        let versions = known.filter_map(|(tag, _)| {
            tag.strip_prefix(prefix)?
                .strip_prefix('v')?
                .parse::<Version>()
                .ok()
        });
        versions
            .filter(|version| version.build.is_empty() && version.major.max(1) == major)
            .collect()
    }

    fn find_module(&self, module: &str) -> Option<(RepoKey, String)> {
        let by_address = || {
            let mut parts = module.strip_prefix("github.com/")?.split('/');
            let repo = self.find_repo(&format!("{}/{}", parts.next()?, parts.next()?))?;
            Some((repo, parts.flat_map(|directory| [directory, "/"]).collect()))
        };
        let found = by_address().or_else(|| self.go_proxy.modules.get(module).cloned());
        found.filter(|(repo, _)| !self.repos[*repo].is_private)
    }
}

pub(crate) fn serve(world: &mut World, request: &Request) -> Outcome {
    let missing = || Response::text(404, "not found: unknown module or revision");
    let path = wire::segments(&request.path).join("/");
    let (module, file) = path.split_once("/@v/").ok_or_else(missing)?;
    if module.contains(|letter: char| letter.is_ascii_uppercase()) {
        return Err(missing());
    }
    let module = module.replace('!', "");
    let (module, major) = split_major(&module);
    let (repo, prefix) = world.find_module(module).ok_or_else(missing)?;
    if file == "list" {
        let lines: String = world
            .proxy_versions(repo, &prefix, major)
            .iter()
            .map(|it| ["v", &it.to_string(), "\n"].concat())
            .collect();
        return if lines.is_empty() && major > 1 {
            Err(missing())
        } else {
            Ok(Response::text(200, lines))
        };
    }

    let version = file.strip_suffix(".info").ok_or_else(missing)?;
    let (key, now) = ((repo, format!("{prefix}{version}")), world.now());
    let Some(time) = world.repos[repo]
        .first_taggings
        .get(&key.1)
        .map(|first| first.time)
    else {
        world.broke(
            repo,
            &format!("asked the Go proxy for {} before its tag", key.1),
        );
        world
            .go_proxy
            .missing_until
            .insert(key, now + Duration::from_mins(30));
        return Err(missing());
    };
    world.go_proxy.fetched.insert(key);
    if !world
        .proxy_versions(repo, &prefix, major)
        .iter()
        .any(|known| format!("v{known}") == version)
    {
        return Err(missing());
    }
    Ok(Response::json(
        200,
        &json!({"Version": version, "Time": json::time(time)}),
    ))
}
