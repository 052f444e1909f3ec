//! Looks at the result of each step, at the prompt and on the workers, until one is the origin.

use super::finding::{Cause, Finding, Row};
use super::origin::{Input, Operation, first_where, present};
use super::survey::{self, Survey};
use super::wording::Wording;
use crate::debug::call::{REDUCTIONS, TRANSFERS};
use crate::debug::held::{self, Held, local_tensor, registers};
use crate::debug::report::Site;
use crate::debug::running::{collect, decoded, encoded, watch_workers};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::as_tensor;
use meshell_lang::prelude::*;
use meshell_lang::{Step, StepKind, Watcher};
use meshell_tensor::take_warnings;
use serde::{Deserialize, Serialize};
use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::ops::Range;

/// What these give was computed elsewhere, so its infinities may be masks.
const LOADERS: [&str; 4] = ["load", "loadtxt", "fromfile", "frombuffer"];
/// A worker keeps this many of the infinities that reductions gave it.
const MOST_ARRIVALS: usize = 256;

#[derive(Default)]
pub struct Hunter {
    is_on_worker: bool,
    notes: RefCell<Notes>,
    /// What a function last returned. Its own steps have been looked at.
    returned: RefCell<Value>,
    /// How many reductions and steps have run.
    moment: Cell<(usize, usize)>,
    /// How often each operation has run, by the address of its source and its span there.
    runs: RefCell<HashMap<(usize, Range<usize>), usize>>,
}

#[derive(Default, Serialize, Deserialize)]
struct Notes {
    finding: Option<Finding>,
    /// Whether any cell function has run.
    saw_code: bool,
    /// The infinities that reductions gave. Each counts unless some worker put one in.
    arrivals: Vec<Finding>,
    /// The reductions into which this worker put an infinity.
    masked: Vec<usize>,
}

impl Hunter {
    pub fn finding(&self) -> Option<Finding> {
        self.notes.take().finding
    }

    fn is_done(&self) -> bool {
        self.notes.borrow().finding.is_some()
    }

    /// Counts the running operation, and says how often it ran before.
    fn count_run(&self, interp: &Interp) -> usize {
        let Some(at) = interp.location() else { return 0 };
        let mut runs = self.runs.borrow_mut();
        let count = runs.entry((Rc::as_ptr(&at.source).addr(), at.span)).or_default();
        *count += 1;
        *count - 1
    }

    /// The results of `step` that are not finite, what it wrote to included.
    fn suspects(
        &self,
        interp: &Interp,
        step: &Step,
        before: &[Value],
        result: &Value,
    ) -> Result<Vec<Value>> {
        let mut suspects = vec![];
        let results = match result {
            _ if self.returned.borrow().is(result) && step.kind != StepKind::InPlace => &[][..],
            Value::Tuple(items) => &items[..],
            _ => std::slice::from_ref(result),
        };
        for result in results {
            if !Survey::of(interp, result)?.is_finite() {
                suspects.push(result.clone());
            }
        }
        let is_copied = |(now, before): &(&Value, &Value)| {
            now.address().is_some() && !now.is(before) && !now.is(result)
        };
        for (now, before) in step.operands.iter().zip(before).filter(is_copied) {
            let survey = Survey::of(interp, now)?;
            if !survey.is_finite() && survey != Survey::of(interp, before)? {
                suspects.push(now.clone());
            }
        }
        Ok(suspects)
    }

    fn examine(
        &self,
        interp: &Interp,
        step: &Step,
        before: &[Value],
        result: &Value,
        is_opaque: bool,
    ) -> Result<Option<Finding>> {
        let suspects = match step.kind {
            StepKind::StoreItem => stored(interp, &step.operands[0], &step.operands[2])?,
            _ => self.suspects(interp, step, before, result)?,
        };
        if suspects.is_empty() {
            return Ok(None);
        }
        let name = name_of(interp, step);
        let wording = Wording::of(interp, step, &name);
        let is_operator = matches!(step.kind, StepKind::Operator | StepKind::InPlace);
        let is_opaque = is_opaque || LOADERS.contains(&name.as_str());
        let mut operation = Operation { name: &name, is_operator, inputs: vec![], is_opaque };
        let skipped = match step.kind {
            StepKind::Call => 1,
            StepKind::StoreItem => 2,
            _ => 0,
        };
        for (operand, label) in before.iter().zip(&wording.operands).skip(skipped) {
            add_inputs(interp, &mut operation, operand, label)?;
        }
        for (_, result) in held::tensors(interp, &Value::list(suspects))? {
            let found = match step.kind {
                _ if self.is_on_worker && TRANSFERS.contains(&name.as_str()) => {
                    received(&operation, &result)?
                }
                StepKind::StoreItem => put(&operation, &result)?,
                _ => operation.origin(&result)?,
            };
            if let Some(found) = found {
                let subject =
                    if found.subject.is_empty() { wording.code } else { found.subject.clone() };
                let (site, moment) = (Some(Site::here(interp)), self.moment.get());
                return Ok(Some(Finding { site, moment, operation: name, subject, ..found }));
            }
        }
        Ok(None)
    }
}

