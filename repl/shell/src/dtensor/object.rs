//! The DTensor object.

use super::handle::{Handle, PlannedObject};
use super::{arithmetic, arranging, assign, functions, index, notes, save, step};
use crate::View;
use crate::disco::dref_value;
use crate::errors::raise;
use crate::numpy::{dtype_value, number_value, report_warnings, tensor_value};
use crate::script::{MeshObject, PlacementObject, TypeObject};
use crate::views::Viewable;
use meshell_api::{DTensor, DTensorType};
use meshell_exec::DTensorExt;
use meshell_ir::Type;
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;

/// A DTensor as a value.
pub struct DTensorObject(pub DTensor);

pub(super) fn value(tensor: DTensor) -> Value {
    Value::object(DTensorObject(tensor))
}

pub(super) static DTENSOR: NativeType = NativeType::new("meshell.DTensor")
    .getters(&[
        Getter::new("ty", |_, this| Ok(Value::object(TypeObject(Type::DTensor(ty(this)?.into()))))),
        Getter::new("shape", shape),
        Getter::new("ndim", |_, this| Ok(ty(this)?.shape().len().into())),
        Getter::new("size", size),
        Getter::new("nbytes", |_, this| Ok((count(ty(this)?) * ty(this)?.dtype().size()).into())),
        Getter::new("dtype", |_, this| Ok(dtype_value(ty(this)?.dtype()))),
        Getter::new("mesh", |_, this| Ok(Value::object(MeshObject(ty(this)?.mesh().clone())))),
        Getter::new("placement", |_, this| {
            Ok(Value::object(PlacementObject(ty(this)?.placement().clone())))
        }),
        Getter::new("local", |_, this| {
            notes::exposed(this);
            Ok(dref_value(Handle::cast(this)?.real()?.local.clone()))
        }),
        Getter::new("T", super::transposed),
        Getter::new("mT", |interp, this| arranging::swapped(interp, this, -1, -2)),
    ])
    .methods(&[
        Method::new("numpy", numpy),
        Method::new("__array__", numpy),
        Method::new("item", item),
        Method::new("tolist", |interp, this, args| {
            interp.call_method(&numpy(interp, this, args)?, "tolist", &[])
        }),
        Method::new("redistribute", redistribute),
        Method::new("slices", slices),
        Method::new("save", |interp, this, args| {
            Handle::cast(this)?.real()?;
            save::save_method(interp, this, args)
        }),
    ])
    .method_tables(&[functions::METHODS]);

fn ty(this: &Value) -> Result<&DTensorType> {
    Ok(Handle::cast(this)?.ty)
}

fn count(ty: &DTensorType) -> usize {
    ty.shape().iter().product()
}

pub(super) fn shape(_: &Interp, this: &Value) -> Result<Value> {
    Ok(Value::tuple(ty(this)?.shape().iter().copied()))
}

pub(super) fn size(_: &Interp, this: &Value) -> Result<Value> {
    Ok(count(ty(this)?).into())
}

fn gathered(interp: &Interp, handle: Handle) -> Result<Tensor> {
    let whole = handle.real()?.gather().map_err(raise)?;
    report_warnings(interp).map(|()| whole)
}

fn numpy(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [] = args.bind([])?;
    gathered(interp, Handle::cast(this)?).map(tensor_value)
}

/// The only element, as a Python number.
fn number(interp: &Interp, handle: Handle) -> Result<Value> {
    if count(handle.ty) != 1 {
        let shape = meshell_api::text::shape(handle.ty.shape());
        return Err(type_error(format!(
            "a DTensor of shape {shape} is not one number; index it, or reduce it with \
             .sum(), .any() or .all()"
        )));
    }
    gathered(interp, handle)?.item().map(number_value).map_err(raise)
}

fn item(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [] = args.bind([])?;
    let handle = Handle::cast(this)?;
    match count(handle.ty) {
        1 => number(interp, handle),
        _ => Err(value_error("can only convert an array of size 1 to a Python scalar")),
    }
}

fn slices(_: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [worker] = args.bind(["worker"])?;
    let worker: usize = worker.get()?;
    if let Some(DTensorObject(tensor)) = this.downcast() {
        tensor.local.session().check_worker(worker).map_err(raise)?;
    }
    let slice = |range: std::ops::Range<usize>| {
        Value::slice(range.start.into(), range.end.into(), Value::None)
    };
    Ok(ty(this)?.region(worker).map(|region| Value::tuple(region.0.into_iter().map(slice))).into())
}

