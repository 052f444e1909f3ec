//! A worker's part in a plan.

use super::Routine;
use super::assign::Writing;
use super::lookup::Lookup;
use super::recipe::{self, Attribute, Computation, Reading, Recipe, Slot, Work, malformed};
use crate::compute::{Operation, Prepared, moved_to};
use meshell_api::{
    Among, DTensorType, DType, Device, Error, Mesh, MeshAxis, ReduceOp, Region, Result, text,
};
use meshell_session::{Args, Collective, Local, Worker};
use meshell_tensor::Tensor;
use rustc_hash::FxHashMap;
use std::cell::{OnceCell, RefCell};
use std::rc::Rc;

/// Takes the sources, then the recipe.
pub(super) const COMPUTE: &str = "meshell.dtensor.operator";
/// Takes the target, then what [`COMPUTE`] does.
pub(super) const WRITE: &str = "meshell.dtensor.assign";
pub(super) const ITEM: &str = "meshell.dtensor.item";

pub(crate) fn register(worker: &Worker) {
    let kernels = Rc::new(Kernels::default());
    let shared = kernels.clone();
    worker.register(COMPUTE, usize::MAX, move |worker, Args(args)| shared.run(worker, args));
    worker.register_writer(WRITE, 4, 0, move |worker, Args(args)| {
        kernels.run(worker, args.get(1..).unwrap_or_default())
    });
    worker.register(ITEM, 2, |_, args| match args.get(0) {
        Local::Tuple(items) => {
            items.get(args.int(1, "place")? as usize).cloned().ok_or_else(malformed)
        }
        _ => Ok(Local::None),
    });
}

/// What this worker has made of each recipe: nothing, if it is outside the mesh.
#[derive(Default)]
struct Kernels(RefCell<FxHashMap<Vec<u8>, Option<Rc<Kernel>>>>);

impl Kernels {
    fn run(&self, worker: &Worker, args: &[Local]) -> Result<Local> {
        let [sources @ .., Local::Bytes(recipe)] = args else { return Err(malformed()) };
        let known = self.0.borrow().get(recipe).cloned();
        let kernel = match known {
            Some(kernel) => kernel,
            None => {
                let kernel = Kernel::new(worker.rank(), Recipe::decode(recipe)?)?.map(Rc::new);
                let mut kept = self.0.borrow_mut();
                if kept.len() >= super::MOST_KEPT {
                    kept.clear();
                }
                kept.insert(recipe.clone(), kernel.clone());
                kernel
            }
        };
        kernel.map_or(Ok(Local::None), |kernel| kernel.run(worker, sources))
    }
}

struct Kernel {
    sources: Vec<Expected>,
    task: Task,
}

/// What an operand holds here, and the part of that which is used.
struct Expected {
    dtype: DType,
    shape: Vec<usize>,
    part: Option<Region>,
}

enum Task {
    Compute(Box<Computing>),
    Assign(Writing),
    Transpose(Vec<isize>),
}

struct Computing {
    recipe: Computation,
    operation: Operation,
    /// Typed on the first operands.
    prepared: OnceCell<Prepared>,
    results: Vec<(DType, Vec<usize>)>,
    lookup: Option<Lookup>,
    combination: Option<(ReduceOp, Among)>,
}

impl Kernel {
    fn new(rank: usize, recipe: Recipe) -> Result<Option<Self>> {
        let mesh = Mesh::with_ids(&recipe.mesh_shape, &recipe.device_ids)?;
        let Some(position) = mesh.coordinates(rank) else { return Ok(None) };
        let (mut sources, mut types) = (Vec::new(), Vec::new());
        for reading in &recipe.sources {
            let (held, used) = match reading {
                Reading::Number(code) => {
                    sources.push(Expected {
                        dtype: recipe::dtype(*code)?,
                        shape: vec![],
                        part: None,
                    });
                    continue;
                }
                Reading::Whole(form) => (form.on(&mesh)?, form.on(&mesh)?),
                Reading::Part(held, used) => (held.on(&mesh)?, used.on(&mesh)?),
            };
            let (outer, inner) = (held.region_at(&position), used.region_at(&position));
            let ranges = outer.0.iter().zip(&inner.0);
            let ranges =
                ranges.map(|(outer, inner)| inner.start - outer.start..inner.end - outer.start);
            let part = (outer != inner).then(|| Region(ranges.collect()));
            sources.push(Expected { dtype: held.dtype(), shape: outer.shape(), part });
            types.push(used);
        }
        let task = match (recipe.work, &types[..]) {
            (Work::Assign(picks), [target, value]) => {
                Task::Assign(Writing::new(&position, target, &picks, value))
            }
            (Work::Transpose(order), [_]) => {
                Task::Transpose(order.into_iter().map(|axis| axis as isize).collect())
            }
            (Work::Compute(recipe), [first, ..]) => {
                Task::Compute(Box::new(Computing::new(recipe, &position, first)?))
            }
            _ => return Err(malformed()),
        };
        Ok(Some(Self { sources, task }))
    }

    fn run(&self, worker: &Worker, given: &[Local]) -> Result<Local> {
        if given.len() != self.sources.len() {
            return Err(malformed());
        }
        let read = |place: usize| self.sources[place].read(&given[place]);
        match &self.task {
            Task::Compute(computing) => {
                let Computation { operator, routine, .. } = &computing.recipe;
                worker.name_in_trace(|| {
                    routine.as_ref().map_or(operator.as_str(), Routine::name).to_owned()
                });
                computing.run(worker, (0..given.len()).map(read))
            }
            Task::Assign(writing) => writing.write(&read(0)?, &read(1)?).map(|()| Local::None),
            Task::Transpose(order) => {
                worker.name_in_trace(|| "permute_dims".to_owned());
                read(0)?.transpose(order).map(Local::Tensor)
            }
        }
    }
}

