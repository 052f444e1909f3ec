//! The C functions through which a worker function reaches its worker.
//!
//! Each takes the context that [`of`] gave, during that call, and pointers that are alive.

use super::arguments::{Wanted, describe, dtype_of};
use super::call::Call;
use super::exchange;
use meshell_api::worker::abi::{Context, Datum, Exchange, Failure, Host, Kind};
use meshell_api::worker::abi::{Parameter, Slice, Text};
use meshell_api::{Error, ErrorKind, Result};
use meshell_session::Stream;
use meshell_tensor::Tensor;
use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

pub fn of(call: &Call) -> Host {
    Host {
        context: ptr::from_ref(call).cast(),
        rank: call.worker.rank(),
        world_size: call.worker.world_size(),
        group_size: call.worker.group_size(),
        bind,
        zeros,
        release,
        exchange,
        is_interrupted,
        print,
        give,
        fail,
        error,
    }
}

/// Gives the function a new tensor, until it calls `release`.
pub fn hand_over(tensor: Tensor) -> Result<Datum> {
    let owner = Box::into_raw(Box::new(tensor.to_host()?.contiguous()?));
    // SAFETY: it has just been made.
    Ok(Datum { owner: owner.cast(), ..describe(unsafe { &*owner }, Kind::Tensor) })
}

/// Runs `work`, and keeps its error for `error`. A panic must not unwind into the library.
fn serve(call: &Call, work: impl FnOnce() -> Result<()>) -> bool {
    let outcome = catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(Error::runtime("the worker panicked, which is a bug in meshell")));
    let Err(error) = outcome else { return true };
    if error.kind == ErrorKind::Interrupted {
        call.saw_interrupt.set(true);
    }
    call.refusal.replace(Some(error));
    false
}

unsafe fn call<'a>(context: Context) -> &'a Call<'a> {
    // SAFETY: a context is the address of the call that is running.
    unsafe { &*context.cast() }
}

unsafe extern "C" fn bind(context: Context, parameters: Slice<Parameter>, out: *mut Datum) -> bool {
    // SAFETY: as the module says; `out` has room for a datum for each parameter.
    unsafe {
        let call = call(context);
        serve(call, || {
            let wanted = parameters.get().iter().map(|parameter| Wanted::new(parameter));
            let wanted = wanted.collect::<Result<Vec<_>>>()?;
            let data = call.loans.borrow_mut().bind(&wanted, call.args)?;
            out.copy_from_nonoverlapping(data.as_ptr(), data.len());
            Ok(())
        })
    }
}

unsafe extern "C" fn zeros(context: Context, datum: &mut Datum) -> bool {
    // SAFETY: as the module says.
    let (call, shape) = unsafe { (call(context), datum.shape.get()) };
    serve(call, || {
        *datum = hand_over(Tensor::zeros(dtype_of(datum.dtype)?, shape)?)?;
        Ok(())
    })
}

unsafe extern "C" fn release(owner: *mut c_void) {
    // SAFETY: `hand_over` made it on this thread, and it is released once.
    drop(unsafe { Box::from_raw(owner.cast::<Tensor>()) });
}

unsafe extern "C" fn exchange(context: Context, request: &Exchange, result: &mut Datum) -> bool {
    // SAFETY: as the module says.
    unsafe {
        let call = call(context);
        serve(call, || {
            *result = exchange::run(call, request)?.map_or(Ok(Datum::NONE), hand_over)?;
            Ok(())
        })
    }
}

unsafe extern "C" fn is_interrupted(context: Context) -> bool {
    // SAFETY: as the module says.
    let call = unsafe { call(context) };
    call.saw_interrupt.set(call.saw_interrupt.get() || call.worker.is_interrupted());
    call.saw_interrupt.get()
}

unsafe extern "C" fn print(context: Context, is_error: bool, text: Text) {
    // SAFETY: as the module says.
    let (call, text) = unsafe { (call(context), text.text()) };
    serve(call, || {
        call.worker.write(if is_error { Stream::Stderr } else { Stream::Stdout }, text);
        Ok(())
    });
}

unsafe extern "C" fn give(context: Context, datum: &Datum) -> bool {
    // SAFETY: as the module says.
    unsafe {
        let call = call(context);
        serve(call, || call.give(datum))
    }
}

unsafe extern "C" fn fail(context: Context, failure: &Failure) {
    // SAFETY: as the module says.
    unsafe { call(context).fail(failure) }
}

unsafe extern "C" fn error(context: Context) -> Failure {
    // SAFETY: as the module says.
    let refusal = unsafe { call(context) }.refusal.borrow();
    let (exception, message) = refusal
        .as_ref()
        .map_or(("", ""), |error| (error.kind.exception_name(), error.message.as_str()));
    let [exception, message, file] = [exception, message, ""].map(Text::of);
    Failure { exception, message, file, line: 0 }
}
