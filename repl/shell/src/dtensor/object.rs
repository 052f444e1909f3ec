//! The DTensor object.

use super::save;
use crate::View;
use crate::disco::{dref_value, prepare};
use crate::errors::raise;
use crate::numpy::{dtype_value, report_warnings, tensor_value};
use crate::script::{MeshObject, PlacementObject, TypeObject};
use crate::views::Viewable;
use meshell_api::{DTensor, DTensorType};
use meshell_exec::DTensorExt;
use meshell_ir::Type;
use meshell_lang::prelude::*;

/// A DTensor as a value.
pub struct DTensorObject(pub DTensor);

pub(super) fn value(tensor: DTensor) -> Value {
    Value::object(DTensorObject(tensor))
}

pub(super) static DTENSOR: NativeType = NativeType::new("meshell.DTensor")
    .getters(&[
        Getter::new("ty", |_, this| Ok(Value::object(TypeObject(Type::DTensor(ty(this)?.into()))))),
        Getter::new("shape", |_, this| Ok(Value::tuple(ty(this)?.shape().iter().copied()))),
        Getter::new("ndim", |_, this| Ok(ty(this)?.shape().len().into())),
        Getter::new("dtype", |_, this| Ok(dtype_value(ty(this)?.dtype()))),
        Getter::new("mesh", |_, this| Ok(Value::object(MeshObject(ty(this)?.mesh().clone())))),
        Getter::new("placement", |_, this| {
            Ok(Value::object(PlacementObject(ty(this)?.placement().clone())))
        }),
        Getter::new("local", |_, this| {
            Ok(dref_value(this.cast::<DTensorObject>()?.0.local.clone()))
        }),
    ])
    .methods(&[
        Method::new("numpy", numpy),
        Method::new("__array__", numpy),
        Method::new("redistribute", redistribute),
        Method::new("slices", slices),
        Method::new("save", save::save_method),
    ]);

fn ty(this: &Value) -> Result<&DTensorType> {
    Ok(&this.cast::<DTensorObject>()?.0.ty)
}

fn numpy(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [] = args.bind([])?;
    let whole = this.cast::<DTensorObject>()?.0.gather().map_err(raise)?;
    report_warnings(interp)?;
    Ok(tensor_value(whole))
}

fn slices(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [worker] = args.bind(["worker"])?;
    let DTensor { ty, local } = &this.cast::<DTensorObject>()?.0;
    let worker: usize = worker.get()?;
    local.session().check_worker(worker).map_err(raise)?;
    let slice = |range: std::ops::Range<usize>| {
        Value::slice(range.start.into(), range.end.into(), Value::None)
    };
    Ok(ty.region(worker).map(|region| Value::tuple(region.0.into_iter().map(slice))).into())
}

fn redistribute(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [placement, mesh] = args.bind(["placement", "mesh?"])?;
    let (DTensorObject(tensor), layout) = (this.cast()?, super::layout(mesh, placement)?);
    prepare(interp, tensor.local.session())?;
    meshell_exec::redistribute(tensor, &layout).map(value).map_err(raise)
}

fn no_operator(name: &str) -> Exception {
    unsupported(format!("{name} on a DTensor; .numpy() is the whole tensor, and .local the shards"))
}

impl Object for DTensorObject {
    fn native_type(&self) -> &'static NativeType {
        &DTENSOR
    }

    fn get_item(&self, _: &Interp, _: &Value) -> Result<Value> {
        Err(no_operator("indexing"))
    }

    fn binary(&self, _: &Interp, op: BinaryOp, _: &Value, _: &Value) -> Result<Option<Value>> {
        Err(no_operator(&format!("the operator {}", op.symbol())))
    }

    fn unary(&self, _: &Interp, _: UnaryOp) -> Result<Option<Value>> {
        Err(no_operator("arithmetic"))
    }

    /// Comparing by identity would pass for a comparison of the elements.
    fn compare(&self, _: &Interp, _: CompareOp, other: &Value) -> Result<Option<Value>> {
        if other.is_none() || other.as_str().is_some() {
            Ok(None)
        } else {
            Err(no_operator("comparison"))
        }
    }

    fn truth(&self, _: &Interp) -> Result<bool> {
        Err(no_operator("bool()"))
    }

    fn repr(&self, interp: &Interp) -> Result<String> {
        Ok(self.view(interp)?.to_string())
    }
}

impl Viewable for DTensorObject {
    fn view(&self, _: &Interp) -> Result<View> {
        crate::views::dtensor(&self.0).map_err(raise)
    }

    fn brief(&self) -> String {
        let ty = &self.0.ty;
        let (shape, mesh) =
            (meshell_api::text::shape(ty.shape()), meshell_api::text::shape(ty.mesh().shape()));
        format!("{} {shape} as {} on a {mesh} mesh", ty.dtype(), ty.placement())
    }
}
