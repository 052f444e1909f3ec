//! One call of a worker function, from its arguments to its result or its fault.

use super::arguments::{Loans, dtype_of};
use super::host;
use meshell_api::worker::Function;
use meshell_api::worker::abi::{self, Datum, Kind};
use meshell_api::{ArrayView, Error, ErrorKind, Result};
use meshell_session::{Fault, FaultFacts, Local, Worker};
use meshell_tensor::Tensor;
use std::cell::{Cell, RefCell};
use std::slice;

/// Says where a panic was, given its file and line.
pub type Frame<'a> = &'a dyn Fn(&str, u32) -> String;

pub struct Call<'a> {
    pub worker: &'a Worker,
    pub args: &'a [Local],
    pub frame: Frame<'a>,
    pub loans: RefCell<Loans>,
    /// The result, or while it is being given, its parts.
    given: RefCell<Vec<Local>>,
    /// Why the worker last refused the function something.
    pub refusal: RefCell<Option<Error>>,
    pub saw_interrupt: Cell<bool>,
    pub fault: RefCell<Option<FaultFacts>>,
}

pub fn run(
    worker: &Worker,
    function: Function,
    args: &[Local],
    frame: Frame,
) -> Result<Local, Fault> {
    let (loans, given, refusal, saw_interrupt, fault) = Default::default();
    let call = Call { worker, args, frame, loans, given, refusal, saw_interrupt, fault };
    // SAFETY: the host's context is `call`, which outlives this, on this thread.
    unsafe { function.0(&host::of(&call)) };
    // Whatever it made of the interrupt, its work is not whole.
    if call.saw_interrupt.get() {
        return Err(Error::interrupted().into());
    }
    if let Some(mut fault) = call.fault.take() {
        // A worker that unwraps a collective's error is not the one to blame.
        let stall = call.refusal.take().filter(|error| error.kind == ErrorKind::Collective);
        let name = ErrorKind::Collective.exception_name();
        if let Some(stall) = stall.filter(|_| fault.exception != name) {
            fault.handling =
                format!("{name}: {}", stall.message.lines().next().unwrap_or_default());
        }
        return Err(Fault(Box::new(fault)));
    }
    call.loans.borrow().write_back()?;
    Ok(call.given.take().pop().unwrap_or(Local::None))
}

impl Call<'_> {
    /// # Safety
    /// What `datum` points at is as [`abi`] says.
    pub unsafe fn give(&self, datum: &Datum) -> Result<()> {
        let mut given = self.given.borrow_mut();
        let value = match datum.kind {
            Kind::None | Kind::Worker => Local::None,
            Kind::Bool => Local::Bool(datum.int != 0),
            Kind::Int => Local::Int(datum.int),
            Kind::Float => Local::Float(datum.float),
            Kind::Str => {
                // SAFETY: the caller's promise.
                let bytes = unsafe { slice::from_raw_parts(datum.data, datum.len) };
                Local::Str(String::from_utf8_lossy(bytes).into_owned())
            }
            Kind::Tensor | Kind::TensorMut => {
                // SAFETY: the caller's promise.
                let tensor = unsafe { owner(datum).map_or_else(|| copy(datum), Ok) }?;
                Local::Tensor(match self.loans.borrow().on_device() {
                    Some(argument) => tensor.to_beside(argument)?,
                    None => tensor,
                })
            }
            Kind::Tuple => {
                let first = given.len().saturating_sub(datum.len);
                Local::Tuple(given.split_off(first))
            }
        };
        given.push(value);
        Ok(())
    }

    /// # Safety
    /// The failure's texts are alive.
    pub unsafe fn fail(&self, failure: &abi::Failure) {
        let texts = [failure.exception, failure.message, failure.file];
        // SAFETY: the caller's promise.
        let [exception, message, file] = texts.map(|text| unsafe { text.text() });
        self.fault.replace(Some(FaultFacts {
            exception: exception.to_owned(),
            message: message.to_owned(),
            traceback: if file.is_empty() {
                String::new()
            } else {
                (self.frame)(file, failure.line)
            },
            ..FaultFacts::default()
        }));
    }
}

/// The tensor that the function owns, if `datum` is one.
///
/// # Safety
/// Its owner is null, or came from [`host::hand_over`] and has not been released.
pub unsafe fn owner(datum: &Datum) -> Option<Tensor> {
    // SAFETY: the caller's promise.
    unsafe { datum.owner.cast::<Tensor>().as_ref() }.cloned()
}

/// A tensor with a copy of the function's own memory.
///
/// # Safety
/// `datum` is a tensor whose elements and shape are alive.
pub unsafe fn copy(datum: &Datum) -> Result<Tensor> {
    let dtype = dtype_of(datum.dtype)?;
    // SAFETY: the caller's promise.
    let (shape, bytes) =
        unsafe { (datum.shape.get(), slice::from_raw_parts(datum.data, datum.len * dtype.size())) };
    Tensor::from_view(ArrayView::from_bytes(dtype, shape, bytes)?)
}
