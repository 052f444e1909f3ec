//! Which function computes each operator.

use super::elementwise::{self, activate, binary, unary};
use super::{Inputs, arrange, attention, create, reduce};
use meshell_api::Result;
use meshell_tensor::BinaryOp::*;
use meshell_tensor::UnaryOp::*;
use meshell_tensor::nn::{self, Activation};
use meshell_tensor::{Tensor, concatenate, stack};

/// A function may give a view of an operand, and for one tensor, a wider dtype than the result's.
pub(super) enum Implementation {
    Tensor(fn(&Inputs) -> Result<Tensor>),
    Tensors(fn(&Inputs) -> Result<Vec<Tensor>>),
    Shape,
}

pub(super) fn implementation(name: &str) -> Option<Implementation> {
    Some(Implementation::Tensor(match name {
        "abs" => |call| unary(call, Absolute),
        "ceil" => |call| unary(call, Ceil),
        "floor" => |call| unary(call, Floor),
        "negative" => |call| unary(call, Negative),
        "round" => elementwise::round,
        "sign" => elementwise::sign,
        "square" => |call| unary(call, Square),
        "logical_not" => |call| unary(call, LogicalNot),
        "bitwise_not" => |call| unary(call, Invert),
        "cos" => |call| unary(call, Cos),
        "erf" => |call| activate(call, Activation::Erf),
        "exp" => |call| unary(call, Exp),
        "log" => |call| unary(call, Log),
        "rsqrt" => elementwise::rsqrt,
        "sigmoid" => |call| activate(call, Activation::Sigmoid),
        "sin" => |call| unary(call, Sin),
        "sqrt" => |call| unary(call, Sqrt),
        "tan" => |call| unary(call, Tan),
        "tanh" => |call| unary(call, Tanh),
        "isfinite" => |call| unary(call, IsFinite),
        "isinf" => |call| unary(call, IsInf),
        "isnan" => |call| unary(call, IsNan),
        "nn.relu" => |call| meshell_tensor::binary(Maximum, call.computable(0)?, 0),
        "nn.gelu" => |call| activate(call, Activation::Gelu),
        "nn.gelu_tanh" => |call| activate(call, Activation::GeluTanh),
        "nn.silu" => |call| activate(call, Activation::Silu),
        "nn.leakyrelu" => {
            |call| activate(call, Activation::LeakyRelu(call.float("alpha").unwrap_or(0.0)))
        }
        "clip" => elementwise::clip,
        "astype" => |call| call.tensor(0).cloned(),
        "add" => |call| binary(call, Add),
        "subtract" => |call| binary(call, Subtract),
        "multiply" => |call| binary(call, Multiply),
        "divide" => |call| elementwise::division(call, Divide),
        "floor_divide" => |call| elementwise::division(call, FloorDivide),
        "floor_mod" => |call| elementwise::division(call, Remainder),
        "mod" => |call| elementwise::division(call, Fmod),
        "power" => |call| binary(call, Power),
        "maximum" => |call| binary(call, Maximum),
        "minimum" => |call| binary(call, Minimum),
        "logical_and" => |call| binary(call, LogicalAnd),
        "logical_or" => |call| binary(call, LogicalOr),
        "logical_xor" => |call| binary(call, LogicalXor),
        "bitwise_and" => |call| binary(call, BitwiseAnd),
        "bitwise_or" => |call| binary(call, BitwiseOr),
        "bitwise_xor" => |call| binary(call, BitwiseXor),
        "left_shift" => |call| binary(call, LeftShift),
        "right_shift" => |call| binary(call, RightShift),
        "equal" => |call| binary(call, Equal),
        "not_equal" => |call| binary(call, NotEqual),
        "less" => |call| binary(call, Less),
        "less_equal" => |call| binary(call, LessEqual),
        "greater" => |call| binary(call, Greater),
        "greater_equal" => |call| binary(call, GreaterEqual),
        "where" => elementwise::select,
        "matmul" => reduce::matmul,
        "sum" => reduce::sum,
        "prod" => reduce::product,
        "max" => |call| reduce::extreme(call, true),
        "min" => |call| reduce::extreme(call, false),
        "mean" => reduce::mean,
        "variance" => reduce::variance,
        "std" => reduce::deviation,
        "argmax" => |call| call.computable(0)?.argmax(call.int("axis"), call.flag("keepdims")),
        "argmin" => |call| call.computable(0)?.argmin(call.int("axis"), call.flag("keepdims")),
        "cumsum" => reduce::cumsum,
        "nn.softmax" => |call| nn::softmax(call.tensor(0)?, call.int("axis").unwrap_or(-1)),
        "nn.log_softmax" => |call| nn::log_softmax(call.tensor(0)?, call.int("axis").unwrap_or(-1)),
        "nn.layer_norm" => reduce::layer_norm,
        "nn.rms_norm" => reduce::rms_norm,
        "nn.attention" => attention::attention,
        "tril" => |call| call.tensor(0)?.tril(create::diagonal(call)?),
        "triu" => |call| call.tensor(0)?.triu(create::diagonal(call)?),
        "zeros" | "zeros_like" => |call| Tensor::zeros(call.dtype(), &call.shape()?),
        "ones" | "ones_like" => |call| Tensor::ones(call.dtype(), &call.shape()?),
        "full" | "full_like" => create::full,
        "arange" => create::arange,
        "reshape" | "flatten" | "expand_dims" | "squeeze" => {
            |call| call.tensor(0)?.reshape(&call.shape()?)
        }
        "broadcast_to" => |call| call.tensor(0)?.broadcast_to(&call.shape()?),
        "permute_dims" => arrange::permute_dims,
        "repeat" => arrange::repeat,
        "tile" => arrange::tile,
        "flip" => |call| call.tensor(0)?.flip(Some(call.int("axis").as_slice())),
        "concat" => |call| concatenate(&call.tensors(), call.int("axis").or(Some(0))),
        "stack" => |call| stack(&call.tensors(), call.int("axis").unwrap_or(0)),
        "strided_slice" => arrange::strided_slice,
        "take" => arrange::take,
        "split" => return Some(Implementation::Tensors(arrange::split)),
        "shape_of" => return Some(Implementation::Shape),
        _ => return None,
    }))
}

#[cfg(test)]
mod tests {
    use meshell_ir::relax::Operator;

    #[test]
    fn every_operator_computes_unless_it_communicates_calls_or_places() {
        for operator in Operator::all() {
            let others = ["ccl.", "dist.", "call_", "to_vdevice", "hint_on_device"];
            let is_other = others.iter().any(|start| operator.name.starts_with(start));
            assert_eq!(crate::compute::computes(operator), !is_other, "R.{}", operator.name);
        }
    }
}
