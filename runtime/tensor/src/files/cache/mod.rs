//! TVM's tensor cache: a JSON index beside data files of bare bytes.
//!
//! Nothing in the index is trusted. It is checked against itself when it is parsed, and against
//! a data file when a parameter in that file is wanted, so a worker needs only its own files.

mod index;
mod write;

pub use write::{CacheOptions, CacheWriter, Encoding};

use super::checkpoint::{Checkpoint, sort_naturally};
use super::entry::{Entry, Header, Source};
use super::paths::{self, did_you_mean, expand_home, io_error};
use super::{CHUNK, bad_file};
use crate::Tensor;
use index::{DataFile, Index, Record};
use md5::{Digest, Md5};
use meshell_api::{DType, Error, ErrorKind, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The index's name, and the name that it had in older versions of TVM.
const INDEX_NAMES: [&str; 2] = ["tensor-cache.json", "ndarray-cache.json"];

/// The index in `folder`, if it has one.
pub(super) fn index_in(folder: &Path) -> Option<PathBuf> {
    INDEX_NAMES.iter().map(|name| folder.join(name)).find(|path| path.symlink_metadata().is_ok())
}

/// The parameters of a tensor cache, numbered in the order of its index.
#[derive(Debug, Serialize, Deserialize)]
pub struct TensorCache {
    path: PathBuf,
    #[serde(serialize_with = "Index::to_text", deserialize_with = "Index::from_text")]
    index: Index,
    /// Each data file as it was when the index was parsed, if it was there.
    sources: Vec<Option<Arc<Source>>>,
    /// For each parameter, its data file and its place among that file's records.
    places: Vec<(usize, usize)>,
    positions: HashMap<String, usize>,
}

impl TensorCache {
    /// Opens an index, or the folder that holds one.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = index_path(path.as_ref());
        let mut bytes = Vec::new();
        paths::open(&path)?.read_to_end(&mut bytes).map_err(|e| io_error("read", &path, &e))?;
        let json = String::from_utf8(bytes)
            .map_err(|_| bad_file(&path, "is not a tensor cache's index: it is not UTF-8 text"))?;
        Self::parse(&path, &json)
    }

    /// Like [`open`](Self::open), given the text of the index.
    pub fn parse(path: &Path, json: &str) -> Result<Self> {
        let path = index_path(path);
        let index = Index::parse(&path, json)?;
        let (mut sources, mut places, mut positions) = (Vec::new(), Vec::new(), HashMap::new());
        for (number, file) in index.records.iter().enumerate() {
            let opened = Source::open(&path.with_file_name(&file.data_path));
            sources.push(opened.ok().map(|(source, _)| source));
            for (place, record) in file.records.iter().enumerate() {
                positions.insert(record.name.clone(), places.len());
                places.push((number, place));
            }
        }
        Ok(Self { path, index, sources, places, positions })
    }

    /// The index file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The metadata, as JSON.
    pub fn metadata(&self) -> &str {
        self.index.metadata.as_ref().map_or("{}", |json| json.get())
    }

    /// The parameters, in the order of the index.
    pub fn params(&self) -> impl ExactSizeIterator<Item = Param<'_>> {
        (0..self.places.len()).map(|position| self.at(position))
    }

    /// The parameter called `name`.
    pub fn get(&self, name: &str) -> Result<Param<'_>> {
        self.positions.get(name).map(|&position| self.at(position)).ok_or_else(|| {
            let hint = did_you_mean(name, self.params().map(Param::name));
            let message = format!("{} has no parameter {name:?}{hint}", self.path.display());
            Error::new(ErrorKind::Key, message)
        })
    }

    /// Whether there is a parameter called `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    fn at(&self, position: usize) -> Param<'_> {
        let (file, place) = self.places[position];
        Param { cache: self, file, record: &self.index.records[file].records[place] }
    }

    /// Reads every parameter, and checks each data file against its md5sum.
    pub fn read_all(&self) -> Result<Vec<(String, Tensor)>> {
        let read =
            |param: Param| Ok((param.name().to_owned(), param.entry()?.read(&mut |_| Ok(()))?));
        let tensors = self.params().map(read).collect::<Result<_>>()?;
        self.verify_all().map(|()| tensors)
    }

    /// Checks each data file against its md5sum.
    pub fn verify_all(&self) -> Result<()> {
        self.index.records.iter().try_for_each(|file| self.verify(file))
    }

    fn verify(&self, file: &DataFile) -> Result<()> {
        let Some(listed) = file.md5sum.as_ref().filter(|sum| !sum.is_empty()) else {
            return Ok(());
        };
        let path = self.path.with_file_name(&file.data_path);
        let found = md5sum(&path)?;
        if found.eq_ignore_ascii_case(listed) {
            return Ok(());
        }
        let index = self.path.display();
        Err(bad_file(
            &path,
            format!("is damaged: its md5sum is {found}, but {index} says {listed}"),
        ))
    }

    /// The listing of every data file, under the name `shown_as`.
    pub(super) fn checkpoint(&self, shown_as: &Path) -> Result<Checkpoint> {
        let mut entries = self.params().map(Param::entry).collect::<Result<Vec<_>>>()?;
        sort_naturally(&mut entries);
        let metadata: BTreeMap<String, Json> =
            serde_json::from_str(self.metadata()).unwrap_or_default();
        let as_text = |(key, value)| match value {
            Json::String(text) => (key, text),
            other => (key, other.to_string()),
        };
        Checkpoint::new(shown_as, None, entries, metadata.into_iter().map(as_text).collect())
    }
}

