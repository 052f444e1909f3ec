//! The way from a worker into a function: what [`worker_fn!`](crate::worker_fn) expands to.
#![allow(missing_docs)]

use super::abi::{Datum, Failure, Host, PANIC, Parameter, Slice, Text};
use super::{Argument, Worker};
use crate::Result;
use std::cell::Cell;
use std::io::Write;
use std::marker::PhantomData;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::{fmt, io, ptr};

/// A Rust function in the form that a worker calls. [`worker_fn!`](crate::worker_fn) makes one.
#[repr(transparent)]
#[derive(Clone, Copy)]
pub struct Function(#[doc(hidden)] pub unsafe extern "C" fn(&Host));

/// Wraps a function for `meshell_exec::worker_fn::register`: `worker_fn!(scale(x, factor))`.
/// The names of the parameters are for messages.
#[macro_export]
macro_rules! worker_fn {
    ($($function:ident)::+ ($($name:tt),* $(,)?)) => {
        $crate::worker_fn!(@ [$($function)::+] [] $($name)*)
    };
    // Each step's `slot` is a variable of its own.
    (@ $function:tt [$($done:tt)*] $name:tt $($rest:tt)*) => {
        $crate::worker_fn!(@ $function [$($done)* slot $name] $($rest)*)
    };
    (@ [$($function:tt)*] [$($slot:ident $name:tt)*]) => {{
        unsafe extern "C" fn __worker_entry(host: &$crate::worker::abi::Host) {
            let body: $crate::worker::entry::Body = |worker| {
                $(let $slot = $crate::worker::entry::Slot::new(worker);)*
                let parameters = [$($slot.parameter(stringify!($name))),*];
                let data = $crate::worker::entry::bind(worker, &parameters)?;
                let mut _data = data.into_iter();
                // SAFETY: each slot takes the datum that was bound to its own parameter.
                $(let $slot = unsafe { $slot.take(&mut _data) };)*
                $crate::worker::Output::give($($function)*($($slot),*), worker)
            };
            // SAFETY: the caller is a worker, which passes its own host.
            unsafe { $crate::worker::entry::enter(host, body) }
        }
        $crate::worker::Function(__worker_entry)
    }};
}

pub type Body = for<'a> fn(&'a Worker<'a>) -> Result<()>;

/// One parameter, whose type the compiler infers from the function.
pub struct Slot<'a, T>(&'a Worker<'a>, PhantomData<T>);

impl<'a, T: Argument<'a>> Slot<'a, T> {
    pub fn new(worker: &'a Worker<'a>) -> Self {
        Self(worker, PhantomData)
    }

    pub fn parameter(&self, name: &'static str) -> Parameter {
        let (name, dtype) = (Text::of(name), T::DTYPE.code());
        Parameter { name, kind: T::KIND, dtype, is_optional: T::IS_OPTIONAL }
    }

    /// # Safety
    /// The next of `data` is what [`bind`] gave for this slot's parameter.
    pub unsafe fn take(self, data: &mut impl Iterator<Item = Datum>) -> T {
        // SAFETY: the caller's promise.
        unsafe { T::take(self.0, &data.next().expect("one datum for each parameter")) }
    }
}

pub fn bind(worker: &Worker, parameters: &[Parameter]) -> Result<Vec<Datum>> {
    let (host, mut data) = (worker.host, vec![Datum::NONE; parameters.len()]);
    // SAFETY: the host's own context, and room for a datum for each parameter.
    let status = unsafe { (host.bind)(host.context, Slice::new(parameters), data.as_mut_ptr()) };
    worker.check(status)?;
    Ok(data)
}

struct Running<'a> {
    host: &'a Host,
    /// The file and line of the latest panic.
    panicked_at: Cell<Option<(String, u32)>>,
}

thread_local! {
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
}

/// `None` unless this thread is in a worker function.
fn with_running<R>(visit: impl FnOnce(&Running) -> R) -> Option<R> {
    // SAFETY: `enter` takes the pointer back before what it points at is gone.
    unsafe { RUNNING.get().as_ref() }.map(visit)
}

/// Runs `body`, and tells the host of an error or a panic.
///
/// # Safety
/// `host` is a worker's, for the call that is running on this thread.
pub unsafe fn enter(host: &Host, body: Body) {
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let previous = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            let place = info.location().map(|at| (at.file().to_owned(), at.line()));
            with_running(|running| running.panicked_at.set(place))
                .unwrap_or_else(|| previous(info));
        }));
    });
    let running = Running { host, panicked_at: Cell::new(None) };
    let outer = RUNNING.replace(ptr::from_ref(&running).cast());
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| body(&Worker::new(host))));
    RUNNING.set(outer);
    let (exception, message, place) = match &outcome {
        Ok(Ok(())) => return,
        Ok(Err(error)) => (error.kind.exception_name(), error.message.as_str(), None),
        Err(payload) => {
            let formatted = payload.downcast_ref::<String>().map(String::as_str);
            let message = formatted.or_else(|| payload.downcast_ref::<&str>().copied());
            (PANIC, message.unwrap_or_default(), running.panicked_at.take())
        }
    };
    let (file, line) = place.unwrap_or_default();
    let [exception, message, file] = [exception, message, &file].map(Text::of);
    // SAFETY: the host's own context, and texts that outlive the request.
    unsafe { (host.fail)(host.context, &Failure { exception, message, file, line }) }
}

/// Where `print!` and its kin write in a cell's worker function.
pub fn print(is_error: bool, text: fmt::Arguments) {
    let text = text.to_string();
    // SAFETY: the host's own context, and a text that outlives the request.
    let sent = with_running(|Running { host, .. }| unsafe {
        (host.print)(host.context, is_error, Text::of(&text))
    });
    // Only the worker's own thread reaches the controller.
    if sent.is_none() {
        let stream: &mut dyn Write = if is_error { &mut io::stderr() } else { &mut io::stdout() };
        let _ = stream.write_all(text.as_bytes()).and_then(|()| stream.flush());
    }
}
