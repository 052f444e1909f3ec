//! What is remembered about some of the DTensors that steps have made, until they are dropped.
//!
//! A pending sum keeps its value once that has been needed, so that a second use sends nothing.
//! That holds only while nothing but a step can write its terms, and until the next wait of a
//! cell, after which the value might hold a failure that the terms do not.

use super::handle::Handle;
use meshell_lang::prelude::*;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Weak;

#[derive(Default)]
struct Note {
    /// The object that the note ends with.
    owner: usize,
    keeps_sum: bool,
    sum: Option<Value>,
    /// It is a copy of what would be a view of an array.
    is_slice: bool,
    /// Ends with the tensor, so that its reshaped copies can tell.
    life: Option<Rc<()>>,
    /// The life of the tensor that it is a reshaped copy of, where NumPy would give a view.
    original: Weak<()>,
}

thread_local! {
    static NOTES: RefCell<FxHashMap<usize, Note>> = RefCell::default();
}

/// What `change` returns is dropped after the table is free again, since that may change it too.
fn with_note<T>(value: &Value, change: impl FnOnce(&mut Note) -> T) -> Option<T> {
    let identity = Handle::of(value)?.identity;
    NOTES.with_borrow_mut(|notes| notes.get_mut(&identity).map(change))
}

fn add(handle: Handle, fill: impl FnOnce(&mut Note)) {
    NOTES.with_borrow_mut(|notes| {
        let blank = || Note { owner: handle.object, ..Note::default() };
        fill(notes.entry(handle.identity).or_insert_with(blank));
    });
}

/// A step has made `result`, whose shards nobody else can reach yet.
pub(super) fn made(result: &Value) {
    if let Some(handle) = Handle::of(result).filter(|it| it.ty.placement().is_partial()) {
        add(handle, |note| note.keeps_sum = true);
    }
}

/// Other code can now write the shards of `tensor`, if it is a DTensor.
pub fn exposed(tensor: &Value) {
    set_sum(tensor, None);
    with_note(tensor, |note| note.keeps_sum = false);
}

pub(super) fn set_sum(tensor: &Value, sum: Option<Value>) {
    with_note(tensor, |note| {
        std::mem::replace(&mut note.sum, sum.clone().filter(|_| note.keeps_sum))
    });
}

pub(super) fn sum_of(tensor: &Value) -> Option<Value> {
    Handle::of(tensor).filter(|handle| handle.ty.placement().is_partial())?;
    with_note(tensor, |note| note.sum.clone())?
}

/// `operands` with their known sums in the places of the terms, if there are any.
pub(super) fn with_sums(operands: &[Value]) -> Option<Vec<Value>> {
    let summed = |operand: &Value| match operand {
        Value::Tuple(items) => with_sums(items).map(Value::tuple),
        _ => sum_of(operand),
    };
    let replace = |operand: &Value| summed(operand).unwrap_or_else(|| operand.clone());
    operands.iter().any(|it| summed(it).is_some()).then(|| operands.iter().map(replace).collect())
}

/// Lets go of every sum that is kept.
pub fn forget_sums() {
    let take = |notes: &mut FxHashMap<usize, Note>| -> Vec<Value> {
        notes.values_mut().filter_map(|note| note.sum.take()).collect()
    };
    drop(NOTES.with_borrow_mut(take));
}

pub(super) fn mark_slice(result: &Value) {
    if let Some(handle) = Handle::of(result) {
        add(handle, |note| note.is_slice = true);
    }
}

/// `result` is a copy of all of `original`, where NumPy would give a view.
pub(super) fn mark_rearranged(result: &Value, original: &Value) {
    if is_slice(original) {
        mark_slice(result);
    }
    let Some((result, original)) = Handle::of(result).zip(Handle::of(original)) else { return };
    let mut life = Weak::new();
    add(original, |note| {
        life = match note.original.strong_count() {
            0 => Rc::downgrade(note.life.get_or_insert_default()),
            _ => note.original.clone(),
        };
    });
    add(result, |note| note.original = life);
}

/// Writing `view` writes `base`, so it is as much a copy of another tensor as `base` is.
pub(super) fn mark_view(view: &Value, base: &Value) {
    let marks = with_note(base, |note| (note.is_slice, note.original.clone()));
    if let Some((view, marks)) = Handle::of(view).zip(marks) {
        add(view, |note| (note.is_slice, note.original) = marks);
    }
}

/// Whether it is such a copy of a tensor that is still in use.
pub(super) fn is_rearranged(tensor: &Value) -> bool {
    with_note(tensor, |note| note.original.strong_count() > 0) == Some(true)
}

pub(super) fn is_slice(tensor: &Value) -> bool {
    with_note(tensor, |note| note.is_slice) == Some(true)
}

pub(super) fn dropped(handle: Handle) {
    // At the end of a thread the table may be gone already.
    let removed = NOTES.try_with(|notes| {
        let mut notes = notes.borrow_mut();
        notes.get(&handle.identity).filter(|note| note.owner == handle.object)?;
        notes.remove(&handle.identity)
    });
    drop(removed);
}
