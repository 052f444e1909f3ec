//! Types as values, made by TVMScript's annotations or by TVM's classes.

use super::size::{ShapeObject, extents};
use super::vdevice::VDeviceObject;
use super::{
    MeshObject, PlacementObject, SCRIPT_METHODS, equality, hash_of, mesh_arg, parser, placement_arg,
};
use crate::errors::raise;
use meshell_api::{DType, Mesh};
use meshell_ir::{CallableType, DistType, MAX_RANK, Shape, TensorType, TupleType, Type};
use meshell_lang::prelude::*;

/// A type as a value.
pub struct TypeObject(pub Type);

pub(super) static TYPE: NativeType = NativeType::new("tvm.ir.Type").methods(SCRIPT_METHODS);

static TENSOR_GETTERS: &[Getter] = &[
    Getter::new("shape", |_, this| {
        Ok(match &tensor(this)?.shape {
            Shape::Known(extents) => Value::object(ShapeObject(extents.clone())),
            _ => Value::None,
        })
    }),
    Getter::new("dtype", |_, this| Ok(tensor(this)?.dtype.map(DType::name).into())),
    Getter::new("vdevice", |_, this| {
        Ok(tensor(this)?.vdevice.clone().map(|device| Value::object(VDeviceObject(device))).into())
    }),
    Getter::new("ndim", |_, this| {
        Ok(tensor(this)?.shape.ndim().map_or(Value::Int(-1), Value::from))
    }),
];

pub(super) static TENSOR_TYPE: NativeType = NativeType::new("tvm.relax.TensorType")
    .base(&TYPE)
    .constructor(|interp, args| plain_tensor(interp, args, Some(DType::Float32)))
    .getters(TENSOR_GETTERS);

/// Lends a DTensor type the attributes of its tensor type, without making it one.
static SHAPED: NativeType = NativeType::new("tvm.ir.Type").base(&TYPE).getters(TENSOR_GETTERS);

pub(super) static DTENSOR_TYPE: NativeType = NativeType::new("tvm.relax.distributed.DTensorType")
    .base(&SHAPED)
    .constructor(|interp, args| {
        let [tensor, mesh, placement] = args.bind(["tensor_ty", "device_mesh", "placement"])?;
        match type_of(tensor.value()) {
            Some(Type::Tensor(tensor)) => distributed(interp, tensor, mesh, placement),
            _ => Err(tensor.mismatch("a TensorType")),
        }
    })
    .getters(&[
        Getter::new("tensor_ty", |_, this| Ok(value(Type::Tensor(tensor(this)?.clone())))),
        Getter::new("device_mesh", |_, this| {
            Ok(Value::object(MeshObject(dist(this)?.mesh().clone())))
        }),
        Getter::new("placement", |_, this| {
            Ok(Value::object(PlacementObject(dist(this)?.placement().clone())))
        }),
    ]);

pub(super) static TUPLE_TYPE: NativeType = NativeType::new("tvm.ir.TupleType")
    .base(&TYPE)
    .constructor(|_, args| {
        let [fields] = args.bind(["fields"])?;
        tuple(args, &fields.get::<Vec<Value>>()?)
    })
    .getters(&[Getter::new("fields", |_, this| match &this.cast::<TypeObject>()?.0 {
        Type::Tuple(tuple) => Ok(Value::tuple(tuple.fields().iter().cloned().map(value))),
        other => Err(type_error(format!("{other} is not a tuple type"))),
    })]);

impl Object for TypeObject {
    fn native_type(&self) -> &'static NativeType {
        match self.0 {
            Type::Any | Type::Shape(_) | Type::Prim(_) | Type::Callable(_) => &TYPE,
            Type::Tensor(_) => &TENSOR_TYPE,
            Type::DTensor(_) => &DTENSOR_TYPE,
            Type::Tuple(_) => &TUPLE_TYPE,
        }
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        Ok(equality(op, &self.0, type_of(other).as_ref()))
    }

    /// `R.Object()` is another way to write `R.Object`.
    fn call(&self, _: &Interp, args: Args) -> Result<Value> {
        match self.0 {
            Type::Any => args.bind([]).map(|[]| value(Type::Any)),
            _ => Err(type_error(format!("the type {} is not callable", self.0))),
        }
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(hash_of(&self.0))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("{:#}", self.0))
    }
}

pub(super) fn value(ty: Type) -> Value {
    Value::object(TypeObject(ty))
}

fn tensor(this: &Value) -> Result<&TensorType> {
    match &this.cast::<TypeObject>()?.0 {
        Type::Tensor(tensor) => Ok(tensor),
        _ => Ok(dist(this)?.tensor()),
    }
}

pub(super) fn dist(this: &Value) -> Result<&DistType> {
    match &this.cast::<TypeObject>()?.0 {
        Type::DTensor(dist) => Ok(dist),
        other => Err(type_error(format!("expected a DTensor type, not {other}"))),
    }
}

/// The type that `value` is, counting a bare `R.Tensor` or `R.Tuple`.
pub(super) fn type_of(value: &Value) -> Option<Type> {
    if value.is(&Value::Native(&TENSOR)) {
        Some(Type::Tensor(TensorType::new(Shape::Unknown, None)))
    } else if value.is(&Value::Native(&TUPLE)) {
        TupleType::new(vec![]).ok().map(Type::Tuple)
    } else if value.is(&Value::Native(&SHAPE)) {
        Some(Type::Shape(Shape::Unknown))
    } else if super::size::declares_size(value) {
        Some(Type::Prim(DType::Int64))
    } else if let Some(super::tir::ScalarType(dtype)) = value.downcast() {
        Some(Type::Prim(*dtype))
    } else {
        value.downcast::<TypeObject>().map(|ty| ty.0.clone())
    }
}

