//! Reductions along axes, with and without NaN, and running totals.

use meshell_tensor::{
    BinaryOp as Binary, UnaryOp as Unary, binary, int_range, resolve_axes, unary, where_,
};

use super::binding::*;
use super::ufunc::deliver;

macro_rules! shared {
    ($table:ident) => {
        $table! {
            "sum" => |_, args| fold(args, Fold::Sum, Nan::Spreads),
            "prod" => |_, args| fold(args, Fold::Prod, Nan::Spreads),
            "max" => |_, args| fold(args, Fold::Max, Nan::Spreads),
            "min" => |_, args| fold(args, Fold::Min, Nan::Spreads),
            "any" => |_, args| fold(args, Fold::Any, Nan::Spreads),
            "all" => |_, args| fold(args, Fold::All, Nan::Spreads),
            "argmax" => |_, args| locate(args, Fold::Max, Nan::Spreads),
            "argmin" => |_, args| locate(args, Fold::Min, Nan::Spreads),
            "mean" => |_, args| moment(args, Moment::Mean, Nan::Spreads),
            "var" => |_, args| moment(args, Moment::Var, Nan::Spreads),
            "std" => |_, args| moment(args, Moment::Std, Nan::Spreads),
            "cumsum" => |_, args| running(args, |a, axis, dtype| match on_gpu::holds(a) {
                true => on_gpu::running_sum(a, axis, dtype),
                false => Ok(a.cumsum(axis, dtype)?),
            }),
            "cumprod" => |_, args| running(args, |a, axis, dtype| Ok(a.cumprod(axis, dtype)?)),
        }
    };
}

pub(super) const METHODS: &[Method] = shared!(methods);
pub(super) static SHARED: &[Native] = shared!(functions);

