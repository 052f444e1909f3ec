//! The shell's variables, from a Rust cell.
//!
//! Sessions, DRefs and DTensors pass as handles, and their values stay on the workers. Arrays,
//! numbers, strings and collections of all these are copied.

mod connection;
mod facts;
mod remote;
#[doc(hidden)]
pub mod wire;

pub(crate) use connection::perform;

use crate::host::Request;
use crate::{FromValue, IntoValue, Result, Value};

/// Whether this code runs in a Rust cell, where there is a shell to reach.
pub fn is_present() -> bool {
    std::env::var_os(wire::SOCKET_VARIABLE).is_some()
}

/// The shell's variable `name`, as a `T`.
pub fn get<T: FromValue>(name: &str) -> Result<T> {
    let value = perform(Request::new("get", [name.into()]))?;
    T::from_value(value).map_err(|error| about(name, error))
}

/// Gives `value` to the shell's variable `name`.
pub fn set(name: &str, value: impl IntoValue) -> Result<()> {
    perform(Request::new("set", [name.into(), value.into_value()?])).map(drop)
}

/// The value of an expression in the script language, as a `T`.
pub fn eval<T: FromValue>(expression: &str) -> Result<T> {
    let value: Value = perform(Request::new("eval", [expression.into()]))?;
    T::from_value(value).map_err(|error| about(expression, error))
}

fn about(subject: &str, error: crate::Error) -> crate::Error {
    error.with(|facts| facts.message.insert_str(0, &format!("reading {subject}: ")))
}
