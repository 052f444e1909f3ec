//! The file that `export_library` writes. docs/compiling.md states its layout.

use meshell_api::{Error, Result};
use meshell_ir::Module;
use meshell_session::Worker;
use meshell_tensor::files;
use std::io::{Read, Write};
use std::path::Path;

/// The version of the format that this release writes. It reads every earlier one.
pub const FORMAT_VERSION: u32 = 1;

const MAGIC: &[u8; 8] = b"\x89MESHELL";
const HEADER_BYTES: usize = 24;
const CHECKSUM_BYTES: usize = 4;

/// A module with the target that it is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// What runs.
    pub module: Module,
    /// The kind of target, such as `llvm`, and after a space any options.
    pub target: String,
}

impl Exported {
    /// Fails unless this release can compile for `target`, and for each virtual device.
    pub fn new(module: Module, target: &str) -> Result<Self> {
        let devices = module.vdevices.iter().map(|device| device.kind());
        [target].into_iter().chain(devices).try_for_each(super::check_target)?;
        Ok(Self { module, target: target.to_owned() })
    }

    /// The contents of its file.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let module = self.module.to_bytes()?;
        let mut bytes = [
            MAGIC,
            &FORMAT_VERSION.to_le_bytes()[..],
            &(self.target.len() as u32).to_le_bytes(),
            &(module.len() as u64).to_le_bytes(),
            self.target.as_bytes(),
            &module,
        ]
        .concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        Ok(bytes)
    }

    /// Replaces the file at `path` whole, or not at all.
    pub fn save(&self, path: &Path) -> Result<()> {
        let (path, bytes) = (&files::expand_home(path), self.to_bytes()?);
        files::replace(path, &mut |mut file| {
            file.write_all(&bytes).map_err(|error| files::io_error("write", path, &error))
        })
    }

    /// Reads the contents of a file that messages call `name`.
    pub fn from_bytes(name: &str, bytes: &[u8]) -> Result<Self> {
        let refuse = |problem: String| Error::value(format!("{name} {problem}"));
        let (target, module) = unframe(bytes).map_err(refuse)?;
        let module = Module::from_bytes(module)
            .map_err(|why| refuse(format!("holds a module that cannot be read: {why}")))?;
        Self::new(module, &String::from_utf8_lossy(target))
    }
}

/// The target and the encoded module, or the rest of a sentence about the file. Every version has
/// this frame, so that damage is never mistaken for a later version.
fn unframe(bytes: &[u8]) -> Result<(&[u8], &[u8]), String> {
    const REMEDY: &str = "copy or export it again";
    let found = bytes.len() as u128;
    if bytes.is_empty() {
        return Err(format!("is empty; {REMEDY}"));
    }
    if !MAGIC.iter().zip(bytes).all(|(a, b)| a == b) {
        return Err("is not a module that export_library wrote".to_owned());
    }
    let Some((header, rest)) = bytes.split_first_chunk::<HEADER_BYTES>() else {
        return Err(format!("is cut short: it ends inside its header; {REMEDY}"));
    };
    let number =
        |field: &[u8]| field.iter().rev().fold(0, |sum, &byte| sum << 8 | u128::from(byte));
    let [version, target_bytes, module_bytes] =
        [8..12, 12..16, 16..24].map(|at| number(&header[at]));
    let stated = (HEADER_BYTES + CHECKSUM_BYTES) as u128 + target_bytes + module_bytes;
    if found != stated {
        let problem = if found < stated { "cut short" } else { "damaged" };
        return Err(format!(
            "is {problem}: its header states {stated} bytes, and it has {found}; {REMEDY}"
        ));
    }
    let (covered, checksum) = bytes.split_at(bytes.len() - CHECKSUM_BYTES);
    if number(checksum) != crc32fast::hash(covered).into() {
        return Err(format!("is damaged: its checksum does not match; {REMEDY}"));
    }
    if !(1..=FORMAT_VERSION.into()).contains(&version) {
        return Err(format!(
            "has format version {version}, and this meshell reads up to {FORMAT_VERSION}; \
             use a later meshell, or export it with this one"
        ));
    }
    Ok(rest[..rest.len() - CHECKSUM_BYTES].split_at(target_bytes as usize))
}

/// The contents of an exported module or a shared library. Of any other file, which may be
/// large, it reads only enough to refuse it.
pub fn read_file(path: &Path) -> Result<Vec<u8>> {
    let path = &files::expand_home(path);
    let failed = |error| files::io_error("read", path, &error);
    let (mut file, mut bytes) = (files::open(path)?, vec![]);
    (&file).take(MAGIC.len() as u64).read_to_end(&mut bytes).map_err(failed)?;
    if is_loadable(&bytes) {
        meshell_tensor::check_free_memory(file.metadata().map_err(failed)?.len() as usize)?;
        file.read_to_end(&mut bytes).map_err(failed)?;
    }
    Ok(bytes)
}

/// [`read_file`] on a worker. The file is the controller's, or if it has none, the worker's own.
pub(super) fn read_for(worker: &Worker, path: &Path) -> Result<Vec<u8>> {
    let files = worker.files();
    if !files.are_remote() || files.fetch_is_folder(path)?.is_none() {
        return read_file(path);
    }
    let start = files.fetch_start(path, MAGIC.len() as u64)?;
    if is_loadable(&start) { files.fetch_start(path, u64::MAX) } else { Ok(start) }
}

fn is_loadable(start: &[u8]) -> bool {
    start == MAGIC || crate::tvm_ffi::is_library(start)
}
