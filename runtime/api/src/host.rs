//! What runs on the controller but cannot be compiled with this crate: starting sessions, and the
//! work behind DTensors. In a Rust cell the shell does it. A program calls `meshell_exec::install`,
//! which runs the same code in the program itself.

use crate::{ArrayView, Error, Result, Session, Value, shell};
use std::sync::OnceLock;

/// One operation for a [`Host`].
#[non_exhaustive]
pub struct Request<'a> {
    /// Its name.
    pub operation: &'a str,
    /// Its arguments.
    pub args: Vec<Value>,
    /// A further argument, which is borrowed because it may be large.
    pub input: Option<ArrayView<'a>>,
    /// Where the elements go, if the result is an array. The operation then returns `None`.
    pub output: Option<&'a mut [u8]>,
}

/// Performs requests.
pub type Host = fn(Request) -> Result<Value>;

static INSTALLED: OnceLock<Host> = OnceLock::new();

/// Makes `host` serve this program. Only the first call has an effect.
pub fn install(host: Host) {
    INSTALLED.get_or_init(|| host);
}

impl<'a> Request<'a> {
    pub(crate) fn new(operation: &'a str, args: impl Into<Vec<Value>>) -> Self {
        Self { operation, args: args.into(), input: None, output: None }
    }

    pub(crate) fn lending(self, input: ArrayView<'a>) -> Self {
        Self { input: Some(input), ..self }
    }

    pub(crate) fn filling(self, output: &'a mut [u8]) -> Self {
        Self { output: Some(output), ..self }
    }

    /// Has the host that `session` lives in perform it. With no session, the program's comes first.
    pub(crate) fn perform(self, session: Option<&Session>) -> Result<Value> {
        let in_shell = session.map(|session| session.transport().identity().is_some());
        match (INSTALLED.get(), in_shell) {
            (_, Some(true)) => shell::perform(self),
            (Some(host), _) => host(self),
            (None, None) if shell::is_present() => shell::perform(self),
            (None, _) => Err(Error::runtime(
                "outside a Rust cell, call meshell_exec::install(meshell_exec::setup) first in main",
            )),
        }
    }
}
