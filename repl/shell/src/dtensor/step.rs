//! The one place that every operation on DTensors passes through, where tools can watch it.

use super::handle::{Handle, Ledger, NOT_COMPUTED, planned, planned_view};
use super::{notes, object};
use crate::disco::{ShapeObject, prepare, to_remote};
use crate::errors::raise;
use crate::numpy::as_tensor;
use meshell_api::{DTensor, DTensorType, Placement, Value as Remote};
use meshell_exec::Layout;
use meshell_exec::compute::Operation;
use meshell_exec::eager::{Input, Motion, Pick, Plan, Routine};
use meshell_lang::prelude::*;
use std::cell::RefCell;

/// One operation that has just been issued. Its line is `interp.location()`.
pub struct Step<'a> {
    /// An operator's name, such as `nn.gelu`, or `redistribute` or `assign`.
    pub name: &'a str,
    /// The DTensors that it made or wrote.
    pub outputs: &'a [Value],
    /// The redistributions that came first, in order.
    pub motions: &'a [&'a Motion],
    /// The reduction of the workers' results that came last.
    pub combination: Option<&'a Motion>,
}

/// Sees each step. Its own operations are not observed, and its error is raised at the step.
pub type Observer = Rc<dyn Fn(&Interp, &Step) -> Result<()>>;

#[derive(Default)]
struct Watch {
    observers: RefCell<Vec<Observer>>,
    /// While there is one, steps are planned and not run.
    ledger: RefCell<Option<Rc<Ledger>>>,
}

/// Runs `body`, showing each of its steps to `observer`.
pub fn observe<T>(interp: &Interp, observer: Observer, body: impl FnOnce() -> T) -> T {
    let watch = interp.state::<Watch>();
    watch.observers.borrow_mut().push(observer);
    let outcome = body();
    watch.observers.borrow_mut().pop();
    outcome
}

/// Runs `body` without computing: its steps give DTensors that have a type and no elements.
pub fn without_computing<T>(interp: &Interp, ledger: Rc<Ledger>, body: impl FnOnce() -> T) -> T {
    let watch = interp.state::<Watch>();
    notes::forget_sums();
    let outer = watch.ledger.replace(Some(ledger));
    let outcome = body();
    watch.ledger.replace(outer);
    notes::forget_sums();
    outcome
}

/// The ledger of [`without_computing`], inside it.
pub(super) fn ledger(interp: &Interp) -> Option<Rc<Ledger>> {
    interp.try_state::<Watch>()?.ledger.borrow().clone()
}

/// Fails inside [`without_computing`], where the workers are to be left alone.
pub fn check_computing(interp: &Interp) -> Result<()> {
    let problem = "only operations on DTensors can be explained, and this would run on the workers";
    ledger(interp).map_or(Ok(()), |_| Err(Exception::new(&NOT_COMPUTED, problem)))
}

fn report(interp: &Interp, step: &Step) -> Result<()> {
    let Some(watch) = interp.try_state::<Watch>() else { return Ok(()) };
    let observers = watch.observers.take();
    let outcome = observers.iter().try_for_each(|observer| observer(interp, step));
    watch.observers.replace(observers);
    outcome
}

/// `operation` on `operands`, which include a DTensor. Each is `None`, a number, a tensor, a
/// `Shape` or a tuple of those.
pub fn apply(interp: &Interp, operation: &Operation, operands: &[Value]) -> Result<Value> {
    let summed = notes::with_sums(operands);
    let operands = summed.as_deref().unwrap_or(operands);
    let inputs: Vec<Input> = operands.iter().map(input).collect();
    let plan = Plan::of(operation, &inputs).map_err(raise)?;
    let mut outputs = carry_out(interp, operation.operator().name, &plan, operands)?;
    Ok(if plan.gives_tuple { Value::tuple(outputs) } else { outputs.swap_remove(0) })
}

/// [`apply`], for a function that Relax has no operator for.
pub(super) fn apply_routine(
    interp: &Interp,
    routine: &Routine,
    operands: &[Value],
) -> Result<Value> {
    let summed = notes::with_sums(operands);
    let operands = summed.as_deref().unwrap_or(operands);
    let inputs: Vec<Input> = operands.iter().map(input).collect();
    let plan = Plan::of_routine(routine, &inputs).map_err(raise)?;
    Ok(carry_out(interp, routine.name(), &plan, operands)?.swap_remove(0))
}

/// A view of the DTensor `x` whose axes are in `order`.
pub(super) fn transpose(interp: &Interp, x: &Value, order: &[usize]) -> Result<Value> {
    let plan = Plan::of_transpose(Handle::cast(x)?.ty, order).map_err(raise)?;
    Ok(carry_out(interp, "permute_dims", &plan, std::slice::from_ref(x))?.swap_remove(0))
}

/// Writes `value`, a tensor of the dtype and the rank of `target`, into its elements `picks`.
pub(super) fn assign(interp: &Interp, target: &Value, picks: &[Pick], value: &Value) -> Result<()> {
    let value = notes::sum_of(value).unwrap_or_else(|| value.clone());
    let plan = Plan::of_assignment(Handle::cast(target)?.ty, picks, &input(&value));
    let outcome = carry_out(interp, "assign", &*plan.map_err(raise)?, &[target.clone(), value]);
    notes::set_sum(target, None);
    outcome.map(drop)
}

