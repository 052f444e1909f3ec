//! The two kinds of DTensor in a cell: those on workers, and those that `ms.explain` only plans.

use super::notes;
use super::object::DTensorObject;
use meshell_api::{DTensor, DTensorType};
use meshell_lang::prelude::*;
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

/// Raised where the elements of a DTensor are needed, and it is only planned.
pub static NOT_COMPUTED: NativeType =
    NativeType::exception("meshell.NotComputed", &exc::RUNTIME_ERROR);

/// A DTensor of either kind.
#[derive(Clone, Copy)]
pub struct Handle<'a> {
    pub ty: &'a DTensorType,
    tensor: Option<&'a DTensor>,
    /// The same for all objects that stand for one tensor, while any of them lives.
    pub(super) identity: usize,
    /// The address of the object.
    pub(super) object: usize,
}

/// A DTensor that has a type and no elements.
#[derive(Clone)]
pub(super) struct PlannedObject(pub DTensorType, Rc<Entry>);

/// Counts the bytes that the fullest worker would hold.
#[derive(Default)]
pub struct Ledger {
    live: Cell<u128>,
    peak: Cell<u128>,
    /// The real DTensors that were read, which are there from start to end.
    admitted: RefCell<HashMap<usize, DTensor>>,
    resident: Cell<u128>,
}

struct Entry {
    ledger: Rc<Ledger>,
    bytes: u128,
    /// The tensor whose memory a view keeps in use.
    _base: Option<Value>,
}

/// The size of the largest shard, which is the first.
pub fn shard_bytes(ty: &DTensorType) -> u128 {
    let extents = ty.region_at(&vec![0; ty.mesh().ndim()]).shape().into_iter();
    extents.fold(ty.dtype().size() as u128, |bytes, extent| bytes.saturating_mul(extent as u128))
}

/// A DTensor of the type `ty` without elements, which counts in `ledger` while it lives.
pub fn planned(ty: DTensorType, ledger: &Rc<Ledger>) -> Value {
    let bytes = shard_bytes(&ty);
    ledger.live.set(ledger.live.get() + bytes);
    ledger.peak.set(ledger.peak.get().max(ledger.live.get()));
    let entry = Entry { ledger: ledger.clone(), bytes, _base: None };
    let tensor = Value::object(PlannedObject(ty, Rc::new(entry)));
    notes::made(&tensor);
    tensor
}

/// [`planned`], for a view of `base`.
pub(super) fn planned_view(ty: DTensorType, base: &Value, ledger: &Rc<Ledger>) -> Value {
    let entry = Entry { ledger: ledger.clone(), bytes: 0, _base: Some(base.clone()) };
    Value::object(PlannedObject(ty, Rc::new(entry)))
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.ledger.live.set(self.ledger.live.get() - self.bytes);
    }
}

impl Ledger {
    /// The most that was held at once.
    pub fn peak(&self) -> u128 {
        self.peak.get() + self.resident.get()
    }

    pub(super) fn admit(&self, value: &Value) {
        if let Some(Handle { tensor: Some(tensor), identity, .. }) = Handle::of(value)
            && self.admitted.borrow_mut().insert(identity, tensor.clone()).is_none()
        {
            self.resident.set(self.resident.get() + shard_bytes(&tensor.ty));
        }
    }
}

fn address<T>(place: &T) -> usize {
    std::ptr::from_ref(place).addr()
}

impl DTensorObject {
    pub(super) fn handle(&self) -> Handle<'_> {
        let (identity, object) = (address(self.0.local.place()), address(self));
        Handle { ty: &self.0.ty, tensor: Some(&self.0), identity, object }
    }

    pub(super) fn to_value(&self) -> Value {
        super::object::value(self.0.clone())
    }
}

impl PlannedObject {
    pub(super) fn handle(&self) -> Handle<'_> {
        Handle {
            ty: &self.0,
            tensor: None,
            identity: address::<Entry>(&self.1),
            object: address(self),
        }
    }

    pub(super) fn to_value(&self) -> Value {
        Value::object(self.clone())
    }
}

impl Drop for DTensorObject {
    fn drop(&mut self) {
        notes::dropped(self.handle());
    }
}

impl Drop for PlannedObject {
    fn drop(&mut self) {
        notes::dropped(self.handle());
    }
}

impl<'a> Handle<'a> {
    pub fn of(value: &'a Value) -> Option<Self> {
        let planned = || value.downcast().map(PlannedObject::handle);
        value.downcast().map(DTensorObject::handle).or_else(planned)
    }

    pub(super) fn cast(value: &'a Value) -> Result<Self> {
        Self::of(value)
            .ok_or_else(|| type_error(format!("expected a DTensor, not {}", value.type_name())))
    }

    pub(super) fn are_same(a: &Value, b: &Value) -> bool {
        Handle::of(a).zip(Handle::of(b)).is_some_and(|(a, b)| a.identity == b.identity)
    }

    pub(super) fn real(self) -> Result<&'a DTensor> {
        let problem = "this DTensor comes from ms.explain, which gives it a type and no elements";
        self.tensor.ok_or_else(|| Exception::new(&NOT_COMPUTED, problem))
    }
}

/// Whether `value` is a DTensor, or a list or tuple with one among its items.
pub fn has_dtensor(value: &Value) -> bool {
    let is_one = |value: &Value| Handle::of(value).is_some();
    match value {
        Value::Tuple(items) => items.iter().any(is_one),
        Value::List(items) => items.to_vec().iter().any(is_one),
        _ => is_one(value),
    }
}
