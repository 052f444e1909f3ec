//! Random DTensors: each worker draws its own part, and the layout changes no value.

use crate::Layout;
use meshell_api::{DTensor, DType, Error, Region, Result, Session, Value};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::{RandomTensor, Tensor};
use std::ops::Range;

const DRAW: &str = "meshell.dtensor.random";

/// For each worker of the mesh: its region, and whether it is a later term of a pending sum.
type Shares = Vec<Option<(Vec<Range<usize>>, bool)>>;

/// `values` as a DTensor. Along a `P` axis, the first worker gets them and the others get zeros.
pub fn random(
    session: &Session,
    values: &RandomTensor,
    dtype: DType,
    layout: &Layout,
) -> Result<DTensor> {
    RandomTensor::check_dtype(dtype)?;
    let ty = layout.ty(session, dtype, values.shape())?;
    let share = |worker| Some((ty.region(worker)?.0, ty.term(worker)? > 0));
    let shares: Shares = (0..session.num_workers()).map(share).collect();
    let request = postcard::to_stdvec(&(values, shares))
        .map_err(|error| Error::runtime(error.to_string()))?;
    let local = session.call(DRAW, &[Value::Bytes(request), dtype.into()])?;
    local.declare_replicas(ty.replica_groups())?;
    Ok(DTensor { ty, local })
}

pub(crate) fn register(worker: &Worker) {
    worker.register(DRAW, 2, draw);
}

fn draw(worker: &Worker, args: Args) -> Result<Local> {
    let wrong = || Error::wrong_type("this function is for Session.rand and Session.randn alone");
    let Local::Bytes(bytes) = args.get(0) else { return Err(wrong()) };
    let (values, shares): (RandomTensor, Shares) =
        postcard::from_bytes(bytes).map_err(|_| wrong())?;
    let Some(Some((region, is_zero))) = shares.into_iter().nth(worker.rank()) else {
        return Ok(Local::None);
    };
    let (dtype, region) = (args.dtype(1, "dtype")?, Region(region));
    Ok(Local::Tensor(match is_zero {
        true => Tensor::zeros_at(worker.device(), dtype, &region.shape())?,
        false => values.draw(dtype, &region)?.to_device(worker.device())?,
    }))
}
