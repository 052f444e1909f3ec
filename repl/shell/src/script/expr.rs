//! Relax expressions as values.

use super::operators::apply;
use super::size::{ShapeObject, SizeObject, extents};
use super::tir::ScalarObject;
use super::{SCRIPT_METHODS, equality, types};
use crate::errors::raise;
use crate::numpy::to_dtype;
use meshell_api::DType;
use meshell_ir::relax::{self, Argument, Expr, ExprKind};
use meshell_ir::{PrimExpr, Type, tir};
use meshell_lang::prelude::*;

pub(super) struct ExprObject(pub Expr);

static EXPR: NativeType = NativeType::new("tvm.relax.Expr")
    .method_tables(&[SCRIPT_METHODS, METHODS])
    .getters(&[Getter::new("ty", type_of), Getter::new("struct_info", type_of)]);

static METHODS: &[Method] = &[Method::new("astype", |interp, this, args| {
    let dtype = Argument::DType(to_dtype(interp, args.bind(["dtype"])?[0].value())?);
    apply("astype", [Argument::Expr(this.cast::<ExprObject>()?.0.clone()), dtype]).map(expr_value)
})];

fn type_of(_: &Interp, this: &Value) -> Result<Value> {
    Ok(types::value(this.cast::<ExprObject>()?.0.ty().clone()))
}

impl Object for ExprObject {
    fn native_type(&self) -> &'static NativeType {
        &EXPR
    }

    fn get_attr(&self, _: &Interp, name: &str) -> Result<Option<Value>> {
        Ok(match (name, self.0.kind()) {
            ("name" | "name_hint", ExprKind::Var(var)) => Some(var.name().into()),
            ("name_hint", ExprKind::Global(name)) => Some((&**name).into()),
            _ => None,
        })
    }

    fn get_item(&self, interp: &Interp, index: &Value) -> Result<Value> {
        Ok(expr_value(self.0.item(interp.index(index)?).map_err(raise)?))
    }

    fn is_callable(&self) -> bool {
        matches!(self.0.ty(), Type::Callable(_))
    }

    fn call(&self, interp: &Interp, args: Args) -> Result<Value> {
        let [] = args.bind_keywords([])?;
        let arguments = args.positional.iter().map(|argument| to_expr(interp, argument));
        Ok(expr_value(self.0.apply(arguments.collect::<Result<_>>()?).map_err(raise)?))
    }

    fn binary(&self, interp: &Interp, op: BinaryOp, a: &Value, b: &Value) -> Result<Option<Value>> {
        let name = match op {
            BinaryOp::Add => "add",
            BinaryOp::Sub => "subtract",
            BinaryOp::Mul => "multiply",
            BinaryOp::Div => "divide",
            BinaryOp::FloorDiv => "floor_divide",
            BinaryOp::Mod => "mod",
            BinaryOp::Pow => "power",
            BinaryOp::MatMul => "matmul",
            _ => return Err(unsupported(format!("the operator {} in TVMScript", op.symbol()))),
        };
        operation(name, [to_expr(interp, a)?, to_expr(interp, b)?])
    }

    fn unary(&self, _: &Interp, op: UnaryOp) -> Result<Option<Value>> {
        if op == UnaryOp::Neg { operation("negative", [self.0.clone()]) } else { Ok(None) }
    }

    fn compare(&self, interp: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        let name = match op {
            CompareOp::Lt => "less",
            CompareOp::Le => "less_equal",
            CompareOp::Gt => "greater",
            CompareOp::Ge => "greater_equal",
            _ => {
                let other = other.downcast::<Self>();
                return Ok(equality(op, &self.identity(), other.map(Self::identity).as_ref()));
            }
        };
        operation(name, [self.0.clone(), to_expr(interp, other)?])
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(super::hash_of(&self.0.to_string()))
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        Err(type_error("an expression has no truth value; only an if statement can test it"))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(match self.0.kind() {
            ExprKind::Global(name) => format!("I.GlobalVar({name:?})"),
            _ => self.0.to_string(),
        })
    }
}

impl ExprObject {
    /// What `==` compares. A global variable is only its name.
    fn identity(&self) -> Expr {
        match self.0.kind() {
            ExprKind::Global(name) => Expr::global(name, Type::Any),
            _ => self.0.clone(),
        }
    }
}

