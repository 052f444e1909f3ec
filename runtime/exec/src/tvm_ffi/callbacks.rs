//! Calls from TVM's code to ours.
//!
//! All threads share TVM's table of globals, so an entry there holds only a name, and goes to the
//! host of the call that is running on the thread. A fault or a panic waits in that call's frame
//! while TVM unwinds, and so arrives whole.

use super::Loaded;
use super::abi::{self, Any, Handle};
use super::values::Crossing;
use crate::vm::Host;
use meshell_session::{Fault, Local};
use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::rc::Rc;
use std::thread::{self, ThreadId};
use std::{ptr, slice};

/// A value that TVM holds. If another thread lets go of it, it leaks instead of racing.
pub struct ThreadBound<T>(ThreadId, ManuallyDrop<T>);

impl<T> ThreadBound<T> {
    pub fn new(value: T) -> Self {
        Self(thread::current().id(), ManuallyDrop::new(value))
    }

    fn get(&self) -> Option<&T> {
        (self.0 == thread::current().id()).then(|| &*self.1)
    }
}

impl<T> Drop for ThreadBound<T> {
    fn drop(&mut self) {
        if self.get().is_some() {
            // SAFETY: the value is not used again.
            unsafe { ManuallyDrop::drop(&mut self.1) };
        }
    }
}

/// A call into TVM.
struct Frame<'a> {
    host: &'a dyn Host,
    library: &'a Rc<Loaded>,
    /// A fault, or the payload of a panic.
    trouble: Cell<Option<thread::Result<Fault>>>,
}

thread_local! {
    /// The innermost frame, or null.
    static FRAME: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

/// Calls TVM's `function`, with `host` answering the calls that it makes.
pub fn call(
    host: &dyn Host,
    library: &Rc<Loaded>,
    function: &Any,
    args: &[Any],
) -> Result<Any, Fault> {
    let frame = Frame { host, library, trouble: Cell::new(None) };
    let outer = FRAME.replace((&raw const frame).cast());
    let result = function.call(args);
    FRAME.set(outer);
    match frame.trouble.take() {
        Some(Ok(fault)) => Err(fault),
        Some(Err(panic)) => resume_unwind(panic),
        None => result,
    }
}

/// Runs `work` for TVM's code, and returns the status for it.
fn answer(work: impl FnOnce(&Frame) -> Result<(), Fault>) -> c_int {
    // SAFETY: `call` points this at its frame only while that lives.
    let Some(frame) = (unsafe { FRAME.get().cast::<Frame>().as_ref() }) else {
        return abi::raise("RuntimeError", "a parallel loop cannot call a worker's function");
    };
    let trouble = match catch_unwind(AssertUnwindSafe(|| work(frame))) {
        Ok(Ok(())) => return 0,
        Ok(Err(fault)) => Ok(fault),
        Err(panic) => Err(panic),
    };
    frame.trouble.set(frame.trouble.take().or(Some(trouble)));
    abi::raise("RuntimeError", "a function outside the library failed")
}

enum Callee {
    Global(String),
    Value(ThreadBound<Local>),
}

/// A function of TVM's that calls `function`.
pub fn wrap(function: Local) -> Result<Any, Fault> {
    unsafe extern "C" fn delete(callee: Handle) {
        // SAFETY: TVM calls this once, with the box that was made below.
        drop(unsafe { Box::from_raw(callee.cast::<Callee>()) });
    }
    let callee = match function {
        Local::Function(name) => Callee::Global(name),
        value => Callee::Value(ThreadBound::new(value)),
    };
    // SAFETY: both take a `Callee`, whose value only its own thread touches.
    unsafe { Any::function(Box::into_raw(Box::new(callee)).cast(), run, Some(delete)) }
}

unsafe extern "C" fn run(callee: Handle, args: *const Any, count: i32, result: *mut Any) -> c_int {
    // SAFETY: `wrap` gave TVM the callee, and TVM lends `count` arguments.
    let (callee, args) = unsafe {
        let args = if count > 0 { slice::from_raw_parts(args, count as usize) } else { &[] };
        (&*callee.cast::<Callee>(), args)
    };
    answer(|frame| {
        let function = match callee {
            Callee::Global(name) => Local::Function(name.clone()),
            Callee::Value(value) => value.get().cloned().ok_or_else(|| {
                meshell_api::Error::runtime("the library called a function of another worker")
            })?,
        };
        let mut crossing = Crossing::new(frame.library);
        let value = frame.host.call(&function, &crossing.receive_all(args)?)?;
        let value = crossing.send(&value)?;
        crossing.write_back()?;
        // SAFETY: the result is `None` until now, and becomes TVM's.
        unsafe { result.write(value) };
        Ok(())
    })
}

/// An instrument for TVM's virtual machine, which stops it between two calls on an interrupt.
pub fn interrupter() -> Result<Any, Fault> {
    /// The instrument's answer that lets the call go ahead.
    const PROCEED: i64 = 0;
    unsafe extern "C" fn check(_: Handle, _: *const Any, _: i32, result: *mut Any) -> c_int {
        // SAFETY: the result is `None` until now.
        unsafe { result.write(Any::int(PROCEED)) };
        answer(|_| Ok(meshell_tensor::check_interrupt()?))
    }
    // SAFETY: it has no state, and `answer` catches panics.
    unsafe { Any::function(ptr::null_mut(), check, None) }
}
