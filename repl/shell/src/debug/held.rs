//! The numbers of a value, wherever they live, brought to the host.

use crate::disco::{DRefObject, prepare, to_cell};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor};
use indexmap::IndexMap;
use meshell_api::{DRef, DTensorType, DType, Role};
use meshell_lang::prelude::*;
use meshell_tensor::{BinaryOp, Tensor, binary, take_warnings};
use std::collections::HashMap;

/// Tensors are looked for in containers nested this deep.
const DEEPEST: usize = 6;

/// One tensor, or one for each worker. Equal parts share their storage.
#[derive(Clone)]
pub enum Held {
    Host(Tensor),
    /// Of a DRef.
    Parts(Vec<Option<Tensor>>),
    /// Of a DTensor.
    Sharded(DTensorType, Vec<Option<Tensor>>),
}

impl Held {
    /// The tensors, each with its worker. A host tensor counts as worker 0's.
    pub fn parts(&self) -> Vec<(usize, &Tensor)> {
        match self {
            Self::Host(tensor) => vec![(0, tensor)],
            Self::Parts(parts) | Self::Sharded(_, parts) => {
                let numbered = parts.iter().enumerate();
                numbered.filter_map(|(worker, part)| Some((worker, part.as_ref()?))).collect()
            }
        }
    }

    pub fn part(&self, worker: usize) -> Option<&Tensor> {
        match self {
            Self::Host(tensor) => Some(tensor),
            Self::Parts(parts) | Self::Sharded(_, parts) => parts.get(worker)?.as_ref(),
        }
    }

    pub fn is_on_workers(&self) -> bool {
        !matches!(self, Self::Host(_))
    }

    /// The same numbers, safe from later writes.
    pub fn frozen(self) -> Result<Self> {
        match self {
            Self::Host(tensor) => tensor.copy().map(Self::Host).map_err(raise),
            fetched => Ok(fetched),
        }
    }

    /// The one tensor that this stands for, unless it is a DRef whose parts differ.
    pub fn whole(&self) -> Result<Option<Tensor>> {
        if let Self::Sharded(ty, _) = self {
            let whole = self.assembled(ty);
            take_warnings();
            return whole.map(Some).map_err(raise);
        }
        let parts = self.parts();
        let are_equal = parts.windows(2).all(|two| two[0].1.shares_storage(two[1].1));
        Ok(parts.first().filter(|_| are_equal).map(|(_, part)| Tensor::clone(part)))
    }

    /// Of replicas that differ, it takes the one with the most NaNs and infinities.
    fn assembled(&self, ty: &DTensorType) -> meshell_api::Result<Tensor> {
        let is_sum = ty.placement().is_partial();
        let wide = if is_sum && ty.dtype().is_float() { DType::Float64 } else { ty.dtype() };
        let whole = Tensor::zeros(wide, ty.shape())?;
        let trouble = |part: &&Tensor| {
            let summary = part.summary().unwrap_or_default();
            (summary.nans, summary.positive_infinities + summary.negative_infinities)
        };
        for group in ty.replica_groups() {
            let replicas = group.iter().rev().filter_map(|&worker| self.part(worker));
            if let (Some(part), Some(region)) = (replicas.max_by_key(trouble), ty.region(group[0]))
            {
                let target = whole.region(&region.0)?;
                match is_sum {
                    true => target.copy_from(&binary(BinaryOp::Add, target.clone(), part.clone())?),
                    false => target.copy_from(part),
                }?;
            }
        }
        whole.to_dtype(ty.dtype())
    }
}

/// An array or a number as a tensor, which is not copied.
pub fn local_tensor(value: &Value) -> Result<Option<Tensor>> {
    let tensor = match value {
        Value::Float(float) => Tensor::scalar(DType::Float64, *float),
        Value::Int(int) => Tensor::scalar(DType::Int64, *int),
        Value::Bool(flag) => Tensor::scalar(DType::Bool, *flag),
        _ if let Some(tensor) = as_tensor(value) => Ok(tensor.clone()),
        _ if let Some((dtype, number)) = as_scalar(value) => Tensor::scalar(dtype, number),
        _ => return Ok(None),
    };
    tensor.map(Some).map_err(raise)
}

