//! Writes a tensor cache, dividing the parameters among data files as TVM does.
//!
//! Everything is written to a hidden folder first, so a failure or an interrupt leaves the old
//! cache as it was. The finished files are then renamed, with the old index removed first and the
//! new one placed last: no index ever stands beside another save's data.

use super::index::{DataFile, F32_TO_BF16, Index, RAW, RAW_SHARD, Record};
use super::{INDEX_NAMES, TensorCache, index_in, md5sum};
use crate::Tensor;
use crate::files::bad_file;
use crate::files::paths::{expand_home, io_error};
use meshell_api::{DType, Error, Result};
use serde_json::value::RawValue;
use std::collections::{BTreeSet, HashSet};
use std::fs::{self, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use tempfile::TempDir;

/// The staged file that small parameters gather in, until it is full and gets its number.
const GATHERING: &str = "gathering";

/// How float32 parameters are stored. Other dtypes are always stored as they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Encoding {
    /// Exactly.
    Raw,
    /// Rounded to bfloat16, and widened again when they are read.
    F32ToBf16,
}

impl FromStr for Encoding {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            RAW => Ok(Self::Raw),
            F32_TO_BF16 => Ok(Self::F32ToBf16),
            _ => Err(Error::value(format!(
                "the encoding is {RAW:?} or {F32_TO_BF16:?}, not {name:?}"
            ))),
        }
    }
}

/// The choices in writing a tensor cache. The defaults are TVM's.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CacheOptions {
    /// How float32 is stored.
    pub encoding: Encoding,
    /// The size in bytes at which a data file is full. A parameter is never split.
    pub shard_cap: u64,
    /// Keeps the parameters of the cache that is there, but for those that are added again.
    pub update: bool,
    /// Calls the index `ndarray-cache.json`.
    pub older_name: bool,
}

impl Default for CacheOptions {
    fn default() -> Self {
        Self {
            encoding: Encoding::F32ToBf16,
            shard_cap: 32 << 20,
            update: false,
            older_name: false,
        }
    }
}

/// A tensor cache in the making. Dropping it unfinished changes no cache.
#[derive(Debug)]
pub struct CacheWriter {
    folder: PathBuf,
    options: CacheOptions,
    stage: TempDir,
    /// The cache that is being updated.
    old: Option<TensorCache>,
    index: Index,
    /// Which of the index's data files have a new version in `stage`, under that number.
    staged: BTreeSet<usize>,
    gathered: Vec<Record>,
    added: HashSet<String>,
}

impl CacheWriter {
    /// Begins a cache in `folder`, which is made if need be.
    pub fn new(folder: &Path, options: CacheOptions) -> Result<Self> {
        let folder = expand_home(folder);
        fs::create_dir_all(&folder).map_err(|error| io_error("create", &folder, &error))?;
        let old =
            index_in(&folder).filter(|_| options.update).map(TensorCache::open).transpose()?;
        let stage = tempfile::Builder::new().prefix(".meshell-").tempdir_in(&folder);
        Ok(Self {
            stage: stage.map_err(|error| io_error("write in", &folder, &error))?,
            index: old.as_ref().map(|old| old.index.clone()).unwrap_or_default(),
            staged: BTreeSet::new(),
            gathered: Vec::new(),
            added: HashSet::new(),
            folder,
            options,
            old,
        })
    }

    /// Writes one parameter.
    pub fn add(&mut self, name: &str, tensor: &Tensor) -> Result<()> {
        if !self.added.insert(name.to_owned()) {
            return Err(bad_file(&self.folder, format!("cannot hold two tensors called {name:?}")));
        }
        let format = if self.options.encoding == Encoding::Raw { RAW } else { F32_TO_BF16 };
        let mut record = Record {
            name: name.to_owned(),
            shape: tensor.shape().to_vec(),
            dtype: tensor.dtype().to_string(),
            format: format.to_owned(),
            nbytes: tensor.nbytes() as u64,
            byte_offset: 0,
        };
        if record.is_narrowed() {
            record.nbytes = (tensor.size() * DType::BFloat16.size()) as u64;
        }
        if let Some(old) = self.old.as_ref().filter(|old| old.contains(name)) {
            old.get(name)?.entry()?;
            return self.overwrite(old.places[old.positions[name]], record, tensor);
        }
        if self.gathered_bytes() + record.nbytes >= self.options.shard_cap {
            if record.nbytes * 2 >= self.options.shard_cap {
                self.put(&self.staged_file(self.index.records.len()), &record, tensor)?;
                self.list_file(vec![record]);
                return Ok(());
            }
            self.close_gathering()?;
        }
        record.byte_offset = self.gathered_bytes();
        self.put(&self.stage.path().join(GATHERING), &record, tensor)?;
        self.gathered.push(record);
        Ok(())
    }

