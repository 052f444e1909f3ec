//! Worker functions in Rust, which [`meshell_api::worker`] describes.
//!
//! A program [`register`]s its own in each worker's setup. A cell's are compiled to a shared
//! [`Library`] and sent as bytes, so workers need no compiler and no shared file system.
//!
//! ```
//! use meshell_api::worker::Worker;
//! use meshell_api::{Value, worker_fn};
//!
//! fn shifted_rank(worker: &Worker, by: usize) -> usize {
//!     worker.rank() + by
//! }
//!
//! let session = meshell_session::SessionBuilder::new(2).threads(|worker| {
//!     meshell_exec::worker_fn::register(worker, "shifted", worker_fn!(shifted_rank(worker, by)));
//! })?;
//! let ranks = session.call("shifted", &[Value::Int(10)])?;
//! assert!(matches!(ranks.debug_get_from_remote(1)?, Value::Int(11)));
//! # Ok::<(), meshell_api::Error>(())
//! ```

mod arguments;
mod call;
mod exchange;
mod host;
mod library;

pub use library::{Library, SourceFile};

use meshell_api::worker::Function;
use meshell_session::{Fault, Local, Object, Worker};
use std::rc::Rc;

/// Makes `function` the global function `name` of `worker`.
pub fn register(worker: &Worker, name: &str, function: Function) {
    worker.define(name, Rc::new(Linked { name: name.to_owned(), function }));
}

pub(crate) fn register_loader(worker: &Worker) {
    worker.register_loader(library::KIND, |_, parcel| library::load(parcel));
}

/// A function of the program itself.
struct Linked {
    name: String,
    function: Function,
}

impl Object for Linked {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        call::run(worker, self.function, args, &|file, line| format!("at line {line} of {file}"))
    }
}
