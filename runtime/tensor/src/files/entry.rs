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

/// Converting in pieces of this size needs little memory beside the result's.
const CONVERTED_AT_ONCE: usize = 1 << 20;

/// A tensor in a file, not yet read. It can be sent to another process and read there.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub(super) name: String,
    pub(super) header: Header,
    pub(super) file: Arc<Source>,
    /// Where the elements start, in the file or in `member` once that is inflated.
    pub(super) offset: u64,
    pub(super) member: Option<Member>,
    pub(super) window: Option<Box<Window>>,
}

/// What an entry shows in place of the whole stored tensor.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Window {
    start: Vec<usize>,
    shape: Vec<usize>,
    dtype: String,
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

impl Header {
    /// Whether meshell has the dtype, without which `nbytes` may be unknown.
    pub fn is_loadable(&self) -> bool {
        self.dtype.parse::<DType>().is_ok()
    }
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
        self.window.as_ref().map_or(&self.header.shape, |window| &window.shape)
    }

    /// The type of the elements, or an error if meshell cannot hold them.
    pub fn dtype(&self) -> Result<DType> {
        parse_dtype(self.dtype_name(), &self.name, self.path())
    }

    /// The name of the dtype, even of one that meshell cannot hold.
    pub fn dtype_name(&self) -> &str {
        self.window.as_ref().map_or(&self.header.dtype, |window| &window.dtype)
    }

    /// The size of the elements, uncompressed.
    pub fn nbytes(&self) -> u64 {
        let size = |window: &Window| crate::byte_size(self.dtype().ok()?, &window.shape).ok();
        self.window.as_deref().and_then(size).map_or(self.header.nbytes, |size| size as u64)
    }

    /// An entry for one rectangle of this tensor.
    pub fn part(&self, region: &Region) -> Result<Self> {
        self.check_holds(region)?;
        let start = self.stored_region(region).0.iter().map(|range| range.start).collect();
        let window = Window { start, shape: region.shape(), dtype: self.dtype_name().to_owned() };
        Ok(Self { window: Some(Box::new(window)), ..self.clone() })
    }

    /// An entry whose elements become `dtype` as they are read.
    pub fn converted(&self, dtype: DType) -> Result<Self> {
        self.dtype()?;
        let mut entry = self.part(&Region::whole(self.shape()))?;
        entry.window.iter_mut().for_each(|window| window.dtype = dtype.to_string());
        Ok(entry)
    }

    fn check_holds(&self, region: &Region) -> Result<()> {
        if region.fits(self.shape()) {
            return Ok(());
        }
        let shape = text::shape(self.shape());
        let message = format!("{region} is not within {:?}, of shape {shape}", self.name);
        Err(Error::new(ErrorKind::Index, message))
    }

    fn stored_region(&self, region: &Region) -> Region {
        let Some(window) = &self.window else { return region.clone() };
        let ranges = region.0.iter().zip(&window.start);
        Region(ranges.map(|(range, start)| start + range.start..start + range.end).collect())
    }

    /// The offset in its file just past the tensor, unless that file is an archive.
    pub fn end_in_file(&self) -> Option<u64> {
        self.member
            .is_none()
            .then(|| self.offset + (self.header.nbytes >> u8::from(self.header.narrowed)))
    }

    /// The file that holds the tensor.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Whether this machine has the very file that was opened, perhaps on another.
    pub fn is_on_this_machine(&self) -> bool {
        self.file.reopen().is_ok()
    }

    /// Cuts `region` into rectangles of at most `most` bytes, whose elements follow each other in
    /// row-major order. An archive's member stays whole, since it is checked and inflated so.
    pub fn pieces(&self, region: &Region, most: usize) -> Result<Vec<Region>> {
        self.check_holds(region)?;
        let mut pieces = vec![region.clone()];
        if self.member.is_some() || region.is_empty() {
            return Ok(pieces);
        }
        let mut slice_bytes = crate::byte_size(self.dtype()?, &region.shape())?;
        for (axis, range) in region.0.iter().enumerate() {
            if slice_bytes <= most {
                break;
            }
            slice_bytes /= range.len();
            let step = (most / slice_bytes).max(1);
            let cut = |piece: Region| {
                range.clone().step_by(step).map(move |start| {
                    let mut piece = piece.clone();
                    piece.0[axis] = start..range.end.min(start + step);
                    piece
                })
            };
            pieces = pieces.into_iter().flat_map(cut).collect();
        }
        Ok(pieces)
    }

    /// Reads the whole tensor.
    pub fn read(&self, progress: Progress) -> Result<Tensor> {
        self.read_region(&Region::whole(self.shape()), progress)
    }

    /// Reads one rectangle of the tensor. From a column-major file, the result is column-major.
    pub fn read_region(&self, region: &Region, progress: Progress) -> Result<Tensor> {
        let converts = self.header.narrowed || self.dtype_name() != self.header.dtype;
        if !converts || self.header.column_major || self.member.is_some() {
            return self.read_at_once(region, progress);
        }
        self.check_holds(region)?;
        let tensor = Tensor::empty(self.dtype()?, &region.shape())?;
        let (flat, mut done) = (tensor.reshape(&[tensor.size()])?, 0);
        for piece in &self.pieces(region, CONVERTED_AT_ONCE)? {
            let piece = self.read_at_once(piece, progress)?;
            let size = piece.size();
            flat.narrow(0, done..done + size)?.copy_from(&piece.reshape(&[size])?)?;
            done += size;
        }
        Ok(tensor)
    }

    fn read_at_once(&self, region: &Region, progress: Progress) -> Result<Tensor> {
        let dtype = self.dtype()?;
        self.check_holds(region)?;
        let (mut shape, mut region) = (self.header.shape.clone(), self.stored_region(region));
        if self.header.column_major {
            shape.reverse();
            region.0.reverse();
        }
        let stored = match self.header.narrowed {
            true => DType::BFloat16,
            false => parse_dtype(&self.header.dtype, &self.name, self.path())?,
        };
        let tensor = Tensor::empty(stored, &region.shape())?;
        let converted = |bytes: u64| bytes * dtype.size() as u64 / stored.size() as u64;
        let progress =
            &mut |bytes: u64| crate::check_interrupt().and_then(|()| progress(converted(bytes)));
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
            "<V1" | "|V1" | "|V2" => {
                "these are raw bytes, and the file does not say which narrow float they were; \
                 save them as .safetensors, or as .view(\"uint8\")"
            }
            _ => "meshell has bool, integer and real floating-point dtypes only",
        };
        Error::wrong_type(format!("{name:?} in {} has the dtype {dtype}: {remedy}", path.display()))
    })
}
