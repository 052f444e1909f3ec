//! Keeps a copy of each tensor that a run assigns, at the prompt and on the workers.

use super::growth::Growth;
use crate::debug::call::Call;
use crate::debug::compare::{Tolerance, coarsest};
use crate::debug::held::{self, Distinct, Held};
use crate::debug::report::Site;
use crate::debug::running::{collect, decoded, encoded, watch_workers};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, tensor_value};
use meshell_api::{DType, Value as Remote};
use meshell_lang::prelude::*;
use meshell_lang::{Step, StepKind, Watcher};
use meshell_tensor::Tensor;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;

/// What these give is room for a value that comes later.
const ALLOCATORS: [&str; 5] = ["empty", "empty_like", "zeros", "zeros_like", "symmetric"];

pub const RESULT: &str = "result";

/// One assignment.
pub struct Record {
    pub name: String,
    pub site: Site,
    pub held: Held,
    /// What the run so far says about the rounding in it.
    pub tolerance: Tolerance,
}

/// The `return` that gave the result.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Returned {
    pub variable: Option<String>,
    pub site: Site,
}

/// What a run did. `result` is an error if it failed.
pub struct Run {
    /// The arrays among the arguments, which only the reference's run keeps.
    pub inputs: Vec<Tensor>,
    pub records: Vec<Record>,
    pub returned: Returned,
    /// Each tensor with its name, such as `result[0]`.
    pub result: Result<Vec<(String, Held)>>,
    pub tolerance: Tolerance,
}

#[derive(Default)]
pub struct Recorder {
    records: RefCell<Vec<Record>>,
    /// The last `return`, with its value.
    returned: RefCell<(Returned, Value)>,
    /// The result of the last step, if that only allocated.
    allocated: RefCell<Value>,
    coarsest: Cell<Option<DType>>,
    /// Only the reference's run follows this.
    growth: Option<Growth>,
}

/// What a worker sends, before the tensors of its records.
#[derive(Serialize, Deserialize)]
struct Notes {
    assignments: Vec<(String, Site)>,
    returned: Returned,
    coarsest: Option<u8>,
}

impl Recorder {
    pub fn for_reference() -> Self {
        Self { growth: Some(Growth::default()), ..Self::default() }
    }

    pub fn run(self, interp: &Interp, call: &Call) -> Run {
        let recorder = Rc::new(self);
        let watcher: Rc<dyn Watcher> = recorder.clone();
        let result =
            interp.call_watched(&watcher, &call.callee, &call.arguments).and_then(|result| {
                let tensors = held::tensors(interp, &result)?.into_iter();
                tensors
                    .map(|(path, held)| Ok((format!("{RESULT}{path}"), held.frozen()?)))
                    .collect()
            });
        let (records, returned) = (recorder.records.take(), recorder.returned.take().0);
        Run { inputs: vec![], records, returned, result, tolerance: recorder.tolerance() }
    }

    fn tolerance(&self) -> Tolerance {
        let known = self.growth.as_ref().map(Growth::tolerance).unwrap_or_default();
        Tolerance { coarsest: self.coarsest.get(), ..known }
    }

    fn note_dtype(&self, dtype: Option<DType>) {
        self.coarsest.set(coarsest(self.coarsest.get().into_iter().chain(dtype)));
    }

    /// Adds what the workers recorded during one call, whose result is `result`.
    fn merge(&self, all: Vec<Remote>, result: &Value) -> Result<()> {
        let (mut workers, mut distinct) = (vec![], Distinct::default());
        for sent in all {
            let mut items =
                if let Remote::Tuple(items) = sent { items } else { vec![] }.into_iter();
            let notes: Notes = decoded(&items.next().unwrap_or(Remote::None))?;
            self.note_dtype(notes.coarsest.and_then(DType::from_code));
            if workers.is_empty() {
                self.returned.replace((notes.returned, result.clone()));
            }
            let mut own = vec![];
            for ((name, site), item) in notes.assignments.into_iter().zip(items) {
                if let Remote::Tensor(array) = item {
                    own.push((
                        name,
                        site,
                        distinct.keep(Tensor::from_array(array).map_err(raise)?)?,
                    ));
                }
            }
            workers.push(own);
        }
        let tolerance = self.tolerance();
        let record =
            |(name, site, parts)| Record { name, site, held: Held::Parts(parts), tolerance };
        self.records.borrow_mut().extend(aligned(&workers).into_iter().map(record));
        Ok(())
    }
}

type Assignment = (String, Site, Tensor);

