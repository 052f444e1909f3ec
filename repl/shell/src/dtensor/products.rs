//! `np.einsum` and its kin on DTensors, made of transposes, reshapes and matrix products.

use super::arithmetic::{binary, matmul};
use super::terms::{
    along, apart, as_array, axes_argument, axes_of, call, call_with, cast, common_dtype, dtype_of,
    permuted, reshaped, shape_of, tensor_arg,
};
use crate::errors::raise;
use meshell_api::DType;
use meshell_ir::relax::Argument;
use meshell_lang::prelude::*;
use meshell_tensor::{BinaryOp as Binary, Label, Subscripts};

/// An operand with a label for each axis.
struct Term {
    tensor: Value,
    labels: Vec<Label>,
}

impl Term {
    fn axes(&self, labels: &[Label]) -> Vec<usize> {
        labels.iter().filter_map(|label| self.labels.iter().position(|own| own == label)).collect()
    }

    fn extents(&self, labels: &[Label]) -> Vec<usize> {
        self.axes(labels).into_iter().map(|axis| shape_of(&self.tensor)[axis]).collect()
    }

    fn those(&self, wanted: impl Fn(&Label) -> bool) -> Vec<Label> {
        self.labels.iter().copied().filter(wanted).collect()
    }

    fn summed_to(self, interp: &Interp, needed: &[Label]) -> Result<Self> {
        let axes = self.axes(&self.those(|label| !needed.contains(label)));
        if axes.is_empty() {
            return Ok(self);
        }
        let labels = self.those(|label| needed.contains(label));
        let tensor = call_with(interp, "sum", [("axis", axes_argument(&axes))], &[self.tensor])?;
        Ok(Self { tensor, labels })
    }

    fn arranged(&self, interp: &Interp, labels: &[Label]) -> Result<Value> {
        match self.labels == labels {
            true => Ok(self.tensor.clone()),
            false => permuted(interp, &self.tensor, &self.axes(labels)),
        }
    }

    /// Only the summed axes and the other term's own are merged, so most cuts stay as they are.
    fn times(self, interp: &Interp, other: Self, needed: &[Label]) -> Result<Self> {
        let a = self.summed_to(interp, &[needed, &other.labels].concat())?;
        let b = other.summed_to(interp, &[needed, &a.labels].concat())?;
        let shared = a.those(|label| b.labels.contains(label) && needed.contains(label));
        let summed = a.those(|label| !needed.contains(label));
        let rows = a.those(|label| !b.labels.contains(label));
        let columns = b.those(|label| !a.labels.contains(label));
        let (batch, depth) = (a.extents(&shared), a.extents(&summed).iter().product());
        let (tall, wide) = (a.extents(&rows), b.extents(&columns));

        let left = a.arranged(interp, &[&shared[..], &rows, &summed].concat())?;
        let heights = if tall.is_empty() { &[1][..] } else { &tall[..] };
        let left = reshaped(interp, &left, &[&batch[..], heights, &[depth]].concat())?;
        let right = b.arranged(interp, &[&shared[..], &summed, &columns].concat())?;
        let (spread, matrix) = (vec![1; heights.len() - 1], [depth, wide.iter().product()]);
        let right = reshaped(interp, &right, &[&batch[..], &spread, &matrix].concat())?;
        let product = matmul(interp, [left, right])?;
        let tensor = reshaped(interp, &product, &[batch, tall, wide].concat())?;
        Ok(Self { tensor, labels: [shared, rows, columns].concat() })
    }
}

/// Contracts from left to right.
pub(super) fn einsum(interp: &Interp, args: Args) -> Result<Value> {
    let [_] = args.bind_keywords(["optimize?"])?;
    let (text, rest) = args.split_first("subscripts")?;
    let given = rest.positional.iter().map(|it| tensor_arg(interp, args.arg("operands", it)));
    let given = given.collect::<Result<Vec<_>>>()?;
    let shapes: Vec<&[usize]> = given.iter().map(shape_of).collect();
    let read = Subscripts::new(args.arg("subscripts", text).get()?, &shapes).map_err(raise)?;
    let dtype = common_dtype(&given);
    let work = if dtype == DType::Bool { DType::Int64 } else { dtype };
    let term = |(operand, labels): (&Value, &Vec<Label>)| {
        if (1..labels.len()).any(|at| labels[..at].contains(&labels[at])) {
            return Err(unsupported(
                "einsum with a subscript repeated in one operand, on DTensors",
            ));
        }
        // An axis of extent 1 that broadcasts is as good as absent.
        let axes = labels.iter().copied().zip(shape_of(operand).iter().copied());
        let (labels, shape): (Vec<_>, Vec<_>) =
            axes.filter(|(label, extent)| read.extents[label] == *extent).unzip();
        Ok(Term { tensor: reshaped(interp, &as_array(interp, operand, work)?, &shape)?, labels })
    };
    let mut terms = given.iter().zip(&read.inputs).map(term).collect::<Result<Vec<_>>>()?;
    let mut result = terms.remove(0);
    while !terms.is_empty() {
        let next = terms.remove(0);
        let later = terms.iter().flat_map(|term| &term.labels).chain(&read.output);
        result = result.times(interp, next, &later.copied().collect::<Vec<_>>())?;
    }
    let result = result.summed_to(interp, &read.output)?.arranged(interp, &read.output)?;
    apart(interp, cast(interp, &result, dtype)?, &given[0])
}

pub(super) fn outer(interp: &Interp, args: Args) -> Result<Value> {
    let [a, b] = args.bind(["a", "b"])?.map(|it| along(interp, &tensor_arg(interp, it)?, None));
    let (a, b) = (a?.0, b?.0);
    binary(interp, Binary::Multiply, [reshaped(interp, &a, &[shape_of(&a)[0], 1])?, b])
}

/// `np.linalg.norm`, as the root of the sum of squares.
pub(super) fn norm(interp: &Interp, args: Args) -> Result<Value> {
    let [x, order, axis, keepdims] = args.bind(["x", "ord?", "axis?", "keepdims?"])?;
    let x = tensor_arg(interp, x)?;
    let axes = axes_of(&x, axis)?;
    match (order.value(), axes.len()) {
        (Value::None, _) | (Value::Int(2), 1) => {}
        (order, 2) if order.as_str() == Some("fro") => {}
        _ => return Err(unsupported("a norm other than the Euclidean one, on a DTensor")),
    }
    let dtype = Some(dtype_of(&x)).filter(|own| own.is_float()).unwrap_or(DType::Float64);
    let squares = call(interp, "square", &[cast(interp, &x, dtype.widened())?])?;
    let keepdims = ("keepdims", Argument::Bool(keepdims.or(false)?));
    let sum = call_with(interp, "sum", [("axis", axes_argument(&axes)), keepdims], &[squares])?;
    cast(interp, &call(interp, "sqrt", &[sum])?, dtype)
}
