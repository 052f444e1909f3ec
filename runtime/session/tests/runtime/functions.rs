//! The functions that the tests' workers have. Their tensors are flat and int64.

use crate::support::signal;
use meshell_api::{Among, DType, Error, ReduceOp, Result};
use meshell_session::{Args, Collective, Local, Stream, Worker};
use meshell_tensor::Tensor;
use std::time::{Duration, Instant};

fn allreduce(worker: &Worker, x: &Tensor, op: ReduceOp) -> Result<Local> {
    Ok(worker
        .collective(Collective::AllReduce(op), &Among::World, Some(x), None)?
        .map_or(Local::None, Local::Tensor))
}

fn plus(x: &Tensor, amount: i64) -> Result<Tensor> {
    Tensor::from_slice(
        &x.to_vec::<i64>()?.iter().map(|value| value + amount).collect::<Vec<_>>(),
        x.shape(),
    )
}

/// What the worker named by argument 1 does instead of its work, by the word in argument 2.
/// `None` means that this worker carries on.
fn misbehave(worker: &Worker, args: Args) -> Result<Option<Local>> {
    if args.int(1, "culprit").ok() != Some(worker.rank() as i64) {
        return Ok(None);
    }
    let x = args.tensor(0, "x")?;
    match args.str(2, "fault")? {
        "fail" => Err(Error::value("planted")),
        "panic" => panic!("planted"),
        "skip" => Ok(Some(Local::Tensor(x.copy()?))),
        "op" => allreduce(worker, x, ReduceOp::Max).map(Some),
        "size" => {
            allreduce(worker, &Tensor::zeros(x.dtype(), &[x.size() + 1])?, ReduceOp::Sum).map(Some)
        }
        "dtype" => allreduce(worker, &x.astype(DType::Float64)?, ReduceOp::Sum).map(Some),
        "barrier" => worker
            .collective(Collective::Barrier, &Among::World, None, None)
            .map(|_| Some(Local::None)),
        "send" => {
            worker.send(x, (worker.rank() + 1) % worker.world_size()).map(|()| Some(Local::None))
        }
        "slow" => worker.sleep(Duration::from_millis(300)).map(|()| None),
        "forever" => worker.sleep(Duration::MAX).map(|()| None),
        "stuck" => {
            worker.write(Stream::Stdout, "started\n");
            loop {
                std::thread::park();
            }
        }
        "write" => {
            x.fill(-1i64)?;
            worker.write(Stream::Stdout, "started\n");
            worker.sleep(Duration::MAX).map(|()| None)
        }
        "crash" => {
            signal(std::process::id(), libc::SIGSEGV);
            worker.sleep(Duration::MAX).map(|()| None)
        }
        other => panic!("no fault called {other}"),
    }
}

pub fn setup(worker: &Worker) {
    worker.register("increment", 3, |worker, args| match misbehave(worker, args)? {
        Some(instead) => Ok(instead),
        None => plus(args.tensor(0, "x")?, 1).map(Local::Tensor),
    });
    worker.register("allreduce", 3, |worker, args| match misbehave(worker, args)? {
        Some(instead) => Ok(instead),
        None => allreduce(worker, args.tensor(0, "x")?, ReduceOp::Sum),
    });
    // Returns how many results were wrong. The delays straddle the time that a rank waits for
    // the others' notes.
    worker.register("jitter", 1, |worker, args| {
        let mut random = fastrand::Rng::with_seed(worker.rank() as u64);
        let (count, mut wrong) = (worker.world_size() as i64, 0);
        for step in 0..args.int(0, "steps")? {
            let size = [1, 3, 4, 1024, 1025][step as usize % 5];
            let x = Tensor::full(DType::Int64, &[size], step + worker.rank() as i64)?;
            let delay =
                Duration::from_micros(if random.u8(..4) == 0 { random.u64(..150) } else { 0 });
            let start = Instant::now();
            while start.elapsed() < delay {}
            worker.collective(
                Collective::AllReduce(ReduceOp::Sum),
                &Among::World,
                Some(&x),
                Some(&x),
            )?;
            wrong +=
                i64::from(x.to_vec::<i64>()? != vec![count * step + count * (count - 1) / 2; size]);
        }
        Ok(Local::Int(wrong))
    });
    // Every worker gets its left neighbour's tensor. Worker 0 uses a plain send and recv.
    worker.register("rotate", 1, |worker, args| {
        let (x, count) = (args.tensor(0, "x")?, worker.world_size());
        let (left, right) = ((worker.rank() + count - 1) % count, (worker.rank() + 1) % count);
        let out = Tensor::empty(x.dtype(), x.shape())?;
        match worker.rank() {
            0 if count > 1 => worker.send(x, right).and_then(|()| worker.recv(&out, left))?,
            _ => worker.sendrecv(x, right, &out, left)?,
        }
        Ok(Local::Tensor(out))
    });
    worker.register("all_send_first", 1, |worker, args| {
        worker
            .send(args.tensor(0, "x")?, (worker.rank() + 1) % worker.world_size())
            .map(|()| Local::None)
    });
    worker.register("broadcast_from_self", 1, |worker, args| {
        let broadcast = Collective::Broadcast { root: worker.rank() };
        worker
            .collective(broadcast, &Among::World, Some(args.tensor(0, "x")?), None)
            .map(|_| Local::None)
    });
    worker.register("count_aloud", 1, |worker, args| {
        (0..args.int(0, "lines")?)
            .for_each(|line| worker.write(Stream::Stdout, &format!("{line}\n")));
        Ok(Local::None)
    });
}
