//! Virtual devices as values.

use super::equality;
use super::target::{Target, target_arg};
use meshell_ir::VDevice;
use meshell_lang::prelude::*;

pub(super) struct VDeviceObject(pub VDevice);

pub(super) static VDEVICE: NativeType =
    NativeType::new("tvm.ir.VDevice").constructor(vdevice).getters(&[
        Getter::new("target", |_, this| {
            let device = &this.cast::<VDeviceObject>()?.0;
            Ok(Value::object(Target { kind: device.kind().into(), options: device.options() }))
        }),
        Getter::new("vdevice_id", |_, this| Ok(this.cast::<VDeviceObject>()?.0.id.into())),
        Getter::new("memory_scope", |_, this| Ok((&*this.cast::<VDeviceObject>()?.0.scope).into())),
    ]);

impl Object for VDeviceObject {
    fn native_type(&self) -> &'static NativeType {
        &VDEVICE
    }

    fn compare(&self, _: &Interp, op: CompareOp, other: &Value) -> Result<Option<Value>> {
        Ok(equality(op, &self.0, other.downcast::<Self>().map(|other| &other.0)))
    }

    fn hash(&self, _: &Interp) -> Result<Option<i64>> {
        Ok(super::hash_of(&self.0))
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(self.0.to_string())
    }
}

pub(super) static FUNCTIONS: &[Native] = &[Native::new("vdevice", vdevice)];

fn vdevice(interp: &Interp, args: Args) -> Result<Value> {
    let [target, id, scope] = args.bind(["target", "vdevice_id?", "memory_scope?"])?;
    let Target { kind, options } = target_arg(interp, target)?;
    Ok(Value::object(VDeviceObject(VDevice::new(&kind, options, id.or(0)?, scope.or("global")?))))
}
