//! `R.nn.attention`, whose tensors are (batch, sequence, head, feature).

use super::Inputs;
use meshell_api::{DType, Result};
use meshell_tensor::{BinaryOp, Operand, Tensor, binary, matmul, nn, where_};

/// The most scores that exist at once, unless one row for each head has more.
const MOST_SCORES: usize = 1 << 22;

/// How one kind of device does each step.
pub(super) struct Steps<'a> {
    pub most_scores: usize,
    pub scaled: &'a dyn Fn(&Tensor, f64) -> Result<Tensor>,
    pub product: &'a dyn Fn(&Tensor, &Tensor) -> Result<Tensor>,
    /// The softmax of scores, given the last column that the first row sees, if there is a mask.
    pub weights: &'a dyn Fn(Tensor, Option<isize>) -> Result<Tensor>,
}

pub(super) fn attention(call: &Inputs) -> Result<Tensor> {
    let weights = |scores: Tensor, last_seen: Option<isize>| {
        let Some(diagonal) = last_seen else { return nn::softmax(&scores, -1) };
        let seen = Tensor::tri(DType::Bool, scores.shape()[3], scores.shape()[4], diagonal)?;
        nn::softmax(&where_(&seen, &scores.into(), &Operand::Weak(f64::NEG_INFINITY.into()))?, -1)
    };
    let scaled = &|x: &Tensor, scale: f64| binary(BinaryOp::Multiply, x, scale);
    attention_by(
        call,
        &Steps { most_scores: MOST_SCORES, scaled, product: &matmul, weights: &weights },
    )
}

pub(super) fn attention_by(call: &Inputs, steps: &Steps) -> Result<Tensor> {
    let (dtype, shape) = (call.dtype().widened(), call.shape()?);
    let (&[batch, rows, heads, depth], &[_, columns, key_heads, _]) =
        (call.tensor(0)?.shape(), call.tensor(1)?.shape())
    else {
        unreachable!("the type rule asks for four axes")
    };
    // The heads that share keys get an axis of their own, along which the keys broadcast.
    let by_head = |tensor: &Tensor| {
        let &[_, length, heads, features] = tensor.shape() else {
            unreachable!("it has four axes")
        };
        let group = heads / key_heads.max(1);
        let grouped = tensor.reshape(&[batch, length, key_heads, group, features])?;
        grouped.transpose(&[0, 2, 3, 1, 4])
    };
    let operand = |place| by_head(&call.tensor(place)?.to_dtype(dtype)?);
    let (queries, keys, values) = (operand(0)?, operand(1)?.swapaxes(3, 4)?, operand(2)?);
    let scale = call.float("scale").unwrap_or((depth as f64).sqrt().recip());
    let lead = match call.text("causal_mask") {
        Some("TopLeft") => Some(0),
        mask => mask.map(|_| columns.abs_diff(rows)),
    };
    let result = queries.empty_beside(dtype, &shape)?;
    if result.size() == 0 {
        return Ok(result);
    }
    let step = (steps.most_scores / (batch * heads).saturating_mul(columns).max(1)).max(1);
    for start in (0..rows).step_by(step) {
        let band = start..rows.min(start + step);
        let scaled = (steps.scaled)(&queries.narrow(3, band.clone())?, scale)?;
        let last_seen = lead.map(|lead| (start + lead) as isize);
        let weights = (steps.weights)((steps.product)(&scaled, &keys)?, last_seen)?;
        by_head(&result)?.narrow(3, band)?.copy_from(&(steps.product)(&weights, &values)?)?;
    }
    Ok(result)
}
