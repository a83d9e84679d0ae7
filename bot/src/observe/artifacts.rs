//! The trusted run's artifacts, unpacked to temporary files for as long as a pass needs them.

use std::{collections::BTreeMap, path::PathBuf};

use http::header;
use undraft_policies::{
    Digest,
    facts::{self, Outcome},
    ids::RunId,
};
use undraft_workflows::{observation::Artifacts, release::Unpacked, runs::WorkflowRun};

use super::{files::hash, unzip::Folder};
use crate::{
    github::{Artifact, Error},
    scratch::Scratch,
    services::Project,
};

/// The files by name, or why the artifacts cannot become assets.
type Files = Result<BTreeMap<String, Digest>, String>;

#[derive(Default)]
pub(crate) struct ArtifactFolder(Option<(Scratch, BTreeMap<String, Digest>)>);

impl ArtifactFolder {
    /// An attempt is unpacked once, and the state remembers what it held as `known`.
    pub(super) async fn read(
        &mut self,
        project: &Project<'_>,
        run: &WorkflowRun,
        known: Option<&Unpacked>,
    ) -> anyhow::Result<Artifacts> {
        let names = &project.policy.build.artifacts;
        if names.is_empty() || run.outcome != Outcome::Succeeded {
            return Ok(Artifacts::NothingToCopy);
        }
        if let Some(known) = known
            && known.run == run.id
            && known.attempt == run.attempt
            && known.artifacts == *names
        {
            return Ok(Artifacts::Unpacked(known.clone()));
        }
        let artifacts = match choose(project, run.id).await? {
            Ok(artifacts) => artifacts,
            Err(reason) => return Ok(Artifacts::Missing(reason)),
        };
        let files = self.unpack(project, &artifacts).await?;
        Ok(Artifacts::Unpacked(Unpacked {
            run: run.id,
            attempt: run.attempt,
            artifacts: names.clone(),
            files,
        }))
    }

    /// Where a file of `unpacked` is on disk. Nothing when the artifacts no longer hold those files.
    pub(crate) async fn path(
        &mut self,
        project: &Project<'_>,
        unpacked: &Unpacked,
        name: &str,
    ) -> anyhow::Result<Option<PathBuf>> {
        if self.0.is_none()
            && let Ok(artifacts) = choose(project, unpacked.run).await?
        {
            self.unpack(project, &artifacts).await?.ok();
        }
        let same = self
            .0
            .as_ref()
            .filter(|(_, files)| unpacked.files.as_ref() == Ok(files));
        Ok(same.map(|(folder, _)| folder.path().join(name)))
    }

    /// For a dry run: adds to a draft's files those that would be copied to it.
    pub(super) async fn add_missing(
        &mut self,
        project: &Project<'_>,
        unpacked: &Unpacked,
        files: &mut facts::Files,
    ) -> anyhow::Result<()> {
        let Some(path) = self.path(project, unpacked, "").await? else {
            return Ok(());
        };
        for asset in tokio::task::spawn_blocking(move || super::folder::files(&path))
            .await??
            .0
        {
            if !files
                .0
                .iter()
                .any(|other| other.name.eq_ignore_ascii_case(&asset.name))
            {
                files.0.push(asset);
            }
        }
        files.0.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(())
    }

    async fn unpack(
        &mut self,
        project: &Project<'_>,
        artifacts: &[Artifact],
    ) -> anyhow::Result<Files> {
        let mut folder = Folder::new()?;
        for artifact in artifacts {
            let response = project.repository.download_artifact(artifact.id).await?;
            let kind = response
                .headers()
                .get(header::CONTENT_TYPE)
                .and_then(|kind| kind.to_str().ok())
                .unwrap_or_default();
            let is_zip = matches!(
                kind,
                "application/zip" | "application/x-zip-compressed" | "application/zip-compressed"
            ) || response.url().path().to_lowercase().ends_with(".zip");

            let mut download = tokio::fs::File::from_std(tempfile::tempfile()?);
            let digest = hash(response, &mut download).await?;
            if artifact
                .digest
                .as_ref()
                .is_some_and(|told| told != digest.as_str())
            {
                return Err(Error::Unclear(format!(
                    "the download of {:?} is not what GitHub lists",
                    artifact.name
                ))
                .into());
            }
            let download = download.into_std().await;
            let name = artifact.name.clone();
            let add = move || {
                (
                    if is_zip {
                        folder.add_zip(download)
                    } else {
                        folder.add_file(&name, download)
                    },
                    folder,
                )
            };
            let added;
            (added, folder) = tokio::task::spawn_blocking(add).await?;
            if let Err(reason) = added? {
                return Ok(Err(format!("in `{}`, {reason}", artifact.name)));
            }
        }
        let (folder, files) = folder.finish();
        self.0 = Some((folder, files.clone()));
        Ok(if files.is_empty() {
            Err("they hold no files".into())
        } else {
            Ok(files)
        })
    }
}

/// Re-running failed jobs leaves two artifacts of one name, and the newer counts.
async fn choose(
    project: &Project<'_>,
    run: RunId,
) -> anyhow::Result<Result<Vec<Artifact>, String>> {
    let all = project.repository.artifacts(run).await?;
    let newest = |name: &String| match all
        .iter()
        .filter(|artifact| artifact.name == *name)
        .max_by_key(|artifact| artifact.id)
    {
        None => Err(format!("the run has no artifact `{name}`")),
        Some(artifact) if artifact.expired => Err(format!("`{name}` has expired")),
        Some(artifact) => Ok(artifact.clone()),
    };
    Ok(project.policy.build.artifacts.iter().map(newest).collect())
}
