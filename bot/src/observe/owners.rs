//! Who may decide. It is read from the default branch, never from a pull request or a webhook.

use jiff::SignedDuration;
use undraft_policies::Policy;
use undraft_workflows::owners::{self, Authority, BrokenOwners, Owners, Role};

use crate::github::{Repository, Result};

/// How old the names in a status may be. A command always reads them anew.
pub(super) const NAMES_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

pub(crate) async fn authority(repository: &Repository, policy: &Policy) -> Result<Authority> {
    let named = &policy.owners;
    if !named.approvers.is_empty() || !named.reviewers.is_empty() {
        return Ok(Authority::Owners(Owners::named(
            &named.approvers,
            &named.reviewers,
        )));
    }
    let Some(path) = &named.file else {
        return from_files(repository, "", &owners::paths_above("")).await;
    };
    if repository.file(path).await?.is_none() {
        // Falling back to write permission would widen what the policy meant to narrow.
        return Ok(Authority::Unreadable(BrokenOwners::Missing(path.clone())));
    }
    let mut paths = owners::paths_above(path);
    paths[0].clone_from(path);
    from_files(repository, path, &paths).await
}

pub(crate) async fn role(
    repository: &Repository,
    authority: &Authority,
    login: &str,
) -> Result<Role> {
    let owners = match authority {
        Authority::Owners(owners) => owners,
        Authority::WritePermission if repository.may_write(login).await? => {
            return Ok(Role::Approver);
        }
        Authority::WritePermission => return Ok(Role::Anyone),
        Authority::Unreadable(_) => return Ok(Role::Reviewer),
    };
    let mut handles = vec![login.to_owned()];
    for (organisation, team) in owners.teams() {
        if repository.is_team_member(organisation, team, login).await? {
            handles.push(format!("{organisation}/{team}"));
        }
    }
    Ok(owners.role(&handles))
}

/// Who decides about `subject`, according to those of `paths` that exist.
pub(super) async fn from_files(
    repository: &Repository,
    subject: &str,
    paths: &[String],
) -> Result<Authority> {
    let mut files = Vec::new();
    for path in paths {
        files.extend(
            repository
                .file(path)
                .await?
                .map(|text| (path.clone(), text.to_string())),
        );
    }
    if files.is_empty() {
        return Ok(Authority::WritePermission);
    }
    let aliases = repository.file(owners::ALIASES_PATH).await?;
    Ok(
        Owners::of(subject, &files, aliases.as_deref().map(String::as_str))
            .map_or_else(Authority::Unreadable, Authority::Owners),
    )
}