fn redistribute(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [placement, mesh] = args.bind(["placement", "mesh?"])?;
    step::redistribute(interp, this, &super::layout(mesh, placement)?)
}

/// Both kinds of DTensor answer Python alike, and differ in how they are shown.
macro_rules! protocols {
    ($object:ty, $repr:expr) => {
        impl Object for $object {
            fn native_type(&self) -> &'static NativeType {
                &DTENSOR
            }

            fn get_item(&self, interp: &Interp, subscript: &Value) -> Result<Value> {
                index::get(interp, &self.to_value(), subscript)
            }

            fn set_item(&self, interp: &Interp, subscript: &Value, value: &Value) -> Result<()> {
                assign::set(interp, &self.to_value(), subscript, value)
            }

            fn length(&self, _: &Interp) -> Result<Option<usize>> {
                rows(self.handle().ty).map(Some)
            }

            fn iter(&self, _: &Interp, this: &Value) -> Result<Option<Value>> {
                let (mut rows, this) = (0..rows(self.handle().ty)?, this.clone());
                Ok(Some(Value::iterator(&types::ITERATOR, move |interp| {
                    rows.next().map(|row| index::get(interp, &this, &row.into())).transpose()
                })))
            }

            fn contains(&self, interp: &Interp, item: &Value) -> Result<Option<bool>> {
                let equal = self.compare(interp, CompareOp::Eq, item)?;
                let any = |equal| interp.truth(&interp.call_method(&equal, "any", &[])?);
                equal.map_or(Ok(false), any).map(Some)
            }

            fn binary(
                &self,
                interp: &Interp,
                op: BinaryOp,
                left: &Value,
                right: &Value,
            ) -> Result<Option<Value>> {
                arithmetic::operator(interp, op, left, right)
            }

            fn in_place(&self, interp: &Interp, op: BinaryOp, other: &Value) -> Result<bool> {
                assign::update(interp, op, &self.to_value(), other)
            }

            fn unary(&self, interp: &Interp, op: UnaryOp) -> Result<Option<Value>> {
                arithmetic::sign_operator(interp, op, &self.to_value()).map(Some)
            }

            fn compare(
                &self,
                interp: &Interp,
                op: CompareOp,
                other: &Value,
            ) -> Result<Option<Value>> {
                arithmetic::comparison(interp, op, self.to_value(), other)
            }

            fn truth(&self, interp: &Interp) -> Result<bool> {
                match count(self.handle().ty) {
                    1 => interp.truth(&number(interp, self.handle())?),
                    size => Err(value_error(format!(
                        "The truth value of a DTensor with {size} elements is ambiguous. \
                         Use a.any(), a.all() or a.size"
                    ))),
                }
            }

            fn to_index(&self, interp: &Interp) -> Result<Option<Value>> {
                let (ty, dtype) = (self.handle().ty, self.handle().ty.dtype());
                let is_integer = dtype.is_signed_int() || dtype.is_unsigned_int();
                (is_integer && ty.shape().is_empty())
                    .then(|| number(interp, self.handle()))
                    .transpose()
            }

            fn to_int(&self, interp: &Interp) -> Result<Option<Value>> {
                interp.try_int(&number(interp, self.handle())?)
            }

            fn to_float(&self, interp: &Interp) -> Result<Option<f64>> {
                interp.try_float(&number(interp, self.handle())?)
            }

            fn format(&self, interp: &Interp, spec: &str) -> Result<Option<String>> {
                (!spec.is_empty())
                    .then(|| interp.format(&number(interp, self.handle())?, spec))
                    .transpose()
            }

            fn repr(&self, interp: &Interp) -> Result<String> {
                let repr: fn(&Self, &Interp) -> Result<String> = $repr;
                repr(self, interp)
            }
        }
    };
}

protocols!(DTensorObject, |this, interp| Ok(this.view(interp)?.to_string()));
protocols!(PlannedObject, |this, _| Ok(format!("{}, not computed", this.0)));

fn rows(ty: &DTensorType) -> Result<usize> {
    ty.shape().first().copied().ok_or_else(|| type_error("len() of unsized object"))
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
