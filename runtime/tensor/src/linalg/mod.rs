//! Products of vectors, matrices and tensors.

mod einsum;
mod gemm;

pub use einsum::{Label, Subscripts, einsum};

use crate::promote::{refuse_float8, widest, working};
use crate::shape::{Dims, compact};
use crate::warnings::{Warning, warn};
use crate::{BinaryOp, Tensor, binary, broadcast_shapes, promote_types, resolve_axes};
use meshell_api::{Error, Result};

/// `a @ b`. Integers are exact, and narrow floats accumulate in float32.
pub fn matmul(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    refuse_float8("matmul", a.dtype).and(refuse_float8("matmul", b.dtype))?;
    if let Some(operand) = [a, b].iter().position(|operand| operand.ndim() == 0) {
        return Err(Error::value(format!(
            "matmul: Input operand {operand} does not have enough dimensions (has 0, gufunc core \
             with signature (n?,k),(k,m?)->(n?,m?) requires 1)"
        )));
    }
    let left = if a.ndim() == 1 { a.expand_dims(&[0])? } else { a.clone() };
    let right = if b.ndim() == 1 { b.expand_dims(&[1])? } else { b.clone() };
    let ([left_batch @ .., rows, inner], [right_batch @ .., depth, columns]) =
        (left.shape(), right.shape())
    else {
        unreachable!("both have two axes or more")
    };
    if inner != depth {
        return Err(Error::value(format!(
            "matmul: Input operand 1 has a mismatch in its core dimension 0, with gufunc signature \
             (n?,k),(k,m?)->(n?,m?) (size {depth} is different from {inner})"
        )));
    }
    let mut shape = broadcast_shapes(&[left_batch, right_batch]).map_err(|_| {
        let (a, b) = (compact(&a.shape), compact(&b.shape));
        Error::value(format!(
            "matmul: the batch axes of shapes {a} {b} could not be broadcast together"
        ))
    })?;
    let dtype = promote_types(a.dtype, b.dtype);
    let work = if dtype.is_float() { working(dtype) } else { widest(dtype) };
    let product =
        Tensor::zeros(work, &[&shape[..], &[*rows, *columns]].concat())?.with_device(a.device);
    let is_half = a.dtype == b.dtype && dtype.is_float() && dtype.size() == 2;
    let read = if is_half { dtype } else { work };
    let wrapped = gemm::multiply(&left.to_dtype(read)?, &right.to_dtype(read)?, &product)?;
    let result = product.to_dtype(dtype)?;
    let narrowed = work != dtype && crate::int_range(dtype).is_some();
    if wrapped
        || (narrowed
            && binary(BinaryOp::NotEqual, &result, product)?.any(None, false)?.item()?.is_true())
    {
        warn(Warning::Overflow("matmul", dtype));
    }
    shape.extend((a.ndim() > 1).then_some(rows));
    shape.extend((b.ndim() > 1).then_some(columns));
    result.reshape(&shape)
}

/// `np.dot`: over the last axis of `a` and the last but one of `b`.
pub fn dot(a: &Tensor, b: &Tensor) -> Result<Tensor> {
    let Some(last) = a.ndim().checked_sub(1).filter(|_| b.ndim() > 0) else {
        return binary(BinaryOp::Multiply, a, b);
    };
    let axis = b.ndim().saturating_sub(2);
    if a.shape[last] != b.shape[axis] {
        return Err(Error::value(format!(
            "shapes {} and {} not aligned: {} (dim {last}) != {} (dim {axis})",
            compact(&a.shape),
            compact(&b.shape),
            a.shape[last],
            b.shape[axis]
        )));
    }
    contract(a, b, (&[], &[]), (&[last], &[axis]))
}

/// `np.tensordot`: sums over the pairs of axes.
pub fn tensordot(a: &Tensor, b: &Tensor, a_axes: &[isize], b_axes: &[isize]) -> Result<Tensor> {
    let (a_axes, b_axes) = (resolve_axes(a_axes, a.ndim())?, resolve_axes(b_axes, b.ndim())?);
    if extents(a, &a_axes) != extents(b, &b_axes) {
        return Err(Error::value("shape-mismatch for sum"));
    }
    contract(a, b, (&[], &[]), (&a_axes, &b_axes))
}

fn extents(tensor: &Tensor, axes: &[usize]) -> Dims {
    axes.iter().map(|&axis| tensor.shape[axis]).collect()
}

/// Sums products over the `summed` pairs of axes. The result has the `shared` axes, then the rest
/// of those of `a`, then the rest of those of `b`.
fn contract(
    a: &Tensor,
    b: &Tensor,
    shared: (&[usize], &[usize]),
    summed: (&[usize], &[usize]),
) -> Result<Tensor> {
    // Each operand becomes a stack of matrices whose rows run along the summed axes.
    let matrices = |tensor: &Tensor, shared: &[usize], summed: &[usize]| -> Result<_> {
        let is_free = |axis: &usize| !shared.contains(axis) && !summed.contains(axis);
        let free: Dims = (0..tensor.ndim()).filter(is_free).collect();
        let groups = [shared, &free, summed];
        let shape = groups.map(|axes| extents(tensor, axes).iter().product());
        Ok((tensor.permuted(&groups.concat()).reshape(&shape)?, extents(tensor, &free)))
    };
    let (left, rows) = matrices(a, shared.0, summed.0)?;
    let (right, columns) = matrices(b, shared.1, summed.1)?;
    matmul(&left, &right.swapaxes(1, 2)?)?
        .reshape(&[&extents(a, shared.0)[..], &rows, &columns].concat())
}
