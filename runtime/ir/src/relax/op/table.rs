//! The table of operators. Names, parameters and defaults are those of TVM 0.26.

use super::Argument::{self, Bool, Float, Int, Ints, Str};
use super::{AxisRule, Call, Flow, Kind, Operator, Param, assemble, axes, layout, rules};
use crate::relax::Expr;
use crate::tir::Op;
use crate::transform::legalize::elementwise::{
    binary, bitwise, combining, intrinsic, named_unary, unary,
};
use crate::transform::legalize::{
    Lowering, attention, ccl, create, elementwise, matmul, parts, rearrange,
};
use crate::transform::legalize::{nn, reduction, scalar};
use crate::{PrimExpr, Type};
use meshell_api::Result;

pub(super) static OPERATORS: &[Operator] = &[
    operator("abs", UNARY, rules::like)
        .along(axes::broadcast)
        .lowered(|call, kernel| unary(call, kernel, scalar::abs)),
    operator("ceil", UNARY, rules::like).along(axes::broadcast).lowered(intrinsic),
    operator("floor", UNARY, rules::like).along(axes::broadcast).lowered(intrinsic),
    operator("negative", UNARY, rules::like)
        .along(axes::additive)
        .lowered(|call, kernel| unary(call, kernel, scalar::negative)),
    operator("round", UNARY, rules::like)
        .along(axes::broadcast)
        .lowered(|call, kernel| unary(call, kernel, scalar::round)),
    operator("sign", UNARY, rules::like)
        .along(axes::broadcast)
        .lowered(|call, kernel| named_unary(call, kernel, scalar::sign)),
    operator("square", UNARY, rules::like).along(axes::broadcast).lowered(elementwise::square),
    operator("logical_not", UNARY, rules::like)
        .along(axes::broadcast)
        .lowered(|call, kernel| named_unary(call, kernel, scalar::logical_not)),
    operator("bitwise_not", UNARY, rules::like)
        .along(axes::broadcast)
        .lowered(|call, kernel| named_unary(call, kernel, scalar::bitwise_not)),
    operator("cos", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("erf", UNARY, rules::like_float).along(axes::broadcast).lowered(nn::erf),
    operator("exp", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("log", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("rsqrt", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("sigmoid", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("sin", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("sqrt", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("tan", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("tanh", UNARY, rules::like_float).along(axes::broadcast).lowered(intrinsic),
    operator("isfinite", UNARY, rules::predicate)
        .along(axes::broadcast)
        .lowered(|call, kernel| unary(call, kernel, scalar::isfinite)),
    operator("isinf", UNARY, rules::predicate)
        .along(axes::broadcast)
        .lowered(|call, kernel| unary(call, kernel, scalar::isinf)),
    operator("isnan", UNARY, rules::predicate)
        .along(axes::broadcast)
        .lowered(|call, kernel| unary(call, kernel, scalar::isnan)),
    operator("nn.relu", &[DATA], rules::like).along(axes::broadcast).lowered(nn::relu),
    operator("nn.gelu", &[DATA], rules::like_float).along(axes::broadcast).lowered(nn::gelu),
    operator("nn.gelu_tanh", &[DATA], rules::like_float)
        .along(axes::broadcast)
        .lowered(nn::gelu_tanh),
    operator("nn.silu", &[DATA], rules::like_float).along(axes::broadcast).lowered(nn::silu),
    operator(
        "nn.leakyrelu",
        &[DATA, attr("alpha", Kind::Float).or(|| Float(0.01))],
        rules::like_float,
    )
    .along(axes::broadcast)
    .lowered(nn::leaky_relu),
    operator("clip", &[X, operand("min"), operand("max")], rules::clip)
        .along(axes::broadcast)
        .lowered(elementwise::clip),
    operator("astype", &[X, DTYPE], rules::like)
        .along(axes::broadcast)
        .lowered(elementwise::astype),
    operator("add", BINARY, rules::arithmetic)
        .along(axes::additive)
        .lowered(|call, kernel| binary(call, kernel, Op::Add)),
    operator("subtract", BINARY, rules::arithmetic)
        .along(axes::additive)
        .lowered(|call, kernel| binary(call, kernel, Op::Sub)),
    operator("multiply", BINARY, rules::arithmetic)
        .along(axes::product)
        .lowered(|call, kernel| binary(call, kernel, Op::Mul)),
    operator("divide", BINARY, rules::arithmetic)
        .along(axes::quotient)
        .lowered(|call, kernel| binary(call, kernel, Op::Div)),
    operator("floor_divide", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| combining(call, kernel, scalar::floor_divide)),
    operator("floor_mod", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| combining(call, kernel, scalar::floor_mod)),
    operator("mod", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Mod)),
    operator("power", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| combining(call, kernel, scalar::power)),
    operator("maximum", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Max)),
    operator("minimum", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Min)),
    operator("logical_and", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::And)),
    operator("logical_or", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Or)),
    operator("logical_xor", BINARY, rules::arithmetic)
        .along(axes::broadcast)
        .lowered(|call, kernel| combining(call, kernel, scalar::logical_xor)),
    operator("bitwise_and", BINARY, rules::arithmetic).along(axes::broadcast).lowered(bitwise),
    operator("bitwise_or", BINARY, rules::arithmetic).along(axes::broadcast).lowered(bitwise),
    operator("bitwise_xor", BINARY, rules::arithmetic).along(axes::broadcast).lowered(bitwise),
    operator("left_shift", BINARY, rules::arithmetic).along(axes::broadcast).lowered(bitwise),
    operator("right_shift", BINARY, rules::arithmetic).along(axes::broadcast).lowered(bitwise),
    operator("equal", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Eq)),
    operator("not_equal", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Ne)),
    operator("less", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Lt)),
    operator("less_equal", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Le)),
    operator("greater", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Gt)),
    operator("greater_equal", BINARY, rules::comparison)
        .along(axes::broadcast)
        .lowered(|call, kernel| binary(call, kernel, Op::Ge)),
    operator("where", &[operand("condition"), X1, X2], rules::select)
        .along(axes::broadcast)
        .lowered(elementwise::select),
    operator("matmul", &[X1, X2, attr("out_dtype", Kind::DType).optional()], rules::matmul)
        .along(axes::matmul)
        .lowered(matmul::matmul),
    operator("sum", REDUCTION, rules::reduction)
        .along(axes::sum)
        .lowered(|call, kernel| reduction::fold(call, kernel, Op::Add)),
    operator("prod", REDUCTION, rules::reduction)
        .along(axes::prod)
        .lowered(|call, kernel| reduction::fold(call, kernel, Op::Mul)),
    operator("max", REDUCTION, rules::reduction)
        .along(axes::max)
        .lowered(|call, kernel| reduction::fold(call, kernel, Op::Max)),
    operator("min", REDUCTION, rules::reduction)
        .along(axes::min)
        .lowered(|call, kernel| reduction::fold(call, kernel, Op::Min)),
    operator("mean", REDUCTION, rules::reduction).along(axes::mean).lowered(reduction::mean),
    operator("variance", REDUCTION, rules::reduction)
        .along(axes::reduction)
        .lowered(reduction::variance),
    operator("std", REDUCTION, rules::reduction)
        .along(axes::reduction)
        .lowered(reduction::deviation),
    operator("argmax", &[X, AXIS.optional(), KEEPDIMS], rules::position)
        .along(axes::reduction)
        .lowered(|call, kernel| reduction::position(call, kernel, Op::Max)),
    operator("argmin", &[X, AXIS.optional(), KEEPDIMS], rules::position)
        .along(axes::reduction)
        .lowered(|call, kernel| reduction::position(call, kernel, Op::Min)),
    operator(
        "cumsum",
        &[DATA, AXIS.optional(), DTYPE.optional(), flag("exclusive")],
        layout::cumulative,
    )
    .along(axes::scan)
    .lowered(reduction::cumsum),
    operator("nn.softmax", &[DATA, AXIS.or(|| Int(-1))], rules::like_float)
        .along(axes::reduction)
        .lowered(|call, kernel| nn::softmax(call, kernel, false)),
    operator("nn.log_softmax", &[DATA, AXIS.or(|| Int(-1))], rules::like_float)
        .along(axes::reduction)
        .lowered(|call, kernel| nn::softmax(call, kernel, true)),
    operator("nn.layer_norm", LAYER_NORM, rules::norm).along(axes::scan).lowered(nn::layer_norm),
    operator(
        "nn.rms_norm",
        &[DATA, operand("weight"), AXES.or(|| Ints(vec![-1])), EPSILON],
        rules::norm,
    )
    .along(axes::scan)
    .lowered(nn::rms_norm),
    operator(
        "tril",
        &[X, operand("k").or(|| Argument::Expr(Expr::size(PrimExpr::Int(0))))],
        rules::triangle,
    )
    .along(axes::triangle)
    .lowered(create::triangle),
    operator(
        "triu",
        &[X, operand("k").or(|| Argument::Expr(Expr::size(PrimExpr::Int(0))))],
        rules::triangle,
    )
    .along(axes::triangle)
    .lowered(create::triangle),
    operator("zeros", &[SHAPE, DTYPE], layout::filled).lowered(create::zeros),
    operator("ones", &[SHAPE, DTYPE], layout::filled).lowered(create::ones),
    operator("full", &[SHAPE, operand("fill_value"), DTYPE.optional()], layout::filled)
        .along(axes::none)
        .lowered(create::full),
    operator("zeros_like", &[X, DTYPE.optional()], rules::like)
        .along(axes::broadcast)
        .lowered(create::zeros),
    operator("ones_like", &[X, DTYPE.optional()], rules::like)
        .along(axes::broadcast)
        .lowered(create::ones),
    operator("reshape", &[X, SHAPE], layout::reshape)
        .normalized(layout::complete_shape)
        .along(axes::reshape)
        .lowered(rearrange::reshape),
    operator("broadcast_to", &[X, SHAPE], layout::broadcast_to)
        .along(axes::broadcast_to)
        .lowered(rearrange::broadcast_to),
    operator("flatten", UNARY, layout::flatten).along(axes::reshape).lowered(rearrange::reshape),
    operator("permute_dims", &[X, AXES.optional()], layout::permute_dims)
        .along(axes::permutation)
        .lowered(rearrange::permute_dims),
    operator("expand_dims", &[X, AXIS_LIST], layout::expand_dims)
        .along(axes::reshape)
        .lowered(rearrange::expand_dims),
    operator("squeeze", &[X, AXIS_LIST.optional()], layout::squeeze)
        .along(axes::squeeze)
        .lowered(rearrange::squeeze),
    operator("repeat", &[DATA, attr("repeats", Kind::Int), AXIS.optional()], layout::repeat)
        .along(axes::repeat)
        .lowered(rearrange::repeat),
    operator("concat", &[operand("tensors"), FIRST_AXIS], layout::concat)
        .along(axes::joined)
        .lowered(parts::concat),
    operator("split", &[X, attr("indices_or_sections", Kind::Cuts), FIRST_AXIS], layout::split)
        .along(axes::joined)
        .lowered(parts::split),
    operator("strided_slice", STRIDED_SLICE, super::slice::strided_slice)
        .along(axes::slice)
        .lowered(parts::strided_slice),
    operator("take", &[X, operand("indices"), AXIS.optional(), MODE], layout::take)
        .along(axes::take)
        .lowered(parts::take),
    operator("stack", &[operand("tensors"), FIRST_AXIS], assemble::stack)
        .along(axes::stack)
        .lowered(parts::stack),
    operator("tile", &[DATA, attr("repeats", Kind::Axes)], assemble::tile)
        .along(axes::tile)
        .lowered(rearrange::tile),
    operator("flip", &[DATA, AXIS], rules::like).along(axes::scan).lowered(rearrange::flip),
    operator("full_like", &[X, operand("fill_value"), DTYPE.optional()], assemble::full_like)
        .along(axes::broadcast)
        .lowered(create::full),
    operator("arange", RANGE, assemble::arange)
        .normalized(assemble::complete_range)
        .lowered(create::arange),
    operator("nn.attention", ATTENTION, super::attention::attention)
        .along(axes::attention)
        .lowered(attention::attention),
    operator("shape_of", &[operand("expr")], rules::shape_of).stated(),
    operator("to_vdevice", &[DATA, attr("dst_vdevice", Kind::VDevice)], rules::moved).stated(),
    operator("hint_on_device", HINT, rules::same).stated(),
    operator("ccl.allreduce", &[X, OP_TYPE, IN_GROUP], rules::allreduce)
        .stated()
        .lowered(ccl::allreduce),
    operator("ccl.allgather", &[X, WORKERS, IN_GROUP], rules::gathered).lowered(ccl::exchange),
    operator("ccl.broadcast_from_worker0", UNARY, rules::same).stated().lowered(ccl::exchange),
    operator("ccl.scatter_from_worker0", &[X, WORKERS, FIRST_AXIS], rules::scattered)
        .lowered(ccl::scatter),
    operator("dist.annotate_sharding", PLACED, rules::annotated).stated(),
    operator("dist.redistribute", PLACED, rules::redistributed).stated(),
    operator(
        "dist.redistribute_replica_to_shard",
        &[INPUT, WORKERS, AXIS],
        rules::replica_to_shard,
    )
    .stated()
    .lowered(ccl::replica_to_shard),
    operator("dist.allreduce", ALLREDUCE_ALONG, super::shards::reduced_along).stated(),
    operator("dist.reshard", RESHARD, super::shards::resharded).stated(),
    operator("dist.shard_from_worker0", &[X, MESH, PLACEMENT], super::shards::dealt).stated(),
    operator("dist.local_shape", &[SHAPE, MESH, PLACEMENT], super::shards::local_shape).stated(),
    operator("call_tir", KERNEL, rules::kernel).stated().hiding_type(),
    operator("dist.call_tir", KERNEL, rules::kernel).stated().hiding_type(),
    operator("dist.call_tir_local_view", KERNEL, rules::kernel).stated(),
    operator("call_dps_packed", &[FUNC_NAME, ARGS, OUT_TY], rules::allocated)
        .stated()
        .hiding_type(),
    operator("call_pure_packed", PACKED, rules::stated).stated(),
    operator("call_packed", PACKED, rules::stated).stated().impure(),
];

