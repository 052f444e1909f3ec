//! Operators that pick or reorder elements.

use super::Inputs;
use meshell_api::{DType, Error, ErrorKind, Result};
use meshell_ir::PrimExpr;
use meshell_ir::relax::ExprKind;
use meshell_session::Local;
use meshell_tensor::BinaryOp::{Maximum, Minimum, NotEqual, Remainder};
use meshell_tensor::{Index, Operand, Slice, Tensor, binary, resolve_axis, where_};

pub(super) fn permute_dims(call: &Inputs) -> Result<Tensor> {
    let x = call.tensor(0)?;
    call.ints("axes").map_or_else(|| Ok(x.t()), |axes| x.transpose(&axes))
}

pub(super) fn repeat(call: &Inputs) -> Result<Tensor> {
    call.tensor(0)?.repeat(&[call.int("repeats").unwrap_or(1) as usize], call.int("axis"))
}

pub(super) fn tile(call: &Inputs) -> Result<Tensor> {
    let repeats = call.ints("repeats").unwrap_or_default();
    call.tensor(0)?.tile(&repeats.into_iter().map(|count| count as usize).collect::<Vec<_>>())
}

pub(super) fn split(call: &Inputs) -> Result<Vec<Tensor>> {
    let x = call.tensor(0)?;
    let axis = resolve_axis(call.int("axis").unwrap_or(0), x.ndim())?;
    let (cuts, mut end) = (call.ints("indices_or_sections"), 0);
    let parts = call.result.tensors().into_iter().enumerate().map(|(place, part)| {
        let start = match &cuts {
            Some(cuts) if place > 0 => (cuts[place - 1].max(0) as usize).min(x.shape()[axis]),
            _ => end,
        };
        end = start + call.shape_of(part)?[axis];
        x.narrow(axis, start..end)
    });
    parts.collect()
}

pub(super) fn strided_slice(call: &Inputs) -> Result<Tensor> {
    let x = call.tensor(0)?;
    let [axes, begins, ends, strides] = [1, 2, 3, 4].map(|place| call.integers(place));
    let mut slices = vec![Index::Slice(Slice::default()); x.ndim()];
    for (place, &axis) in axes.iter().enumerate() {
        let (axis, step) = (resolve_axis(axis, x.ndim())?, strides.get(place).copied());
        let (begin, end, extent) = (begins[place], ends[place], x.shape()[axis] as isize);
        let inside = if step.unwrap_or(1) < 0 { -extent - 1..extent } else { -extent..extent + 1 };
        if trusts_bounds(call, axis, place) && !(inside.contains(&begin) && inside.contains(&end)) {
            let problem = format!("{begin}:{end} is outside axis {axis}, of extent {extent}");
            return Err(call.error(format!("{problem}, although assume_inbound is set")));
        }
        slices[axis] = Index::Slice(Slice { start: Some(begin), stop: Some(end), step });
    }
    x.index(&slices)
}

/// Whether the call's static type took it on trust that slice `place` lies within `axis`.
fn trusts_bounds(call: &Inputs, axis: usize, place: usize) -> bool {
    call.flag("assume_inbound") && {
        let operands: Vec<_> = call.call.operands().collect();
        let is_number = |list: usize| {
            let bound = operands[list].kind().operands().get(place).map(|bound| bound.kind());
            matches!(bound, Some(ExprKind::Size(PrimExpr::Int(_))))
        };
        let extent = operands[0].ty().extents().get(axis).copied();
        !(is_number(2) && is_number(3) && matches!(extent, Some(PrimExpr::Int(_))))
    }
}

pub(super) fn take(call: &Inputs) -> Result<Tensor> {
    let (x, mode, shape) = (call.tensor(0)?, call.text("mode").unwrap_or("fast"), call.shape()?);
    if !["fast", "clip", "wrap", "nan"].contains(&mode) {
        return Err(call.error("mode is \"fast\", \"clip\", \"wrap\" or \"nan\""));
    }
    if mode == "nan" && !x.dtype().is_float() {
        return Err(call.error("mode=\"nan\" needs a tensor of floats"));
    }
    let axis = resolve_axis(call.int("axis").unwrap_or(0), x.ndim())?;
    let extent = x.shape()[axis] as i64;
    if shape.contains(&0) || (extent == 0 && mode == "nan") {
        return Tensor::full(x.dtype(), &shape, if mode == "nan" { f64::NAN } else { 0.0 });
    }
    if extent == 0 {
        return Err(call.error("nothing can be taken from an empty axis"));
    }
    let given = match &call.values[1] {
        Local::Tensor(given) if given.dtype() == DType::UInt64 => given.clone(),
        Local::Tensor(given) => given.to_dtype(DType::Int64)?,
        _ => Tensor::scalar(DType::Int64, call.integer(1)?)?,
    };
    let places = match mode {
        "wrap" => binary(Remainder, &given, extent)?,
        _ => binary(Minimum, binary(Maximum, &given, 0)?, extent - 1)?,
    };
    let outside = || binary(NotEqual, &places, &given);
    if mode == "fast" && outside()?.any(None, false)?.item()?.is_true() {
        let first = given.take(&outside()?.argmax(None, false)?, None)?.item()?;
        let message = format!(
            "R.take: the index {} is outside axis {axis}, which has 0 to {}; \
             mode=\"clip\" or \"wrap\" would bring it inside",
            first.to_int().unwrap_or_default(),
            extent - 1
        );
        return Err(Error::new(ErrorKind::Index, message));
    }
    let taken = x.take(&places, Some(axis as isize))?;
    if mode != "nan" {
        return Ok(taken);
    }
    let flags = outside()?.reshape(&[places.shape(), &vec![1; x.ndim() - axis - 1]].concat())?;
    where_(&flags, &Operand::Weak(f64::NAN.into()), &taken.into())
}
