//! Values into and out of messages, on the controller's side.

use crate::cluster::Courier;
use crate::shared::arena::{Arena, Block};
use crate::shared::{Address, Shared};
use crate::wire::{Form, RegisterId, Wire};
use meshell_api::{Array, Packed, Place, Register, Result, Value};
use meshell_tensor::{Stores, copy_bytes, copy_bytes_jointly, new_buffer};
use std::sync::Arc;

/// What encoded values refer to.
#[derive(Default)]
pub struct Staged {
    /// Copies of the host tensors.
    pub blocks: Vec<Block>,
    pub registers: Vec<Register>,
}

impl Staged {
    pub fn encode_all(&mut self, arena: &Arc<Arena>, values: &[Value]) -> Result<Vec<Wire>> {
        let mut encoded = Vec::with_capacity(values.len());
        for value in values {
            encoded.push(self.encode(arena, value)?);
        }
        Ok(encoded)
    }

    pub fn encode_packed(&mut self, arena: &Arc<Arena>, packed: &Packed) -> Result<Wire> {
        let parts = self.encode_all(arena, &packed.parts)?;
        Ok(Wire::Packed { kind: packed.kind.clone(), bytes: packed.bytes.clone(), parts })
    }

    fn encode(&mut self, arena: &Arc<Arena>, value: &Value) -> Result<Wire> {
        Ok(match value {
            Value::None => Wire::None,
            Value::Bool(value) => Wire::Bool(*value),
            Value::Int(value) => Wire::Int(*value),
            Value::Float(value) => Wire::Float(*value),
            Value::Str(text) => Wire::Str(text.clone()),
            Value::Bytes(bytes) => Wire::Bytes(bytes.clone()),
            Value::Shape(extents) => Wire::Shape(extents.clone()),
            Value::DType(dtype) => Wire::DType(*dtype),
            Value::Device(device) => Wire::Device(*device),
            Value::Function(name) => Wire::Function(name.clone()),
            Value::Tuple(items) => Wire::Tuple(self.encode_all(arena, items)?),
            Value::Packed(packed) => self.encode_packed(arena, packed)?,
            Value::Ref(remote) => match remote.place() {
                Place::Global(name) => Wire::Function(name.clone()),
                Place::Register(register) => {
                    self.registers.push(*register);
                    Wire::Register(RegisterId(*register))
                }
            },
            Value::Tensor(array) => {
                let bytes = array.view().bytes();
                let mut block = arena.allocate(bytes.len(), false)?;
                copy_bytes(block.bytes_mut(), bytes)?;
                let address = block.address();
                self.blocks.push(block);
                Wire::Tensor(Form::new(array.dtype(), array.shape()), address)
            }
        })
    }
}

/// Copies the elements of a tensor in a reply.
pub fn copy_out(shared: &Shared, address: Address, into: &mut [u8]) -> Result<()> {
    if shared.lies_far(address) {
        return Courier::of_controller(shared).read(address, into);
    }
    // SAFETY: the worker lends the tensor until the controller moves on.
    copy_bytes_jointly(Stores::Cached, into, unsafe { shared.bytes(address, into.len()) })
}

/// Copies a value out of a reply whose sender still keeps its tensors.
pub fn decode(shared: &Shared, value: Wire) -> Result<Value> {
    let decode_all = |values: Vec<Wire>| {
        values.into_iter().map(|value| decode(shared, value)).collect::<Result<Vec<_>>>()
    };
    Ok(match value {
        // Workers send values, never registers.
        Wire::None | Wire::Register(_) => Value::None,
        Wire::Bool(value) => Value::Bool(value),
        Wire::Int(value) => Value::Int(value),
        Wire::Float(value) => Value::Float(value),
        Wire::Str(text) => Value::Str(text),
        Wire::Bytes(bytes) => Value::Bytes(bytes),
        Wire::Shape(extents) => Value::Shape(extents),
        Wire::DType(dtype) => Value::DType(dtype),
        Wire::Device(device) => Value::Device(device),
        Wire::Function(name) => Value::Function(name),
        Wire::Tuple(items) => Value::Tuple(decode_all(items)?),
        Wire::Packed { kind, bytes, parts } => {
            Value::Packed(Box::new(Packed { kind, bytes, parts: decode_all(parts)? }))
        }
        Wire::Tensor(form, address) => {
            let mut buffer = new_buffer(form.nbytes())?;
            copy_out(shared, address, buffer.bytes_mut())?;
            Value::Tensor(Array::from_buffer(form.dtype, &form.shape, buffer)?)
        }
    })
}
