//! `sess.rand` and `sess.randn`.

use super::{layout, object, planned_on, step};
use crate::errors::raise;
use crate::numpy::{to_dtype, to_shape};
use meshell_api::{DType, Session};
use meshell_lang::prelude::*;
use meshell_tensor::{Distribution, RandomTensor, Seed};

pub fn rand(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    draw(interp, session, args, Distribution::Uniform)
}

pub fn randn(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    draw(interp, session, args, Distribution::Normal)
}

fn draw(interp: &Interp, session: &Session, args: Args, kind: Distribution) -> Result<Value> {
    let [shape, mesh, placement, dtype, seed] =
        args.bind(["shape", "mesh?", "placement?", "dtype?", "seed?"])?;
    let dtype = dtype.some().map_or(Ok(DType::Float32), |it| to_dtype(interp, it))?;
    let seed = seed.opt::<i64>()?.map_or(Seed::Fresh, |seed| Seed::Int(seed.into()));
    let (shape, layout) = (to_shape(interp, shape.value())?, layout(mesh, placement)?);
    if let Some(ledger) = step::ledger(interp) {
        RandomTensor::check_dtype(dtype).map_err(raise)?;
        return planned_on(session, &layout, dtype, &shape, &ledger);
    }
    let values = RandomTensor::new(kind, seed, &shape).map_err(raise)?;
    meshell_exec::random(session, &values, dtype, &layout).map(object::value).map_err(raise)
}