impl Expected {
    fn read(&self, value: &Local) -> Result<Tensor> {
        match *value {
            Local::Bool(number) => Tensor::scalar(self.dtype, number),
            Local::Int(number) => Tensor::scalar(self.dtype, number),
            Local::Float(number) => Tensor::scalar(self.dtype, number),
            Local::Tensor(ref held) if held.dtype() == self.dtype && held.shape() == self.shape => {
                self.part.as_ref().map_or_else(|| Ok(held.clone()), |part| held.region(&part.0))
            }
            _ => Err(Error::value(format!(
                "this worker's part of an operand should be {} {}, and is not",
                self.dtype,
                text::shape(&self.shape)
            ))),
        }
    }
}

impl Computing {
    fn new(recipe: Computation, position: &[usize], first: &DTensorType) -> Result<Self> {
        let (mesh, mut operation) = (first.mesh(), Operation::named(&recipe.operator)?);
        for (param, attribute) in operation.operator().params.iter().zip(&recipe.attributes) {
            if !matches!(attribute, Attribute::None) {
                operation = operation.with(param.name, attribute.argument()?)?;
            }
        }
        let results = recipe.results.iter().map(|form| {
            form.on(mesh).map(|result| (result.dtype(), result.region_at(position).shape()))
        });
        let results = results.collect::<Result<Vec<_>>>()?;
        let lookup = recipe.is_lookup.then(|| Lookup::new(&operation, first, position));
        let combination = recipe.combination.as_ref().map(|(code, axes)| {
            let axes: Vec<MeshAxis> = axes.iter().copied().map(MeshAxis).collect();
            let among = Among::Sets(mesh.groups_spanning(&axes));
            ReduceOp::from_code(*code).map(|op| (op, among)).ok_or_else(malformed)
        });
        let combination = combination.transpose()?;
        Ok(Self { recipe, operation, prepared: OnceCell::new(), results, lookup, combination })
    }

    fn run(&self, worker: &Worker, tensors: impl Iterator<Item = Result<Tensor>>) -> Result<Local> {
        let device = worker.device();
        // The workers that this one would combine with have the same region, and leave too.
        if self.results.iter().all(|(_, shape)| shape.contains(&0)) {
            let empty =
                self.results.iter().map(|(dtype, shape)| Tensor::zeros_at(device, *dtype, shape));
            let mut empty = empty.map(|it| it.map(Local::Tensor)).collect::<Result<Vec<_>>>()?;
            return Ok(if self.recipe.gives_tuple { Local::Tuple(empty) } else { empty.remove(0) });
        }
        let is_host = matches!(device, Device::Cpu(_));
        let mut placed = tensors.map(|tensor| match tensor? {
            tensor if self.recipe.widens => {
                moved_to(device, &Local::Tensor(tensor.astype(DType::Float32)?))
            }
            // A number goes with any device, and a kernel takes it by value.
            tensor if is_host || tensor.ndim() == 0 => Ok(Local::Tensor(tensor)),
            tensor => moved_to(device, &Local::Tensor(tensor)),
        });
        let mut operands = Vec::with_capacity(self.recipe.operands.len());
        for slot in &self.recipe.operands {
            operands.push(self.fill(slot, &mut placed)?);
        }
        if let (Some(lookup), [Local::Tensor(table), Local::Tensor(indices), ..]) =
            (&self.lookup, &operands[..])
        {
            return lookup.term(table, indices, &self.results[0].1);
        }
        if let Some(routine) = &self.recipe.routine {
            return moved_to(device, &Local::Tensor(routine.run(&operands)?));
        }
        if self.prepared.get().is_none() {
            let _ = self.prepared.set(self.operation.prepare(&operands)?);
        }
        let prepared = self.prepared.get().expect("it was just set");
        let mut result = prepared.run(Some(device), operands)?;
        if let (Some((op, among)), Local::Tensor(own)) = (&self.combination, &result) {
            let all = worker.collective(Collective::AllReduce(*op), among, Some(own), None)?;
            result = all.map_or(Local::None, Local::Tensor);
        }
        if let Some(count) = self.recipe.divisor {
            result = Operation::named("divide")?.run(&[result, Local::Float(count)])?;
        }
        match result {
            Local::Tensor(wide) if self.recipe.widens => {
                wide.astype(self.results[0].0).map(Local::Tensor)
            }
            result => Ok(result),
        }
    }

    fn fill(
        &self,
        slot: &Slot,
        sources: &mut impl Iterator<Item = Result<Local>>,
    ) -> Result<Local> {
        Ok(match slot {
            Slot::None => Local::None,
            Slot::Source => sources.next().ok_or_else(malformed)??,
            Slot::ResultShape => Local::shape(&self.results[0].1),
            Slot::Bool(value) => Local::Bool(*value),
            Slot::Int(value) => Local::Int(*value),
            Slot::Float(value) => Local::Float(*value),
            Slot::List(items) => {
                let items = items.iter().map(|item| self.fill(item, sources));
                Local::Tuple(items.collect::<Result<_>>()?)
            }
        })
    }
}
