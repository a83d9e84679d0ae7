//! The trusted run's artifacts, unpacked to temporary files for as long as a pass needs them.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::Context;
use http::header;
use tempfile::TempDir;
use undraft_policies::{Digest, facts::Outcome};
use undraft_workflows::{Record, record::Unpacked, runs::WorkflowRun};

use super::{files::hash, unzip::Folder};
use crate::{
    github::{Artifact, Error},
    services::Project,
};

/// The files by name, or why the artifacts cannot become assets.
type Files = Result<BTreeMap<String, Digest>, String>;

#[derive(Default)]
pub(crate) struct Workbench(Option<(TempDir, BTreeMap<String, Digest>)>);

impl Workbench {
    /// Nothing when there is nothing to copy. An attempt is unpacked once, and the record remembers what it held.
    pub(super) async fn files(
        &mut self,
        project: &Project<'_>,
        record: &mut Record,
        run: &WorkflowRun,
    ) -> anyhow::Result<Option<Files>> {
        if project.policy.build.artifacts.is_empty() || run.outcome != Outcome::Succeeded {
            return Ok(None);
        }
        let names = project.policy.build.artifacts.clone();
        let is_current = |known: &&Unpacked| {
            (known.run, known.attempt, &known.artifacts) == (run.id, run.attempt, &names)
        };
        if let Some(known) = record.build.unpacked.as_ref().filter(is_current) {
            return Ok(Some(known.files.clone()));
        }
        // A missing artifact is not remembered, since the list may lag.
        let artifacts = match choose(project, run.id).await? {
            Ok(artifacts) => artifacts,
            Err(reason) => return Ok(Some(Err(reason))),
        };
        let files = self.unpack(project, &artifacts).await?;
        record.build.unpacked = Some(Unpacked {
            run: run.id,
            attempt: run.attempt,
            artifacts: names,
            files: files.clone(),
        });
        Ok(Some(files))
    }

    /// Where a file that the record lists is on disk. Nothing when the artifacts no longer hold that file.
    pub(crate) async fn path(
        &mut self,
        project: &Project<'_>,
        record: &Record,
        name: &str,
    ) -> anyhow::Result<Option<PathBuf>> {
        let unpacked = record
            .build
            .unpacked
            .as_ref()
            .context("no artifacts were unpacked")?;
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
            let (download, name) = (download.into_std().await, artifact.name.clone());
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
async fn choose(project: &Project<'_>, run: u64) -> anyhow::Result<Result<Vec<Artifact>, String>> {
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