    /// Puts the cache in place. `metadata` is JSON; without it, an update keeps the old.
    pub fn finish(mut self, metadata: Option<&str>) -> Result<()> {
        self.close_gathering()?;
        if metadata.is_some() || self.index.metadata.is_none() {
            let json = RawValue::from_string(metadata.unwrap_or("{}").to_owned());
            let invalid = |error| Error::value(format!("the metadata is not JSON: {error}"));
            self.index.metadata = Some(json.map_err(invalid)?);
        }
        let mut moves = Vec::new();
        for &number in &self.staged {
            let staged = self.staged_file(number);
            let file = &mut self.index.records[number];
            file.md5sum = Some(md5sum(&staged)?);
            moves.push((staged, self.folder.join(&file.data_path)));
        }
        let (bfloat16, mut outdated) = (self.index.as_bfloat16(), Vec::new());
        let wanted = INDEX_NAMES[usize::from(self.options.older_name)];
        // An index under the other name lists the same data files, so it is kept in step.
        for name in INDEX_NAMES.iter().filter(|&&n| n == wanted || self.folder.join(n).exists()) {
            let twin = name.replace(".json", "-b16.json");
            for (name, index) in [(twin.as_str(), bfloat16.as_ref()), (name, Some(&self.index))] {
                outdated.push(self.folder.join(name));
                let Some(index) = index else { continue };
                let staged = self.stage.path().join(name);
                let json = serde_json::to_vec_pretty(index).map_err(io::Error::from);
                json.and_then(|json| fs::write(&staged, json)).map_err(|e| self.failed(&e))?;
                moves.push((staged, self.folder.join(name)));
            }
        }
        let mut targets = moves.iter().map(|(_, target)| target).chain(&outdated);
        if let Some(blocked) = targets.find(|target| target.is_dir()) {
            return Err(bad_file(blocked, "exists, and is not a regular file"));
        }
        for index in outdated.iter().filter(|index| index.symlink_metadata().is_ok()) {
            fs::remove_file(index).map_err(|error| io_error("replace", index, &error))?;
        }
        moves.iter().try_for_each(|(staged, target)| {
            fs::rename(staged, target).map_err(|error| io_error("write", target, &error))
        })
    }

    fn failed(&self, error: &io::Error) -> Error {
        io_error("write in", &self.folder, error)
    }

    fn staged_file(&self, number: usize) -> PathBuf {
        self.stage.path().join(number.to_string())
    }

    fn gathered_bytes(&self) -> u64 {
        self.gathered.last().map_or(0, Record::end)
    }

    fn close_gathering(&mut self) -> Result<()> {
        if !self.gathered.is_empty() {
            let numbered = self.staged_file(self.index.records.len());
            fs::rename(self.stage.path().join(GATHERING), numbered).map_err(|e| self.failed(&e))?;
            let records = std::mem::take(&mut self.gathered);
            self.list_file(records);
        }
        Ok(())
    }

    /// Adds the staged file with the next number to the index.
    fn list_file(&mut self, records: Vec<Record>) {
        let files = &mut self.index.records;
        self.staged.insert(files.len());
        let mut suffix = files.len();
        let name = |suffix| format!("params_shard_{suffix}.bin");
        while files.iter().any(|file| Path::new(&file.data_path).ends_with(name(suffix))) {
            suffix += 1;
        }
        files.push(DataFile {
            data_path: name(suffix),
            format: RAW_SHARD.to_owned(),
            nbytes: records.last().map_or(0, Record::end),
            records,
            md5sum: None,
        });
    }

    /// Replaces a parameter of the old cache, in a copy of its data file.
    fn overwrite(&mut self, at: (usize, usize), mut record: Record, tensor: &Tensor) -> Result<()> {
        let (number, place) = at;
        let (file, staged) = (&self.index.records[number], self.staged_file(number));
        let (path, old) = (self.folder.join(&file.data_path), &file.records[place]);
        if old.nbytes != record.nbytes {
            let problem = format!(
                "has {} bytes for {:?}, and its update has {}; write the whole cache again",
                old.nbytes, old.name, record.nbytes
            );
            return Err(bad_file(&path, problem));
        }
        if self.staged.insert(number) {
            // The new md5sum must not vouch for old damage.
            self.old.iter().try_for_each(|cache| cache.verify(file))?;
            fs::copy(&path, &staged).map_err(|error| self.failed(&error))?;
        }
        record.byte_offset = old.byte_offset;
        self.put(&staged, &record, tensor)?;
        self.index.records[number].records[place] = record;
        Ok(())
    }

    /// Writes `tensor` into the file at `path`, where and how `record` says.
    fn put(&self, path: &Path, record: &Record, tensor: &Tensor) -> Result<()> {
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(path);
        let file = file.map_err(|error| self.failed(&error))?;
        let (mut offset, mut narrowed) = (record.byte_offset, Vec::new());
        tensor.for_each_chunk(|chunk| {
            chunk.chunks(crate::files::CHUNK).try_for_each(|piece| {
                let piece = if record.is_narrowed() {
                    narrowed.clear();
                    narrowed.extend(piece.as_chunks().0.iter().flat_map(|&bytes| narrow(bytes)));
                    &narrowed
                } else {
                    piece
                };
                file.write_all_at(piece, offset).map_err(|error| self.failed(&error))?;
                offset += piece.len() as u64;
                crate::check_interrupt()
            })
        })
    }
}

/// The nearest bfloat16. As in TVM, a finite value stays finite: masks hold the largest float32.
fn narrow(float32: [u8; 4]) -> [u8; 2] {
    let value = f32::from_le_bytes(float32);
    let largest = half::bf16::MAX.to_f32();
    let value = if value.is_finite() { value.clamp(-largest, largest) } else { value };
    half::bf16::from_f32(value).to_le_bytes()
}
