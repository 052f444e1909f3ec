//! The stack machine that runs compiled code.
//!
//! A call from Python to Python is a call in Rust, and borrows its arguments from the caller's
//! stack. A slot is emptied as soon as its value is used, so nothing outlives its last reference.

mod bind;
mod call;
mod collections;
mod dispatch;
mod frame;
mod generator;
mod pattern;
mod reach;
mod unwind;
mod variables;
mod watch;

pub(crate) use frame::{Frame, Machine};
pub(crate) use generator::GENERATOR;
pub use reach::Reach;
pub use watch::{Step, StepKind, Watcher};

#[cfg(test)]
mod tests;
