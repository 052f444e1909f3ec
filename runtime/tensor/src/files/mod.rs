//! Tensor files: `.npy`, `.npz`, `.safetensors`, checkpoint folders of them, and tensor caches.
//!
//! [`Checkpoint::open`] reads headers alone. [`Entry::read_region`] reads one rectangle of one
//! tensor, with memory for that rectangle only. [`save`] replaces its target whole or not at all.
//! Nothing is memory-mapped, so a file that shrinks meanwhile gives an error and not a crash.
//!
//! ```
//! use meshell_api::{DType, Region};
//! use meshell_tensor::Tensor;
//! use meshell_tensor::files::{self, Checkpoint, Format};
//!
//! # let folder = tempfile::tempdir().unwrap();
//! let path = folder.path().join("model.safetensors");
//! let weight = Tensor::zeros(DType::Float32, &[4, 6])?;
//! files::save(&path, Format::Safetensors, &[("weight".into(), weight)], &mut |_| Ok(()))?;
//!
//! let checkpoint = Checkpoint::open(&path)?;
//! let columns = checkpoint.get("weight")?.read_region(&Region(vec![0..4, 3..6]), &mut |_| Ok(()))?;
//! assert_eq!(columns.shape(), [4, 3]);
//! # Ok::<(), meshell_api::Error>(())
//! ```

mod cache;
mod checkpoint;
mod entry;
mod folder;
mod npy;
mod npz;
mod paths;
mod read;
mod replace;
mod safetensors;
#[cfg(test)]
mod tests;
mod write;

pub use cache::{CacheOptions, CacheWriter, Encoding, Param, TensorCache};
pub use checkpoint::Checkpoint;
pub use entry::Entry;
pub use paths::{expand_home, io_error, open};
pub use replace::replace;
pub use write::{Planned, destination, save, save_lazily};

use meshell_api::{Error, Result};
use serde::{Deserialize, Serialize};
use std::fmt::Display;
use std::path::Path;

/// Hears how many more bytes are done, at least once for each few megabytes of work. An error
/// that it returns ends the read or write, as the thread's interrupt hook does.
pub type Progress<'a> = &'a mut dyn FnMut(u64) -> Result<()>;

/// The most bytes moved between two calls of a [`Progress`].
const CHUNK: usize = 1 << 20;

/// A kind of tensor file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Format {
    /// One unnamed tensor.
    Npy,
    /// A zip archive of `.npy` files.
    Npz {
        /// Whether the members are deflated.
        compressed: bool,
    },
    /// Named tensors behind a JSON header.
    Safetensors,
}

impl Format {
    /// The format that `path`'s extension asks for, if it is one of ours.
    pub fn of_extension(path: &Path) -> Option<Self> {
        match path.extension()?.to_str()? {
            "npy" => Some(Self::Npy),
            "npz" => Some(Self::Npz { compressed: false }),
            "safetensors" => Some(Self::Safetensors),
            _ => None,
        }
    }
}

/// The error for a file whose contents are wrong. `problem` follows the file's name.
fn bad_file(path: &Path, problem: impl Display) -> Error {
    Error::value(format!("{} {problem}", path.display()))
}

fn truncated(path: &Path, needed: u64, found: u64) -> Error {
    let problem = format!(
        "is cut short: its header needs {needed} bytes and it has {found}; \
         an unfinished download or write leaves such a file"
    );
    bad_file(path, problem)
}
