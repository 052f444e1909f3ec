//! A worker's registers, and the failures that they and their tensors can hold.

use super::{Fault, Local, Parcel, Worker};
use crate::wire::{Cause, Failure, Line, RegisterId, Wire};
use meshell_api::{ArrayView, Error};
use meshell_tensor::{Storage, Tensor};
use std::rc::Rc;

pub type Held = Result<Local, Rc<Failure>>;

/// Why a command gave no value.
pub enum Trouble {
    /// It failed here.
    Own(Fault),
    /// It did not run, because an input holds this.
    Inherited(Rc<Failure>),
}

impl<F: Into<Fault>> From<F> for Trouble {
    fn from(fault: F) -> Self {
        Self::Own(fault.into())
    }
}

/// The mark on storage whose contents are not what the program meant.
struct Spoiled {
    failure: Rc<Failure>,
    /// The call was refused with the tensor untouched. Calls queued behind it must not use the
    /// tensor, but once the user has been told, it is theirs again.
    until_reported: bool,
}

pub fn spoil(tensor: &Tensor, failure: &Rc<Failure>, until_reported: bool) {
    spoil_storage(tensor.storage(), failure, until_reported);
}

pub fn spoil_storage(storage: &Storage, failure: &Rc<Failure>, until_reported: bool) {
    storage.set_spoiled(Some(Rc::new(Spoiled { failure: failure.clone(), until_reported })));
}

/// Clears the mark, if `tensor` has just been overwritten and is all there is to its storage.
pub fn mend(tensor: &Tensor) {
    if tensor.covers_storage() {
        tensor.storage().set_spoiled(None);
    }
}

impl Worker {
    pub(super) fn failure_in(&self, tensor: &Tensor) -> Option<Rc<Failure>> {
        let mark = tensor.storage().spoiled()?.downcast::<Spoiled>().ok()?;
        let lifted =
            mark.until_reported && mark.failure.seq <= self.shared.board().reported_through.get();
        (!lifted).then(|| mark.failure.clone())
    }

    /// Fails with the first failure that a tensor in `value` holds.
    pub(super) fn check_sound(&self, value: &Local) -> Result<(), Trouble> {
        let mut found = None;
        value.visit_tensors(&mut |tensor| found = found.take().or_else(|| self.failure_in(tensor)));
        found.map_or(Ok(()), |failure| Err(Trouble::Inherited(failure)))
    }
}

#[derive(Default)]
pub struct Registers(Vec<Option<(u32, Held)>>);

impl Registers {
    pub fn get(&self, RegisterId(register): RegisterId) -> Held {
        match self.0.get(register.index as usize) {
            Some(Some((generation, held))) if *generation == register.generation => held.clone(),
            // The controller names live registers only, so this one was our predecessor's.
            _ => Err(Rc::new(Failure {
                seq: 0,
                line: Line::default(),
                function: String::new(),
                cause: Cause::Lost,
                handling: String::new(),
            })),
        }
    }

    pub fn set(&mut self, RegisterId(register): RegisterId, held: Held) {
        let index = register.index as usize;
        if index >= self.0.len() {
            self.0.resize(index + 1, None);
        }
        self.0[index] = Some((register.generation, held));
    }

    pub fn free(&mut self, RegisterId(register): RegisterId) {
        if let Some(entry) = self.0.get_mut(register.index as usize) {
            *entry = None;
        }
    }

    pub fn decode_all(&self, worker: &Worker, values: &[Wire]) -> Result<Vec<Local>, Trouble> {
        // Collecting results would not know their number, and is slow for the usual few.
        let mut decoded = Vec::with_capacity(values.len());
        for value in values {
            decoded.push(self.decode(worker, value)?);
        }
        Ok(decoded)
    }

    /// This worker's value for part of the running command.
    pub fn decode(&self, worker: &Worker, value: &Wire) -> Result<Local, Trouble> {
        Ok(match value {
            Wire::None => Local::None,
            Wire::Bool(value) => Local::Bool(*value),
            Wire::Int(value) => Local::Int(*value),
            Wire::Float(value) => Local::Float(*value),
            Wire::Str(text) => Local::Str(text.clone()),
            Wire::Bytes(bytes) => Local::Bytes(bytes.clone()),
            Wire::Shape(extents) => Local::Shape(extents.clone()),
            Wire::DType(dtype) => Local::DType(*dtype),
            Wire::Device(device) => Local::Device(*device),
            Wire::Function(name) => Local::Function(name.clone()),
            Wire::Tuple(items) => Local::Tuple(self.decode_all(worker, items)?),
            Wire::Register(register) => self.get(*register).map_err(Trouble::Inherited)?,
            Wire::Tensor(form, address) if worker.shared.lies_far(*address) => {
                let tensor = Tensor::empty(form.dtype, &form.shape)?;
                tensor.with_bytes_mut(|bytes| worker.courier().read(*address, bytes))??;
                Local::Tensor(tensor)
            }
            Wire::Tensor(form, address) => {
                // SAFETY: the controller keeps a command's tensors until all have finished it.
                let bytes = unsafe { worker.shared.bytes(*address, form.nbytes()) };
                Local::Tensor(Tensor::from_view(ArrayView::from_bytes(
                    form.dtype,
                    &form.shape,
                    bytes,
                )?)?)
            }
            Wire::Packed { kind, bytes, parts } => {
                let parts = self.decode_all(worker, parts)?;
                let load = worker.loaders.borrow().get(kind).cloned();
                let load = load.ok_or_else(|| {
                    Error::wrong_type(format!("this worker cannot load a {kind}"))
                })?;
                load(worker, Parcel { kind: kind.clone(), bytes: bytes.clone(), parts })?
            }
        })
    }
}