pub(super) static FUNCTIONS: &[Native] = functions! {
    "amax" => |_, args| fold(args, Fold::Max, Nan::Spreads),
    "amin" => |_, args| fold(args, Fold::Min, Nan::Spreads),
    "nansum" => |_, args| fold(args, Fold::Sum, Nan::Skipped),
    "nanprod" => |_, args| fold(args, Fold::Prod, Nan::Skipped),
    "nanmax" => |_, args| fold(args, Fold::Max, Nan::Skipped),
    "nanmin" => |_, args| fold(args, Fold::Min, Nan::Skipped),
    "nanargmax" => |_, args| locate(args, Fold::Max, Nan::Skipped),
    "nanargmin" => |_, args| locate(args, Fold::Min, Nan::Skipped),
    "nanmean" => |_, args| moment(args, Moment::Mean, Nan::Skipped),
    "nanvar" => |_, args| moment(args, Moment::Var, Nan::Skipped),
    "nanstd" => |_, args| moment(args, Moment::Std, Nan::Skipped),
    "ptp" => |_, args| {
        let (a, over) = plain_arguments(args)?;
        computed(binary(Binary::Subtract, over.fold(Fold::Max, &a)?, over.fold(Fold::Min, &a)?))
    },
    "count_nonzero" => |_, args| {
        let (a, over) = plain_arguments(args)?;
        computed(over.fold(Fold::Sum, &a.to_dtype(DType::Bool)?))
    },
    "average" => average,
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Nan {
    Spreads,
    Skipped,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fold {
    Sum,
    Prod,
    Max,
    Min,
    Any,
    All,
}

impl Fold {
    /// `a` with a value that changes no result in place of the elements that are not `kept`.
    fn keep_only(self, kept: &Tensor, a: &Tensor) -> Fallible<Tensor> {
        let (least, greatest) = match int_range(a.dtype()) {
            Some(range) => (Scalar::Int(*range.start()), Scalar::Int(*range.end())),
            None if a.dtype() == DType::Bool => (false.into(), true.into()),
            None => (f64::NEG_INFINITY.into(), f64::INFINITY.into()),
        };
        let neutral = match self {
            Self::Sum | Self::Any => false.into(),
            Self::Prod | Self::All => true.into(),
            Self::Max => least,
            Self::Min => greatest,
        };
        Ok(where_(&kept.broadcast_to(a.shape())?, &a.into(), &Operand::Weak(neutral))?)
    }
}

/// The axes of a reduction, and what it does with them.
#[derive(Clone)]
pub(super) struct Over {
    pub axes: Option<Vec<isize>>,
    pub keepdims: bool,
    pub dtype: Option<DType>,
}

impl Over {
    pub fn new(axis: Arg, keepdims: Arg) -> Result<Self> {
        Ok(Self { axes: axis.opt_integers()?, keepdims: keepdims.or(false)?, dtype: None })
    }

    pub fn resolve(&self, a: &Tensor) -> Fallible<Vec<usize>> {
        Ok(match &self.axes {
            Some(axes) => resolve_axes(axes, a.ndim())?,
            None => (0..a.ndim()).collect(),
        })
    }

    pub fn fold(&self, fold: Fold, a: &Tensor) -> Fallible<Tensor> {
        if on_gpu::holds(a) {
            return on_gpu::fold(self, fold, a);
        }
        let (axes, keepdims) = (self.axes.as_deref(), self.keepdims);
        Ok(match fold {
            Fold::Sum => a.sum(axes, keepdims, self.dtype),
            Fold::Prod => a.prod(axes, keepdims, self.dtype),
            Fold::Max => a.max(axes, keepdims),
            Fold::Min => a.min(axes, keepdims),
            Fold::Any => a.any(axes, keepdims),
            Fold::All => a.all(axes, keepdims),
        }?)
    }
}

pub(super) fn plain_arguments(args: Args) -> Result<(Tensor, Over)> {
    let [a, axis, keepdims] = args.bind(["a", "axis?", "*keepdims?"])?;
    Ok((a.array()?, Over::new(axis, keepdims)?))
}

pub(super) fn not_nan(a: &Tensor) -> Fallible<Tensor> {
    Ok(binary(Binary::Equal, a, a)?)
}

/// Which elements take part, or `None` for all.
fn taking_part(a: &Tensor, mask: Arg, nan: Nan) -> Fallible<Option<Tensor>> {
    let mask = if matches!(mask.value(), Value::Bool(true)) { None } else { mask.opt_array()? };
    Ok(match (mask, nan) {
        (None, Nan::Spreads) => None,
        (None, Nan::Skipped) => Some(not_nan(a)?),
        (Some(mask), Nan::Spreads) => Some(mask.to_dtype(DType::Bool)?.broadcast_to(a.shape())?),
        (Some(mask), Nan::Skipped) => Some(binary(Binary::LogicalAnd, mask, not_nan(a)?)?),
    })
}

fn fold(args: Args, fold: Fold, nan: Nan) -> Fallible {
    let ([a, axis, out, keepdims, initial, mask], dtype) = if matches!(fold, Fold::Sum | Fold::Prod)
    {
        let [a, axis, dtype, out, keepdims, initial, mask] =
            args.bind(["a", "axis?", "dtype?", "out?", "keepdims?", "initial?", "where?"])?;
        ([a, axis, out, keepdims, initial, mask], dtype.opt_dtype()?)
    } else {
        (args.bind(["a", "axis?", "out?", "keepdims?", "initial?", "where?"])?, None)
    };
    let (a, over) = (a.array()?, Over { dtype, ..Over::new(axis, keepdims)? });
    let (kept, initial) = (taking_part(&a, mask, nan)?, initial.opt_array()?);
    let is_extreme = matches!(fold, Fold::Max | Fold::Min);
    if is_extreme && kept.is_some() && nan == Nan::Spreads && initial.is_none() {
        fail!(value_error, "{}() with 'where' needs 'initial' too", args.function_name());
    }
    let values = kept.as_ref().map_or(Ok(a.clone()), |kept| fold.keep_only(kept, &a))?;
    let result = match (initial, kept) {
        (Some(initial), _) if is_extreme && a.size() == 0 => {
            let result = Tensor::empty(a.dtype(), over.fold(Fold::Any, &a)?.shape())?;
            result.copy_from(&initial).map(|()| result)?
        }
        (Some(initial), _) => {
            let result = over.fold(fold, &values)?;
            let op = match fold {
                Fold::Sum | Fold::Any => Binary::Add,
                Fold::Prod | Fold::All => Binary::Multiply,
                Fold::Max => Binary::Maximum,
                Fold::Min => Binary::Minimum,
            };
            binary(op, &result, initial.to_dtype(result.dtype())?)?
        }
        (None, Some(kept)) if is_extreme && a.dtype().is_float() => {
            let (found, result) = (over.fold(Fold::Any, &kept)?, over.fold(fold, &values)?);
            where_(&found, &result.into(), &f64::NAN.into())?
        }
        (None, _) => over.fold(fold, &values)?,
    };
    deliver(result, out)
}

fn locate(args: Args, fold: Fold, nan: Nan) -> Fallible {
    let [a, axis, out, keepdims] = args.bind(["a", "axis?", "out?", "*keepdims?"])?;
    let (mut a, over) = (a.array()?, Over::new(axis, keepdims)?);
    if nan == Nan::Skipped {
        let kept = not_nan(&a)?;
        if any(&unary(Unary::LogicalNot, &over.fold(Fold::Any, &kept)?)?)? {
            fail!(value_error, "All-NaN slice encountered");
        }
        a = fold.keep_only(&kept, &a)?;
    }
    if on_gpu::holds(&a) {
        return deliver(on_gpu::locate(fold, &a, axis.opt()?, over.keepdims)?, out);
    }
    let find = if fold == Fold::Max { Tensor::argmax } else { Tensor::argmin };
    deliver(find(&a, axis.opt()?, over.keepdims)?, out)
}

#[derive(Clone, Copy, PartialEq)]
enum Moment {
    Mean,
    Var,
    Std,
}

fn moment(args: Args, moment: Moment, nan: Nan) -> Fallible {
    let ([a, axis, dtype, out, keepdims, mask], ddof) = if moment == Moment::Mean {
        (args.bind(["a", "axis?", "dtype?", "out?", "keepdims?", "*where?"])?, 0.0)
    } else {
        let [a, axis, dtype, out, ddof, keepdims, mask] =
            args.bind(["a", "axis?", "dtype?", "out?", "ddof?", "keepdims?", "*where?"])?;
        ([a, axis, dtype, out, keepdims, mask], ddof.or(0.0)?)
    };
    let (a, over, dtype) = (a.array()?, Over::new(axis, keepdims)?, dtype.opt_dtype()?);
    let (axes, keepdims) = (over.axes.as_deref(), over.keepdims);
    let converted = || a.to_dtype(dtype.unwrap_or(a.dtype()));
    let result = match (taking_part(&a, mask, nan)?, moment) {
        (Some(kept), _) => partial_moment(&as_float(&converted()?)?, &kept, &over, moment, ddof)?,
        (None, Moment::Mean) if on_gpu::holds(&a) => on_gpu::mean(&over, &a, dtype)?,
        (None, _) if on_gpu::holds(&a) => {
            on_gpu::spread(&over, &converted()?, ddof, moment == Moment::Std)?
        }
        (None, Moment::Mean) => a.mean(axes, keepdims, dtype)?,
        (None, Moment::Var) => converted()?.var(axes, keepdims, ddof)?,
        (None, Moment::Std) => converted()?.std(axes, keepdims, ddof)?,
    };
    deliver(result, out)
}

/// A moment of the `kept` elements of `a`, which holds floats.
fn partial_moment(
    a: &Tensor,
    kept: &Tensor,
    over: &Over,
    moment: Moment,
    ddof: f64,
) -> Fallible<Tensor> {
    let mean = |over: &Over, values: &Tensor, ddof: f64| -> Fallible<Tensor> {
        let count = binary(Binary::Subtract, over.fold(Fold::Sum, kept)?, ddof)?;
        let count = where_(&binary(Binary::Greater, &count, 0)?, &count.into(), &f64::NAN.into())?;
        let sum = over.fold(Fold::Sum, &Fold::Sum.keep_only(kept, values)?)?;
        Ok(binary(Binary::Divide, sum, count)?.to_dtype(a.dtype())?)
    };
    if moment == Moment::Mean {
        return mean(over, a, 0.0);
    }
    let centre = mean(&Over { keepdims: true, ..over.clone() }, a, 0.0)?;
    let variance = mean(over, &unary(Unary::Square, &binary(Binary::Subtract, a, centre)?)?, ddof)?;
    Ok(if moment == Moment::Std { unary(Unary::Sqrt, &variance)? } else { variance })
}

fn running(
    args: Args,
    total: fn(&Tensor, Option<isize>, Option<DType>) -> Fallible<Tensor>,
) -> Fallible {
    let [a, axis, dtype, out] = args.bind(["a", "axis?", "dtype?", "out?"])?;
    deliver(total(&a.array()?, axis.opt()?, dtype.opt_dtype()?)?, out)
}

fn average(_: &Interp, args: Args) -> Fallible {
    let [a, axis, weights, keepdims] = args.bind(["a", "axis?", "weights?", "*keepdims?"])?;
    let (a, over) = (a.array()?, Over::new(axis, keepdims)?);
    let Some(mut weights) = weights.opt_array()? else {
        return computed(a.mean(over.axes.as_deref(), over.keepdims, None));
    };
    if weights.shape() != a.shape() {
        match over.resolve(&a)?[..] {
            [axis] if weights.shape() == [a.shape()[axis]] => {
                weights = along_axis(&weights, axis, a.ndim())?.broadcast_to(a.shape())?;
            }
            _ => fail!(value_error, "weights must have the shape of the array, or of its axis"),
        }
    }
    let total = over.fold(Fold::Sum, &weights)?;
    if any(&binary(Binary::Equal, &total, 0)?)? {
        fail!(zero_division_error, "Weights sum to zero, can't be normalized");
    }
    let weighted = binary(Binary::Multiply, as_float(&a)?, weights)?;
    computed(binary(Binary::Divide, over.fold(Fold::Sum, &weighted)?, total))
}