/// What the index says about one parameter.
#[derive(Clone, Copy, Debug)]
pub struct Param<'a> {
    cache: &'a TensorCache,
    file: usize,
    record: &'a Record,
}

impl<'a> Param<'a> {
    /// The cache that lists it.
    pub fn cache(self) -> &'a TensorCache {
        self.cache
    }

    /// The parameter's name.
    pub fn name(self) -> &'a str {
        &self.record.name
    }

    /// The extent of each axis.
    pub fn shape(self) -> &'a [usize] {
        &self.record.shape
    }

    /// The type of the elements once they are read, or an error if meshell cannot hold them.
    pub fn dtype(self) -> Result<DType> {
        super::entry::parse_dtype(self.record.dtype_name(), self.name(), &self.cache.path)
    }

    /// The parameter in its data file, which must be there and have the length that is listed.
    pub fn entry(self) -> Result<Entry> {
        let Self { cache, record, .. } = self;
        let listed = &cache.index.records[self.file];
        let path = cache.path.with_file_name(&listed.data_path);
        let blame_index = |error: Error| {
            let note = format!("\n  {} lists {:?} there", cache.path.display(), record.name);
            error.with(|facts| facts.message += &note)
        };
        let file = match &cache.sources[self.file] {
            Some(source) => Arc::clone(source),
            None => Source::open(&path).map_err(blame_index)?.0,
        };
        if file.length != listed.nbytes {
            let cause = if file.length < listed.nbytes {
                "an unfinished download or write leaves such a file"
            } else {
                "they are not from the same save"
            };
            let problem =
                format!("has {} bytes, but its index says {}; {cause}", file.length, listed.nbytes);
            return Err(blame_index(bad_file(&path, problem)));
        }
        let header = Header {
            dtype: record.dtype_name().to_owned(),
            shape: record.shape.clone(),
            nbytes: record.nbytes * if record.is_narrowed() { 2 } else { 1 },
            narrowed: record.is_narrowed(),
            column_major: false,
            big_endian: false,
        };
        Ok(Entry {
            name: record.name.clone(),
            header,
            file,
            offset: record.byte_offset,
            member: None,
            window: None,
        })
    }
}

/// `path`, or if that is a folder, the index that it has or should have.
fn index_path(path: &Path) -> PathBuf {
    let path = expand_home(path);
    if path.is_dir() { index_in(&path).unwrap_or_else(|| path.join(INDEX_NAMES[0])) } else { path }
}

fn md5sum(path: &Path) -> Result<String> {
    let (mut file, mut hash, mut chunk) = (paths::open(path)?, Md5::new(), vec![0; CHUNK]);
    loop {
        crate::check_interrupt()?;
        match file.read(&mut chunk).map_err(|error| io_error("read", path, &error))? {
            0 => return Ok(hash.finalize().iter().map(|byte| format!("{byte:02x}")).collect()),
            length => hash.update(&chunk[..length]),
        }
    }
}