/// The registers behind a DTensor, or behind a DRef that may hold data.
pub fn registers(value: &Value) -> Option<&DRef> {
    let of_dtensor = || value.downcast::<DTensorObject>().map(|tensor| &tensor.0.local);
    let remote = value.downcast::<DRefObject>().map(|remote| &remote.0);
    remote.filter(|remote| remote.role() == Role::Value).or_else(of_dtensor)
}

/// What `value` holds that is no list, tuple or dict, each with its path, such as `[0].cache['k']`,
/// and the ones that are too deep to look into.
pub fn items(interp: &Interp, value: &Value) -> Result<Vec<(String, Value)>> {
    let (mut found, mut pending) = (vec![], vec![(String::new(), value.clone(), 0)]);
    while let Some((path, value, depth)) = pending.pop() {
        interp.check_interrupt()?;
        let inner: Vec<(Value, Value)> = match (&value, value.sequence_items()) {
            (Value::Dict(dict), _) => dict.items(),
            (_, Some(items)) => (0..).map(Value::Int).zip(items).collect(),
            _ => {
                if let (Value::Instance(_), true) = (&value, depth < DEEPEST)
                    && let Ok(Value::Dict(fields)) = interp.get_attr(&value, "__dict__")
                {
                    for (name, field) in fields.named_items().into_iter().rev() {
                        pending.push((format!("{path}.{}", name.as_str()), field, depth + 1));
                    }
                }
                found.push((path, value));
                continue;
            }
        };
        if depth == DEEPEST {
            found.extend((!inner.is_empty()).then_some((path, value)));
            continue;
        }
        for (key, item) in inner.into_iter().rev() {
            pending.push((format!("{path}[{}]", interp.repr(&key)?), item, depth + 1));
        }
    }
    Ok(found)
}

/// Each tensor and number in `value`, with its path. It waits for the workers.
pub fn tensors(interp: &Interp, value: &Value) -> Result<Vec<(String, Held)>> {
    let mut found = vec![];
    for (path, item) in items(interp, value)? {
        if let Some(tensor) = local_tensor(&item)? {
            found.push((path, Held::Host(tensor.to_host().map_err(raise)?)));
        } else if let Some(remote) = registers(&item) {
            for (inner, parts) in fetch(interp, remote)? {
                let held = match item.downcast::<DTensorObject>() {
                    Some(tensor) => Held::Sharded(tensor.0.ty.clone(), parts),
                    None => Held::Parts(parts),
                };
                found.push((format!("{path}{inner}"), held));
            }
        } else if matches!(item, Value::List(_) | Value::Tuple(_) | Value::Dict(_))
            && !path.contains('.')
        {
            // Behind an attribute it is usually a link back to something that was seen.
            return Err(value_error(format!(
                "the result is nested more than {DEEPEST} deep, at {path}"
            )));
        }
    }
    Ok(found)
}

/// The tensor or number that `value` is, if it is one.
pub fn tensor(interp: &Interp, value: &Value) -> Result<Option<Held>> {
    if matches!(value, Value::List(_) | Value::Tuple(_) | Value::Dict(_) | Value::Instance(_)) {
        return Ok(None);
    }
    Ok(tensors(interp, value)?.into_iter().find(|(path, _)| path.is_empty()).map(|(_, held)| held))
}

fn fetch(interp: &Interp, remote: &DRef) -> Result<IndexMap<String, Vec<Option<Tensor>>>> {
    prepare(interp, remote.session())?;
    let workers = remote.session().num_workers();
    let (mut found, mut distinct) = (IndexMap::new(), Distinct::default());
    for worker in 0..workers {
        let value = to_cell(interp, remote.debug_get_from_remote(worker).map_err(raise)?)?;
        for (path, item) in items(interp, &value)? {
            if let Some(part) = local_tensor(&item)? {
                let parts = found.entry(path).or_insert_with(|| vec![None; workers]);
                parts[worker] = Some(distinct.keep(part)?);
            }
        }
    }
    Ok(found)
}

/// Keeps one copy of equal tensors.
#[derive(Default)]
pub struct Distinct(HashMap<(DType, Vec<usize>, u128), Tensor>);

impl Distinct {
    pub fn keep(&mut self, tensor: Tensor) -> Result<Tensor> {
        let key = (tensor.dtype(), tensor.shape().to_vec(), tensor.summary().map_err(raise)?.hash);
        Ok(self.0.entry(key).or_insert(tensor).clone())
    }
}
