//! Operators that run at once on DTensors.
//!
//! A [`Plan`] is made from types alone, out of the operator's type rule and sharding rule. It says
//! which operands have to move, what the results' types are, and what each worker computes.
//! Running and explaining read the same plan. The controller keeps its plans, and each worker
//! what it made of them, so a repeated call infers nothing again.

mod assign;
mod input;
mod kernel;
mod lookup;
mod motion;
mod operator;
mod recipe;
mod routine;
mod rules;

pub use assign::Pick;
pub use input::Input;
pub(crate) use kernel::register;
pub use motion::Motion;
pub use routine::Routine;

use crate::compute::Operation;
use meshell_api::{DTensor, DTensorType, DType, Mesh, Result, Session, Value};
use meshell_tensor::Scalar;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

/// Plans are small, but a loop over growing shapes would make them without end.
const MOST_KEPT: usize = 4096;
/// Results up to this size are freed several at a time.
const SMALL_BYTES: usize = 16 << 10;

/// How one call runs on a mesh.
#[derive(Debug)]
#[non_exhaustive]
pub struct Plan {
    /// The mesh of all operands and results.
    pub mesh: Mesh,
    /// The tensors that the call reads, in order.
    pub sources: Vec<Source>,
    /// The reduction that the workers make of their results, unless it is left pending.
    pub combination: Option<Motion>,
    /// The results' types. A write into a tensor has none.
    pub results: Vec<DTensorType>,
    /// Whether the operator gives a tuple.
    pub gives_tuple: bool,
    /// Whether the result shares the memory of the source.
    pub is_view: bool,
    recipe: Vec<u8>,
    /// The workers that hold equal results, or nothing if no two do.
    replicas: Vec<Vec<usize>>,
}

/// A tensor that a call reads.
#[derive(Debug)]
#[non_exhaustive]
pub struct Source {
    /// Which input it is, or is in.
    pub input: usize,
    /// Its place in that input, if that is a list.
    pub item: Option<usize>,
    /// The redistribution that it needs first. Taking a part of a replica needs none.
    pub motion: Option<Motion>,
    dtype: DType,
}

impl Plan {
    /// The plan of `operation` on `inputs`, which are ordered as for [`Operation::call`] and
    /// include a DTensor.
    pub fn of(operation: &Operation, inputs: &[Input]) -> Result<Rc<Self>> {
        kept(
            |key| input::write_key(operation, inputs, key),
            || operator::plan(operation, inputs, None),
        )
    }

    /// The plan of `routine` on `inputs`, which include a DTensor.
    pub fn of_routine(routine: &Routine, inputs: &[Input]) -> Result<Rc<Self>> {
        let model = routine.model()?;
        let write = |key: &mut input::Key| {
            ("np", routine).hash(key);
            input::write_key(&model, inputs, key);
        };
        kept(write, || operator::plan(&model, inputs, Some(routine)))
    }

    /// The plan that writes `value` into the elements `picks` of `target`. The value has the
    /// target's dtype and rank, and each of its extents is 1 or the count that is picked.
    pub fn of_assignment(target: &DTensorType, picks: &[Pick], value: &Input) -> Result<Rc<Self>> {
        kept(
            |key| assign::write_key(target, picks, value, key),
            || assign::plan(target, picks, value),
        )
    }

    /// The plan of a view of `tensor` whose axes are in `order`. So `x @ w.T` copies no weights.
    pub fn of_transpose(tensor: &DTensorType, order: &[usize]) -> Result<Rc<Self>> {
        kept(|key| ("T", tensor, order).hash(key), || operator::transpose(tensor, order))
    }

    /// Has the workers compute, without waiting. `operands` has a value for each of the
    /// [`sources`](Self::sources): the shards after its motion, a host array or a number.
    pub fn send(&self, session: &Session, operands: Vec<Value>) -> Result<Vec<DTensor>> {
        for (operand, source) in operands.iter().zip(&self.sources) {
            if let Value::Int(number) = operand {
                Scalar::from(*number).check_fits(source.dtype)?;
            }
        }
        let mut args = operands;
        if self.results.is_empty() {
            // Its other elements are kept, so the target is an input as well as the output.
            args.insert(0, args[0].clone());
            args.push(Value::Bytes(self.recipe.clone()));
            return session.call(kernel::WRITE, &args).map(|_| Vec::new());
        }
        args.push(Value::Bytes(self.recipe.clone()));
        let whole = session.call(kernel::COMPUTE, &args)?;
        let result = |(place, ty): (usize, &DTensorType)| {
            let local = match self.gives_tuple {
                true => session.call(kernel::ITEM, &[(&whole).into(), Value::Int(place as i64)])?,
                false => whole.clone(),
            };
            let bytes = ty.shape().iter().fold(ty.dtype().size(), |all, &n| all.saturating_mul(n));
            if bytes <= SMALL_BYTES && !self.is_view {
                local.declare_small();
            }
            if !self.replicas.is_empty() {
                local.declare_replicas(self.replicas.clone())?;
            }
            Ok(DTensor { ty: ty.clone(), local })
        };
        let mut results = Vec::with_capacity(self.results.len());
        for outline in self.results.iter().enumerate() {
            results.push(result(outline)?);
        }
        Ok(results)
    }
}

fn kept(
    write: impl FnOnce(&mut input::Key),
    make: impl FnOnce() -> Result<Plan>,
) -> Result<Rc<Plan>> {
    type Plans = FxHashMap<Vec<u8>, Rc<Plan>>;
    thread_local! {
        static PLANS: RefCell<(input::Key, Plans)> = RefCell::default();
    }
    PLANS.with_borrow_mut(|(key, plans)| {
        key.0.clear();
        write(key);
        if let Some(plan) = plans.get(&key.0) {
            return Ok(plan.clone());
        }
        let plan = Rc::new(make()?);
        if plans.len() >= MOST_KEPT {
            plans.clear();
        }
        plans.insert(key.0.clone(), plan.clone());
        Ok(plan)
    })
}
