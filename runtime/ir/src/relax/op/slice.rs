//! Which elements `R.strided_slice` picks. Its type rule and its lowering both read this.

use super::layout::{difference, rearranged};
use super::{Argument, Call};
use crate::BinaryOp::{Add, FloorDiv, Max, Min, Mul, Sub};
use crate::PrimExpr::{self, Int};
use crate::relax::{Expr, ExprKind};
use crate::{Type, sizes};
use meshell_api::Result;

/// What is picked along one axis.
pub(crate) struct Slice {
    pub axis: usize,
    /// The first index, unless there is none.
    pub start: PrimExpr,
    pub stride: i64,
    pub count: PrimExpr,
    /// Whether both bounds were written as numbers.
    pub is_constant: bool,
}

/// The items of the tuple `name`, which are written out as sizes.
fn size_list(call: &Call, name: &str) -> Result<Option<Vec<PrimExpr>>> {
    let Argument::Expr(list) = call.get(name) else { return Ok(None) };
    let size = |item: &Expr| match item.kind() {
        ExprKind::Size(size) => Some(size.clone()),
        _ => None,
    };
    match list.kind() {
        ExprKind::Tuple(items) if let Some(sizes) = items.iter().map(size).collect() => {
            Ok(Some(sizes))
        }
        _ => Err(call.error(format!("{name} must be a list of integers or sizes"))),
    }
}

pub(super) fn numbers(call: &Call, name: &str) -> Result<Option<Vec<i64>>> {
    let number = |size| match size {
        Int(number) => Ok(number),
        _ => Err(call.error(format!("meshell does not support symbolic {name}"))),
    };
    size_list(call, name)?.map(|sizes| sizes.into_iter().map(number).collect()).transpose()
}

/// Whether `size` cannot be negative, given that `extents` are not.
fn is_natural(size: &PrimExpr, extents: &[&PrimExpr]) -> bool {
    match size {
        _ if extents.contains(&size) => true,
        PrimExpr::Binary(op, sides, _) => {
            *op != Sub && sides.iter().all(|side| is_natural(side, extents))
        }
        _ => matches!(size, Int(0..)),
    }
}

/// A bound of a slice, counted from the start and held within the axis.
fn clamped(index: &PrimExpr, extent: &PrimExpr, stride: i64, natural: bool) -> Result<PrimExpr> {
    let low = if stride < 0 { -1 } else { 0 };
    let high = PrimExpr::binary(Add, extent.clone(), Int(low))?;
    match index {
        Int(..0) => {
            PrimExpr::binary(Max, PrimExpr::binary(Add, extent.clone(), index.clone())?, Int(low))
        }
        Int(0) if stride > 0 => Ok(Int(0)),
        Int(i64::MAX) => Ok(high),
        _ if natural => PrimExpr::binary(Min, index.clone(), high),
        _ => {
            // A size has no `if`, but this is -1 for a negative index and 0 for any other.
            let sign = PrimExpr::binary(Min, index.clone(), Int(0))?;
            let turn = PrimExpr::binary(Mul, PrimExpr::binary(Max, sign, Int(-1))?, extent.clone());
            let counted = PrimExpr::binary(Sub, index.clone(), turn?)?;
            PrimExpr::binary(Min, PrimExpr::binary(Max, counted, Int(low))?, high)
        }
    }
}

impl Call {
    /// The slices of an `R.strided_slice`, or none if the shape of its tensor is unknown.
    pub(crate) fn slices(&self) -> Result<Vec<Slice>> {
        let axes = numbers(self, "axes")?.unwrap_or_default();
        let begins = size_list(self, "begin")?.unwrap_or_default();
        let ends = size_list(self, "end")?.unwrap_or_default();
        let strides = numbers(self, "strides")?.unwrap_or_else(|| vec![1; axes.len()]);
        if [begins.len(), ends.len(), strides.len()] != [axes.len(); 3] || strides.contains(&0) {
            return Err(self.error("each axis needs a begin, an end and a stride that is not 0"));
        }
        let crate::Shape::Known(extents) = &self.tensor(0)?.shape else { return Ok(vec![]) };
        let axes = self.distinct_axes(&axes, extents.len())?.into_iter().enumerate();
        axes.map(|(at, axis)| {
            self.slice(axis, &extents[axis], [&begins[at], &ends[at]], strides[at])
        })
        .collect()
    }

