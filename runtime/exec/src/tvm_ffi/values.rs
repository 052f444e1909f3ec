//! Our values as TVM's, and back.

use super::abi::{Any, kind};
use super::tensors::{self, CPU, Foreign};
use super::{Function, Loaded, call_global, callbacks};
use meshell_api::{Device, Error, Result};
use meshell_session::{Fault, Local};
use meshell_tensor::Tensor;
use std::rc::Rc;

/// DLPack's number for a CUDA GPU.
const CUDA: i32 = 2;

/// Converts the values of one call, and remembers the tensors that it had to copy.
pub struct Crossing<'a> {
    library: &'a Rc<Loaded>,
    /// Each of our tensors that TVM could not use in place, its first contents, and what TVM got.
    sent: Vec<[Tensor; 3]>,
    /// Each of TVM's tensors, what we got, and that one's write count.
    received: Vec<(Foreign, Tensor, u64)>,
}

impl<'a> Crossing<'a> {
    pub fn new(library: &'a Rc<Loaded>) -> Self {
        Self { library, sent: vec![], received: vec![] }
    }

    pub fn send_all(&mut self, values: &[Local]) -> Result<Vec<Any>, Fault> {
        values.iter().map(|value| self.send(value)).collect()
    }

    pub fn send(&mut self, value: &Local) -> Result<Any, Fault> {
        Ok(match value {
            Local::None => Any::default(),
            Local::Bool(value) => Any::plain(kind::BOOL, u64::from(*value)),
            Local::Int(value) => Any::int(*value),
            Local::Float(value) => Any::plain(kind::FLOAT, value.to_bits()),
            Local::Str(text) => Any::str(text)?,
            Local::Bytes(bytes) => Any::bytes(bytes)?,
            Local::DType(dtype) => {
                Any::plain(kind::DTYPE, u32::from_le_bytes(tensors::encode_dtype(*dtype)).into())
            }
            Local::Device(device) => {
                let code = if let Device::Cpu(_) = device { CPU } else { CUDA };
                Any::plain(kind::DEVICE, u64::from(device.index()) << 32 | code as u64)
            }
            Local::Shape(extents) => {
                call_global("ffi.Shape", &Vec::from_iter(extents.iter().copied().map(Any::int)))?
            }
            Local::Tuple(items) => call_global("ffi.Array", &self.send_all(items)?)?,
            Local::Tensor(tensor) if tensor.accelerator().is_some() => {
                return Err(Error::wrong_type(format!(
                    "a library built by TVM runs on the host, but this tensor is on {}; \
                     compile the module with meshell, or copy the tensor with .numpy()",
                    tensor.device()
                ))
                .into());
            }
            Local::Tensor(tensor) if tensors::can_lend(tensor) => tensors::lend(tensor)?,
            Local::Tensor(tensor) => {
                let before = tensor.copy()?;
                let copy = before.copy()?;
                self.sent.push([tensor.clone(), before, copy.clone()]);
                tensors::lend(&copy)?
            }
            Local::Function(_) | Local::Object(_) => match Function::of(value) {
                Some(function) if function.works_in(self.library) => function.as_any().share()?,
                _ => callbacks::wrap(value.clone())?,
            },
        })
    }

    pub fn receive_all(&mut self, values: &[Any]) -> Result<Vec<Local>, Fault> {
        values.iter().map(|value| self.receive(value)).collect()
    }

    pub fn receive(&mut self, value: &Any) -> Result<Local, Fault> {
        let value = value.share()?;
        if let Some(foreign) = Foreign::of(&value)? {
            return Ok(Local::Tensor(self.receive_tensor(foreign)?));
        }
        if let Some(items) = value.as_array() {
            return self.receive_all(items).map(Local::Tuple);
        }
        let (bits, bytes) = (value.payload(), value.as_bytes().unwrap_or_default());
        Ok(match value.kind() {
            kind::NONE => Local::None,
            kind::BOOL => Local::Bool(bits != 0),
            kind::INT => Local::Int(bits as i64),
            kind::FLOAT => Local::Float(f64::from_bits(bits)),
            kind::STR | kind::SMALL_STR => Local::Str(String::from_utf8_lossy(bytes).into_owned()),
            kind::BYTES | kind::SMALL_BYTES => Local::Bytes(bytes.to_vec()),
            kind::SHAPE => Local::Shape(value.as_shape().unwrap_or_default().to_vec()),
            kind::DTYPE => Local::DType(tensors::decode_dtype((bits as u32).to_le_bytes())?),
            kind::DEVICE => Local::Device(match (bits as i32, (bits >> 32) as u32) {
                (CPU, index) => Device::Cpu(index),
                (CUDA, index) => Device::Cuda(index),
                (code, _) => {
                    return Err(Error::value(format!("there is no device of type {code}")).into());
                }
            }),
            _ => Function::new(&value.type_key(), value, self.library).into(),
        })
    }

    fn receive_tensor(&mut self, foreign: Foreign) -> Result<Tensor> {
        if let Some(ours) = foreign.as_lent() {
            return Ok(ours);
        }
        let copy = foreign.copy()?;
        self.received.push((foreign, copy.clone(), copy.storage().write_count()));
        Ok(copy)
    }

    /// Carries what the callee wrote in a copy to its original. An unchanged copy is left alone,
    /// because its original may overlap an output.
    pub fn write_back(self) -> Result<()> {
        for [original, before, copy] in &self.sent {
            if before.with_bytes(|before| copy.with_bytes(|after| before != after))?? {
                original.copy_from(copy)?;
            }
        }
        for (original, copy, writes) in &self.received {
            if copy.storage().write_count() != *writes {
                original.write(copy)?;
            }
        }
        Ok(())
    }
}
