//! Showing values as the shell shows them.

use crate::host::Request;
use crate::{Array, DRef, DTensor, DTensorType, DType, Device, Error, IntoValue, Mesh, Placement};
use crate::{Result, Session, Value, shell};
use std::io::Write;

/// Shows `value`: in a cell with the shell's tables and pictures, in a program as plain text.
pub fn show(value: impl IntoValue) -> Result<()> {
    present("show", value.into_value()?)
}

fn present(operation: &str, value: Value) -> Result<()> {
    let session = value.session().cloned();
    let is_queued = Request::new(operation, [value]).perform(session.as_ref())?;
    if matches!(is_queued, Value::Bool(true)) {
        let mut stdout = std::io::stdout().lock();
        // Without the mark, the shell shows the value when the cell ends.
        let _ = writeln!(stdout, "{}", shell::wire::DISPLAY_MARK).and_then(|()| stdout.flush());
    }
    Ok(())
}

/// The types that the shell shows itself when one is the last expression of a cell.
pub trait Show {
    /// Shows this as the cell's value. evcxr calls it; [`show`] is for any other place.
    fn evcxr_display(&self);
}

/// The shell keeps an error in showing a value, and fails the cell with it.
fn conclude(value: Result<Value>) {
    match value.and_then(|value| present("conclude", value)) {
        Err(error) if !shell::is_present() => eprintln!("{error}"),
        _ => {}
    }
}

macro_rules! shown {
    ($($rust:ty),*) => {$(
        impl Show for $rust {
            fn evcxr_display(&self) {
                conclude(self.into_value());
            }
        }
    )*};
}
shown!(Session, DRef, DTensor, DTensorType, Mesh, Placement, Array, DType, Device, Value);

impl<T: Show + ?Sized> Show for &T {
    fn evcxr_display(&self) {
        T::evcxr_display(self);
    }
}

impl Show for () {
    fn evcxr_display(&self) {}
}

/// A cell that ends with an error fails with it, as if it ended with `?`.
impl<T: Show> Show for Result<T> {
    fn evcxr_display(&self) {
        match self {
            Ok(value) => value.evcxr_display(),
            Err(error) => fail(error),
        }
    }
}

fn fail(error: &Error) {
    let request = Request::new("fail", [shell::wire::pack_error(error)]);
    if shell::perform(request).is_err() {
        eprintln!("{error}");
    }
}
