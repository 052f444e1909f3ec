//! Writes tensor files, replacing the target whole or not at all.

use super::paths::{expand_home, io_error};
use super::{Format, Progress, bad_file, folder, npy, replace, safetensors};
use crate::Tensor;
use meshell_api::{DType, Error, Result, text};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

const _: () = assert!(cfg!(target_endian = "little"), "elements are written as they lie in memory");

/// A tensor that is to be saved, before its elements are at hand.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Planned {
    pub name: String,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

/// Saves named tensors. [`Format::Npy`] takes exactly one, and ignores its name.
pub fn save(
    path: &Path,
    format: Format,
    tensors: &[(String, Tensor)],
    progress: Progress,
) -> Result<()> {
    let plan = tensors.iter().map(|(name, tensor)| Planned {
        name: name.clone(),
        dtype: tensor.dtype(),
        shape: tensor.shape().to_vec(),
    });
    let fetch = &mut |index: usize| Ok(tensors[index].1.clone());
    save_lazily(path, format, &plan.collect::<Vec<_>>(), &BTreeMap::new(), fetch, progress)
}

/// The file and format that saving to `path` means: those of its extension, or, for a folder or
/// a name with no extension, `model.safetensors` inside it. That folder is made if need be.
pub fn destination(path: &Path) -> Result<(PathBuf, Format)> {
    let path = expand_home(path);
    let is_folder = path.is_dir() || path.to_string_lossy().ends_with('/');
    if !is_folder && path.extension().is_some() {
        return Format::of_extension(&path).map(|format| (path.clone(), format)).ok_or_else(|| {
            bad_file(
                &path,
                "must end in .safetensors, .npz or .npy, or in / for a checkpoint folder",
            )
        });
    }
    fs::create_dir_all(&path).map_err(|error| io_error("create", &path, &error))?;
    if let Some(other) = folder::other_weights(&path)? {
        let problem =
            "is already there and would be loaded too; save to an empty folder, or name a file";
        return Err(bad_file(&other, problem));
    }
    Ok((path.join(folder::MODEL_FILE), Format::Safetensors))
}

/// Like [`save`], but holds one tensor at a time: `fetch` is asked once for each index of `plan`.
/// Only safetensors can store `metadata`.
pub fn save_lazily(
    path: &Path,
    format: Format,
    plan: &[Planned],
    metadata: &BTreeMap<String, String>,
    fetch: &mut dyn FnMut(usize) -> Result<Tensor>,
    progress: Progress,
) -> Result<()> {
    let path = &expand_home(path);
    check_plan(path, format, plan, metadata)?;
    let failed = |error: io::Error| io_error("write", path, &error);
    let mut put = |out: &mut dyn Write, header: &[u8], index: usize| {
        let (tensor, Planned { name, dtype, shape }) = (fetch(index)?, &plan[index]);
        if (tensor.dtype(), tensor.shape()) != (*dtype, &shape[..]) {
            let planned = format!("{dtype} {}", text::shape(shape));
            return Err(Error::value(format!("{name:?} was to be {planned}, but is {tensor:?}")));
        }
        out.write_all(header).map_err(failed)?;
        tensor.for_each_chunk(|chunk| {
            // Small enough to deflate between two checks for an interrupt.
            chunk.chunks(1 << 16).try_for_each(|piece| {
                out.write_all(piece).map_err(failed)?;
                crate::check_interrupt()?;
                progress(piece.len() as u64)
            })
        })
    };
    let npy_header = |index: usize| npy::header_bytes(plan[index].dtype, &plan[index].shape);
    replace(path, &mut |file| {
        let mut out = BufWriter::new(file);
        match format {
            Format::Npy => put(&mut out, &npy_header(0), 0)?,
            Format::Npz { compressed } => {
                let method = if compressed {
                    CompressionMethod::Deflated
                } else {
                    CompressionMethod::Stored
                };
                let options =
                    SimpleFileOptions::default().compression_method(method).large_file(true);
                let mut archive = ZipWriter::new(&mut out);
                for (index, planned) in plan.iter().enumerate() {
                    let member = format!("{}.npy", planned.name);
                    archive.start_file(member, options).map_err(|error| failed(error.into()))?;
                    put(&mut archive, &npy_header(index), index)?;
                }
                archive.finish().map_err(|error| failed(error.into()))?;
            }
            Format::Safetensors => {
                // Widest first, so that readers who map the file find every tensor aligned.
                let mut order: Vec<usize> = (0..plan.len()).collect();
                order.sort_by_key(|&index| Reverse(plan[index].dtype.size()));
                let header =
                    safetensors::header_bytes(order.iter().map(|&index| &plan[index]), metadata)?;
                out.write_all(&header).map_err(failed)?;
                order.into_iter().try_for_each(|index| put(&mut out, &[], index))?;
            }
        }
        out.flush().map_err(failed)
    })
}

fn check_plan(
    path: &Path,
    format: Format,
    plan: &[Planned],
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    let mut names = HashSet::new();
    let problem = if format == Format::Npy && plan.len() != 1 {
        format!("can hold one tensor, not {}; use .safetensors or .npz", plan.len())
    } else if format != Format::Safetensors && !metadata.is_empty() {
        "cannot hold metadata; use .safetensors".to_owned()
    } else if let Some(twice) = plan.iter().find(|planned| !names.insert(&planned.name)) {
        format!("cannot hold two tensors called {:?}", twice.name)
    } else {
        return Ok(());
    };
    Err(bad_file(path, problem))
}
