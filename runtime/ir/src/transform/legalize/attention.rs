//! The lowering of `R.nn.attention`.
//!
//! Its stages are not TVM's, whose mask lets a hidden zero stand for a row's greatest score.

use super::scalar::math;
use super::{Kernel, Lowered, at, index, space};
use crate::relax::{Argument, Call};
use crate::tir::Expr;
use crate::tir::Op::{Add, Div, FloorDiv, Le, Max, Mul, Sub};
use meshell_api::Result;

pub(crate) fn attention(call: &Call, mut kernel: Kernel) -> Result<Lowered> {
    let [query, key, value] = kernel.inputs(call)?;
    let (shape, dtype) = kernel.result()?;
    let wide = dtype.widened();
    let [rows, heads, depth] = [1, 2, 3].map(|axis| query.shape()[axis].clone());
    let [columns, key_heads] = [1, 2].map(|axis| key.shape()[axis].clone());
    let scale = match call.get("scale") {
        Argument::Float(scale) => Expr::float(*scale, wide)?,
        _ => math("rsqrt", [depth.clone().cast(wide)?])?,
    };
    let lead = match call.get("causal_mask") {
        Argument::Str(mask) if mask == "TopLeft" => Some(index(0)),
        Argument::Str(_) => Some(Expr::binary(Sub, columns.clone(), rows)?.simplified()?.abs()?),
        _ => None,
    };
    // A place is a batch, a row and a head, and then a column or a feature.
    let masked = |place: &[Expr], seen: Expr, hidden: Expr| match &lead {
        Some(lead) => {
            let last = Expr::binary(Add, place[1].clone(), lead.clone())?;
            Expr::select(Expr::binary(Le, place[3].clone(), last)?, seen, hidden)
        }
        None => Ok(seen),
    };
    let group = Expr::binary(FloorDiv, heads, key_heads)?;
    let shared = |place: &[Expr], column: &Expr, feature: &Expr| -> Result<_> {
        let head = Expr::binary(FloorDiv, place[2].clone(), group.clone())?.simplified()?;
        Ok([place[0].clone(), column.clone(), head, feature.clone()])
    };
    let all = space("ax", &[&shape[..3], std::slice::from_ref(&columns)].concat());
    let (each_row, along_row) = (all[..3].to_vec(), space("k", &[columns]));

    let products = kernel.reduce("products", Add, [&all, &space("k", &[depth])], |place, k| {
        let asked = at(&query, &[&place[..3], k].concat())?.cast(wide)?;
        Expr::binary(Mul, asked, at(&key, &shared(place, &place[3], &k[0])?)?.cast(wide)?)
    })?;
    let score = |place: &[Expr]| Expr::binary(Mul, at(&products, place)?, scale.clone());
    let greatest = kernel.reduce("greatest", Max, [&each_row, &along_row], |row, k| {
        let (place, [least, _]) = ([row, k].concat(), Expr::limits(wide));
        masked(&place, score(&place)?, least)
    })?;
    let weights = kernel.compute("weights", &all, |place| {
        let shifted = Expr::binary(Sub, score(place)?, at(&greatest, &place[..3])?)?;
        masked(place, math("exp", [shifted])?, Expr::int(0, wide)?)
    })?;
    let total = kernel
        .reduce("total", Add, [&each_row, &along_row], |row, k| at(&weights, &[row, k].concat()))?;
    let each_output = space("ax", &shape);
    let mixed = kernel.reduce("mixed", Add, [&each_output, &along_row], |place, k| {
        let offered = at(&value, &shared(place, &k[0], &place[3])?)?.cast(wide)?;
        Expr::binary(Mul, at(&weights, &[&place[..3], k].concat())?, offered)
    })?;
    let output = kernel.compute("attention", &each_output, |place| {
        Expr::binary(Div, at(&mixed, place)?, at(&total, &place[..3])?)?.cast(dtype)
    })?;
    kernel.finish("attention", &[output])
}
