//! A worker function in a shared library: its definition, and its loading on a worker.

use super::call;
use crate::codegen::library::Library as Opened;
use meshell_api::worker::{Function, abi};
use meshell_api::{Error, ErrorKind, Packed, Result};
use meshell_session::{Fault, Local, Object, Parcel, Worker};
use serde::{Deserialize, Serialize};
use std::cell::Cell;
use std::io::Write;
use std::rc::Rc;

pub(super) const KIND: &str = "rust library";

/// A compiled worker function.
#[derive(Serialize, Deserialize)]
pub struct Library {
    name: String,
    architecture: String,
    sources: Vec<SourceFile>,
    /// Travels beside the rest, which serde would copy a byte at a time.
    #[serde(skip)]
    image: Vec<u8>,
}

/// A file that a [`Library`] was compiled from, kept to show the line of a panic.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct SourceFile {
    /// As the compiler knew it.
    pub path: String,
    /// What messages call it: the name of the item in it.
    pub label: String,
    /// All of it.
    pub text: String,
}

impl SourceFile {
    /// The file at `path`, which holds the item `label`.
    pub fn new(path: String, label: String, text: String) -> Self {
        Self { path, label, text }
    }
}

impl Library {
    /// The function `name` in `image`: a `cdylib` for this machine that exports a
    /// [`Function`] as the static `MESHELL_WORKER_FN_V1`. Workers run that code as it is.
    pub fn new(name: &str, image: Vec<u8>, sources: Vec<SourceFile>) -> Self {
        let architecture = std::env::consts::ARCH.to_owned();
        Self { name: name.to_owned(), architecture, sources, image }
    }

    /// What [`Session::define`](meshell_api::Session::define) takes.
    pub fn into_definition(self) -> Result<Packed> {
        let mut bytes = postcard::to_stdvec(&self).map_err(|why| Error::value(why.to_string()))?;
        bytes.extend(self.image);
        Ok(Packed { kind: KIND.to_owned(), bytes, parts: vec![] })
    }

    fn open(&self) -> Result<Function> {
        let Self { architecture, image, .. } = self;
        let own = std::env::consts::ARCH;
        if architecture != own {
            let message = format!("it was compiled for {architecture}, and this worker is {own}");
            return Err(Error::runtime(message));
        }
        // The loader knows a library by its file. With a copy of its own, each worker has its own
        // statics, even among threads, and a new definition is not mistaken for an old one.
        let copy = tempfile::Builder::new().prefix("meshell-").rand_bytes(16).tempfile();
        let copy = copy.and_then(|mut copy| copy.write_all(image).map(|()| copy));
        let copy = copy.map_err(|why| {
            let message = format!("cannot store its code: {why}; set TMPDIR to a folder");
            Error::new(ErrorKind::Os, message)
        })?;
        let opened = Opened::open(copy.path()).map_err(|why| {
            Error::runtime(format!(
                "{}; this worker needs a TMPDIR that may hold programs, and a C library as new as \
                 the one where the function was compiled",
                why.message.replace(&*copy.path().to_string_lossy(), &self.name)
            ))
        })?;
        let symbol = opened.symbol(abi::SYMBOL).map_err(|_| {
            Error::runtime(format!("its library lacks {}: compile it again", abi::SYMBOL))
        })?;
        // Threads that it starts, and its thread-local destructors, may outlive any call.
        std::mem::forget(opened);
        // SAFETY: the symbol's name vouches for its type, and the library stays loaded.
        Ok(unsafe { *symbol.cast::<Function>() })
    }

    /// The frame of a panic, in the form of a cell function's.
    fn frame(&self, path: &str, line: u32) -> String {
        let source = self.sources.iter().find(|source| source.path == path);
        let frame = source.and_then(|SourceFile { label, text, .. }| {
            let code = text.lines().nth((line as usize).checked_sub(1)?)?;
            Some(format!("in {label}, line {line}: {}", code.trim()))
        });
        // The standard library's paths start with the hash of its commit.
        let inner = path.rsplit_once("/library/").map_or(path, |(_, inner)| inner);
        frame.unwrap_or_else(|| format!("in library code that it calls: {inner}"))
    }
}

pub(super) fn load(parcel: Parcel) -> Result<Local, Fault> {
    let (library, image) = postcard::take_from_bytes::<Library>(&parcel.bytes)
        .map_err(|why| Error::value(format!("the Rust function's definition is damaged: {why}")))?;
    let library = Library { image: image.to_vec(), ..library };
    Ok(Local::Object(Rc::new(Defined { library, function: Cell::new(None) })))
}

struct Defined {
    library: Library,
    /// Opened at the first call, since it can never be closed.
    function: Cell<Option<Function>>,
}

impl Object for Defined {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.library.name.clone()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        let function = self.function.get().map_or_else(|| self.library.open(), Ok)?;
        self.function.set(Some(function));
        call::run(worker, function, args, &|path, line| self.library.frame(path, line))
    }
}
