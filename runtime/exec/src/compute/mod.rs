//! Relax's operators on tensors, on the device that holds them. On the host they need no compiler.
//!
//! Each call is typed again from its values, so the operator's type rule makes every check that
//! the static types left open, and gives the dtype and the shape of the result.

mod arrange;
mod attention;
mod constant;
mod create;
mod elementwise;
mod gpu;
mod inputs;
mod operation;
mod reduce;
mod table;

pub use constant::constant;
pub(crate) use inputs::stand_in;
pub use operation::Operation;
pub(crate) use operation::{Prepared, moved_to, register};

use inputs::Inputs;
use meshell_api::{Device, Error, Result};
use meshell_ir::relax::{Call, Operator};
use meshell_session::Local;
use meshell_tensor::Tensor;

/// Computes a call of an operator that involves no other worker and no other function.
///
/// `call` gives the operator and its attributes, and `operands` the value of each of
/// [`Call::operands`]. The result shares no memory that an operand's owner could write.
/// An operator that makes a tensor from numbers makes it on `home`.
pub fn compute_on(home: Device, call: &Call, operands: &[Local]) -> Result<Local> {
    run(&Inputs::checked(call, operands)?, Some(home))
}

/// Whether [`compute_on`] can run `operator`. The others communicate, call or place.
pub fn computes(operator: &Operator) -> bool {
    table::implementation(operator.name).is_some()
}

fn run(inputs: &Inputs, home: Option<Device>) -> Result<Local> {
    let name = inputs.name();
    let implementation = table::implementation(name).ok_or_else(|| not_computed(name))?;
    let mut device = None;
    for operand in inputs.values {
        operand.visit_tensors(&mut |tensor| device = device.or(Some(tensor.device())));
    }
    let finish = |tensor: Tensor| -> Result<Local> {
        let mut is_view = !tensor.is_contiguous() || !tensor.is_writable();
        for operand in inputs.values {
            operand.visit_tensors(&mut |operand| is_view |= operand.shares_storage(&tensor));
        }
        let device = device.unwrap_or(tensor.device());
        Ok(Local::Tensor(if is_view { tensor.copy()? } else { tensor }.with_device(device)))
    };
    match implementation {
        table::Implementation::Tensor(run) => {
            let result = match gpu::accelerator_for(inputs, home)? {
                Some(accelerator) => gpu::compute(inputs, &accelerator, run)?,
                None => run(inputs)?,
            };
            finish(result.to_dtype(inputs.dtype())?)
        }
        table::Implementation::Tensors(run) => {
            run(inputs)?.into_iter().map(finish).collect::<Result<_>>().map(Local::Tuple)
        }
        table::Implementation::Shape => Ok(Local::shape(inputs.tensor(0)?.shape())),
    }
}

fn not_computed(name: &str) -> Error {
    Error::wrong_type(format!("R.{name} runs only as part of a compiled function"))
}
