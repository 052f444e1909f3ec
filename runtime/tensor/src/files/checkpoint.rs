//! The listing of a tensor file or a checkpoint folder.

use super::entry::{Entry, Source};
use super::paths::{did_you_mean, expand_home, io_error};
use super::{Format, TensorCache, bad_file, folder, npy, npz, safetensors};
use meshell_api::{Error, ErrorKind, Result, text};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek};
use std::path::{Path, PathBuf};

/// The tensors in a file or a folder, known from the headers alone.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Checkpoint {
    path: PathBuf,
    format: Option<Format>,
    entries: Vec<Entry>,
    positions: HashMap<String, usize>,
    metadata: BTreeMap<String, String>,
}

impl Checkpoint {
    /// Lists a tensor file, which is recognised by its contents, a `.safetensors.index.json`, a
    /// `tensor-cache.json`, or a folder. A folder holds an index, `.safetensors` files or `.npy`
    /// files, or is a model's folder in the Hugging Face cache. A leading `~` is the home
    /// folder.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let path = expand_home(path.as_ref());
        if path.is_dir() {
            folder::open(&path)
        } else if folder::is_index(&path) {
            folder::open_index(&path)
        } else if path.ends_with("pytorch_model.bin.index.json") && path.exists() {
            Err(pickle_error(&path.with_file_name("pytorch_model*.bin")))
        } else if path.extension().is_some_and(|extension| extension == "json") {
            TensorCache::open(&path)?.checkpoint(&path)
        } else {
            Self::open_file(&path)
        }
    }

    pub(super) fn open_file(path: &Path) -> Result<Self> {
        let (source, mut file) = Source::open(path)?;
        let mut start = Vec::new();
        ((&file).take(64).read_to_end(&mut start).and_then(|_| file.rewind()))
            .map_err(|error| io_error("read", path, &error))?;
        let mut metadata = BTreeMap::new();
        let (format, entries) = match recognise(path, &start)? {
            Format::Npy => (Format::Npy, vec![npy::entry(source, file)?]),
            Format::Npz { .. } => {
                let entries = npz::list(&source, file)?;
                let compressed = entries.iter().filter_map(|e| e.member).any(|m| m.deflated);
                (Format::Npz { compressed }, entries)
            }
            Format::Safetensors => {
                let mut entries;
                (entries, metadata) = safetensors::list(&source, &file)?;
                sort_naturally(&mut entries);
                (Format::Safetensors, entries)
            }
        };
        Self::new(path, Some(format), entries, metadata)
    }

    pub(super) fn new(
        path: &Path,
        format: Option<Format>,
        entries: Vec<Entry>,
        metadata: BTreeMap<String, String>,
    ) -> Result<Self> {
        let mut positions = HashMap::new();
        for (position, entry) in entries.iter().enumerate() {
            if let Some(earlier) = positions.insert(entry.name.clone(), position) {
                return Err(Error::value(format!(
                    "{:?} is in both {} and {}; name the file that you mean",
                    entry.name,
                    entries[earlier].path().display(),
                    entry.path().display()
                )));
            }
        }
        Ok(Self { path: path.to_owned(), format, entries, positions, metadata })
    }

    /// The file or folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The format of a single file, or `None` for a folder or an index.
    pub fn format(&self) -> Option<Format> {
        self.format
    }

    /// The tensors: in an archive's own order, and otherwise by name with `h.2` before `h.10`.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    /// The `__metadata__` of the safetensors files, or a tensor cache's, with other values than
    /// strings as JSON.
    pub fn metadata(&self) -> &BTreeMap<String, String> {
        &self.metadata
    }

    /// Whether there is a tensor called `name`.
    pub fn contains(&self, name: &str) -> bool {
        self.positions.contains_key(name)
    }

    /// The tensor called `name`.
    pub fn get(&self, name: &str) -> Result<&Entry> {
        self.positions.get(name).map(|&position| &self.entries[position]).ok_or_else(|| {
            let mut hint = did_you_mean(name, self.entries.iter().map(Entry::name));
            if hint.is_empty() {
                hint = format!("; it has {}", self.sample_of_names());
            }
            let message = format!("{} has no tensor {name:?}{hint}", self.path.display());
            Error::new(ErrorKind::Key, message)
        })
    }

    /// Such as `82 tensors: "a", "b", "c", ...`, for messages.
    pub fn sample_of_names(&self) -> String {
        const SHOWN: usize = 3;
        let mut names: Vec<_> =
            self.entries.iter().take(SHOWN).map(|e| format!("{:?}", e.name)).collect();
        names.extend((self.entries.len() > SHOWN).then(|| "...".to_owned()));
        let colon = if names.is_empty() { "" } else { ": " };
        format!("{}{colon}{}", text::count(self.entries.len(), "tensor"), names.join(", "))
    }
}