const X: Param = operand("x");
const X1: Param = operand("x1");
const X2: Param = operand("x2");
const DATA: Param = operand("data");
const INPUT: Param = operand("input");
const SHAPE: Param = attr("shape", Kind::Shape).unnamed();
const ARGS: Param = attr("args", Kind::Tuple).unnamed();
const FUNC_NAME: Param = attr("func", Kind::Str).unnamed();
const OUT_TY: Param = attr("out_ty", Kind::Outputs);
pub(super) const DTYPE: Param = attr("dtype", Kind::DType);
const AXIS: Param = attr("axis", Kind::Int);
const FIRST_AXIS: Param = AXIS.or(|| Int(0));
const AXIS_LIST: Param = attr("axis", Kind::Axes);
const AXES: Param = attr("axes", Kind::Axes);
const KEEPDIMS: Param = flag("keepdims");
const EPSILON: Param = attr("epsilon", Kind::Float).or(|| Float(1e-5));
const MODE: Param = attr("mode", Kind::Str).or(|| Str("fast".into()));
const OP_TYPE: Param = attr("op_type", Kind::Str).or(|| Str("sum".into()));
const WORKERS: Param = attr("num_workers", Kind::Int);
const IN_GROUP: Param = flag("in_group").or(|| Bool(true));

