//! Whether a value holds a NaN or an infinity, found where the value lives.

use crate::debug::held::registers;
use crate::disco::{dref_value, prepare};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, tensor_value};
use meshell_api::{DTensor, Value as Remote};
use meshell_lang::prelude::*;
use meshell_session::{Local, Worker};
use meshell_tensor::Tensor;

const SURVEY: &str = "meshell.debug.survey";
const COPY: &str = "meshell.debug.copy";
const CLEAR: &str = "meshell.debug.clear";

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Survey {
    pub has_nan: bool,
    pub has_inf: bool,
    /// Changes with the elements.
    hash: i64,
}

impl Survey {
    pub fn of(interp: &Interp, value: &Value) -> Result<Self> {
        if let Value::Float(float) = value {
            return Ok(Self::of_number(*float));
        } else if let Some((_, number)) = as_scalar(value) {
            return Ok(Self::of_number(number.to_f64()));
        } else if let Some(tensor) = as_tensor(value) {
            return Self::of_tensor(tensor).map_err(raise);
        }
        let Some(remote) = registers(value) else { return Ok(Self::default()) };
        prepare(interp, remote.session())?;
        let mut all = Self::default();
        for sent in remote.session().query_all(SURVEY, &[remote.into()]).map_err(raise)? {
            if let Remote::Shape(sent) = sent.map_err(raise)? {
                all = all.and(Self { has_nan: sent[0] > 0, has_inf: sent[1] > 0, hash: sent[2] });
            }
        }
        Ok(all)
    }

    fn of_number(number: f64) -> Self {
        Self { has_nan: number.is_nan(), has_inf: number.is_infinite(), hash: 0 }
    }

    pub fn of_tensor(tensor: &Tensor) -> meshell_api::Result<Self> {
        if !tensor.dtype().is_float() {
            return Ok(Self::default());
        }
        let summary = tensor.summary()?;
        let has_inf = summary.positive_infinities + summary.negative_infinities > 0;
        Ok(Self { has_nan: summary.nans > 0, has_inf, hash: summary.hash as i64 })
    }

    fn of_local(local: &Local) -> meshell_api::Result<Self> {
        match local {
            Local::Float(float) => Ok(Self::of_number(*float)),
            Local::Tuple(items) => items
                .iter()
                .try_fold(Self::default(), |all, item| Ok(all.and(Self::of_local(item)?))),
            _ => {
                let mut tensors = vec![];
                local.visit_tensors(&mut |tensor| tensors.push(tensor.clone()));
                tensors
                    .iter()
                    .try_fold(Self::default(), |all, it| Ok(all.and(Self::of_tensor(it)?)))
            }
        }
    }

    pub fn and(self, other: Self) -> Self {
        Self {
            has_nan: self.has_nan || other.has_nan,
            has_inf: self.has_inf || other.has_inf,
            hash: self.hash.wrapping_mul(31).wrapping_add(other.hash),
        }
    }

    pub fn is_finite(self) -> bool {
        !self.has_nan && !self.has_inf
    }
}

pub fn register(worker: &Worker) {
    worker.register(SURVEY, 1, |_, args| {
        let Survey { has_nan, has_inf, hash } = Survey::of_local(args.get(0))?;
        Ok(Local::Shape(vec![has_nan.into(), has_inf.into(), hash]))
    });
    worker.register(COPY, 1, |_, args| match args.get(0) {
        Local::Tensor(tensor) if tensor.dtype().is_float() => tensor.copy().map(Local::Tensor),
        other => Ok(other.clone()),
    });
    worker.register(CLEAR, 1, |_, args| match args.get(0) {
        Local::Tensor(tensor) => clear_tensor(tensor).map(|()| Local::None),
        _ => Ok(Local::None),
    });
}

fn clear_tensor(tensor: &Tensor) -> meshell_api::Result<()> {
    match tensor.dtype().is_float() {
        true => tensor.copy_from(&tensor.zeros_beside(tensor.dtype(), tensor.shape())?),
        false => Ok(()),
    }
}

/// Zeroes new memory, whose old bits could pass for a NaN.
pub fn clear(value: &Value) -> Result<()> {
    match (as_tensor(value), registers(value)) {
        (Some(tensor), _) => clear_tensor(tensor).map_err(raise),
        (_, Some(remote)) => {
            remote.session().call(CLEAR, &[remote.into()]).map(drop).map_err(raise)
        }
        _ => Ok(()),
    }
}

/// A copy of a tensor of floats, made where it lives. Anything else stays as it is.
pub fn copy(value: &Value) -> Result<Value> {
    if let Some(tensor) = as_tensor(value).filter(|tensor| tensor.dtype().is_float()) {
        return tensor.copy().map(tensor_value).map_err(raise);
    }
    let Some(remote) = registers(value) else { return Ok(value.clone()) };
    let local = remote.session().call(COPY, &[remote.into()]).map_err(raise)?;
    Ok(match value.downcast::<DTensorObject>() {
        Some(tensor) => Value::object(DTensorObject(DTensor { ty: tensor.0.ty.clone(), local })),
        None => dref_value(local),
    })
}
