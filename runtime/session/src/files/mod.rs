//! The controller's files, for workers on other nodes.
//!
//! A path means the controller's file. A worker reads it directly where it sees that very file,
//! as on a shared file system, and otherwise asks for the part that it needs, on a link of its own.

mod service;

pub(crate) use service::serve;

use crate::Worker;
use crate::shared::Owner;
use crate::worker::POLL;
use meshell_api::{Error, ErrorKind, Region, Result};
use meshell_link::{Link, LinkError};
use meshell_tensor::Tensor;
use meshell_tensor::files::{Checkpoint, Entry, Param, Progress, TensorCache};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use std::cell::RefCell;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// The controller holds about this much of a tensor for each worker.
const PIECE: usize = 16 << 20;
/// A link that has been idle this long is not used again, and after twice that it is closed.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

#[derive(Serialize, Deserialize)]
struct Request {
    /// Where relative paths start, if the controller has said so.
    folder: Option<PathBuf>,
    wanted: Wanted,
}

#[derive(Serialize, Deserialize)]
enum Wanted {
    /// The elements, in row-major order.
    Region(Entry, Vec<Range<usize>>),
    /// At most this many bytes from the start of a file.
    Bytes(PathBuf, u64),
    /// An `Option<bool>`: whether it is a folder, unless it is not a file either.
    IsFolder(PathBuf),
    /// A [`Checkpoint`].
    Checkpoint(PathBuf),
    /// A [`TensorCache`].
    Cache { path: PathBuf, index: Option<String>, is_verified: bool },
    /// The [`Entry`] of a parameter in an encoded [`TensorCache`].
    Param { cache: Vec<u8>, name: String },
}

/// The size of the answer, which follows in frames, or an exception's name and message.
type Heading = std::result::Result<usize, (String, String)>;

thread_local! {
    static LINK: RefCell<Option<(Link, Instant)>> = const { RefCell::new(None) };
    static FOLDER: RefCell<Option<PathBuf>> = const { RefCell::new(None) };
}

/// A worker's way to the files that the controller's paths name.
#[derive(Clone, Copy)]
pub struct Files<'a>(&'a Worker);

impl Worker {
    /// The files that the controller's paths name, whichever machine this worker is on.
    pub fn files(&self) -> Files<'_> {
        Files(self)
    }
}