const UNARY: &[Param] = &[X];
const BINARY: &[Param] = &[X1, X2];
const REDUCTION: &[Param] = &[X, AXIS_LIST.optional(), KEEPDIMS];
const LAYER_NORM: &[Param] = &[
    DATA,
    operand("gamma"),
    operand("beta"),
    AXES,
    EPSILON,
    flag("center").or(|| Bool(true)),
    flag("scale").or(|| Bool(true)),
];
const STRIDED_SLICE: &[Param] = &[
    X,
    operand("axes"),
    operand("begin"),
    operand("end"),
    operand("strides").optional(),
    flag("assume_inbound"),
];
const RANGE: &[Param] = &[
    operand("start"),
    operand("end").optional(),
    operand("step").or(|| Argument::Expr(Expr::size(PrimExpr::Int(1)))),
    DTYPE.optional(),
];
const ATTENTION: &[Param] = &[
    operand("query"),
    operand("key"),
    operand("value"),
    operand("bias").optional(),
    attr("scale", Kind::Float).optional(),
    attr("causal_mask", Kind::Str).optional(),
    attr("window_size", Kind::Int).optional(),
];
const HINT: &[Param] = &[
    DATA,
    attr("dst_vdevice", Kind::Device).unnamed(),
    attr("memory_scope", Kind::Str).unnamed().or(|| Str("global".into())),
];
const MESH: Param = attr("device_mesh", Kind::Mesh);
const PLACEMENT: Param = attr("placement", Kind::Placement);
const PLACED: &[Param] = &[INPUT, MESH, PLACEMENT];
const ALLREDUCE_ALONG: &[Param] = &[X, MESH, attr("mesh_axes", Kind::Axes), OP_TYPE];
const RESHARD: &[Param] = &[
    X,
    SHAPE,
    attr("src_mesh", Kind::Mesh),
    attr("src_placement", Kind::Placement),
    MESH,
    PLACEMENT,
];
const KERNEL: &[Param] = &[operand("func"), ARGS, OUT_TY, attr("tir_vars", Kind::Shape).optional()];
const PACKED: &[Param] =
    &[FUNC_NAME, attr("args", Kind::Rest).unnamed(), attr("ty_args", Kind::Types).optional()];

