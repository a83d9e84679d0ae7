//! The writes that a plan can ask for. Each carries all that the executor needs.

use std::fmt;

use undraft_policies::{CommitSha, Digest, Finding, Tag, Verified, facts::DraftState};

use crate::{
    Record,
    promotion::Proposal,
    situation::{Release, Upload},
};

#[derive(Clone, Debug)]
pub enum Action {
    /// `target` is set only while there is no tag: GitHub may refuse it otherwise.
    CreateDraft {
        target: Option<CommitSha>,
    },
    DeleteDraft(Release),
    /// Points a draft that has no tag yet at the frozen commit.
    AimDraft(Release),
    /// Writes the project's notes file, or else GitHub's notes since `previous`.
    WriteNotes {
        draft: Release,
        previous: Option<Tag>,
    },
    /// Replaces generated notes with the project's notes file, if there is one by now.
    PreferNotesFile(Release),
    UploadAsset {
        draft: Release,
        name: String,
    },
    DeleteAsset {
        draft: Release,
        upload: Upload,
    },
    CreateBranch(String),
    DeleteBranch(String),
    MakeTagObject,
    CreateTag {
        name: String,
        object: String,
    },
    Dispatch {
        workflow: String,
        reference: String,
    },
    PushPromotion(Proposal),
    OpenPromotion(Proposal),
    /// Closes our pull request if it is open, and removes our branch.
    WithdrawPromotion {
        branch: String,
        pull: Option<u64>,
    },
    Publish(Publication),
    /// Fetches the published files anonymously, and asks the Go proxy for the version.
    CheckDownloads(Vec<Upload>),
    OpenChecklist {
        title: String,
        body: String,
    },
    CloseChecklist(u64),
    ShowStatus {
        issue: u64,
        body: String,
    },
    ShowCheck(CheckRun),
    /// `comment` goes to the checklist, once for each `marker`. `chat` goes to the operator's webhook.
    Remind {
        checklist: Option<u64>,
        marker: String,
        comment: String,
        chat: String,
    },
    Announce(String),
}

impl Action {
    /// Whether sending it twice would make two of something.
    pub fn creates(&self, record: &Record) -> bool {
        match self {
            Self::ShowStatus { .. } => record.shown.status_comment.is_none(),
            _ => matches!(
                self,
                Self::CreateDraft { .. } | Self::OpenChecklist { .. } | Self::Remind { .. }
            ),
        }
    }

    /// Whether it writes to the manifest repository, with other credentials than the release's own.
    pub fn is_elsewhere(&self) -> bool {
        matches!(
            self,
            Self::PushPromotion(_) | Self::OpenPromotion(_) | Self::WithdrawPromotion { .. }
        )
    }

    /// Whether it only tells people how the release is going.
    pub fn is_telling(&self) -> bool {
        matches!(
            self,
            Self::OpenChecklist { .. }
                | Self::CloseChecklist(_)
                | Self::ShowStatus { .. }
                | Self::ShowCheck(_)
                | Self::Remind { .. }
                | Self::Announce(_)
        )
    }

    /// Whether the release cannot go on without it.
    pub(crate) fn is_essential(&self) -> bool {
        matches!(
            self,
            Self::CreateDraft { .. }
                | Self::AimDraft(_)
                | Self::UploadAsset { .. }
                | Self::DeleteAsset { .. }
                | Self::CreateBranch(_)
                | Self::MakeTagObject
                | Self::CreateTag { .. }
                | Self::Dispatch { .. }
                | Self::Publish(_)
        )
    }
}

/// Completes "The bot is about to…".
impl fmt::Display for Action {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = match self {
            Self::CreateDraft { .. } => "create the draft",
            Self::DeleteDraft(_) => "delete its own empty draft",
            Self::AimDraft(_) => "point the draft at the frozen commit",
            Self::WriteNotes { .. } | Self::PreferNotesFile(_) => "write the notes",
            Self::UploadAsset { name, .. } => &format!("upload `{name}`"),
            Self::DeleteAsset { upload, .. } => {
                &format!("remove its own upload of `{}`", upload.name)
            }
            Self::CreateBranch(name) => &format!("create the branch `{name}`"),
            Self::DeleteBranch(name) => &format!("remove the branch `{name}`"),
            Self::MakeTagObject => "prepare the annotated tag",
            Self::CreateTag { name, .. } => &format!("create the tag `{name}`"),
            Self::Dispatch { workflow, .. } => &format!("start the workflow `{workflow}`"),
            Self::PushPromotion(_) => "push the promotion branch",
            Self::OpenPromotion(_) => "open the promotion pull request",
            Self::WithdrawPromotion { .. } => "remove the promotion branch",
            Self::Publish(_) => "publish the release",
            Self::CheckDownloads(_) => "download the published files",
            Self::OpenChecklist { .. } => "open the checklist",
            Self::CloseChecklist(_) => "close the checklist",
            Self::ShowStatus { .. } => "write the status comment",
            Self::ShowCheck(_) => "write the check run",
            Self::Remind { .. } => "send a reminder",
            Self::Announce(_) => "announce the release",
        };
        formatter.write_str(text)
    }
}

/// The act that cannot be undone. Only a passing report can make one.
#[derive(Clone, Debug)]
pub struct Publication {
    pub verified: Verified,
    pub draft: Release,
    /// The uploads that were verified.
    pub uploads: Vec<Upload>,
    /// The drafts that the verdict knew of. A policy or a waiver can tolerate rivals.
    pub drafts: DraftState,
    /// In tag-last, the tag object that the ref must name one call earlier.
    pub tag_object: Option<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct CheckRun {
    pub name: String,
    /// Nothing while it is in progress.
    pub conclusion: Option<Conclusion>,
    pub title: String,
    pub summary: String,
    /// Findings to show at their lines.
    pub annotations: Vec<Finding>,
}

impl CheckRun {
    /// Tells whether GitHub already shows this.
    pub fn content(&self) -> Digest {
        Digest::of(format!("{:?}\n{}\n{}", self.conclusion, self.title, self.summary).as_bytes())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Conclusion {
    Success,
    Failure,
    Neutral,
}