/// The workers' nth assignments to each name, side by side. Where only some workers assign, as
/// under `if ms.rank() == 0`, the others take part with the value that they had.
fn aligned(workers: &[Vec<Assignment>]) -> Vec<(String, Site, Vec<Option<Tensor>>)> {
    let mut by_name: HashMap<&str, Vec<Vec<usize>>> = HashMap::new();
    for (worker, assignments) in workers.iter().enumerate() {
        for (at, (name, ..)) in assignments.iter().enumerate() {
            by_name.entry(name).or_insert_with(|| vec![vec![]; workers.len()])[worker].push(at);
        }
    }
    let mut merged = vec![];
    for (name, places) in by_name {
        let lead = (0..workers.len()).rev().max_by_key(|&worker| places[worker].len()).unwrap_or(0);
        let (mut taken, count) = (vec![0; workers.len()], places[lead].len());
        for (nth, &at) in places[lead].iter().enumerate() {
            let site = &workers[lead][at].1;
            let part = |(worker, taken): (usize, &mut usize)| {
                let own = |nth: usize| places[worker].get(nth).map(|&at| &workers[worker][at]);
                let keeps_pace = places[worker].len() - *taken == count - nth;
                *taken +=
                    usize::from(own(*taken).is_some_and(|next| keeps_pace || next.1 == *site));
                Some(own(taken.checked_sub(1)?)?.2.clone())
            };
            let parts = taken.iter_mut().enumerate().map(part).collect();
            merged.push(((at, lead), (name.to_owned(), site.clone(), parts)));
        }
    }
    merged.sort_by_key(|(order, _)| *order);
    merged.into_iter().map(|(_, record)| record).collect()
}

impl Watcher for Recorder {
    fn assigning(&self, interp: &Interp, name: &str, value: &Value) -> Result<()> {
        // Python's integers are sizes and counters, which rightly differ on a shard.
        if matches!(value, Value::Int(_) | Value::Bool(_)) || self.allocated.borrow().is(value) {
            return Ok(());
        }
        if let Some(held) = held::tensor(interp, value)? {
            held.parts().iter().for_each(|(_, part)| self.note_dtype(Some(part.dtype())));
            let (name, site, tolerance) = (name.to_owned(), Site::here(interp), self.tolerance());
            self.records.borrow_mut().push(Record { name, site, held: held.frozen()?, tolerance });
        }
        Ok(())
    }

    fn returning(&self, interp: &Interp, variable: Option<&str>, value: &Value) -> Result<()> {
        // `return f(x)` only hands on what `f` returned.
        if variable.is_some() || !self.returned.borrow().1.is(value) {
            let variable = variable.map(str::to_owned);
            self.returned.replace((Returned { variable, site: Site::here(interp) }, value.clone()));
        }
        Ok(())
    }

    fn starting(&self, interp: &Interp, step: &Step) -> Result<Vec<Value>> {
        Ok(watch_workers(interp, step, "record")?.into_iter().collect())
    }

    fn finished(&self, _: &Interp, step: &Step, kept: &[Value], result: &Value) -> Result<()> {
        if let Some(watcher) = kept.first() {
            let (notes, outcome) = collect(watcher)?;
            return self.merge(notes, result).and(outcome);
        }
        let only_allocates =
            step.kind != StepKind::StoreItem && ALLOCATORS.contains(&step.name.as_str());
        self.allocated.replace(if only_allocates { result.clone() } else { Value::None });
        for value in step.operands.iter().chain([result]) {
            let sharded = || value.downcast::<DTensorObject>().map(|it| it.0.ty.dtype());
            let scalar = || as_scalar(value).map(|(dtype, _)| dtype);
            self.note_dtype(as_tensor(value).map(Tensor::dtype).or_else(scalar).or_else(sharded));
        }
        self.growth.as_ref().map_or(Ok(()), |growth| growth.follow(step, result))
    }
}

/// On a worker: starts to record. Calling the result gives the records.
pub fn start(interp: &Interp, _: Args) -> Result<Value> {
    let recorder = Rc::new(Recorder::default());
    let watcher: Rc<dyn Watcher> = recorder.clone();
    interp.watch(&watcher);
    Ok(Value::closure("records", move |_, _| {
        let records = recorder.records.take();
        let notes = encoded(&Notes {
            assignments: records.iter().map(|it| (it.name.clone(), it.site.clone())).collect(),
            returned: recorder.returned.take().0,
            coarsest: recorder.coarsest.get().map(DType::code),
        })?;
        let tensors =
            records.iter().map(|it| Value::from(it.held.part(0).cloned().map(tensor_value)));
        Ok(Value::tuple([notes].into_iter().chain(tensors)))
    }))
}