fn operation<const N: usize>(name: &str, operands: [Expr; N]) -> Result<Option<Value>> {
    Ok(Some(expr_value(apply(name, operands.map(Argument::Expr))?)))
}

pub(super) fn expr_value(expr: impl Into<Expr>) -> Value {
    Value::object(ExprObject(expr.into()))
}

/// An expression, a number or text as a prim value, or Python's tuple or list of those.
pub(super) fn to_expr(interp: &Interp, value: &Value) -> Result<Expr> {
    if let Some(expr) = value.downcast::<ExprObject>() {
        return Ok(expr.0.clone());
    }
    let prim = |value, dtype| Expr::constant(value, Type::Prim(dtype)).map_err(raise);
    match value {
        Value::Bool(value) => return prim(relax::Scalar::Bool(*value), DType::Bool),
        Value::Float(value) => return prim(relax::Scalar::Float(*value), DType::Float64),
        Value::Int(value) => return Ok(Expr::size(PrimExpr::Int(*value))),
        Value::Str(text) => return Ok(Expr::string(text)),
        _ if let Some(size) = value.downcast::<SizeObject>() => {
            return Ok(Expr::size(size.0.clone()));
        }
        _ if let Some(shape) = value.downcast::<ShapeObject>() => {
            return Ok(Expr::shape(shape.0.clone()));
        }
        _ if let Some(ScalarObject(scalar)) = value.downcast() => match *scalar.kind() {
            tir::ExprKind::Float(number) => {
                return prim(relax::Scalar::Float(number), scalar.dtype());
            }
            tir::ExprKind::Int(number) if scalar.dtype() == DType::Bool => {
                return prim(relax::Scalar::Bool(number != 0), DType::Bool);
            }
            tir::ExprKind::Int(number) => return prim(relax::Scalar::Int(number), scalar.dtype()),
            _ => {}
        },
        _ => {}
    }
    let items = value.sequence_items().ok_or_else(|| {
        unsupported(format!("a value of type {} in the body of an @R.function", value.type_name()))
    })?;
    let items = interp.nested(|| items.iter().map(|item| to_expr(interp, item)).collect())?;
    Expr::tuple(items).map_err(raise)
}

pub(super) static FUNCTIONS: &[Native] = &[
    Native::new("tuple", |interp, args| {
        let [] = args.bind_keywords([])?;
        to_expr(interp, &Value::tuple(args.positional)).map(expr_value)
    }),
    Native::new("shape", |interp, args| {
        let [values] = args.bind(["value"])?;
        Ok(Value::object(ShapeObject(extents(interp, values)?)))
    }),
    Native::new("str", |_, args| Ok(expr_value(Expr::string(args.bind(["value"])?[0].get()?)))),
    Native::new("prim_value", |interp, args| {
        let [value] = args.bind(["value"])?;
        match to_expr(interp, value.value())? {
            prim if matches!(prim.ty(), Type::Prim(_)) => Ok(expr_value(prim)),
            _ => Err(value.mismatch("a number or a size")),
        }
    }),
    Native::new("match_cast", |interp, args| {
        let [value, ty, older] = args.bind(["value", "ty?", "*struct_info?"])?;
        let ty = if older.given().is_some() { older } else { ty };
        let ty = types::type_of(ty.value()).ok_or_else(|| ty.mismatch("a type"))?;
        Ok(expr_value(to_expr(interp, value.value())?.match_cast(ty).map_err(raise)?))
    }),
    Native::new("dtype", |interp, args| {
        Ok(expr_value(Expr::dtype(to_dtype(interp, args.bind(["value"])?[0].value())?)))
    }),
    Native::new("ExternFunc", |_, args| {
        Ok(Value::object(ExternFunc(args.bind(["global_symbol"])?[0].get()?)))
    }),
    Native::new("null_value", |_, args| args.bind([]).map(|[]| expr_value(Expr::null()))),
];

/// The name of a registered function, as the first argument of a packed call.
pub(super) struct ExternFunc(pub String);

static EXTERN_FUNC: NativeType = NativeType::new("tvm.relax.ExternFunc");

impl Object for ExternFunc {
    fn native_type(&self) -> &'static NativeType {
        &EXTERN_FUNC
    }

    fn call(&self, _: &Interp, _: Args) -> Result<Value> {
        Err(unsupported("calling an R.ExternFunc, except through R.call_packed"))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("R.ExternFunc({})", meshell_ir::Attr::Str(self.0.clone())))
    }
}