fn name_of(interp: &Interp, step: &Step) -> String {
    let own = || interp.get_attr(&step.operands[0], "__name__").ok()?.as_str().map(String::from);
    let name = if step.name.is_empty() { own().unwrap_or_default() } else { step.name.to_string() };
    name.split(' ').next().and_then(|it| it.rsplit('.').next()).unwrap_or("").to_owned()
}

fn add_inputs(
    interp: &Interp,
    operation: &mut Operation,
    operand: &Value,
    label: &str,
) -> Result<()> {
    for (path, item) in held::items(interp, operand)? {
        let is_number = as_tensor(&item).is_none() && registers(&item).is_none();
        let tensors = held::tensors(interp, &item)?;
        operation.is_opaque |= match &item {
            Value::Str(text) => text.trim().parse::<f64>().is_ok_and(f64::is_infinite),
            Value::Instance(_) | Value::Module(_) | Value::Function(_) | Value::Set(_) => true,
            // Such as `R.const(-np.inf)`.
            Value::Object(object) if is_number && tensors.is_empty() => {
                object.is_iterator() || interp.repr(&item)?.contains("inf")
            }
            _ => false,
        };
        let input =
            |(inner, held)| Input { name: format!("{label}{path}{inner}"), held, is_number };
        operation.inputs.extend(tensors.into_iter().map(input));
    }
    Ok(())
}

/// The container, if `container[...] = value` can have put something new into it. The container
/// itself is not searched each time, so that a loop over its elements stays linear.
fn stored(interp: &Interp, container: &Value, value: &Value) -> Result<Vec<Value>> {
    let of_dtensor = || container.downcast::<DTensorObject>().map(|it| it.0.ty.dtype());
    let dtype = as_tensor(container).map(|it| it.dtype()).or_else(of_dtensor);
    let Some(dtype) = dtype.filter(|dtype| dtype.is_float()) else { return Ok(vec![]) };
    let survey = Survey::of(interp, value)?;
    let mut is_new = survey.has_nan;
    if let Some(source) =
        local_tensor(value)?.filter(|it| survey.is_finite() && it.dtype() != dtype)
    {
        let converted = source.to_host().and_then(|source| source.astype(dtype));
        take_warnings();
        is_new = !converted.and_then(|it| Survey::of_tensor(&it)).map_err(raise)?.is_finite();
    }
    Ok(is_new.then(|| container.clone()).into_iter().collect())
}

/// The finding for an assignment to elements of `container`.
fn put(operation: &Operation, container: &Held) -> Result<Option<Finding>> {
    let (Some(Input { name, held, .. }), Some(whole)) =
        (operation.inputs.first(), container.whole()?)
    else {
        return Ok(None);
    };
    let first = match first_where(&whole, |_, value| value.is_nan())? {
        None => first_where(&whole, |_, value| value.is_infinite())?,
        nan => nan,
    };
    let (Some(index), Some(tensor)) = (first, held.whole()?) else { return Ok(None) };
    let rows =
        ([Row { name: name.clone(), tensor, place: None }], Row::at("result", &whole, &index));
    let found = Finding::at(Cause::Operation, container, 0, &whole, index)?;
    Finding { subject: "an assignment".to_owned(), ..found }
        .showing(&rows.0, Some(rows.1))
        .map(Some)
}

/// The finding for a collective that only moves elements.
fn received(operation: &Operation, result: &Held) -> Result<Option<Finding>> {
    for Input { name, held, .. } in &operation.inputs {
        if let Some(found) = present(Cause::Present, name, held)? {
            return Ok(Some(found));
        }
    }
    present(Cause::Received, "what came from another worker", result)
}

