//! The branch and the Go modules of the commit that is released.

use undraft_policies::{
    CommitSha, Policy, Tag,
    facts::{GoModule, ModulePath, SeriesBranch, Source},
    policy::Tagger,
};

use crate::github::{Repository, Result, Tags};

/// Each costs a request, once for a commit.
const MOST_NESTED_MODULES: usize = 200;

/// One version at one commit.
pub(crate) struct Version<'a> {
    pub(crate) tag: &'a Tag,
    pub(crate) commit: &'a CommitSha,
    /// The published release before it.
    pub(crate) previous: Option<&'a Tag>,
    /// Who makes its tags.
    pub(crate) tagger: Tagger,
}

pub(crate) async fn read(
    repository: &Repository,
    policy: &Policy,
    tags: &Tags,
    version: Version<'_>,
) -> Result<Source> {
    let nested = GoModule::nested_prefixes(policy, version.previous, &tags.names());
    let nested = nested.into_iter().take(MOST_NESTED_MODULES);
    let mut modules = Vec::new();
    for prefix in std::iter::once(String::new()).chain(nested) {
        modules.extend(module(repository, tags, &version, prefix).await?);
    }
    Ok(Source {
        branch: series_branch(repository, policy, &version).await?,
        modules,
        tagger: version.tagger,
    })
}

async fn series_branch(
    repository: &Repository,
    policy: &Policy,
    version: &Version<'_>,
) -> Result<SeriesBranch> {
    let name = version.tag.fill(&policy.branch.name);
    let Some(head) = repository.branch(&name).await? else {
        return Ok(SeriesBranch::None);
    };
    if head == *version.commit || repository.is_ancestor(version.commit, &head).await? {
        Ok(SeriesBranch::HasCommit)
    } else {
        Ok(SeriesBranch::LacksCommit)
    }
}

async fn module(
    repository: &Repository,
    tags: &Tags,
    version: &Version<'_>,
    prefix: String,
) -> Result<Option<GoModule>> {
    let Some(path) = module_path(repository, &prefix, version.tag, version.commit).await? else {
        return Ok(None);
    };
    let mut previous_path = None;
    if !path.fits(version.tag)
        && let Some(previous) = version.previous
        && let Some(commit) = repository.commit_of(tags, previous).await?
    {
        previous_path = module_path(repository, &prefix, previous, &commit).await?;
    }
    Ok(Some(GoModule {
        is_tagged: tags.contains(&format!("{prefix}{}", version.tag)),
        prefix,
        path,
        previous_path,
    }))
}

/// Go also looks for a major version in a folder of its own, such as `v2/`.
async fn module_path(
    repository: &Repository,
    prefix: &str,
    tag: &Tag,
    commit: &CommitSha,
) -> Result<Option<ModulePath>> {
    let read = async |file: String| -> Result<_> {
        let text = repository.file_at(&file, commit).await?;
        Ok(text.and_then(|text| ModulePath::from_go_mod(&text)))
    };
    let path = read(format!("{prefix}go.mod")).await?;
    let major = tag.version().major;
    if major < 2 || path.as_ref().is_some_and(|path| path.fits(tag)) {
        return Ok(path);
    }
    let in_own_folder = read(format!("{prefix}v{major}/go.mod")).await?;
    Ok(in_own_folder.filter(|path| path.fits(tag)).or(path))
}
