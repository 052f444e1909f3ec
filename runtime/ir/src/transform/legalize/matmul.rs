//! The lowering of `R.matmul`.

use super::{Kernel, Lowered, at, index, space};
use crate::relax::Call;
use crate::tir::{Buffer, Expr, Op};
use meshell_api::Result;

pub(crate) fn matmul(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [a, b] = kernel.inputs(call)?;
    let (shape, dtype) = kernel.result()?;
    let depth = a.shape()[a.shape().len() - 1].clone();
    let product = if depth.as_int() == Some(0) {
        kernel.compute("matmul", &space("i", &shape), |_| Expr::int(0, dtype))?
    } else {
        let (has_rows, has_columns) = (a.shape().len() > 1, b.shape().len() > 1);
        let batch_rank = shape.len() - usize::from(has_rows) - usize::from(has_columns);
        let summed = kernel.widened(Expr::int(0, dtype)?)?.dtype();
        let spaces = [&space("i", &shape), &vec![("k".to_owned(), depth)]];
        kernel.reduce("matmul", Op::Add, spaces, |indices, k| {
            let (batch, outer) = indices.split_at(batch_rank);
            let (row, column) = outer.split_at(has_rows.into());
            let left = at(&a, &[&batch_indices(&a, &b, batch), row, k].concat())?;
            let right = at(&b, &[&batch_indices(&b, &a, batch), k, column].concat())?;
            Expr::binary(Op::Mul, left.cast(summed)?, right.cast(summed)?)
        })?
    };
    kernel.finish("matmul", &[product])
}

/// The indices into the batch axes of `own`: zero where it is broadcast to match `other`.
fn batch_indices(own: &Buffer, other: &Buffer, batch: &[Expr]) -> Vec<Expr> {
    let mut others = other.shape().iter().rev().skip(2);
    let is_one = |extent: &Expr| extent.as_int() == Some(1);
    let pairs = own.shape().iter().rev().skip(2).zip(batch.iter().rev());
    let mut indices: Vec<Expr> = pairs
        .map(|(extent, var)| match others.next() {
            Some(theirs) if is_one(extent) && !is_one(theirs) => index(0),
            _ => var.clone(),
        })
        .collect();
    indices.reverse();
    indices
}
