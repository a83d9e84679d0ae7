//! Saying, once, which new tags get no release.

use undraft_policies::policy::Publish;
use undraft_workflows::wording::notice;

use crate::{github::Optional, reconcile::Reconciler};

pub(super) async fn give(reconciler: &mut Reconciler<'_>) -> anyhow::Result<()> {
    let Reconciler {
        project, journal, ..
    } = reconciler;
    let Some(pending) = journal.repository_state.pending_notice().cloned() else {
        return Ok(());
    };
    let title = notice::title(&pending);
    let body = notice::body(&pending);
    tracing::info!("{title}");
    if !project.about.has_issues || project.policy.publish == Publish::Never {
        journal.repository_state.notice_given(None);
        return Ok(());
    }

    let repository = &project.repository;
    let write = async {
        // An earlier try may have opened it without hearing back.
        let known = match pending.issue {
            Some(number) => Some(number),
            None => repository
                .our_issues()
                .await?
                .iter()
                .find(|issue| issue.title == title)
                .map(|issue| issue.number),
        };
        match known {
            Some(number) => repository
                .set_issue_body(number, &body)
                .await
                .map(|()| number),
            None => repository.open_issue(&title, &body).await,
        }
    };
    let issue = journal
        .write_once(repository, Box::pin(async { write.await.unless_refused() }))
        .await?;
    journal.repository_state.notice_given(issue);
    Ok(())
}
