//! Questions about dtypes, and conversions between them.

use meshell_tensor::{can_cast_safely, can_cast_same_kind, int_range, promote_types, result_type};

use super::binding::*;
use super::convert::{as_scalar, to_operand};
use super::dtype::{dtype_value, named_by, to_dtype};
use super::record::Record;
use super::scalar::{FAMILIES, scalar_type};

pub(super) const METHODS: &[Method] = methods! { "astype" => astype, "view" => view };

pub(super) static FUNCTIONS: &[Native] = functions! {
    "astype" => astype,
    "issubdtype" => issubdtype,
    "result_type" => common_dtype,
    "promote_types" => |interp, args| {
        let [a, b] = args.bind(["/type1", "/type2"])?.map(|arg| to_dtype(interp, arg.value()));
        Ok(dtype_value(promote_types(a?, b?)))
    },
    "can_cast" => |interp, args| {
        let [from, to, casting] = args.bind(["from_", "to", "casting?"])?;
        let (from, to) = (dtype_of(interp, from.value())?, to_dtype(interp, to.value())?);
        Ok(can_cast(from, to, casting, "safe")?.into())
    },
    "isscalar" => |_, args| {
        use Value::{BigInt, Bool, Bytes, Float, Int, Str};
        let value = args.bind(["element"])?[0].value();
        let is_plain = matches!(value, Bool(_) | Int(_) | BigInt(_) | Float(_) | Str(_) | Bytes(_));
        Ok((is_plain || as_scalar(value).is_some()).into())
    },
};

pub(super) static FINFO: NativeType =
    NativeType::new("numpy.finfo").constructor(|interp, args| call_function(interp, args, finfo));
pub(super) static IINFO: NativeType =
    NativeType::new("numpy.iinfo").constructor(|interp, args| call_function(interp, args, iinfo));

/// The dtype that a value has or names.
fn dtype_of(interp: &Interp, value: &Value) -> Result<DType> {
    let own = as_tensor(value).map(Tensor::dtype).or(as_scalar(value).map(|(dtype, _)| dtype));
    own.map_or_else(|| to_dtype(interp, value), Ok)
}

fn can_cast(from: DType, to: DType, casting: Arg, default: &'static str) -> Result<bool> {
    const RULES: &[&str] = &["unsafe", "same_kind", "safe", "equiv", "no"];
    Ok(match if casting.some().is_some() { casting.choice(RULES)? } else { default } {
        "unsafe" => true,
        "same_kind" => can_cast_same_kind(from, to),
        "safe" => can_cast_safely(from, to),
        _ => from == to,
    })
}

pub(super) fn check_cast(
    from: DType,
    to: DType,
    casting: Arg,
    default: &'static str,
) -> Fallible<()> {
    if !can_cast(from, to, casting, default)? {
        fail!(type_error, "cannot cast from {from} to {to} by the rule '{}'", casting.or(default)?);
    }
    Ok(())
}

/// A result that is a scalar when the argument was one.
fn like(argument: &Value, result: Tensor) -> Fallible {
    Ok(if as_scalar(argument).is_some() { tensor_or_scalar(result)? } else { tensor_value(result) })
}

fn astype(interp: &Interp, args: Args) -> Fallible {
    let [x, dtype, order, casting, copy] =
        args.bind(["/x", "dtype", "order?", "casting?", "*copy?"])?;
    let (tensor, dtype) = (x.array()?, to_dtype(interp, dtype.value())?);
    let may_stay = order.choice(&["K", "A", "C"])? != "C" || tensor.is_contiguous();
    check_cast(tensor.dtype(), dtype, casting, "unsafe")?;
    if tensor.dtype() == dtype && may_stay && !copy.or(true)? {
        return Ok(x.value().clone());
    }
    like(x.value(), tensor.astype(dtype)?)
}

fn view(_: &Interp, args: Args) -> Fallible {
    let [this, dtype] = args.bind(["/self", "dtype?"])?;
    let tensor = this.array()?;
    like(this.value(), tensor.view_as(dtype.dtype_or(tensor.dtype())?)?)
}

fn issubdtype(interp: &Interp, args: Args) -> Fallible {
    let [narrow, wide] = args.bind(["arg1", "arg2"])?.map(|arg| match arg.value() {
        Value::Type(family) if FAMILIES.contains(family) => Ok(*family),
        other => to_dtype(interp, other).map(scalar_type),
    });
    Ok(narrow?.extends(wide?).into())
}

fn common_dtype(interp: &Interp, args: Args) -> Fallible {
    args.bind_keywords([])?;
    args.split_first("arrays_and_dtypes")?;
    let operand = |value| match named_by(value) {
        Some(dtype) => Ok(Tensor::empty(dtype, &[0])?.into()),
        None => Ok(to_operand(interp, value)?),
    };
    Ok(dtype_value(result_type(
        &args.positional.iter().map(operand).collect::<Fallible<Vec<_>>>()?,
    )))
}

/// The bits in the exponent and in the mantissa of a float dtype.
fn float_bits(dtype: DType) -> (i32, i32) {
    let exponent = match dtype {
        DType::Float8E4M3Fn => 4,
        DType::Float8E5M2 | DType::Float16 => 5,
        DType::BFloat16 | DType::Float32 => 8,
        _ => 11,
    };
    (exponent, 8 * dtype.size() as i32 - 1 - exponent)
}

pub fn largest_float(dtype: DType) -> f64 {
    let (exponent, mantissa) = float_bits(dtype);
    match dtype {
        // It has no infinity, and uses most of the last exponent for numbers.
        DType::Float8E4M3Fn => 448.0,
        _ => (2.0 - 0.5f64.powi(mantissa)) * 2f64.powi((1 << (exponent - 1)) - 1),
    }
}

fn finfo(interp: &Interp, args: Args) -> Fallible {
    let dtype = dtype_of(interp, args.bind(["dtype"])?[0].value())?;
    if !dtype.is_float() {
        fail!(value_error, "{dtype} is not a float dtype; np.iinfo describes integers");
    }
    let (exponent, mantissa) = float_bits(dtype);
    let (eps, tiny) = (0.5f64.powi(mantissa), 0.5f64.powi((1 << (exponent - 1)) - 2));
    let precision = -eps.log10() as i32;
    let typed = |number: f64| computed(Tensor::scalar(dtype, number));
    let fields = vec![
        ("resolution", typed(1.0 / 10f64.powi(precision))?),
        ("min", typed(-largest_float(dtype))?),
        ("max", typed(largest_float(dtype))?),
        ("dtype", dtype_value(dtype)),
        ("eps", typed(eps)?),
        ("tiny", typed(tiny)?),
        ("smallest_normal", typed(tiny)?),
        ("smallest_subnormal", typed(tiny * eps)?),
        ("bits", (8 * dtype.size()).into()),
        ("precision", precision.into()),
        ("nmant", mantissa.into()),
        ("nexp", exponent.into()),
    ];
    Ok(Value::object(Record { native: &FINFO, fields, shown: 4 }))
}

fn iinfo(interp: &Interp, args: Args) -> Fallible {
    let dtype = dtype_of(interp, args.bind(["int_type"])?[0].value())?;
    let Some(range) = int_range(dtype) else {
        fail!(value_error, "{dtype} is not an integer dtype")
    };
    let fields = vec![
        ("min", (*range.start()).into()),
        ("max", (*range.end()).into()),
        ("dtype", dtype_value(dtype)),
        ("bits", (8 * dtype.size()).into()),
    ];
    Ok(Value::object(Record { native: &IINFO, fields, shown: 3 }))
}
