//! Checkpoints made of several files.

use super::checkpoint::{Checkpoint, pickle_error, sort_naturally};
use super::paths::{self, io_error, names_in};
use super::{Entry, TensorCache, bad_file, cache};
use meshell_api::Result;
use serde::Deserialize;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// What Hugging Face's libraries call a model's weights.
pub(super) const MODEL_FILE: &str = "model.safetensors";
const INDEX_ENDING: &str = ".safetensors.index.json";

pub(super) fn is_index(path: &Path) -> bool {
    path.to_string_lossy().ends_with(INDEX_ENDING)
}

/// The files in `folder` with this ending, but for hidden ones.
fn files_ending(folder: &Path, ending: &str) -> Result<Vec<PathBuf>> {
    let names = names_in(folder).map_err(|error| io_error("read", folder, &error))?;
    let wanted = |name: &str| name.ends_with(ending) && !name.starts_with('.');
    Ok(names
        .iter()
        .filter(|name| wanted(&name.to_string_lossy()))
        .map(|name| folder.join(name))
        .collect())
}

/// A file in `folder` that [`open`] would read instead of [`MODEL_FILE`], or along with it.
pub(super) fn other_weights(folder: &Path) -> Result<Option<PathBuf>> {
    let files = [files_ending(folder, INDEX_ENDING)?, files_ending(folder, ".safetensors")?];
    Ok(files.into_iter().flatten().find(|file| !file.ends_with(MODEL_FILE)))
}

pub(super) fn open(folder: &Path) -> Result<Checkpoint> {
    let inner = cached_snapshot(folder)?;
    let inner = inner.as_deref().unwrap_or(folder);
    match &files_ending(inner, INDEX_ENDING)?[..] {
        [] => {}
        [index] => return indexed(folder, index),
        [first, ..] => {
            let problem = format!("has several indexes; name one, such as {}", first.display());
            return Err(bad_file(folder, problem));
        }
    }
    for ending in [".safetensors", ".npy"] {
        let files = files_ending(inner, ending)?;
        if !files.is_empty() {
            files.iter().try_for_each(|file| check_series(file))?;
            let parts = files.iter().map(|file| Checkpoint::open_file(file));
            let parts = parts.collect::<Result<Vec<_>>>()?;
            return join(
                folder,
                parts.iter().flat_map(|part| part.entries().to_vec()).collect(),
                &parts,
            );
        }
    }
    if let Some(index) = cache::index_in(inner) {
        return TensorCache::open(index)?.checkpoint(folder);
    }
    if inner.join("params_shard_0.bin").exists() {
        return Err(bad_file(folder, "has a tensor cache's data files, but no tensor-cache.json"));
    }
    for ending in [".bin", ".pt", ".pth"] {
        if let Some(file) = files_ending(inner, ending)?.first() {
            return Err(Checkpoint::open_file(file).err().unwrap_or_else(|| pickle_error(file)));
        }
    }
    Err(bad_file(folder, "is a folder with no .safetensors or .npy file in it"))
}

/// The current snapshot, if `folder` is a `models--OWNER--NAME` of the Hugging Face cache.
fn cached_snapshot(folder: &Path) -> Result<Option<PathBuf>> {
    let snapshots = folder.join("snapshots");
    let Ok(revisions) = names_in(&snapshots) else { return Ok(None) };
    if !folder.join("blobs").is_dir() && !folder.join("refs").is_dir() {
        return Ok(None);
    }
    let main = paths::open(&folder.join("refs/main"))
        .ok()
        .and_then(|file| std::io::read_to_string(file).ok());
    let main = revisions
        .iter()
        .find(|&revision| main.as_ref().is_some_and(|main| revision == main.trim()));
    match (main, &revisions[..]) {
        (Some(revision), _) | (None, [revision]) => Ok(Some(snapshots.join(revision))),
        _ => Err(bad_file(folder, "has no current snapshot; name a folder under its snapshots/")),
    }
}

/// With no index, only names like `model-00001-of-00003` can show that a file is missing.
fn check_series(file: &Path) -> Result<()> {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    let Some((start, total)) = stem.rsplit_once("-of-") else { return Ok(()) };
    let Some((prefix, own)) = start.rsplit_once('-') else { return Ok(()) };
    let (Ok(count), Ok(_)) = (total.parse::<u32>(), own.parse::<u32>()) else { return Ok(()) };
    let extension = file.extension().unwrap_or_default().to_string_lossy();
    let sibling = |number: u32| {
        file.with_file_name(format!("{prefix}-{number:00$}-of-{total}.{extension}", own.len()))
    };
    // Some series count from 0, and end one short of their total.
    let last = if sibling(0).exists() { count.saturating_sub(1) } else { count };
    match (1..=last).map(sibling).find(|sibling| !sibling.exists()) {
        Some(missing) => Err(bad_file(&missing, "is missing, so the checkpoint is incomplete")),
        None => Ok(()),
    }
}

pub(super) fn open_index(index: &Path) -> Result<Checkpoint> {
    indexed(index, index)
}

fn indexed(shown_as: &Path, index: &Path) -> Result<Checkpoint> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, PathBuf>,
    }
    let json = std::io::read_to_string(paths::open(index)?)
        .map_err(|error| io_error("read", index, &error))?;
    let Index { weight_map } = serde_json::from_str(json.trim_start_matches('\u{feff}'))
        .map_err(|error| bad_file(index, format!("is not a safetensors index: {error}")))?;
    let mut parts = BTreeMap::new();
    let mut entries = Vec::new();
    for (name, file) in &weight_map {
        if !paths::stays_inside(file) {
            return Err(bad_file(
                index,
                format!("names a file outside its folder: {}", file.display()),
            ));
        }
        let blame_index = |error: meshell_api::Error| {
            error.with(|facts| {
                facts.message += &format!("\n  {} lists {name:?} there", index.display())
            })
        };
        if !parts.contains_key(file) {
            let path = index.parent().unwrap_or(Path::new("")).join(file);
            parts.insert(file, Checkpoint::open_file(&path).map_err(blame_index)?);
        }
        entries.push(parts[file].get(name).map_err(blame_index)?.clone());
    }
    join(shown_as, entries, &parts.into_values().collect::<Vec<_>>())
}

fn join(path: &Path, mut entries: Vec<Entry>, parts: &[Checkpoint]) -> Result<Checkpoint> {
    sort_naturally(&mut entries);
    Checkpoint::new(
        path,
        None,
        entries,
        parts.iter().flat_map(|part| part.metadata().clone()).collect(),
    )
}
