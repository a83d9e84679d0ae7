//! Who may decide. It is read from the default branch, never from a pull request or a webhook.

use jiff::SignedDuration;
use undraft_policies::Policy;
use undraft_workflows::owners::{self, BrokenOwners, Owners, Role};

use crate::{
    github::{Repository, Result},
    services::Site,
};

/// How old the names in a status may be. A command always reads them anew.
pub(super) const NAMES_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// Nothing inside when write permission decides.
pub(crate) struct Authority(pub(crate) Option<Owners>);

impl Authority {
    pub(crate) async fn read(site: &Site<'_>) -> Result<Result<Self, BrokenOwners>> {
        Ok(owners_in(&site.repository, &site.policy).await?.map(Self))
    }

    pub(crate) async fn role(&self, site: &Site<'_>, login: &str) -> Result<Role> {
        let Some(owners) = &self.0 else {
            return Ok(if site.repository.may_write(login).await? { Role::Approver } else { Role::Anyone });
        };
        let mut handles = vec![login.to_owned()];
        for (organisation, team) in owners.teams() {
            if site.repository.is_team_member(organisation, team, login).await? {
                handles.push(format!("{organisation}/{team}"));
            }
        }
        Ok(owners.role(&handles))
    }
}

pub(super) async fn to_mention(site: &Site<'_>) -> Result<Vec<String>> {
    Ok(approvers(owners_in(&site.repository.within(NAMES_LIFETIME), &site.policy).await?))
}

pub(super) fn approvers(owners: Result<Option<Owners>, BrokenOwners>) -> Vec<String> {
    owners.into_iter().flatten().flat_map(|owners| owners.approvers).collect()
}

async fn owners_in(repository: &Repository, policy: &Policy) -> Result<Result<Option<Owners>, BrokenOwners>> {
    let named = &policy.owners;
    if !named.approvers.is_empty() || !named.reviewers.is_empty() {
        return Ok(Ok(Some(Owners::named(&named.approvers, &named.reviewers))));
    }
    let Some(path) = &named.file else { return from_files(repository, "", &owners::paths_above("")).await };
    if repository.file(path).await?.is_none() {
        // Falling back to write permission would widen what the policy meant to narrow.
        return Ok(Err(BrokenOwners::Missing(path.clone())));
    }
    let mut paths = owners::paths_above(path);
    paths[0].clone_from(path);
    from_files(repository, path, &paths).await
}

/// The owners of `subject`, or nothing when none of `paths` exists.
pub(super) async fn from_files(
    repository: &Repository,
    subject: &str,
    paths: &[String],
) -> Result<Result<Option<Owners>, BrokenOwners>> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(repository.file(path).await?.map(|text| (path.clone(), text.to_string())));
    }
    if files.is_empty() {
        return Ok(Ok(None));
    }
    let aliases = repository.file(owners::ALIASES_PATH).await?;
    Ok(Owners::of(subject, &files, aliases.as_deref().map(String::as_str)).map(Some))
}
