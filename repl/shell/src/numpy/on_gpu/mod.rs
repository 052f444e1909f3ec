//! Operators and methods on tensors that a GPU holds, built from Relax's operators.
//!
//! NumPy's rules are not repeated here: each operation first runs on tiny host stand-ins, which
//! gives the dtype of the result, or the error, that the host would give.

mod elementwise;
mod reductions;

pub(super) use elementwise::{apply, clip, dot, matmul, round};
pub(super) use reductions::{fold, locate, mean, running_sum, spread};

use super::binding::*;
use meshell_exec::compute::Operation;
use meshell_session::Local;

pub(super) fn holds(tensor: &Tensor) -> bool {
    tensor.accelerator().is_some()
}

fn tensor_in(operand: &Operand) -> Option<&Tensor> {
    if let Operand::Tensor(tensor) = operand { Some(tensor) } else { None }
}

/// Whether a GPU holds one of them.
pub(super) fn is_involved(operands: &[Operand], out: Option<&Tensor>) -> bool {
    operands.iter().filter_map(tensor_in).chain(out).any(holds)
}

/// Fails if `value` is a tensor on a GPU, or a list or tuple with one.
fn refuse_in(interp: &Interp, function: &str, value: &Value) -> Result<()> {
    match value {
        Value::List(_) | Value::Tuple(_) => {
            // Deeper ones are found as the sequence becomes an array.
            let items = interp.collect(value)?;
            items.iter().filter_map(as_tensor).try_for_each(|tensor| refuse(function, tensor))
        }
        _ => as_tensor(value).map_or(Ok(()), |tensor| refuse(function, tensor)),
    }
}

/// Fails if a GPU holds `tensor`. `function` names what runs on the host.
pub(super) fn refuse(function: &str, tensor: &Tensor) -> Result<()> {
    if !holds(tensor) {
        return Ok(());
    }
    Err(type_error(format!(
        "{function} runs on the host, but this tensor is on {}; .numpy() copies it to the host",
        tensor.device()
    )))
}

/// Keeps GPU tensors out of a function of `numpy` that would read their elements.
pub(super) fn refuse_arguments(interp: &Interp, args: Args) -> Result<()> {
    const READ_NO_ELEMENT: [&str; 6] =
        ["shape", "ndim", "size", "result_type", "shares_memory", "may_share_memory"];
    let name = args.function_name().rsplit('.').next().unwrap_or_default();
    if !meshell_tensor::has_used_devices() || READ_NO_ELEMENT.contains(&name) {
        return Ok(());
    }
    let function = format!("NumPy's {name}()");
    let mut values = args.positional.iter().chain(args.keywords().map(|(_, value)| value));
    values.try_for_each(|value| refuse_in(interp, &function, value))
}

/// Fails unless one GPU holds all of them. A host tensor with no axes counts as a number.
fn check_together<'a>(
    tensors: impl IntoIterator<Item = &'a Tensor>,
    out: Option<&'a Tensor>,
) -> Fallible<()> {
    let mut placed =
        out.into_iter().chain(tensors.into_iter().filter(|a| holds(a) || a.ndim() > 0));
    let Some(first) = placed.next() else { return Ok(()) };
    match placed.find(|other| !other.is_beside(first)) {
        None => Ok(()),
        Some(other) => fail!(
            value_error,
            "the operands are on {} and {}; move one with a.copyto(b.device), or to the host \
             with a.numpy()",
            first.device(),
            other.device()
        ),
    }
}

fn run(operation: Operation, operands: &[&Tensor]) -> Fallible<Tensor> {
    let operands: Vec<Local> = operands.iter().map(|&a| Local::Tensor(a.clone())).collect();
    match operation.run(&operands)? {
        Local::Tensor(result) => Ok(result),
        other => fail!(runtime_error, "an operator gave {}, not a tensor", other.type_name()),
    }
}

/// `R.name(*operands)`.
fn call(name: &str, operands: &[&Tensor]) -> Fallible<Tensor> {
    run(Operation::named(name)?, operands)
}

/// The dtype that arithmetic on `dtype` is carried out in.
fn working(dtype: DType) -> DType {
    if matches!(dtype, DType::Float16 | DType::BFloat16) { DType::Float32 } else { dtype }
}
