//! The operators on an accelerator's tensors.
//!
//! Products go to its library, and changes of layout are views that it copies. The rest are TIR
//! kernels over a few canonical shapes with symbolic extents, so a new shape compiles nothing.

mod along;
mod elementwise;
mod fuse;
mod kernels;
mod layout;
mod products;

use super::{Inputs, Operation};
use meshell_api::{DType, Device, Error, ErrorKind, Result};
use meshell_ir::relax::Argument;
use meshell_session::Local;
use meshell_tensor::{Accelerator, Tensor};
use std::rc::Rc;

type Gpu = Rc<dyn Accelerator>;
type Attributes<'a> = &'a [(&'static str, Argument)];

/// The accelerator that computes a call, unless the host does. A host tensor of the shape `()`
/// goes with any device. `home` is where tensors are made from nothing.
pub(super) fn accelerator_for(call: &Inputs, home: Option<Device>) -> Result<Option<Gpu>> {
    let (mut first, mut stray) = (None::<Tensor>, None);
    for operand in call.values {
        operand.visit_tensors(&mut |tensor| match &first {
            _ if tensor.ndim() == 0 && tensor.accelerator().is_none() => {}
            Some(first) if !first.is_beside(tensor) => stray = Some(tensor.device()),
            Some(_) => {}
            None => first = Some(tensor.clone()),
        });
    }
    match (first, stray, home) {
        (Some(first), Some(stray), _) => Err(call.error(format!(
            "one operand is on {} and another on {stray}; move one with .copyto(device)",
            first.device()
        ))),
        (Some(first), ..) => Ok(first.accelerator().cloned()),
        (None, _, Some(home @ Device::Cuda(_)))
            if matches!(call.name(), "zeros" | "ones" | "full" | "arange") =>
        {
            meshell_tensor::accelerator(home).map(Some)
        }
        _ => Ok(None),
    }
}

/// The result of an operator that gives one tensor, which `on_host` computes on the host.
pub(super) fn compute(
    call: &Inputs,
    gpu: &Gpu,
    on_host: fn(&Inputs) -> Result<Tensor>,
) -> Result<Tensor> {
    let with = |replace: &dyn Fn(&Tensor) -> Result<Tensor>| {
        let values = call.values.iter().map(|value| match value {
            Local::Tensor(tensor) => replace(tensor).map(Local::Tensor),
            other => Ok(other.clone()),
        });
        let values = values.collect::<Result<Vec<_>>>()?;
        on_host(&Inputs { call: call.call, values: &values, result: call.result.clone() })
    };
    let is_empty = |value: &Local| matches!(value, Local::Tensor(it) if it.size() == 0);
    let run = match call.name() {
        "reshape" | "flatten" | "expand_dims" | "squeeze" | "broadcast_to" | "permute_dims"
        | "flip" | "strided_slice" | "astype" => return on_host(call),
        "zeros" | "zeros_like" => return Tensor::zeros_on(gpu, call.dtype(), &call.shape()?),
        "ones" | "ones_like" | "full" | "full_like" => return layout::full(call, gpu),
        "concat" | "stack" => return layout::join(call, gpu),
        "arange" => return layout::arange(call, gpu),
        // Beside an empty operand, no other's elements matter.
        _ if call.values.iter().any(is_empty) => {
            let blank = |it: &Tensor| Tensor::zeros(it.dtype(), &[])?.broadcast_to(it.shape());
            return with(&blank)?.to_accelerator(gpu);
        }
        // The host refuses these.
        "subtract" | "negative" if call.dtype() == DType::Bool => {
            return with(&Tensor::to_host)?.to_accelerator(gpu);
        }
        "repeat" => layout::repeat,
        "tile" => layout::tile,
        "take" => layout::take,
        "tril" | "triu" => layout::triangle,
        "matmul" => products::matmul,
        "nn.attention" => products::attention,
        "sum" | "prod" | "max" | "min" | "mean" | "variance" | "std" | "argmax" | "argmin" => {
            along::reduce
        }
        "nn.softmax" | "nn.log_softmax" | "nn.layer_norm" | "nn.rms_norm" => along::normalize,
        "cumsum" => along::cumsum,
        "clip" => elementwise::clip,
        _ => elementwise::map,
    };
    run(call, gpu).map_err(|error| match error.kind {
        // The host words a bad element in terms of the operator, and finds the first one.
        ErrorKind::Index | ErrorKind::Value => with(&Tensor::to_host).err().unwrap_or(error),
        _ => error,
    })
}

/// Another operator's result, for those that are made of several.
fn apply(name: &str, attributes: Attributes, operands: &[&Tensor]) -> Result<Tensor> {
    let operands: Vec<Local> = operands.iter().map(|it| Local::Tensor((*it).clone())).collect();
    match operation(name, attributes)?.run(&operands)? {
        Local::Tensor(result) => Ok(result),
        other => Err(Error::wrong_type(format!("R.{name} gave {}", other.type_name()))),
    }
}

fn operation(name: &str, attributes: Attributes) -> Result<Operation> {
    let mut attributes = attributes.iter().cloned();
    attributes.try_fold(Operation::named(name)?, |it, (name, value)| it.with(name, value))
}

/// The attributes of `call`, but for those that are `replaced`.
fn attributes(call: &Inputs, replaced: Attributes) -> Vec<(&'static str, Argument)> {
    let own = call.call.arguments().filter(|(param, _)| !Operation::is_operand(param));
    let chosen = own.map(|(param, given)| {
        let other = replaced.iter().find(|(name, _)| *name == param.name);
        (param.name, other.map_or(given, |(_, value)| value).clone())
    });
    chosen.collect()
}