impl Files<'_> {
    /// Whether this worker is on another node than the controller.
    pub fn are_remote(self) -> bool {
        self.0.shared.is_far(Owner::Controller)
    }

    /// Says which folder the controller is in. This machine need not have it.
    pub fn set_folder(self, folder: &Path) {
        FOLDER.set(Some(folder.to_owned()));
    }

    /// What [`set_folder`](Self::set_folder) was last given.
    pub fn folder(self) -> Option<PathBuf> {
        FOLDER.with_borrow(Clone::clone)
    }

    /// [`Entry::read_region`], for an entry that the controller may have opened.
    pub fn read_region(self, entry: &Entry, region: &Region, progress: Progress) -> Result<Tensor> {
        if !self.are_remote() || entry.is_on_this_machine() {
            return entry.read_region(region, progress);
        }
        let tensor = Tensor::empty(entry.dtype()?, &region.shape())?;
        tensor.with_bytes_mut(|mut unfilled| {
            for Region(piece) in entry.pieces(region, PIECE)? {
                self.ask(Wanted::Region(entry.clone(), piece), &mut |bytes| {
                    let next = unfilled.split_off_mut(..bytes.len()).ok_or_else(garbled)?;
                    next.copy_from_slice(bytes);
                    progress(bytes.len() as u64)
                })?;
            }
            if unfilled.is_empty() { Ok(()) } else { Err(garbled()) }
        })??;
        Ok(tensor)
    }

    /// The tensor cache at `path`, whose index has the text `index` if that is given. Where the
    /// controller has none, it is this machine's.
    pub fn open_cache(self, path: &Path, index: Option<&str>) -> Result<TensorCache> {
        if !self.are_remote() {
            return open_cache(path, index);
        }
        let index_text = index.map(str::to_owned);
        let wanted = Wanted::Cache { path: path.to_owned(), index: index_text, is_verified: false };
        or_if_missing(self.fetch_value(wanted), || open_cache(path, index))
    }

    /// [`Checkpoint::open`] for code that runs on the worker, and may have written the file itself.
    /// So it is the controller's only where this machine has none.
    pub fn open_checkpoint(self, path: &Path) -> Result<Checkpoint> {
        if !self.are_remote() {
            return Checkpoint::open(path);
        }
        let fetch = || self.fetch_value(Wanted::Checkpoint(path.to_owned()));
        or_if_missing(Checkpoint::open(path), fetch)
    }

    /// [`Param::entry`], for a cache from [`open_cache`](Self::open_cache).
    pub fn entry_of(self, param: Param) -> Result<Entry> {
        match param.entry() {
            // The controller may have it by now, and if not, its folder is the one to describe.
            Err(error) if error.kind == ErrorKind::FileNotFound && self.are_remote() => {
                let (cache, name) = (encode(param.cache())?, param.name().to_owned());
                self.fetch_value(Wanted::Param { cache, name })
            }
            entry => entry,
        }
    }

    /// [`TensorCache::read_all`] for the cache that [`open_cache`](Self::open_cache) finds.
    pub fn read_cache(self, path: &Path) -> Result<Vec<(String, Tensor)>> {
        let cache = self.open_cache(path, None)?;
        let is_here = |param: Param| param.entry().is_ok_and(|entry| entry.is_on_this_machine());
        if !self.are_remote() || cache.params().all(is_here) {
            return cache.read_all();
        }
        let tensors = cache.params().map(|param| {
            let (entry, whole) = (self.entry_of(param)?, Region::whole(param.shape()));
            Ok((param.name().to_owned(), self.read_region(&entry, &whole, &mut |_| Ok(()))?))
        });
        let tensors = tensors.collect::<Result<_>>()?;
        self.fetch(Wanted::Cache { path: path.to_owned(), index: None, is_verified: true })?;
        Ok(tensors)
    }

    /// At most `most` bytes from the start of the controller's file, for a worker whose files
    /// [`are_remote`](Self::are_remote).
    pub fn fetch_start(self, path: &Path, most: u64) -> Result<Vec<u8>> {
        self.fetch(Wanted::Bytes(path.to_owned(), most))
    }

    /// Whether the controller's `path` is a folder, or `None` if it is not a file either, for a
    /// worker whose files [`are_remote`](Self::are_remote).
    pub fn fetch_is_folder(self, path: &Path) -> Result<Option<bool>> {
        self.fetch_value(Wanted::IsFolder(path.to_owned()))
    }

    fn fetch_value<T: DeserializeOwned>(self, wanted: Wanted) -> Result<T> {
        postcard::from_bytes(&self.fetch(wanted)?).map_err(|_| garbled())
    }

    fn fetch(self, wanted: Wanted) -> Result<Vec<u8>> {
        let mut all = vec![];
        self.ask(wanted, &mut |bytes| {
            all.extend_from_slice(bytes);
            Ok(())
        })?;
        Ok(all)
    }

    /// A link goes back for reuse only once its whole answer has been read.
    fn ask(self, wanted: Wanted, take: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let request = encode(&Request { folder: self.folder(), wanted })?;
        let mut link = match LINK.take().filter(|(_, used)| used.elapsed() < LONGEST_IDLE) {
            Some((link, _)) => link,
            None if self.are_remote() => self.0.call_for_files().map_err(cut_off)?,
            None => return Err(Error::runtime("this worker is on the controller's own node")),
        };
        link.sender.send(&request).map_err(cut_off)?;
        let heading: Heading =
            postcard::from_bytes(&self.hear(&mut link)?).map_err(|_| garbled())?;
        let mut left = heading.as_ref().map_or(0, |size| *size);
        while left > 0 {
            let frame = self.hear(&mut link)?;
            left = left.checked_sub(frame.len()).ok_or_else(garbled)?;
            take(&frame)?;
        }
        LINK.set(Some((link, Instant::now())));
        heading.map(drop).map_err(|(name, message)| {
            Error::new(ErrorKind::from_exception_name(&name).unwrap_or(ErrorKind::Os), message)
        })
    }

    fn hear(self, link: &mut Link) -> Result<Vec<u8>> {
        loop {
            self.0.check_interrupt()?;
            if let Some(frame) = link.receiver.receive_within(POLL).map_err(cut_off)? {
                return Ok(frame);
            }
        }
    }
}

/// Where both are missing, the error is the first's.
fn or_if_missing<T>(first: Result<T>, second: impl FnOnce() -> Result<T>) -> Result<T> {
    let is_missing = |error: &Error| error.kind == ErrorKind::FileNotFound;
    match first {
        Err(error) if is_missing(&error) => {
            second().map_err(|other| if is_missing(&other) { error } else { other })
        }
        first => first,
    }
}

fn open_cache(path: &Path, index: Option<&str>) -> Result<TensorCache> {
    index.map_or_else(|| TensorCache::open(path), |index| TensorCache::parse(path, index))
}

fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|_| Error::value("a path to read from must be valid UTF-8"))
}

fn cut_off(why: LinkError) -> Error {
    Error::new(ErrorKind::Os, format!("cannot get a file from the controller: {why}"))
}

fn garbled() -> Error {
    cut_off(LinkError::Garbled)
}
