//! Products of arrays, and norms.

use meshell_tensor::{
    BinaryOp as Binary, UnaryOp as Unary, binary, dot, einsum, matmul, tensordot, unary,
};

use super::binding::*;
use super::creation::at_least;
use super::reductions::{Fold, Over};
use super::ufunc::{all_pairs, deliver};

pub(super) const METHODS: &[Method] = methods! { "dot" => dot_method };

pub(super) static FUNCTIONS: &[Native] = functions! {
    "matmul" => |_, args| product(args, matmul),
    "dot" => |_, args| product(args, dot),
    "vdot" => |_, args| product(args, |a, b| dot(&a.ravel()?, &b.ravel()?)),
    "inner" => |_, args| {
        product(args, |a, b| match a.ndim().min(b.ndim()) {
            0 => dot(a, b),
            _ => tensordot(a, b, &[-1], &[-1]),
        })
    },
    "outer" => {
        |_, args| product(args, |a, b| all_pairs(Binary::Multiply, &a.ravel()?, &b.ravel()?))
    },
    "kron" => kron,
    "tensordot" => contract,
    "einsum" => |interp, args| {
        let [out, _] = args.bind_keywords(["out?", "optimize?"])?;
        let (subscripts, rest) = args.split_first("subscripts")?;
        deliver(
            einsum(args.arg("subscripts", subscripts).get()?, &positional_arrays(interp, rest)?)?,
            out,
        )
    },
};

pub(super) static LINALG: &[Native] = functions! { "norm" => norm };

fn product(args: Args, multiply: fn(&Tensor, &Tensor) -> meshell_api::Result<Tensor>) -> Fallible {
    let [a, b, out] = args.bind(["a", "b", "out?"])?;
    deliver(multiply(&a.array()?, &b.array()?)?, out)
}

fn dot_method(_: &Interp, args: Args) -> Fallible {
    let [a, b, out] = args.bind(["a", "b", "out?"])?;
    let (a, b) = (a.array()?, b.array()?);
    let on_host = !on_gpu::holds(&a) && !on_gpu::holds(&b);
    deliver(if on_host { dot(&a, &b)? } else { on_gpu::dot(&a, &b)? }, out)
}

fn kron(_: &Interp, args: Args) -> Fallible {
    let [a, b] = args.bind(["a", "b"])?.map(|arg| arg.array());
    let (a, b) = (a?, b?);
    let ndim = a.ndim().max(b.ndim());
    let (a, b) = (at_least(a, ndim)?, at_least(b, ndim)?);
    let interleaved: Vec<isize> =
        (0..ndim).flat_map(|axis| [axis, ndim + axis]).map(|axis| axis as isize).collect();
    let pairs = all_pairs(Binary::Multiply, &a, &b)?.transpose(&interleaved)?;
    computed(
        pairs.reshape(&a.shape().iter().zip(b.shape()).map(|(a, b)| a * b).collect::<Vec<_>>()),
    )
}

fn contract(_: &Interp, args: Args) -> Fallible {
    let [a, b, axes] = args.bind(["a", "b", "axes?"])?;
    let (a_axes, b_axes) = match axes.value().sequence_items().as_deref() {
        Some([left, right]) => {
            (args.arg("axes", left).integers()?, args.arg("axes", right).integers()?)
        }
        _ => {
            let count = isize::from(axes.or::<u8>(2)?);
            ((-count..0).collect(), (0..count).collect())
        }
    };
    array(tensordot(&a.array()?, &b.array()?, &a_axes, &b_axes))
}

fn norm(_: &Interp, args: Args) -> Fallible {
    let [x, order, axis, keepdims] = args.bind(["x", "ord?", "axis?", "keepdims?"])?;
    let (sizes, over) =
        (unary(Unary::Absolute, &as_float(&x.array()?)?)?, Over::new(axis, keepdims)?);
    let is_frobenius = order.value().as_str() == Some("fro");
    let power = if is_frobenius { None } else { order.opt::<f64>()? };
    let extreme = |power: f64| if power > 0.0 { Fold::Max } else { Fold::Min };
    match (&over.resolve(&sizes)?[..], power) {
        ([_], None) if is_frobenius => fail!(value_error, "a vector has no 'fro' norm"),
        (_, None) | ([_], Some(2.0)) => {
            computed(unary(Unary::Sqrt, &over.fold(Fold::Sum, &unary(Unary::Square, &sizes)?)?))
        }
        ([_], Some(0.0)) => computed(over.fold(Fold::Sum, &unary(Unary::Sign, &sizes)?)),
        ([_], Some(power)) if power.is_infinite() => computed(over.fold(extreme(power), &sizes)),
        ([_], Some(power)) => {
            let sum = over.fold(Fold::Sum, &binary(Binary::Power, sizes, power)?)?;
            computed(binary(Binary::Power, sum, power.recip()))
        }
        (&[rows, columns], Some(power)) if power.abs() == 1.0 || power.is_infinite() => {
            let summed = if power.is_infinite() { columns } else { rows };
            computed(over.fold(extreme(power), &sizes.sum(Some(&[summed as isize]), true, None)?))
        }
        (axes, Some(power)) => {
            fail!(unsupported, "the norm of order {power} over {} axes", axes.len())
        }
    }
}
