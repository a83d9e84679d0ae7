//! Who may decide. It is read from the default branch, never from a pull request or a webhook.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use undraft_policies::Policy;
use undraft_workflows::owners::{self, Authority, BrokenOwners, Owners, Role};

use crate::{
    github::{Error, Repository, Result},
    services::Project,
};

/// How old the names in a status may be. A command always reads them anew.
pub(super) const NAMES_LIFETIME: SignedDuration = SignedDuration::from_hours(12);

/// People's roles, each looked up once.
#[derive(Default)]
pub(crate) struct Roles {
    authority: Option<Authority>,
    known: BTreeMap<String, (Role, Authority)>,
}

impl Roles {
    /// Somebody's role, and what decided it. One that cannot be learnt lets them hold a release,
    /// and do nothing more.
    pub(crate) async fn of(
        &mut self,
        project: &Project<'_>,
        login: &str,
    ) -> Result<(Role, Authority)> {
        if let Some(known) = self.known.get(login) {
            return Ok(known.clone());
        }
        let authority = match &self.authority {
            Some(authority) => authority.clone(),
            None => self
                .authority
                .insert(authority(&project.repository, &project.policy).await?)
                .clone(),
        };
        let found = match role(&project.repository, &authority, login).await {
            Ok(role) => (role, authority),
            Err(refusal @ Error::Refused { .. }) => (
                Role::Reviewer,
                Authority::Unreadable(BrokenOwners::Withheld(refusal.to_string())),
            ),
            Err(error) => return Err(error),
        };
        self.known.insert(login.into(), found.clone());
        Ok(found)
    }
}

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

async fn role(repository: &Repository, authority: &Authority, login: &str) -> Result<Role> {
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
        if owners.role(&handles) < Role::Approver
            && repository.is_team_member(organisation, team, login).await?
        {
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
