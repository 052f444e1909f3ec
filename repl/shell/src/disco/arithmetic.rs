//! Python's operators on DRefs. Each worker applies the operator to its own values, so the result
//! is what the same expression gives in a worker function.

use super::convert::to_remote;
use super::dref::{DRefObject, call};
use super::sessions::prepare;
use crate::dtensor::Handle;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor};
use meshell_api::DRef;
use meshell_lang::prelude::*;

/// A function travels to the workers as a member of a module.
const MODULE: &str = "_meshell_operators";

macro_rules! operators {
    ($($binary:ident $name:literal),*; $($unary:ident $sign:literal),*) => {
        static OPERATORS: &[Native] = &[
            $(Native::new($name, |interp, args| {
                let [left, right] = args.bind(["left", "right"])?;
                interp.binary(BinaryOp::$binary, left.value(), right.value())
            }),)*
            $(Native::new($sign, |interp, args| {
                let [operand] = args.bind(["operand"])?;
                interp.unary(UnaryOp::$unary, operand.value())
            }),)*
        ];

        fn binary_name(op: BinaryOp) -> &'static str {
            match op { $(BinaryOp::$binary => $name,)* }
        }

        fn unary_name(op: UnaryOp) -> &'static str {
            match op { $(UnaryOp::$unary => $sign,)* }
        }
    };
}

operators! {
    Add "add", Sub "subtract", Mul "multiply", MatMul "matmul", Div "divide",
    FloorDiv "floor_divide", Mod "remainder", DivMod "divmod", Pow "power", LShift "left_shift",
    RShift "right_shift", And "bitwise_and", Or "bitwise_or", Xor "bitwise_xor";
    Neg "negative", Pos "positive", Invert "invert", Abs "absolute"
}

pub fn install(interp: &Interp) {
    interp.define_module(MODULE, |_, module| {
        module.add_functions(OPERATORS);
        Ok(())
    });
}

/// `left op right`, one of which is `remote`, unless the other is nothing like an array.
pub fn binary(
    interp: &Interp,
    remote: &DRef,
    op: BinaryOp,
    operands: [&Value; 2],
) -> Result<Option<Value>> {
    if operands.iter().any(|operand| Handle::of(operand).is_some()) {
        return Err(type_error(
            "a DTensor is one tensor and a DRef is one for each worker, so they cannot be \
             combined; use the DTensor's .local, or give the DRef a layout with sess.from_local",
        ));
    }
    let is_operand = |value: &&Value| {
        matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_))
            || value.downcast::<DRefObject>().is_some()
            || as_tensor(value).is_some()
            || as_scalar(value).is_some()
    };
    let run = || apply(interp, remote, binary_name(op), &operands.map(Value::clone));
    operands.iter().all(is_operand).then(run).transpose()
}

pub fn unary(interp: &Interp, remote: &DRef, op: UnaryOp) -> Result<Value> {
    apply(interp, remote, unary_name(op), &[super::dref_value(remote.clone())])
}

fn apply(interp: &Interp, remote: &DRef, name: &str, operands: &[Value]) -> Result<Value> {
    prepare(interp, remote.session())?;
    let function = to_remote(interp, &interp.get_attr(&interp.import(MODULE)?, name)?)?;
    let function = remote.session().call("meshell.identity", &[function]).map_err(raise)?;
    call(interp, &function, Args::new(interp, operands, &[]))
}