/// `tensor` under `layout`, whose mesh is by default its own.
pub(super) fn redistribute(interp: &Interp, tensor: &Value, layout: &Layout) -> Result<Value> {
    let stays_pending = layout.placement.as_ref().is_some_and(Placement::is_partial);
    let sum = notes::sum_of(tensor).filter(|_| !stays_pending);
    let tensor = sum.as_ref().unwrap_or(tensor);
    let (from, ledger) = (Handle::cast(tensor)?.ty, ledger(interp));
    let watch = interp.try_state::<Watch>();
    if watch.is_none_or(|watch| watch.observers.borrow().is_empty()) && ledger.is_none() {
        return moved(interp, tensor, layout).inspect(notes::made);
    }
    let mesh = layout.mesh.as_ref().unwrap_or(from.mesh());
    let placement = layout.placement.clone();
    let placement = placement.unwrap_or_else(|| Placement::replicated(mesh));
    let motion = Motion::new(from, mesh, &placement).map_err(raise)?.because("it is asked for");
    let outputs = [make(interp, ledger.as_ref(), tensor, &motion.to)?];
    notes::made(&outputs[0]);
    let motions = &[&motion];
    report(interp, &Step { name: "redistribute", outputs: &outputs, motions, combination: None })?;
    let [result] = outputs;
    Ok(result)
}

fn moved(interp: &Interp, tensor: &Value, layout: &Layout) -> Result<Value> {
    let tensor = Handle::cast(tensor)?.real()?;
    prepare(interp, tensor.local.session())?;
    meshell_exec::redistribute(tensor, layout).map(object::value).map_err(raise)
}

fn make(
    interp: &Interp,
    ledger: Option<&Rc<Ledger>>,
    from: &Value,
    to: &DTensorType,
) -> Result<Value> {
    let layout = Layout { mesh: Some(to.mesh().clone()), placement: Some(to.placement().clone()) };
    match ledger {
        Some(ledger) => {
            ledger.admit(from);
            Ok(planned(to.clone(), ledger))
        }
        None => moved(interp, from, &layout),
    }
}

fn input(value: &Value) -> Input<'_> {
    match value {
        Value::Bool(number) => Input::Number((*number).into()),
        Value::Int(number) => Input::Number((*number).into()),
        Value::Float(number) => Input::Number((*number).into()),
        Value::Tuple(items) => Input::List(items.iter().map(input).collect()),
        _ if let Some(handle) = Handle::of(value) => Input::Distributed(handle.ty),
        _ if let Some(tensor) = as_tensor(value) => Input::Host(tensor.dtype(), tensor.shape()),
        _ if let Some(ShapeObject(extents)) = value.downcast() => Input::Shape(extents),
        _ => Input::None,
    }
}

fn carry_out(interp: &Interp, name: &str, plan: &Plan, operands: &[Value]) -> Result<Vec<Value>> {
    let inputs = plan.sources.iter().map(|source| match (&operands[source.input], source.item) {
        (Value::Tuple(items), Some(item)) => items[item].clone(),
        (operand, _) => operand.clone(),
    });
    let (inputs, ledger): (Vec<Value>, _) = (inputs.collect(), ledger(interp));
    let (mut placed, mut motions) = (Vec::<Value>::new(), Vec::new());
    if plan.sources.iter().any(|source| source.motion.is_some()) {
        for (source, given) in plan.sources.iter().zip(&inputs) {
            let Some(motion) = &source.motion else {
                placed.push(given.clone());
                continue;
            };
            // As in `y * y`, where one motion serves both.
            let is_done = |(earlier, now): &(&Value, &Value)| {
                Handle::are_same(earlier, given)
                    && Handle::of(now).is_some_and(|it| *it.ty == motion.to)
            };
            let now = match inputs.iter().zip(&placed).find(is_done) {
                Some((_, now)) => now.clone(),
                None => {
                    motions.push(motion);
                    make(interp, ledger.as_ref(), given, &motion.to)?
                }
            };
            if !motion.to.placement().is_partial() {
                notes::set_sum(given, Some(now.clone()));
            }
            placed.push(now);
        }
    }
    let placed = if placed.is_empty() { &inputs } else { &placed };
    let outputs: Vec<Value> = match &ledger {
        Some(ledger) => {
            inputs.iter().for_each(|input| ledger.admit(input));
            let result = |ty: &DTensorType| match plan.is_view {
                true => planned_view(ty.clone(), &inputs[0], ledger),
                false => planned(ty.clone(), ledger),
            };
            plan.results.iter().map(result).collect()
        }
        None => send(interp, plan, placed)?.into_iter().map(object::value).collect(),
    };
    outputs.iter().for_each(notes::made);
    let combination = plan.combination.as_ref();
    let written = if outputs.is_empty() { &inputs[..1] } else { &outputs[..] };
    report(interp, &Step { name, outputs: written, motions: &motions, combination })?;
    Ok(outputs)
}

fn send(interp: &Interp, plan: &Plan, placed: &[Value]) -> Result<Vec<DTensor>> {
    let (mut session, mut remote) = (None, Vec::with_capacity(placed.len() + 2));
    for value in placed {
        remote.push(match Handle::of(value) {
            Some(handle) => {
                let local = &handle.real()?.local;
                session.get_or_insert(local.session());
                Remote::from(local)
            }
            None => to_remote(interp, value)?,
        });
    }
    let session = session.expect("a plan has a DTensor among its sources");
    prepare(interp, session)?;
    plan.send(session, remote).map_err(raise)
}
