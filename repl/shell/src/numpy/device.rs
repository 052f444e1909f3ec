//! The value of `Tensor.device`, as TVM has it.

use crate::gpu::attributes;
use meshell_api::Device;

use super::binding::*;

/// A device in a cell.
pub struct DeviceObject(pub Device);

/// The type of [`DeviceObject`].
pub static DEVICE: NativeType = NativeType::new("tvm.runtime.Device")
    .getters(&[
        Getter::new("type", |_, this| Ok(this.cast::<DeviceObject>()?.0.kind().into())),
        Getter::new("index", |_, this| Ok(this.cast::<DeviceObject>()?.0.index().into())),
    ])
    .methods(&[Method::new("sync", |interp, this, args| {
        let [] = args.bind([])?;
        attributes::sync(interp, this.cast::<DeviceObject>()?.0).map(|()| Value::None)
    })]);

impl Object for DeviceObject {
    fn native_type(&self) -> &'static NativeType {
        &DEVICE
    }

    fn get_attr(&self, interp: &Interp, name: &str) -> Result<Option<Value>> {
        attributes::NAMES.contains(&name).then(|| attributes::get(interp, self.0, name)).transpose()
    }

    fn attr_names(&self) -> Vec<String> {
        attributes::NAMES.map(str::to_owned).to_vec()
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(Some(self.0.index().into()))
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        let other = other.downcast::<Self>().filter(|_| op == CompareOp::Eq);
        Ok(other.map(|other| (other.0 == self.0).into()))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!("device(type='{}', index={})", self.0.kind(), self.0.index()))
    }

    fn str(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}