    fn slice(
        &self,
        axis: usize,
        extent: &PrimExpr,
        bounds: [&PrimExpr; 2],
        stride: i64,
    ) -> Result<Slice> {
        let is_constant = matches!(bounds, [Int(_), Int(_)]);
        // There is no need to assume what can be seen.
        let inbound = *self.get("assume_inbound") == Argument::Bool(true)
            && !(is_constant && matches!(extent, Int(_)));
        let own = self.operand(0).extents();
        let [begin, end] = bounds.map(|index| match index {
            Int(..0) if inbound => PrimExpr::binary(Add, extent.clone(), index.clone()),
            _ if inbound => Ok(index.clone()),
            _ => clamped(index, extent, stride, is_natural(index, &own)),
        });
        let (begin, end) = (begin?, end?);
        let start = match begin {
            Int(_) => begin.clone(),
            // If clamping moved it, nothing is picked.
            _ if stride > 0 && is_natural(bounds[0], &own) => bounds[0].clone(),
            _ => begin.clone(),
        };
        let mut span = if stride > 0 { difference(end, begin) } else { difference(begin, end) }?;
        let is_ordered = match bounds {
            [Int(begin @ 0..), Int(end)] => begin <= end,
            [begin, end] => *begin == Int(0) || end == extent,
        };
        if !(inbound || (is_ordered && stride > 0)) {
            span = PrimExpr::binary(Max, span, Int(0))?;
        }
        let count = match (span, stride.saturating_abs()) {
            (Int(span), step) => Int(span.max(0).unsigned_abs().div_ceil(step as u64) as i64),
            (span, step) => {
                let padded = sizes::simplified(PrimExpr::binary(Add, span, Int(step - 1))?);
                PrimExpr::binary(FloorDiv, padded, Int(step))?
            }
        };
        Ok(Slice { axis, start, stride, count, is_constant })
    }
}

pub(super) fn strided_slice(call: &Call) -> Result<Type> {
    let slices = call.slices()?;
    rearranged(call, 0, &|extents| {
        let mut sliced = extents.to_vec();
        slices.iter().for_each(|slice| sliced[slice.axis] = slice.count.clone());
        Ok(sliced)
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::relax::{Operator, Var};
    use crate::{Shape, TensorType};

    /// The indices of Python's `range(extent)[begin:end:stride]`.
    fn python(extent: i64, bounds: [i64; 2], stride: i64) -> Vec<i64> {
        let low = -i64::from(stride < 0);
        let [begin, end] =
            bounds.map(|at| if at < 0 { at + extent } else { at }.clamp(low, extent + low));
        (0..).map(|step| begin + step * stride).take_while(|at| (end - at) * stride > 0).collect()
    }

    #[test]
    fn slices_pick_what_python_picks_whatever_is_symbolic() {
        let bounds = [-7, -3, -1, 0, 2, 4, 7];
        let pairs = bounds.into_iter().flat_map(|begin| bounds.map(|end| (begin, end)));
        for ((begin, end), stride) in pairs.flat_map(|pair| [-2, -1, 1, 3].map(|by| (pair, by))) {
            for (extent, symbolic) in
                [0, 1, 5].into_iter().flat_map(|n| (0..8).map(move |s| (n, s)))
            {
                let values = [extent, begin, end];
                let size = |at: usize| match symbolic >> at & 1 {
                    0 => Int(values[at]),
                    _ => PrimExpr::var(&at.to_string()),
                };
                let ty = TensorType::new(Shape::Known(vec![size(0)]), None);
                let lists = [Int(0), size(1), size(2), Int(stride)]
                    .map(|item| Expr::tuple(vec![Expr::size(item)]).unwrap());
                let operands = [Var::new("x", Type::Tensor(ty)).into()].into_iter().chain(lists);
                let operator = Operator::named("strided_slice").unwrap();
                let sliced = operator.call(operands.map(Argument::Expr).collect()).unwrap();
                let ExprKind::Call(call) = sliced.kind() else { panic!("it is a call") };
                let Slice { start, count, .. } = call.slices().unwrap().remove(0);
                let value_of = |name: &str| Some(Int(values[name.parse::<usize>().ok()?]));
                let [Some(Int(start)), Some(Int(count @ 0..))] =
                    [&start, &count].map(|size| sizes::substituted(size, &value_of))
                else {
                    panic!("{count} from {start} is no slice at {values:?}");
                };
                let picked: Vec<_> = (0..count).map(|step| start + step * stride).collect();
                assert_eq!(picked, python(extent, [begin, end], stride), "{sliced} at {values:?}");
            }
        }
    }
}
