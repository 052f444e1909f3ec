//! Cell values to and from what the runtime carries.
//!
//! The values that Disco's registers hold map one to one. Anything else, such as a list or a
//! function, is packed, and rebuilt by the evaluator at the other end.

use super::DRefObject;
use super::shape::ShapeObject;
use crate::compile::ExecutableObject;
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::gpu::kernel::{Kernel, KernelObject};
use crate::numpy::{
    DTypeObject, DeviceObject, as_scalar, as_tensor, dtype_value, generator, generator_state,
    number_value, tensor_or_scalar, tensor_value,
};
use crate::script::{MeshObject, ModuleObject, PlacementObject, TypeObject};
use meshell_api::{Mesh, Packed, Value as Remote};
use meshell_lang::prelude::*;
use meshell_session::Local;
use meshell_tensor::Tensor;

/// Tuples nested deeper than this are packed, so that the runtime's recursion stays shallow.
pub const DEEPEST_TUPLE: usize = 16;

/// The kinds of packed value. The first is the evaluator's own; the others are host objects.
pub const KINDS: [&str; 11] = [
    CELL_VALUE, GENERATOR, TYPE, SCALAR, MESH, PLACEMENT, PATH, MEMBER, EXECUTABLE, MODULE, KERNEL,
];
const EXECUTABLE: &str = "executable";
const KERNEL: &str = "CUDA kernel";
const MODULE: &str = "IRModule";
pub const CELL_VALUE: &str = "cell value";
const SCALAR: &str = "NumPy scalar";
const MESH: &str = "mesh";
const PLACEMENT: &str = "placement";
const GENERATOR: &str = "random generator";
const TYPE: &str = "script type";
const PATH: &str = "path";
const MEMBER: &str = "module member";

/// A packed value whose parts are still cell values.
pub struct Package {
    pub kind: &'static str,
    pub bytes: Vec<u8>,
    /// Host objects, each with the variable that holds it.
    pub parts: Vec<(String, Value)>,
    /// Globals that it uses and that do not exist yet.
    pub undefined: Vec<String>,
    /// The prompt's globals that a function takes along.
    pub globals: Vec<String>,
    /// How often each array among the parts had been written.
    writes: Vec<u64>,
}

/// The value as a register holds it, unless it is a tuple or must be packed.
pub fn plain(value: &Value) -> Option<Local> {
    Some(match value {
        Value::None => Local::None,
        Value::Bool(flag) => Local::Bool(*flag),
        Value::Int(int) => Local::Int(*int),
        Value::Float(float) => Local::Float(*float),
        Value::Str(text) => Local::Str(text.to_string()),
        Value::Bytes(bytes) => Local::Bytes(bytes.to_vec()),
        Value::Object(_) => (as_tensor(value).cloned().map(Local::Tensor))
            .or_else(|| value.downcast().map(|ShapeObject(extents)| Local::Shape(extents.clone())))
            .or_else(|| value.downcast().map(|DTypeObject(dtype)| Local::DType(*dtype)))
            .or_else(|| value.downcast().map(|DeviceObject(device)| Local::Device(*device)))?,
        _ => return None,
    })
}

/// The inverse of [`plain`], also for tuples. `object` converts functions and objects.
pub fn from_local(local: &Local, object: &dyn Fn(&Local) -> Value) -> Value {
    match local {
        Local::None => Value::None,
        Local::Bool(flag) => (*flag).into(),
        Local::Int(int) => (*int).into(),
        Local::Float(float) => (*float).into(),
        Local::Str(text) => text.as_str().into(),
        Local::Bytes(bytes) => Value::bytes(bytes.as_slice()),
        Local::Shape(extents) => Value::object(ShapeObject(extents.clone())),
        Local::DType(dtype) => dtype_value(*dtype),
        Local::Device(device) => Value::object(DeviceObject(*device)),
        Local::Tensor(tensor) => tensor_value(tensor.clone()),
        Local::Tuple(items) => Value::tuple(items.iter().map(|item| from_local(item, object))),
        Local::Function(_) | Local::Object(_) => object(local),
    }
}

/// As in TVM, a NumPy scalar that is passed or returned becomes a Python number.
pub fn unboxed(value: &Value) -> Value {
    as_scalar(value).map_or_else(|| value.clone(), |(_, number)| number_value(number))
}

