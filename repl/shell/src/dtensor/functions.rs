//! Which of NumPy's functions and array methods DTensors have. The rest refuse them, because
//! gathering a tensor unasked would hide what a sharding costs.

use super::arithmetic::{self, clip, dot, round};
use super::arranging::*;
use super::handle::has_dtensor;
use super::reductions::{count_nonzero, cumprod, cumsum, extreme, position, ptp, spread, total};
use super::terms::{apart, shape_of, tensor_arg, term_arg};
use super::{index, object, ordering, products, shifting};
use meshell_exec::eager::Routine;
use meshell_lang::prelude::*;

/// These are asked for the whole tensor, to keep it, judge it or write it out.
const GATHERING: [&str; 12] = [
    "allclose",
    "array",
    "array_equal",
    "array_repr",
    "array_str",
    "asanyarray",
    "asarray",
    "ascontiguousarray",
    "isclose",
    "save",
    "savez",
    "savez_compressed",
];

macro_rules! shared {
    ($($name:literal => $body:expr),* $(,)?) => {
        const SHARED: &[Native] = &[$(Native::new($name, $body)),*];
        pub(super) const METHODS: &[Method] = &[
            $(Method::new($name, |interp, this, args| as_method(interp, this, args, $body)),)*
            Method::new("flatten", |interp, this, args| as_method(interp, this, args, flatten)),
            Method::new("reshape", |interp, this, args| spreading(interp, this, args, reshape)),
            Method::new("transpose", |interp, this, args| spreading(interp, this, args, transpose)),
        ];
    };
}

shared! {
    "all" => |interp, args| extreme(interp, "min", true, args),
    "any" => |interp, args| extreme(interp, "max", true, args),
    "argmax" => |interp, args| position(interp, "argmax", args),
    "argmin" => |interp, args| position(interp, "argmin", args),
    "argsort" => |interp, args| ordering::sort(interp, Routine::Argsort, args),
    "astype" => astype,
    "clip" => clip,
    "copy" => |interp, args| {
        let x = tensor_arg(interp, args.bind(["a"])?[0])?;
        apart(interp, x.clone(), &x)
    },
    "cumprod" => cumprod,
    "cumsum" => cumsum,
    "dot" => dot,
    "max" => |interp, args| extreme(interp, "max", false, args),
    "mean" => |interp, args| total(interp, "mean", args),
    "min" => |interp, args| extreme(interp, "min", false, args),
    "prod" => |interp, args| total(interp, "prod", args),
    "ravel" => ravel,
    "repeat" => repeat,
    "round" => round,
    "squeeze" => squeeze,
    "std" => |interp, args| spread(interp, "std", args),
    "sum" => |interp, args| total(interp, "sum", args),
    "swapaxes" => swapaxes,
    "take" => index::take,
    "var" => |interp, args| spread(interp, "variance", args),
}

const FUNCTIONS: &[Native] = &[
    Native::new("amax", |interp, args| extreme(interp, "max", false, args)),
    Native::new("amin", |interp, args| extreme(interp, "min", false, args)),
    Native::new("around", round),
    Native::new("array_split", |interp, args| split(interp, false, args)),
    Native::new("broadcast_to", broadcast_to),
    Native::new("concat", |interp, args| join(interp, "concat", args)),
    Native::new("concatenate", |interp, args| join(interp, "concat", args)),
    Native::new("count_nonzero", count_nonzero),
    Native::new("diff", shifting::diff),
    Native::new("divmod", |interp, args| {
        let [a, b] = args.bind(["/x1", "/x2"])?;
        let result = arithmetic::operator(interp, BinaryOp::DivMod, a.value(), b.value())?;
        result.ok_or_else(|| type_error("divmod() takes DTensors, arrays and numbers"))
    }),
    Native::new("einsum", products::einsum),
    Native::new("empty_like", |interp, args| filled(interp, "zeros_like", args)),
    Native::new("expand_dims", expand_dims),
    Native::new("flip", flip),
    Native::new("full_like", full_like),
    Native::new("hstack", |interp, args| stacked(interp, true, args)),
    Native::new("matmul", |interp, args| {
        let [a, b] = args.bind(["/x1", "/x2"])?;
        arithmetic::matmul(interp, [term_arg(interp, a)?, term_arg(interp, b)?])
    }),
    Native::new("moveaxis", moveaxis),
    Native::new("nan_to_num", arithmetic::nan_to_num),
    Native::new("ndim", |interp, args| {
        Ok(shape_of(&term_arg(interp, args.bind(["a"])?[0])?).len().into())
    }),
    Native::new("norm", products::norm),
    Native::new("ones_like", |interp, args| filled(interp, "ones_like", args)),
    Native::new("outer", products::outer),
    Native::new("pad", shifting::pad),
    Native::new("permute_dims", transpose),
    Native::new("ptp", ptp),
    Native::new("reshape", reshape),
    Native::new("roll", shifting::roll),
    Native::new("shape", |interp, args| object::shape(interp, args.bind(["a"])?[0].value())),
    Native::new("size", |interp, args| object::size(interp, args.bind(["a"])?[0].value())),
    Native::new("sort", |interp, args| ordering::sort(interp, Routine::Sort, args)),
    Native::new("split", |interp, args| split(interp, true, args)),
    Native::new("stack", |interp, args| join(interp, "stack", args)),
    Native::new("take_along_axis", ordering::take_along_axis),
    Native::new("tile", tile),
    Native::new("transpose", transpose),
    Native::new("tril", |interp, args| triangle(interp, "tril", args)),
    Native::new("triu", |interp, args| triangle(interp, "triu", args)),
    Native::new("vstack", |interp, args| stacked(interp, false, args)),
    Native::new("where", |interp, args| {
        let [condition, a, b] =
            args.bind(["/condition", "/x", "/y"])?.map(|it| term_arg(interp, it));
        arithmetic::select(interp, [condition?, a?, b?])
    }),
    Native::new("zeros_like", |interp, args| filled(interp, "zeros_like", args)),
];

type Body = fn(&Interp, Args) -> Result<Value>;

fn as_method(interp: &Interp, this: &Value, args: Args, body: Body) -> Result<Value> {
    let positional = [std::slice::from_ref(this), args.positional].concat();
    body(interp, args.with_positional(&positional))
}

/// For `x.f(2, 3)`, which is `np.f(x, (2, 3))`.
fn spreading(interp: &Interp, this: &Value, args: Args, body: Body) -> Result<Value> {
    match args.positional {
        [] | [_] => as_method(interp, this, args, body),
        several => body(interp, args.with_positional(&[this.clone(), Value::tuple(several)])),
    }
}

fn refusal(name: &str) -> Exception {
    unsupported(format!(
        "np.{name} on a DTensor; `%help DTensor` lists what runs on one, \
         and .numpy() gathers the whole tensor"
    ))
}

/// The result of the NumPy function that is being called, if it has a DTensor to compute on.
pub fn numpy_function(interp: &Interp, args: Args) -> Result<Option<Value>> {
    let name = args.function_name().rsplit('.').next().unwrap_or_default();
    let mut values = args.positional.iter().chain(args.keywords().map(|(_, value)| value));
    if GATHERING.contains(&name) || name.starts_with("assert_") || !values.any(has_dtensor) {
        return Ok(None);
    }
    match SHARED.iter().chain(FUNCTIONS).find(|function| function.name == name) {
        Some(function) => (function.call)(interp, args).map(Some),
        None => arithmetic::ufunc(interp, name, args)?.ok_or_else(|| refusal(name)).map(Some),
    }
}
