//! One tensor in a file: what it is, and where its bytes lie.

use super::paths::{self, io_error};
use super::{Progress, bad_file, read};
use crate::Tensor;
use meshell_api::{DType, Error, ErrorKind, Region, Result, text};
use serde::{Deserialize, Serialize};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A tensor in a file, not yet read. It can be sent to another process and read there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) file: Arc<Source>,
    /// Where the elements start, in the file or in `member` once that is inflated.
    pub(super) offset: u64,
    pub(super) member: Option<Member>,
}

/// What a file says about a tensor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Header {
    /// Our name for the dtype if we have one, and otherwise the file's.
    pub dtype: String,
    pub shape: Vec<usize>,
    pub nbytes: u64,
    /// Float32 elements are stored as bfloat16, in half of `nbytes`.
    pub narrowed: bool,
    pub column_major: bool,
    pub big_endian: bool,
}

/// A member of a zip archive.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Member {
    pub start: u64,
    pub stored_size: u64,
    pub deflated: bool,
    pub crc32: u32,
}

/// A file as it was when its header was read.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Source {
    /// As the user wrote it, for messages.
    pub path: PathBuf,
    /// A worker may have another working directory.
    absolute: PathBuf,
    pub length: u64,
    modified: (i64, i64),
}

impl Source {
    pub fn open(path: &Path) -> Result<(Arc<Self>, File)> {
        let failed = |error| io_error("read", path, &error);
        let file = paths::open(path)?;
        let facts = file.metadata().map_err(failed)?;
        let source = Self {
            path: path.to_owned(),
            absolute: std::path::absolute(path).map_err(failed)?,
            length: facts.len(),
            modified: (facts.mtime(), facts.mtime_nsec()),
        };
        Ok((Arc::new(source), file))
    }

    /// Opens the file again, unless the offsets taken from it may have gone stale.
    pub fn reopen(&self) -> Result<File> {
        let (now, file) = Self::open(&self.absolute)?;
        if (now.length, now.modified) != (self.length, self.modified) {
            return Err(bad_file(&self.path, "has changed since it was opened; open it again"));
        }
        Ok(file)
    }
}

impl Entry {
    /// The tensor's name. An `.npy` file's tensor is named after the file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The extent of each axis.
    pub fn shape(&self) -> &[usize] {
        &self.header.shape
    }

    /// The type of the elements, or an error if meshell cannot hold them.
    pub fn dtype(&self) -> Result<DType> {
        parse_dtype(self.dtype_name(), &self.name, self.path())
    }

    /// The name of the dtype, even of one that meshell cannot hold.
    pub fn dtype_name(&self) -> &str {
        &self.header.dtype
    }

    /// The size of the elements, uncompressed.
    pub fn nbytes(&self) -> u64 {
        self.header.nbytes
    }

    /// The file that holds the tensor.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Reads the whole tensor.
    pub fn read(&self, progress: Progress) -> Result<Tensor> {
        self.read_region(&Region::whole(self.shape()), progress)
    }

    /// Reads one rectangle of the tensor. From a column-major file, the result is column-major.
    pub fn read_region(&self, region: &Region, progress: Progress) -> Result<Tensor> {
        let dtype = self.dtype()?;
        if !region.fits(self.shape()) {
            let shape = text::shape(self.shape());
            let message = format!("{region} is not within {:?}, of shape {shape}", self.name);
            return Err(Error::new(ErrorKind::Index, message));
        }
        let (mut shape, mut region) = (self.shape().to_vec(), region.clone());
        if self.header.column_major {
            shape.reverse();
            region.0.reverse();
        }
        let stored = if self.header.narrowed { DType::BFloat16 } else { dtype };
        let tensor = Tensor::empty(stored, &region.shape())?;
        let widening = (dtype.size() / stored.size()) as u64;
        let progress =
            &mut |bytes: u64| crate::check_interrupt().and_then(|()| progress(bytes * widening));
        tensor.with_bytes_mut(|bytes| {
            read::region(self, stored, &shape, &region, bytes, progress)
        })??;
        let tensor = tensor.to_dtype(dtype)?;
        Ok(if self.header.column_major { tensor.t() } else { tensor })
    }
}

/// The dtype that the file at `path` gives the tensor `name`.
pub(super) fn parse_dtype(dtype: &str, name: &str, path: &Path) -> Result<DType> {
    dtype.parse().map_err(|_| {
        let remedy = match dtype {
            "object" => "pickled Python objects are never loaded",
            _ => "meshell has bool, integer and real floating-point dtypes only",
        };
        Error::wrong_type(format!("{name:?} in {} has the dtype {dtype}: {remedy}", path.display()))
    })
}