pub fn pack(interp: &Interp, value: &Value) -> Result<Package> {
    let package = |kind, parts: Vec<Value>| {
        let parts = parts.into_iter().map(|part| (String::new(), part)).collect();
        Ok(Package {
            kind,
            bytes: vec![],
            parts,
            undefined: vec![],
            globals: vec![],
            writes: vec![],
        })
    };
    let shape = |sizes: &[usize]| {
        Value::object(ShapeObject(sizes.iter().map(|&size| size as i64).collect()))
    };
    if let Some((dtype, number)) = as_scalar(value) {
        return package(SCALAR, vec![tensor_value(Tensor::scalar(dtype, number).map_err(raise)?)]);
    }
    if let Some(MeshObject(mesh)) = value.downcast() {
        return package(MESH, vec![shape(mesh.shape()), shape(mesh.device_ids())]);
    }
    if let Some(PlacementObject(placement)) = value.downcast() {
        return package(PLACEMENT, vec![placement.to_string().into()]);
    }
    if let Some(state) = generator_state(value) {
        let bytes = postcard::to_stdvec(&state).map_err(|error| value_error(error.to_string()))?;
        return Ok(Package { bytes, ..package(GENERATOR, vec![])? });
    }
    if let Some(executable) = value.downcast::<ExecutableObject>() {
        let bytes = executable.exported.to_bytes().map_err(raise)?;
        return Ok(Package { bytes, ..package(EXECUTABLE, vec![])? });
    }
    if let Some(KernelObject(kernel)) = value.downcast() {
        return Ok(Package {
            bytes: kernel.to_bytes().map_err(raise)?,
            ..package(KERNEL, vec![])?
        });
    }
    if let Some(ModuleObject(module)) = value.downcast() {
        let bytes = module.borrow().to_bytes().map_err(raise)?;
        return Ok(Package { bytes, ..package(MODULE, vec![])? });
    }
    if let Some(TypeObject(ty)) = value.downcast() {
        let text = Value::from(interp.repr(value)?);
        let read = read_type(interp, &text).ok();
        if read.as_ref().and_then(Value::downcast).is_some_and(|TypeObject(read)| read == ty) {
            return package(TYPE, vec![text]);
        }
    }
    if value.downcast::<DTensorObject>().is_some() {
        return Err(type_error(
            "a DTensor cannot go to the workers; its .local gives each worker its own part",
        ));
    }
    let packed = interp.pack(value)?;
    if !matches!(packed.objects.as_slice(), [(_, only)] if only.is(value)) {
        return Ok(Package {
            kind: CELL_VALUE,
            bytes: packed.bytes,
            writes: write_counts(&packed.objects),
            parts: packed.objects,
            undefined: packed.undefined,
            globals: packed.globals,
        });
    }
    if let Some(path) = interp.call_special(value, "__fspath__", &[])? {
        return package(PATH, vec![path]);
    }
    match interp.native_names(value).into_iter().next() {
        Some((module, member)) => package(MEMBER, vec![module.into(), member.into()]),
        None => Err(type_error(format!(
            "a {} cannot travel between the prompt and the workers",
            value.type_name()
        ))),
    }
}

/// The type that prints as `text`. None of the user's variables is in sight.
fn read_type(interp: &Interp, text: &Value) -> Result<Value> {
    let eval = interp.get_attr(&interp.import("builtins")?, "eval")?;
    interp.call(&eval, &[text.clone(), Dict::new().into()])
}

pub fn unpack(interp: &Interp, kind: &str, bytes: &[u8], parts: &[Value]) -> Result<Value> {
    let member = |module: &str, name: &str| interp.get_attr(&interp.import(module)?, name);
    match (kind, parts) {
        (CELL_VALUE, _) => interp.unpack(bytes, parts),
        (SCALAR, [array]) => tensor_or_scalar(crate::numpy::to_tensor(interp, array, None)?),
        (MESH, [shape, ids]) => {
            let mesh = Mesh::with_ids(
                &interp.extract::<Vec<usize>>(shape)?,
                &interp.extract::<Vec<usize>>(ids)?,
            );
            Ok(Value::object(MeshObject(mesh.map_err(raise)?)))
        }
        (PLACEMENT, [text]) => Ok(Value::object(PlacementObject(
            interp.extract::<&str>(text)?.parse().map_err(raise)?,
        ))),
        (GENERATOR, _) => postcard::from_bytes(bytes)
            .map(generator)
            .map_err(|error| value_error(error.to_string())),
        (EXECUTABLE, _) => ExecutableObject::from_bytes(bytes),
        (KERNEL, _) => Ok(Value::object(KernelObject(Kernel::from_bytes(bytes).map_err(raise)?))),
        (MODULE, _) => {
            let module = meshell_ir::Module::from_bytes(bytes).map_err(raise)?;
            Ok(Value::object(ModuleObject(module.into())))
        }
        (TYPE, [text]) => read_type(interp, text),
        (PATH, _) => interp.call(&member("pathlib", "Path")?, parts),
        (MEMBER, [module, name]) => member(interp.extract(module)?, interp.extract(name)?),
        _ => Err(type_error(format!("a cell cannot hold a {kind}"))),
    }
}

