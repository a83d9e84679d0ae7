//! A release that is a folder of files.

use std::{
    fs::{self, File},
    io::Read,
    path::Path,
};

use anyhow::Context;
use aws_lc_rs::digest::{self, SHA256};
use undraft_policies::{
    Tag,
    bundle::ConfigMaps,
    facts::{Asset, Content, Files},
};

/// The files directly in `folder`, as they would be uploaded: without subfolders and hidden files.
pub(crate) fn files(folder: &Path) -> anyhow::Result<Files> {
    let unreadable = || format!("cannot read the folder {}", folder.display());
    let mut assets = Vec::new();
    for entry in fs::read_dir(folder).with_context(unreadable)? {
        let entry = entry.with_context(unreadable)?;
        let (name, path) = (
            entry.file_name().to_string_lossy().into_owned(),
            entry.path(),
        );
        if !name.starts_with('.') {
            assets.extend(
                asset(&name, &path).with_context(|| format!("cannot read {}", path.display()))?,
            );
        }
    }
    assets.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(Files(assets))
}

/// Nothing unless the folder holds the operator's ConfigMaps in place of a release's own files.
pub(crate) fn config_maps(folder: &Path, files: &Files) -> anyhow::Result<Option<ConfigMaps>> {
    if files.get("metadata.yaml").is_some() {
        return Ok(None);
    }
    let mut config_maps = ConfigMaps::default();
    for asset in files.0.iter().filter(|asset| asset.content.is_some()) {
        let path = folder.join(&asset.name);
        config_maps.add(
            &asset.name,
            &fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?,
        );
    }
    Ok((!config_maps.is_empty()).then_some(config_maps))
}

fn asset(name: &str, path: &Path) -> anyhow::Result<Option<Asset>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Ok(None);
    }
    if Content::is_wanted(name) && metadata.len() <= Content::MAX_SIZE {
        return Ok(Some(Asset::new(name, &fs::read(path)?)));
    }
    let (mut file, mut hasher, mut buffer) = (
        File::open(path)?,
        digest::Context::new(&SHA256),
        vec![0; 1 << 16],
    );
    while let count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..count]);
    }
    let digest = Some(super::files::finish(hasher)?);
    Ok(Some(Asset {
        name: name.into(),
        size: metadata.len(),
        digest,
        content: None,
    }))
}

/// Which release a folder holds, given that it came before `next`: the one that ends its name, or its images'.
pub(crate) fn version(folder: &Path, files: &Files, next: &Tag) -> Option<Tag> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let from_name = name
        .match_indices('v')
        .find_map(|(start, _)| name.get(start..)?.parse().ok());
    from_name.or_else(|| {
        files
            .image_versions()
            .into_iter()
            .rfind(|version| version <= next)
    })
}
