//! Finding a release's checklist.

use undraft_policies::policy::Publish;
use undraft_workflows::{
    Record, checklist,
    owners::{Authority, Role},
    situation::Checklist,
};

use super::owners;
use crate::{github::Result, services::Project};

pub(super) async fn find(project: &Project<'_>, record: &mut Record) -> Result<Checklist> {
    let repository = &project.repository;
    if !project.about.has_issues || project.policy.publish == Publish::Never {
        return Ok(Checklist::Unavailable);
    }
    if let Some(number) = record.shown.checklist {
        if let Some(issue) = repository.issue(number).await? {
            return Ok(Checklist::Found(issue));
        }
        (record.shown.checklist, record.shown.status_comment) = (None, None);
    }

    let issues = match repository.issues().await {
        Err(crate::github::Error::Refused { .. }) => return Ok(Checklist::Unavailable),
        issues => issues?,
    };
    for issue in checklist::candidates(&record.tag, &issues) {
        // Anyone can open an issue, and its author decides which tasks block.
        let by_maintainer = async {
            let authority = owners::authority(repository, &project.policy).await?;
            let role = owners::role(repository, &authority, &issue.author).await?;
            Result::<_>::Ok(role > Role::Anyone && !matches!(authority, Authority::Unreadable(_)))
        };
        if issue.ours || by_maintainer.await? {
            return Ok(Checklist::Found(issue.clone()));
        }
    }
    for path in checklist::template_paths(&project.policy) {
        if let Some(template) = repository.file(path).await? {
            return Ok(Checklist::Missing {
                template: Some(template.to_string()),
            });
        }
    }
    Ok(Checklist::Missing { template: None })
}
