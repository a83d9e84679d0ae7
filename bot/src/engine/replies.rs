//! Answering commands.

use jiff::{SignedDuration, Timestamp};
use undraft_policies::PolicyError;
use undraft_workflows::{
    commands::{self, Answer, Invocation},
    github::Comment,
    markdown,
    owners::Role,
    wording,
};

use crate::{
    github::{Optional, Repository},
    journal::Journal,
};

/// GitHub allows 80 writes a minute, and releases need some.
const REPLIES_PER_PASS: usize = 10;

/// Sends the answers that have been decided. Returns when to go on, if some are left.
pub(super) async fn send(
    repository: &Repository,
    journal: &mut Journal<'_>,
) -> anyhow::Result<Option<Timestamp>> {
    if let Some(until) = journal.repository_state.write_pending_until() {
        return Ok(Some(until));
    }
    let pending = journal.unanswered().await?.into_iter();
    let mut decided = pending.filter_map(|pending| Some((pending.comment, pending.answer?)));
    for (comment, answer) in decided.by_ref().take(REPLIES_PER_PASS) {
        answer_with(repository, journal, &comment, &answer, "reply").await?;
        journal.close(&comment).await?;
    }
    Ok(decided
        .next()
        .map(|_| repository.now() + SignedDuration::from_mins(1)))
}

/// Decides every command with why it cannot be considered.
pub(super) async fn refuse_all(
    repository: &Repository,
    journal: &mut Journal<'_>,
    why: &str,
) -> anyhow::Result<()> {
    for comment in journal.undecided().await? {
        if addresses_the_bot(&comment)
            && journal
                .repository_state
                .take_turn(Role::Anyone, repository.now())
        {
            journal
                .decided(&comment, &Answer::impossible(why), &[])
                .await?;
        } else {
            journal.close(&comment).await?;
        }
    }
    Ok(())
}

/// Says that the commands will run once the policy parses, and leaves them undecided.
pub(super) async fn put_off(
    repository: &Repository,
    journal: &mut Journal<'_>,
    error: &PolicyError,
) -> anyhow::Result<()> {
    let why = format!(
        "the policy does not parse at line {}, so this waits until it is mended. {}",
        error.line, error.message
    );
    for comment in journal.undecided().await? {
        let state = &mut journal.repository_state;
        if addresses_the_bot(&comment)
            && state.put_off(&comment)
            && state.take_turn(Role::Anyone, repository.now())
        {
            answer_with(
                repository,
                journal,
                &comment,
                &Answer::impossible(&why),
                "notice",
            )
            .await?;
        }
    }
    Ok(())
}

fn addresses_the_bot(comment: &Comment) -> bool {
    !commands::parse(&comment.body)
        .iter()
        .all(Invocation::needs_release_place)
}

async fn answer_with(
    repository: &Repository,
    journal: &mut Journal<'_>,
    comment: &Comment,
    answer: &Answer,
    purpose: &str,
) -> anyhow::Result<()> {
    let mut headlines = Vec::new();
    for tag in &answer.status_of {
        headlines.push(match journal.find(tag).await? {
            Some(release) => wording::status::reply(&release, comment.issue),
            None => format!("{tag} has not begun yet."),
        });
    }
    let marker = markdown::marker(&format!("{purpose} {}", comment.key()));
    let write = async {
        repository
            .react(comment, answer.reaction)
            .await
            .optional()?;
        match answer.reply(&headlines) {
            Some(reply) => {
                repository
                    .comment_once(comment.issue, &marker, &reply)
                    .await
            }
            None => Ok(()),
        }
    };
    // An issue may be locked or gone. What was decided stands.
    if journal
        .write_once(repository, Box::pin(async { write.await.unless_refused() }))
        .await?
        .is_none()
    {
        tracing::warn!(
            "GitHub refused the answer to a command on #{}",
            comment.issue
        );
    }
    Ok(())
}
