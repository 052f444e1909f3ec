//! The sizes that an operator's type rule takes on trust while they are symbolic.

use crate::relax::{Argument, Call};
use crate::tir::agreements::{Agreement, Count};
use crate::{PrimExpr, Shape, Type, sizes};
use meshell_api::Result;

/// What must hold when the kernel of `call` runs. Its buffers are the operands, then `result`.
pub(super) fn unproven(call: &Call, result: &Type) -> Result<Vec<Agreement>> {
    let types = call.operands().map(|operand| operand.ty()).chain([result]);
    let shapes: Vec<&[PrimExpr]> = (types.filter(|ty| ty.tensor().is_some()))
        .filter_map(|ty| match ty.shape()? {
            Shape::Known(extents) => Some(&extents[..]),
            _ => None,
        })
        .collect();
    let count = |(buffer, axes): &Count| {
        let extents: Vec<_> = axes.iter().map(|&axis| shapes[*buffer][axis].clone()).collect();
        sizes::product(&extents).ok()
    };
    let mut agreements = needed(call, &shapes)?;
    agreements.retain(|(sides, broadcasts)| match sides.each_ref().map(count) {
        [Some(PrimExpr::Int(1)), _] if *broadcasts => false,
        [Some(left), Some(right)] => sizes::equal(&left, &right) != Some(true),
        _ => true,
    });
    Ok(agreements)
}

fn needed(call: &Call, shapes: &[&[PrimExpr]]) -> Result<Vec<Agreement>> {
    let rank = |buffer: usize| shapes[buffer].len();
    let whole = |buffer| (buffer, (0..rank(buffer)).collect());
    let pair = |sides: [(usize, usize); 2]| sides.map(|(buffer, axis)| (buffer, vec![axis]));
    let equal = |left, right| (pair([left, right]), false);
    let weighs = |weight| -> Result<Vec<Agreement>> {
        let axes = call.axes(rank(0))?.unwrap_or_default().into_iter().zip(0..rank(weight));
        Ok(axes.map(|(axis, own)| equal((0, axis), (weight, own))).collect())
    };
    Ok(match (call.operator().name, shapes.len()) {
        ("reshape" | "squeeze", 2) => vec![([whole(0), whole(1)], false)],
        ("broadcast_to", 2) => {
            let axes = (0..rank(0)).rev().zip((0..rank(1)).rev());
            axes.map(|(from, to)| (pair([(0, from), (1, to)]), true)).collect()
        }
        ("matmul", 3) => vec![equal((0, rank(0) - 1), (1, rank(1).saturating_sub(2)))],
        ("nn.rms_norm", 3) => weighs(1)?,
        ("nn.layer_norm", 4) => {
            let used = [(1, "scale"), (2, "center")].into_iter();
            let used = used.filter(|(_, flag)| *call.get(flag) == Argument::Bool(true));
            used.map(|(weight, _)| weighs(weight)).collect::<Result<Vec<_>>>()?.concat()
        }
        ("nn.attention", 4) => {
            let queries = [0, 3].map(|axis| equal((0, axis), (1, axis)));
            let values = [0, 1, 2].map(|axis| equal((1, axis), (2, axis)));
            queries.into_iter().chain(values).collect()
        }
        _ => vec![],
    })
}
