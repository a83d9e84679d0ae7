//! A release that is a folder of files.

use std::{
    fs::{self, File},
    path::Path,
    sync::Arc,
};

use anyhow::Context;
use undraft_policies::{
    Tag,
    bundle::ConfigMaps,
    facts::{Asset, Content, Files},
    sha512_wanted,
};

use crate::contents;

/// The files directly in `folder`, as they would be uploaded: without subfolders and hidden files.
pub(crate) fn files(folder: &Path) -> anyhow::Result<Files> {
    let unreadable = || format!("cannot read the folder {}", folder.display());
    let mut assets = Vec::new();
    for entry in fs::read_dir(folder).with_context(unreadable)? {
        let entry = entry.with_context(unreadable)?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let path = entry.path();
        if !name.starts_with('.') {
            assets.extend(
                asset(&name, &path).with_context(|| format!("cannot read {}", path.display()))?,
            );
        }
    }
    assets.sort_by(|a, b| a.name.cmp(&b.name));
    let mut files = Files(assets);
    let wanted = sha512_wanted(&files);
    for asset in files
        .0
        .iter_mut()
        .filter(|asset| wanted.contains(&asset.name))
    {
        let path = folder.join(&asset.name);
        let hash = || contents::sha512(&mut File::open(&path)?);
        asset.sha512 = Some(hash().with_context(|| format!("cannot read {}", path.display()))?);
    }
    Ok(files)
}

/// Nothing unless the folder holds the operator's ConfigMaps in place of a release's own files.
pub(crate) fn config_maps(folder: &Path, files: &Files) -> anyhow::Result<Option<ConfigMaps>> {
    if files.get("metadata.yaml").is_some() {
        return Ok(None);
    }
    let mut config_maps = ConfigMaps::default();
    let is_yaml = |asset: &&Asset| Content::is_wanted(&asset.name) && asset.content.is_some();
    for asset in files.0.iter().filter(is_yaml) {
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
    let mut file = File::open(path)?;
    Ok(Some(Asset {
        name: name.into(),
        size: metadata.len(),
        digest: Some(contents::sha256(&mut file)?),
        sha512: None,
        content: contents::content(name, metadata.len(), &mut file)?.map(Arc::new),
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
