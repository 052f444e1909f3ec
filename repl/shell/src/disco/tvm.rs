//! The parts of `tvm`, `tvm.runtime` and `tvm_ffi` that Disco's programs use.

use super::registry;
use super::shape::SHAPE;
use crate::errors::raise;
use crate::numpy::{
    DEVICE, DeviceObject, TENSOR, dtype_value, tensor_value, to_dtype, to_shape, to_tensor,
};
use meshell_api::{DType, Device};
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;

static DEVICES: &[Native] = &[
    Native::new("cpu", |_, args| device_value("cpu", args.bind(["dev_id?"])?[0])),
    Native::new("cuda", |_, args| device_value("cuda", args.bind(["dev_id?"])?[0])),
    Native::new("device", |_, args| {
        let [kind, index] = args.bind(["device_type", "index?"])?;
        match kind.value().downcast::<DeviceObject>() {
            Some(_) => Ok(kind.value().clone()),
            None => device_value(kind.get()?, index),
        }
    }),
];

static TENSORS: &[Native] = &[
    Native::new("tensor", |interp, args| {
        let [array, device] = args.bind(["arr", "device?"])?;
        let source = to_tensor(interp, array.value(), None)?;
        let copy = match device.opt::<&DeviceObject>()? {
            Some(DeviceObject(device)) => Tensor::empty_at(*device, source.dtype(), source.shape()),
            None => Tensor::empty(source.dtype(), source.shape()),
        };
        copy.and_then(|copy| copy.copy_from(&source).map(|()| tensor_value(copy))).map_err(raise)
    }),
    Native::new("empty", |interp, args| {
        let [shape, dtype, device] = args.bind(["shape", "dtype?", "device?"])?;
        let dtype = dtype.some().map_or(Ok(DType::Float32), |dtype| to_dtype(interp, dtype))?;
        let shape = to_shape(interp, shape.value())?;
        let tensor = match device.opt::<&DeviceObject>()? {
            Some(DeviceObject(device)) => Tensor::zeros_at(*device, dtype, &shape),
            None => Tensor::zeros(dtype, &shape),
        };
        tensor.map(tensor_value).map_err(raise)
    }),
];

static DATA_TYPE: &[Native] = &[Native::new("DataType", |interp, args| {
    Ok(dtype_value(to_dtype(interp, args.bind(["dtype"])?[0].value())?))
})];

pub fn install(interp: &Interp) {
    interp.define_module("tvm", |_, module| {
        [DEVICES, DATA_TYPE, registry::FUNCTIONS]
            .into_iter()
            .for_each(|table| module.add_functions(table));
        module.add_type(&crate::script::MODULE);
        Ok(())
    });
    interp.define_module("tvm.runtime", |_, module| {
        [DEVICES, DATA_TYPE, TENSORS].into_iter().for_each(|table| module.add_functions(table));
        module.set("Tensor", &TENSOR);
        module.set("Device", &DEVICE);
        module.set("ShapeTuple", &SHAPE);
        module.set("String", &types::STR);
        Ok(())
    });
    interp.define_module("tvm_ffi", |_, module| {
        module.add_functions(registry::FUNCTIONS);
        module.add_type(&SHAPE);
        Ok(())
    });
    interp.define_module("tvm_ffi.core", |_, module| {
        module.set("String", &types::STR);
        Ok(())
    });
    // Importing it is how TVM's programs get the `tests.disco` functions, which our workers always have.
    interp.define_module("tvm.exec.disco_worker", |_, _| Ok(()));
}

/// `"cpu"` with an index, or `"cpu:1"`.
fn device_value(name: &str, index: Arg) -> Result<Value> {
    let (kind, written) = name.split_once(':').unwrap_or((name, "0"));
    let written = written.parse().map_err(|_| value_error(format!("{name:?} is not a device")))?;
    match kind {
        "cpu" | "llvm" | "c" => Ok(Value::object(DeviceObject(Device::Cpu(index.or(written)?)))),
        "cuda" => Ok(Value::object(DeviceObject(Device::Cuda(index.or(written)?)))),
        _ => Err(unsupported(format!("the device {kind:?}"))),
    }
}

/// `tensor` on the device that an optional argument names.
pub fn place(tensor: Tensor, device: Arg) -> Result<Value> {
    Ok(tensor_value(match device.opt::<&DeviceObject>()? {
        Some(DeviceObject(device)) => tensor.to_device(*device).map_err(raise)?,
        None => tensor,
    }))
}