fn write_counts(parts: &[(String, Value)]) -> Vec<u64> {
    let arrays = parts.iter().filter_map(|(_, part)| as_tensor(part));
    arrays.map(|array| array.storage().write_count()).collect()
}

impl Package {
    /// Whether nothing has changed between the two packings of one value.
    pub fn is_same(&self, later: &Package) -> bool {
        let same_parts =
            self.parts.iter().zip(&later.parts).all(|((_, then), (_, now))| then.is(now));
        self.bytes == later.bytes && same_parts && self.writes == later.writes
    }

    /// Converts the parts, and names the variable that holds one that cannot travel.
    pub fn convert_parts<T>(
        &self,
        interp: &Interp,
        convert: impl Fn(&Value) -> Result<T>,
    ) -> Result<Vec<T>> {
        let named = |(variable, part): &(String, Value)| {
            convert(part).map_err(|error| {
                match error.is(&exc::TYPE_ERROR) && !variable.is_empty() {
                    true => type_error(format!(
                        "the variable '{variable}' is in the way: {}",
                        error.message(interp)
                    )),
                    false => error,
                }
            })
        };
        self.parts.iter().map(named).collect()
    }

    /// Copies the host tensors among the parts.
    pub fn to_remote(&self, interp: &Interp) -> Result<Packed> {
        let parts = self.convert_parts(interp, |part| exactly_to_remote(interp, part))?;
        Ok(Packed { kind: self.kind.to_owned(), bytes: self.bytes.clone(), parts })
    }
}

/// An argument for the workers.
pub fn to_remote(interp: &Interp, value: &Value) -> Result<Remote> {
    fn within(interp: &Interp, value: &Value, depth: usize) -> Result<Remote> {
        match value {
            Value::Tuple(items) if depth < DEEPEST_TUPLE => items
                .iter()
                .map(|item| within(interp, item, depth + 1))
                .collect::<Result<_>>()
                .map(Remote::Tuple),
            _ => exactly_to_remote(interp, &unboxed(value)),
        }
    }
    within(interp, value, 0)
}

fn exactly_to_remote(interp: &Interp, value: &Value) -> Result<Remote> {
    if let Some(DRefObject(remote)) = value.downcast() {
        return Ok(remote.into());
    }
    Ok(match plain(value) {
        Some(Local::None) => Remote::None,
        Some(Local::Bool(flag)) => Remote::Bool(flag),
        Some(Local::Int(int)) => Remote::Int(int),
        Some(Local::Float(float)) => Remote::Float(float),
        Some(Local::Str(text)) => Remote::Str(text),
        Some(Local::Bytes(bytes)) => Remote::Bytes(bytes),
        Some(Local::Shape(extents)) => Remote::Shape(extents),
        Some(Local::DType(dtype)) => Remote::DType(dtype),
        Some(Local::Device(device)) => Remote::Device(device),
        Some(Local::Tensor(tensor)) => Remote::Tensor(tensor.to_array().map_err(raise)?),
        _ => Remote::Packed(Box::new(pack(interp, value)?.to_remote(interp)?)),
    })
}

/// A value that came from a worker.
pub fn to_cell(interp: &Interp, value: Remote) -> Result<Value> {
    let all = |values: Vec<Remote>| {
        values.into_iter().map(|value| to_cell(interp, value)).collect::<Result<Vec<_>>>()
    };
    Ok(match value {
        Remote::None => Value::None,
        Remote::Bool(flag) => flag.into(),
        Remote::Int(int) => int.into(),
        Remote::Float(float) => float.into(),
        Remote::Str(text) => text.into(),
        Remote::Bytes(bytes) => Value::bytes(bytes),
        Remote::Shape(extents) => Value::object(ShapeObject(extents)),
        Remote::DType(dtype) => dtype_value(dtype),
        Remote::Device(device) => Value::object(DeviceObject(device)),
        Remote::Tensor(array) => tensor_value(Tensor::from_array(array).map_err(raise)?),
        Remote::Tuple(items) => Value::tuple(all(items)?),
        Remote::Ref(remote) => super::dref_value(remote),
        Remote::Function(name) => super::registry::host_function(interp, &name),
        Remote::Packed(packed) => unpack(interp, &packed.kind, &packed.bytes, &all(packed.parts)?)?,
    })
}
