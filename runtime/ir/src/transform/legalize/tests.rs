//! The pass is compared with TVM in `tests/conformance`. These cover where it must differ.

use super::operator_kernel;
use crate::relax::{Argument, Expr, Kind, Operator, Var};
use crate::{PrimExpr, Shape, TensorType, Type};
use meshell_api::DType;

fn tensor(name: &str, extents: &[&str], dtype: DType) -> Argument {
    let extent = |text: &&str| text.parse().map_or_else(|_| PrimExpr::var(text), PrimExpr::Int);
    let shape = Shape::Known(extents.iter().map(extent).collect());
    Argument::Expr(Var::new(name, Type::Tensor(TensorType::new(shape, Some(dtype)))).into())
}

#[track_caller]
fn check(operator: &str, arguments: Vec<Argument>, lines: &[&str]) {
    let call: Expr = Operator::named(operator).unwrap().call(arguments).unwrap();
    let text = operator_kernel(&call).unwrap().unwrap().function.to_string();
    for line in lines {
        assert!(text.lines().any(|found| found.trim() == *line), "no {line} in\n{text}");
    }
}

#[test]
fn narrow_floats_accumulate_in_float32() {
    check(
        "sum",
        vec![tensor("x", &["n"], DType::BFloat16)],
        &[
            r#"x_red[()] = x_red[()] + T.Cast("float32", x[v_k0])"#,
            r#"T_cast[()] = T.Cast("bfloat16", x_red[()])"#,
        ],
    );
}

#[test]
fn a_maximum_can_be_minus_infinity() {
    let x = tensor("x", &["n"], DType::Float32);
    check("max", vec![x.clone()], &[r#"x_red[()] = T.float32("-inf")"#]);
    let first_largest = "position[()] = T.min(position[()], T.Select(x[v_k0] == x_red[()] or \
                         T.isnan(x[v_k0]), v_k0, T.int64(9223372036854775807)))";
    check("argmax", vec![x], &[first_largest]);
}

#[test]
fn a_cumulative_sum_is_one_scan() {
    check(
        "cumsum",
        vec![tensor("x", &["n", "m"], DType::Int32), Argument::Int(1)],
        &[
            "v_ax1 = T.axis.scan(m, ax1)",
            "cumsum[v_ax0, v_ax1] = T.if_then_else(v_ax1 == T.int64(0), x[v_ax0, v_ax1], \
             cumsum[v_ax0, v_ax1 - T.int64(1)] + x[v_ax0, v_ax1])",
        ],
    );
}

#[test]
fn the_mean_of_nothing_is_not_a_number() {
    let x = tensor("x", &["0"], DType::Float32);
    check("mean", vec![x], &[r#"T_divide[()] = x_red[()] * T.float32("inf")"#]);
}

#[test]
fn limits_outside_an_integer_type_do_not_wrap() {
    let limit = |value| Argument::Expr(Expr::size(PrimExpr::Int(value)));
    check(
        "clip",
        vec![tensor("x", &[], DType::UInt8), limit(-1), limit(300)],
        &["compute[()] = T.max(T.min(x[()], T.uint8(255)), T.uint8(0))"],
    );
}

#[test]
fn well_typed_calls_lower_for_every_dtype_and_shape() {
    let mut lowered = 0;
    for operator in Operator::all().iter().filter(|operator| operator.lowering.is_some()) {
        let required = operator.params.iter().filter(|param| param.default.is_none());
        let is_bitwise = operator.name.contains("bitwise") || operator.name.ends_with("_shift");
        let takes_tensors = |param: &crate::relax::Param| {
            param.kind == Kind::Operand && ["x", "x1", "x2", "data"].contains(&param.name)
        };
        if !required.clone().all(takes_tensors) || operator.name.starts_with("ccl.") {
            continue;
        }
        for dtype in DType::ALL.into_iter().filter(|dtype| !(is_bitwise && dtype.is_float())) {
            for shape in [&[][..], &["0", "0"], &["n", "n"]] {
                let arguments = required.clone().map(|param| tensor(param.name, shape, dtype));
                let Ok(call) = operator.call(arguments.collect()) else { continue };
                if !super::is_known(call.ty()) {
                    continue;
                }
                let kernel = operator_kernel(&call);
                assert!(matches!(kernel, Ok(Some(_))), "{call} of {dtype} {shape:?}: {kernel:?}");
                lowered += 1;
            }
        }
    }
    assert!(lowered > 2000, "only {lowered} calls were well typed");
}