/// The format that a file's first bytes show, or what the file is instead.
fn recognise(path: &Path, start: &[u8]) -> Result<Format> {
    let problem = match start {
        _ if start.starts_with(npy::MAGIC) => return Ok(Format::Npy),
        // The high bytes of the header's length, and the opening of the JSON.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => return Ok(Format::Safetensors),
        _ if npz::MAGICS.iter().any(|magic| start.starts_with(magic)) => {
            return Ok(Format::Npz { compressed: false });
        }
        [] => "is empty; an unfinished download or write leaves such a file",
        [0x80, 2..=5, ..] => return Err(pickle_error(path)),
        _ if start.starts_with(b"version https://git-lfs") => {
            "is a Git LFS pointer, not the tensors; run `git lfs pull` in its repository"
        }
        _ if start.starts_with(b"GGUF") => {
            "is a GGUF file; meshell reads .safetensors, .npy and .npz"
        }
        _ if start.starts_with(b"\x89HDF") => {
            "is an HDF5 file; meshell reads .safetensors, .npy and .npz"
        }
        [0x1f, 0x8b, 8, ..] => "is compressed by gzip; unpack it first",
        _ if start.iter().all(|&byte| byte == 0) => {
            "starts with zeros; an unfinished download or write leaves such a file"
        }
        _ if is_web_page(start) => {
            "is a web page, not the tensors; the download fetched the wrong address"
        }
        _ => match Format::of_extension(path) {
            // Such as a server's "Entry not found", or a link that was checked out as a file.
            Some(_) if let Some(line) = first_line(start) => {
                let problem = format!("is text, not tensors: it starts with {line:?}");
                return Err(bad_file(path, problem));
            }
            Some(format) => return Ok(format),
            None => "is not a .safetensors, .npy or .npz file",
        },
    };
    Err(bad_file(path, problem))
}

/// The first line of `start`, if all of that is text.
fn first_line(start: &[u8]) -> Option<&str> {
    let is_text = start.iter().all(|byte| byte.is_ascii_graphic() || byte.is_ascii_whitespace());
    str::from_utf8(start).ok().filter(|_| is_text)?.trim_start().lines().next()
}

fn is_web_page(start: &[u8]) -> bool {
    let start = start.trim_ascii_start().to_ascii_lowercase();
    start.starts_with(b"<!doctype") || start.starts_with(b"<html")
}

pub(super) fn pickle_error(path: &Path) -> Error {
    bad_file(
        path,
        "is a pickle, as torch.save writes, which only Python can load; use the model's \
         .safetensors file, or make one with safetensors.torch.save_file",
    )
}

/// Sorts by name, comparing runs of digits as numbers.
pub(super) fn sort_naturally(entries: &mut [Entry]) {
    entries.sort_by_cached_key(|entry| {
        let runs = entry.name.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let keyed = runs.map(|run| {
            (if run[0].is_ascii_digit() { run.len() } else { usize::MAX }, run.to_vec())
        });
        keyed.collect::<Vec<_>>()
    });
}
