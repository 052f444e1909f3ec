//! Makes one value of what the workers return.

use super::GlobalValue;
use crate::collectives::settled_form;
use crate::shard::{Holding, describe};
use crate::{Layout, SessionExt};
use meshell_api::{DRef, DTensor, Error, Mesh, Result, Value};
use meshell_ir::{TensorType, Type};
use meshell_session::{Local, Worker};

const ITEM: &str = "meshell.sharded.item";

/// The result of one call on the workers.
pub(super) struct Returned {
    pub whole: DRef,
    /// Whether no worker can have skipped a step.
    pub is_everywhere: bool,
}

impl Returned {
    /// The part that `path` leads to through tuples, which has the type `ty`.
    pub(super) fn value(&self, path: &mut Vec<usize>, ty: &Type) -> Result<GlobalValue> {
        let session = self.whole.session();
        let all: Vec<usize> = (0..session.num_workers()).collect();
        let item = |path: &[usize], workers: &[usize]| {
            session.call(ITEM, &[(&self.whole).into(), Value::shape(path), Value::shape(workers)])
        };
        match ty {
            Type::Tuple(tuple) => {
                let fields = tuple.fields().iter().enumerate().map(|(index, field)| {
                    path.push(index);
                    let value = self.value(path, field);
                    path.pop();
                    value
                });
                fields.collect::<Result<_>>().map(GlobalValue::Tuple)
            }
            Type::DTensor(dist) => {
                let (mesh, placement) = (dist.mesh().clone(), dist.placement().clone());
                let local = item(path, mesh.device_ids())?;
                laid_out(
                    local,
                    dist.tensor(),
                    &Layout { mesh: Some(mesh), placement: Some(placement) },
                )
            }
            Type::Tensor(tensor) => {
                let local = item(path, &all)?;
                let holders = if self.is_everywhere { all } else { holders(&local, &all)? };
                let mesh = Some(Mesh::with_ids(&[holders.len()], &holders)?);
                let is_whole_session = holders.len() == session.num_workers();
                laid_out(
                    local,
                    tensor,
                    &Layout { mesh: mesh.filter(|_| !is_whole_session), placement: None },
                )
            }
            Type::Shape(_) | Type::Prim(_) => {
                let local = item(path, &all)?;
                let copies = session.query_all("meshell.identity", &[(&local).into()])?;
                let copy = copies.into_iter().find(|copy| !matches!(copy, Ok(Value::None)));
                copy.unwrap_or(Ok(Value::None)).map(GlobalValue::Other)
            }
            Type::Any | Type::Callable(_) => Ok(GlobalValue::Other(Value::Ref(item(path, &all)?))),
        }
    }
}

/// The workers on which `local` is a tensor, or all if it is one on none.
fn holders(local: &DRef, all: &[usize]) -> Result<Vec<usize>> {
    let mut holders = Vec::new();
    for (&worker, shard) in all.iter().zip(describe(local, all, false)?) {
        holders.extend(matches!(shard?.holding, Holding::Tensor { .. }).then_some(worker));
    }
    Ok(if holders.is_empty() { all.to_vec() } else { holders })
}

/// Asks the workers only for what `tensor` leaves open.
fn laid_out(local: DRef, tensor: &TensorType, layout: &Layout) -> Result<GlobalValue> {
    let session = local.session();
    let Some((dtype, shape)) = settled_form(tensor.dtype, &tensor.shape) else {
        return session.from_local(&local, layout).map(GlobalValue::Distributed);
    };
    let ty = layout.ty(session, dtype, &shape)?;
    local.declare_replicas(ty.replica_groups())?;
    Ok(GlobalValue::Distributed(DTensor { ty, local }))
}

pub(super) fn register(worker: &Worker) {
    worker.register(ITEM, 3, |worker, args| {
        if !args.sizes(2, "workers")?.contains(&worker.rank()) {
            return Ok(Local::None);
        }
        let path = args.sizes(1, "path")?;
        let item = path.iter().try_fold(args.get(0), |value, &index| match value {
            Local::Tuple(items) => items.get(index),
            Local::None => Some(value),
            _ => None,
        });
        item.cloned()
            .ok_or_else(|| Error::wrong_type("the result is not the tuple that its type says"))
    });
}
