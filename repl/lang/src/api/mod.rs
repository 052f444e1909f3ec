//! What a host program implements and declares to extend the language.

mod args;
mod definition;
pub(crate) mod errors;
pub mod exc;
mod exception;
mod extract;
mod host;
mod module;
mod native;
mod object;
mod surroundings;

pub(crate) use args::unexpected_keyword;
pub use args::{Arg, Args};
pub use definition::Definition;
pub use errors::*;
pub(crate) use exception::ExceptionState;
pub use exception::{Exception, Result};
pub use extract::FromValue;
pub use host::{CapturingHost, Escape, Host, ModuleFiles, Stream};
pub use module::{Module, ModuleInit};
pub use native::{
    Entry, Getter, GetterFn, Method, MethodFn, Native, NativeClosure, NativeFn, NativeType,
};
pub use object::Object;
pub use surroundings::Surroundings;