/// The first of the workers' findings.
fn earliest(all: Vec<Notes>) -> Option<Finding> {
    let masked: Vec<usize> = all.iter().flat_map(|notes| notes.masked.clone()).collect();
    let mut found = vec![];
    for (worker, notes) in all.into_iter().enumerate() {
        let arrivals = notes.arrivals.into_iter().filter(|it| !masked.contains(&it.moment.0));
        found
            .extend(arrivals.chain(notes.finding).map(|it| Finding { worker: Some(worker), ..it }));
    }
    found.sort_by_key(|it| {
        let steps = if it.cause == Cause::Reduction { 0 } else { it.moment.1 };
        (it.cause == Cause::Received, it.moment.0, it.cause, steps)
    });
    let mut first = found.first()?.clone();
    found.retain(|it| {
        (it.cause, it.moment.0) == (first.cause, first.moment.0) && it.site == first.site
    });
    first.others = found.iter().skip(1).filter_map(|it| it.worker).collect();
    first.others.sort_unstable();
    if first.cause == Cause::Reduction {
        let term = |it: Finding| {
            let (name, term) = (format!("worker {}", it.worker?), it.inputs.into_iter().next()?);
            Some(super::finding::Shown { name, sketch: None, ..term })
        };
        found.retain(|it| it.index == first.index);
        first.inputs = found.into_iter().filter_map(term).collect();
    }
    Some(first)
}

impl Watcher for Hunter {
    fn returning(&self, _: &Interp, _: Option<&str>, value: &Value) -> Result<()> {
        self.notes.borrow_mut().saw_code = true;
        self.returned.replace(if value.address().is_some() { value.clone() } else { Value::None });
        Ok(())
    }

    /// Keeps the workers' watcher or `None`, then the operands as they are now.
    fn starting(&self, interp: &Interp, step: &Step) -> Result<Vec<Value>> {
        self.returned.take();
        let is_of_container =
            step.kind == StepKind::Method && !matches!(step.operands[0], Value::Object(_));
        if self.is_done() || is_of_container {
            return Ok(vec![]);
        }
        let may_write = |at: usize, operand: &Value| match step.kind {
            StepKind::InPlace => at == 0,
            StepKind::Call | StepKind::Method => {
                (at > 0 || step.kind == StepKind::Method)
                    && operand.downcast::<DTensorObject>().is_none()
            }
            _ => false,
        };
        let mut kept = vec![watch_workers(interp, step, "hunt")?.into()];
        for (at, operand) in step.operands.iter().enumerate() {
            kept.push(if may_write(at, operand) {
                survey::copy(operand)?
            } else {
                operand.clone()
            });
        }
        Ok(kept)
    }

    fn finished(&self, interp: &Interp, step: &Step, kept: &[Value], result: &Value) -> Result<()> {
        let Some((workers, before)) = kept.split_first().filter(|_| !self.is_done()) else {
            return Ok(());
        };
        if matches!(step.name.as_str(), "empty" | "empty_like") {
            return survey::clear(result);
        }
        let mut is_opaque = false;
        if !workers.is_none() {
            let (notes, outcome) = collect(workers)?;
            let notes: Vec<Notes> = notes.iter().map(decoded).collect::<Result<_>>()?;
            is_opaque = notes.iter().any(|notes| notes.saw_code);
            self.notes.borrow_mut().finding = earliest(notes);
            if outcome.is_err() || self.is_done() {
                return outcome;
            }
        }
        let iteration = self.count_run(interp);
        let found = self.examine(interp, step, before, result, is_opaque)?;
        let found = found.map(|found| Finding { iteration, ..found });
        let (reductions, steps) = self.moment.get();
        let is_reduction = self.is_on_worker && REDUCTIONS.contains(&step.name.as_str());
        self.moment.set((reductions + usize::from(is_reduction), steps + 1));
        let has_mask = is_reduction
            && before
                .get(1)
                .map(|it| Survey::of(interp, it))
                .transpose()?
                .is_some_and(|it| it.has_inf);
        let mut notes = self.notes.borrow_mut();
        notes.masked.extend(has_mask.then_some(reductions));
        match found {
            Some(found) if is_reduction && found.value.is_infinite() => {
                let has_room = notes.arrivals.len() < MOST_ARRIVALS;
                notes.arrivals.extend(has_room.then_some(found));
            }
            found => notes.finding = found,
        }
        Ok(())
    }
}

/// On a worker: starts to look. Calling the result gives the notes.
pub fn start(interp: &Interp, _: Args) -> Result<Value> {
    let hunter = Rc::new(Hunter { is_on_worker: true, ..Hunter::default() });
    let watcher: Rc<dyn Watcher> = hunter.clone();
    interp.watch(&watcher);
    Ok(Value::closure("notes", move |_, _| encoded(&hunter.notes.take())))
}
