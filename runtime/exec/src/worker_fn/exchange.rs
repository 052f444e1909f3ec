//! Runs the collectives and transfers that a worker function asks for.
//!
//! Arguments, parts of them and the function's own tensors are used where they lie. Other memory,
//! which the peers cannot read, is copied in and out.

use super::call::{Call, copy, owner};
use meshell_api::worker::abi::{Datum, Exchange, Kind, Operation};
use meshell_api::{Among, Error, ReduceOp, Result};
use meshell_session::Collective;
use meshell_tensor::Tensor;
use std::slice;

struct Operand {
    tensor: Tensor,
    is_copy: bool,
}

/// # Safety
/// What `datum` points at is alive.
unsafe fn operand(call: &Call, datum: &Datum) -> Result<Option<Operand>> {
    if datum.kind == Kind::None {
        return Ok(None);
    }
    // SAFETY: the caller's promise.
    unsafe {
        Ok(Some(match owner(datum).or_else(|| call.loans.borrow().find(datum)) {
            Some(tensor) => Operand { tensor: tensor.reshape(datum.shape.get())?, is_copy: false },
            None => Operand { tensor: copy(datum)?, is_copy: true },
        }))
    }
}

/// Returns the new tensor, if this worker receives something and gave no `dst`.
///
/// # Safety
/// What `request` points at is alive, and its `dst` is lent for writing.
pub unsafe fn run(call: &Call, request: &Exchange) -> Result<Option<Tensor>> {
    let in_place = request.src.kind == Kind::TensorMut;
    // SAFETY: the caller's promise.
    let (src, dst, members) = unsafe {
        let src = if in_place { None } else { operand(call, &request.src)? };
        (src, operand(call, &request.dst)?, request.members.get())
    };
    let into = dst.as_ref().map(|dst| &dst.tensor);
    let sent = if in_place { into } else { src.as_ref().map(|src| &src.tensor) };
    let received = perform(call, request, members, sent, into)?;
    let Some(dst) = dst else { return Ok(received) };
    if dst.is_copy {
        // SAFETY: the copy was made from just these bytes, which are lent for writing.
        let target = unsafe { slice::from_raw_parts_mut(request.dst.data, dst.tensor.nbytes()) };
        dst.tensor.copy_to_bytes(target)?;
    }
    Ok(None)
}

fn perform(
    call: &Call,
    request: &Exchange,
    members: &[usize],
    src: Option<&Tensor>,
    dst: Option<&Tensor>,
) -> Result<Option<Tensor>> {
    let (worker, &Exchange { to, from, .. }) = (call.worker, request);
    let malformed = || Error::value("the function's request is malformed");
    let op = ReduceOp::from_code(request.reduce).ok_or_else(malformed)?;
    worker.set_line(request.line);
    let collective = match request.operation {
        Operation::AllReduce => Collective::AllReduce(op),
        Operation::AllGather => Collective::AllGather,
        Operation::ReduceScatter => Collective::ReduceScatter(op),
        Operation::AllToAll => Collective::AllToAll,
        Operation::Broadcast => Collective::Broadcast { root: from },
        Operation::Scatter => Collective::Scatter { root: from },
        Operation::Gather => Collective::Gather { root: from },
        Operation::Barrier => Collective::Barrier,
        Operation::Send => return worker.send(src.ok_or_else(malformed)?, to).map(|()| None),
        Operation::Recv => return worker.recv(dst.ok_or_else(malformed)?, from).map(|()| None),
        Operation::SendRecv => {
            let src = src.ok_or_else(malformed)?;
            let received = Tensor::empty(src.dtype(), src.shape())?;
            return worker.sendrecv(src, to, &received, from).map(|()| Some(received));
        }
    };
    worker.collective(collective, &Among::Sets(vec![members.to_vec()]), src, dst)
}
