//! What people have decided on a release's checklist, for a run that has no database to remember it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Context;
use undraft_workflows::{
    Decision, Ledger, Record, checklist,
    commands::{self, Answer, Place, Scene},
};

use super::owners;
use crate::{github::Comment, services::Project};

#[derive(Default, PartialEq)]
pub(crate) struct Rulings {
    hold: Option<Decision>,
    waivers: BTreeMap<String, Decision>,
    abandoned: bool,
}

impl Rulings {
    /// Runs the checklist's commands again, oldest first, each with the authority that its author has now.
    pub(crate) async fn read(project: &Project<'_>, record: &Record) -> anyhow::Result<Self> {
        let comments = commands_about(project, record)
            .await
            .context("cannot look for a hold in the issues")?;
        if comments.is_empty() {
            return Ok(Self::default());
        }
        let authority = owners::authority(&project.repository, &project.policy).await?;
        let blank = Record::new(
            record.tag.clone(),
            record.commit.clone(),
            record.origin,
            record.began,
        );
        let mut records = BTreeMap::from([(record.tag.clone(), blank)]);
        for comment in &comments {
            let mut scene = Scene {
                policy: &project.policy,
                now: comment.created,
                author: &comment.author,
                role: owners::role(&project.repository, &authority, &comment.author).await?,
                authority: &authority,
                place: &Place {
                    versions: vec![record.tag.clone()],
                    shows_status: false,
                },
                published: &BTreeSet::new(),
                records: &mut records,
                ledger: &mut Ledger::default(),
                preflight: None,
            };
            for invocation in commands::parse(&comment.body) {
                Answer::default().run(&invocation, &mut scene);
            }
        }
        Ok(records.get(&record.tag).map(Self::of).unwrap_or_default())
    }

    pub(crate) fn of(record: &Record) -> Self {
        let decisions = record.decisions.clone();
        Self {
            hold: decisions.hold,
            waivers: decisions.waivers,
            abandoned: record.abandoned,
        }
    }

    pub(crate) fn apply(self, record: &mut Record) {
        (
            record.decisions.hold,
            record.decisions.waivers,
            record.abandoned,
        ) = (self.hold, self.waivers, self.abandoned);
    }
}

/// Who opened an issue does not matter here, since each command is judged by its own author.
async fn commands_about(
    project: &Project<'_>,
    record: &Record,
) -> crate::github::Result<Vec<Comment>> {
    let issues = if project.about.has_issues {
        project.repository.issues().await?
    } else {
        Vec::new()
    };
    let named = issues
        .iter()
        .filter(|issue| checklist::version_in(&issue.title).as_ref() == Some(&record.tag));
    let numbers: BTreeSet<_> = named
        .chain(checklist::candidates(&record.tag, &issues))
        .map(|one| one.number)
        .collect();
    let mut comments = Vec::new();
    for number in numbers {
        comments.extend(project.repository.commands_on(number).await?);
    }
    comments.sort_by_key(|comment| (comment.created, comment.id));
    Ok(comments)
}
