//! Operators that work along some axes, which become the second of two or three.

use super::kernels::{self, Operand};
use super::{Gpu, Inputs, apply, attributes};
use meshell_api::{DType, Result};
use meshell_ir::relax::Argument;
use meshell_tensor::{Tensor, resolve_axes};

/// The terms of a running total that one thread adds up.
const SCAN_CHUNK: usize = 64;
/// Lines that keep a GPU busy when each has one thread.
const ENOUGH_LINES: usize = 1 << 16;

/// A tensor as `(outer, along)`, or as `(outer, along, inner)`.
pub struct Lines {
    tensor: Tensor,
    pub shape: Vec<usize>,
    /// The axes of the original in their new order, if they had to be moved.
    order: Option<Vec<isize>>,
}

impl Lines {
    /// `axes` are merged in the order in which they are given.
    pub fn of(x: &Tensor, axes: &[usize]) -> Result<Self> {
        let is_run = axes.windows(2).all(|pair| pair[0] + 1 == pair[1]);
        let order = (!is_run).then(|| {
            let others = (0..x.ndim()).filter(|axis| !axes.contains(axis));
            others.chain(axes.iter().copied()).map(|axis| axis as isize).collect::<Vec<_>>()
        });
        let tensor = order.as_ref().map_or_else(|| Ok(x.clone()), |order| x.transpose(order))?;
        let start = axes.first().copied().filter(|_| is_run).unwrap_or(x.ndim() - axes.len());
        let count = |extents: &[usize]| extents.iter().product::<usize>();
        let (outer, rest) = tensor.shape().split_at(start);
        let (along, inner) = rest.split_at(axes.len());
        let mut shape = vec![count(outer), count(along)];
        shape.extend(Some(count(inner)).filter(|count| *count != 1));
        Ok(Self { tensor, shape, order })
    }

    pub fn operand(&self, gpu: &Gpu) -> Result<Operand> {
        Operand::shaped(&self.tensor, gpu, &self.shape, &[0, 1, 2][..self.shape.len()])
    }

    /// A result of these lines' shape, in that of the original.
    fn restored(&self, result: &Tensor) -> Result<Tensor> {
        let result = result.reshape(self.tensor.shape())?;
        let Some(order) = &self.order else { return Ok(result) };
        result.moveaxis(&(0..order.len() as isize).collect::<Vec<_>>(), order)
    }
}

/// The axes that the attribute `name` lists, or else `default`.
fn axes(call: &Inputs, name: &str, default: Vec<isize>) -> Result<Vec<usize>> {
    let listed = call.ints(name).or_else(|| call.int(name).map(|axis| vec![axis]));
    resolve_axes(&listed.unwrap_or(default), call.tensor(0)?.ndim())
}

pub fn reduce(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let (name, x) = (call.name(), call.tensor(0)?);
    let mut axes = axes(call, "axis", (0..x.ndim() as isize).collect())?;
    axes.sort_unstable();
    // As on the host, integers add up in 64 bits.
    let is_widened = matches!(name, "mean" | "variance" | "std") && !x.dtype().is_float();
    let wide = if x.dtype().is_unsigned_int() { DType::UInt64 } else { DType::Int64 };
    let lines = Lines::of(&x.to_dtype(if is_widened { wide } else { x.dtype() })?, &axes)?;
    let axis = if name.starts_with("arg") { Argument::Int(1) } else { Argument::Ints(vec![1]) };
    let mut shape = lines.shape.clone();
    shape.remove(1);
    let run = |name| kernels::run(gpu, name, &[("axis", axis)], &[lines.operand(gpu)?], &shape);
    let result = match name {
        "std" if is_widened => apply("sqrt", &[], &[&run("variance")?.astype(DType::Float64)?])?,
        _ => run(name)?,
    };
    result.reshape(&call.shape()?)
}

/// A softmax, or a normalization with its weights.
pub fn normalize(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let attribute = if call.values.len() > 1 { "axes" } else { "axis" };
    let lines = Lines::of(call.tensor(0)?, &axes(call, attribute, vec![-1])?)?;
    let mut operands = vec![lines.operand(gpu)?];
    for place in 1..call.values.len() {
        operands.push(Operand::shaped(call.tensor(place)?, gpu, &lines.shape[1..2], &[1])?);
    }
    let second = [("axis", Argument::Int(1)), ("axes", Argument::Ints(vec![1]))];
    let attributes = attributes(call, &second);
    lines.restored(&kernels::run(gpu, call.name(), &attributes, &operands, &lines.shape)?)
}

pub fn cumsum(call: &Inputs, gpu: &Gpu) -> Result<Tensor> {
    let (dtype, shape) = (call.dtype(), call.shape()?);
    let x = call.tensor(0)?.to_dtype(dtype)?.to_dtype(dtype.widened())?.reshape(&shape)?;
    let axis = resolve_axes(&[call.int("axis").unwrap_or(0)], shape.len())?[0];
    let lines = [shape[..axis].iter().product(), shape[axis], shape[axis + 1..].iter().product()];
    scan(gpu, &x, lines, call.flag("exclusive"))?.reshape(&shape)
}

/// The running totals along the second of three axes. Long lines are summed in chunks side by
/// side, and each chunk then gets the total of those before it.
fn scan(gpu: &Gpu, x: &Tensor, shape: [usize; 3], is_exclusive: bool) -> Result<Tensor> {
    let [outer, along, inner] = shape;
    if along <= 4 * SCAN_CHUNK || (inner > 1 && outer * inner >= ENOUGH_LINES) {
        let attributes = [("axis", Argument::Int(1)), ("exclusive", Argument::Bool(is_exclusive))];
        let operand = Operand::shaped(x, gpu, &shape, &[0, 1, 2])?;
        return kernels::run(gpu, "cumsum", &attributes, &[operand], &shape);
    }
    let (chunks, skipped) = (along.div_ceil(SCAN_CHUNK), usize::from(is_exclusive));
    let padded = x.zeros_beside(x.dtype(), &[outer, chunks * SCAN_CHUNK, inner])?;
    let terms = x.reshape(&shape)?.narrow(1, 0..along - skipped)?;
    padded.narrow(1, skipped..along)?.copy_from(&terms)?;
    let within = scan(gpu, &padded, [outer * chunks, SCAN_CHUNK, inner], false)?;
    let totals = within.narrow(1, SCAN_CHUNK - 1..SCAN_CHUNK)?;
    let before = scan(gpu, &totals, [outer, chunks, inner], true)?;
    let sums = apply("add", &[], &[&within, &before.reshape(totals.shape())?])?;
    sums.reshape(padded.shape())?.narrow(1, 0..along)
}
