//! Turns a panic, which is always a bug of ours, into an error of the cell.

use meshell_lang::{Exception, Result, exc};
use std::cell::{Cell, RefCell};
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    static CAUGHT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// Defines `meshell._panic()`, with which tests check that a panic is contained.
#[cfg(debug_assertions)]
pub fn install(interp: &meshell_lang::Interp) {
    use meshell_lang::Native;
    static FUNCTIONS: &[Native] = &[Native::new("_panic", |_, _| panic!("this is only a test"))];
    interp.define_module("meshell", |_, module| {
        module.add_functions(FUNCTIONS);
        Ok(())
    });
}

/// Runs `body`. A panic in it prints nothing, and becomes a `SystemError`.
pub fn contain<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            // A worker thread reports its panic as the failure of its call.
            if meshell_session::Worker::current().is_some() {
                return;
            }
            if !CATCHING.get() {
                return previous(info);
            }
            let place = info.location().map(|at| format!(" at {}:{}", at.file(), at.line()));
            let message = info.payload_as_str().unwrap_or("no message");
            CAUGHT.set(format!("{message}{}", place.unwrap_or_default()));
        }));
    });
    let was_catching = CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(was_catching);
    result.unwrap_or_else(|_| {
        let message = format!(
            "meshell panicked: {}\nThis is a bug in meshell. Your variables are still there.",
            CAUGHT.take()
        );
        Err(Exception::new(&exc::SYSTEM_ERROR, message))
    })
}