pub(super) static TENSOR: Native =
    Native::new("Tensor", |interp, args| plain_tensor(interp, args, None));

pub(super) static DTENSOR: Native = Native::new("DTensor", |interp, args| {
    let [shape, dtype, mesh, placement, ndim] =
        args.bind(["shape?", "dtype?", "device_mesh", "placement", "*ndim?"])?;
    distributed(interp, tensor_type(interp, [shape, dtype, ndim], None)?, mesh, placement)
});

pub(super) static TUPLE: Native = Native::new("Tuple", |_, args| {
    let [] = args.bind_keywords([])?;
    match args.positional {
        [only] if let Some(fields) = only.sequence_items() => tuple(args, &fields),
        fields => tuple(args, fields),
    }
});

pub(super) static SHAPE: Native = Native::new("Shape", |interp, args| {
    let [values, ndim] = args.bind(["values?", "ndim?"])?;
    Ok(value(Type::Shape(shape_type(interp, values, ndim)?)))
});

pub(super) static CALLABLE: Native = Native::new("Callable", |_, args| {
    let [params, result, pure] = args.bind(["params?", "ret?", "purity?"])?;
    let listed = params.some().ok_or_else(|| unsupported("an R.Callable without params"))?;
    let types = match listed.sequence_items() {
        Some(items) => items.iter().map(type_of).collect(),
        None => type_of(listed).map(|only| vec![only]),
    };
    let types = types.ok_or_else(|| params.mismatch("a list of types"))?;
    let ret =
        result.some().map_or(Some(Type::Any), type_of).ok_or_else(|| result.mismatch("a type"))?;
    Ok(value(Type::Callable(CallableType::new(types, ret, pure.or(true)?).map_err(raise)?)))
});

/// `R.Prim(value="rank")`: the annotation of a parameter that is the size `rank`.
pub(super) struct NamedPrim(pub String);

static NAMED_PRIM: NativeType = NativeType::new("tvm.script.NamedPrim");

impl Object for NamedPrim {
    fn native_type(&self) -> &'static NativeType {
        &NAMED_PRIM
    }
}

pub(super) static PRIM: Native = Native::new("Prim", |interp, args| {
    let [dtype, size] = args.bind(["dtype?", "value?"])?;
    let dtype =
        dtype.some().map_or(Ok(DType::Int64), |dtype| crate::numpy::to_dtype(interp, dtype))?;
    match size.some().map(|size| interp.str(size)).transpose()? {
        None => Ok(value(Type::Prim(dtype))),
        Some(name) if dtype == DType::Int64 && super::size::is_name(&name) => {
            Ok(Value::object(NamedPrim(name.to_string())))
        }
        Some(_) => Err(unsupported("an R.Prim whose value is not the name of an int64 size")),
    }
});

fn plain_tensor(interp: &Interp, args: Args, default: Option<DType>) -> Result<Value> {
    let [shape, dtype, vdevice, ndim] = args.bind(["shape?", "dtype?", "vdevice?", "ndim?"])?;
    let vdevice = vdevice.some().map(|_| parser::vdevice_arg(interp, vdevice)).transpose()?;
    Ok(value(Type::Tensor(TensorType {
        vdevice,
        ..tensor_type(interp, [shape, dtype, ndim], default)?
    })))
}

fn tensor_type(
    interp: &Interp,
    [shape, dtype, ndim]: [Arg; 3],
    default: Option<DType>,
) -> Result<TensorType> {
    // `R.Tensor("float32")` gives only a dtype.
    let (shape, dtype) = if shape.value().as_str().is_some() && dtype.given().is_none() {
        (dtype, shape)
    } else {
        (shape, dtype)
    };
    let dtype = match dtype.given() {
        None => default,
        Some(given) if given.is_none() || matches!(given.as_str(), Some("" | "void")) => None,
        Some(_) => Some(crate::numpy::to_dtype(interp, dtype.value())?),
    };
    Ok(TensorType::new(shape_type(interp, shape, ndim)?, dtype))
}

fn shape_type(interp: &Interp, shape: Arg, ndim: Arg) -> Result<Shape> {
    Ok(match (shape.some().map(|_| extents(interp, shape)).transpose()?, ndim.or(-1i64)?) {
        (None, -1) => Shape::Unknown,
        (None, ndim) if ndim > MAX_RANK as i64 => {
            return Err(value_error(format!("ndim is {ndim}, and the limit is {MAX_RANK}")));
        }
        (None, _) => Shape::Rank(ndim.get()?),
        (Some(extents), ndim) if ndim == -1 || ndim == extents.len() as i64 => {
            Shape::Known(extents)
        }
        (Some(extents), ndim) => {
            return Err(value_error(format!(
                "ndim is {ndim}, but the shape is {}-D",
                extents.len()
            )));
        }
    })
}

/// A mesh, or the text that names one in the module being read.
pub(super) fn named_mesh(interp: &Interp, mesh: Arg) -> Result<Mesh> {
    match mesh.value().as_str() {
        Some(reference) => parser::listed_mesh(interp, reference),
        None => mesh_arg(mesh),
    }
}

fn distributed(interp: &Interp, tensor: TensorType, mesh: Arg, placement: Arg) -> Result<Value> {
    let mesh = named_mesh(interp, mesh)?;
    let dist = DistType::new(tensor, mesh, placement_arg(placement)?).map_err(raise)?;
    Ok(value(Type::DTensor(dist)))
}

fn tuple(args: Args, fields: &[Value]) -> Result<Value> {
    let field = |field| type_of(field).ok_or_else(|| args.arg("fields", field).mismatch("types"));
    let fields = fields.iter().map(field).collect::<Result<_>>()?;
    Ok(value(Type::Tuple(TupleType::new(fields).map_err(raise)?)))
}