pub(super) const fn operator(
    name: &'static str,
    params: &'static [Param],
    infer: fn(&Call) -> Result<Type>,
) -> Operator {
    Operator {
        name,
        params,
        pure: true,
        hides_type: false,
        normalize: None,
        lowering: None,
        infer,
        flow: Flow::Local,
    }
}

impl Operator {
    const fn along(self, rule: AxisRule) -> Self {
        Self { flow: Flow::Along(rule), ..self }
    }

    const fn lowered(self, lowering: Lowering) -> Self {
        Self { lowering: Some(lowering), ..self }
    }

    const fn stated(self) -> Self {
        Self { flow: Flow::Stated, ..self }
    }

    const fn normalized(self, normalize: fn(&mut Call) -> Result<()>) -> Self {
        Self { normalize: Some(normalize), ..self }
    }

    const fn hiding_type(self) -> Self {
        Self { hides_type: true, ..self }
    }

    const fn impure(self) -> Self {
        Self { pure: false, ..self }
    }
}

const fn attr(name: &'static str, kind: Kind) -> Param {
    Param { name, kind, default: None, positional: false }
}

const fn operand(name: &'static str) -> Param {
    attr(name, Kind::Operand).unnamed()
}

const fn flag(name: &'static str) -> Param {
    attr(name, Kind::Bool).or(|| Bool(false))
}

impl Param {
    const fn or(self, default: fn() -> Argument) -> Self {
        Self { default: Some(default), ..self }
    }

    const fn optional(self) -> Self {
        self.or(|| Argument::None)
    }

    const fn unnamed(self) -> Self {
        Self { positional: true, ..self }
    }
}
