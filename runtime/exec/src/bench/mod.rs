//! Times a session's calls, copies and collectives, and checks what they gave.
//!
//! Sizes and bandwidths follow nccl-tests. Every time is taken at the controller, up to a wait for
//! all workers, so it covers queued GPU work and needs no common clock.

mod pattern;
mod test;
mod workers;

pub use test::Test;
pub use workers::back_end;
pub(crate) use workers::register;

use meshell_api::{Among, Array, ArrayView, DRef, ReduceOp, Result, Session};
use std::time::{Duration, Instant};

/// A time is the median of at least this many samples.
const FEWEST_SAMPLES: usize = 5;
const MOST_REPEATS: usize = 100_000;

/// One test at one size.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Measurement {
    /// What was measured.
    pub test: Test,
    /// The size of the largest tensor of one worker.
    pub bytes: usize,
    /// Seconds for one operation among many in a row. Collectives are repeated inside the workers.
    pub time: f64,
    /// Seconds for one operation that the controller issues and waits for.
    pub round_trip: f64,
    /// How many elements of the results were wrong, over all workers.
    pub wrong: u64,
    workers: usize,
}

impl Measurement {
    /// Bytes a second.
    pub fn algorithm_bandwidth(&self) -> f64 {
        self.bytes as f64 / self.time
    }

    /// Bytes a second over each worker's link, which can be compared between worker counts.
    pub fn bus_bandwidth(&self) -> f64 {
        self.algorithm_bandwidth() * self.test.bus_factor(self.workers)
    }
}

/// Runs `test` on float32 tensors of about `bytes`, for about `budget`.
pub fn measure(
    session: &Session,
    test: Test,
    bytes: usize,
    budget: Duration,
) -> Result<Measurement> {
    let workers = session.num_workers();
    let count = test.count(bytes, workers);
    let timer = Timer { session, budget: budget / 2 };
    let (time, round_trip, wrong) = match test {
        Test::Call => calls(&timer),
        Test::CopyTo => copies_to(&timer, count),
        Test::CopyFrom => copies_from(&timer, count),
        _ => collectives(&timer, test, count),
    }?;
    Ok(Measurement { test, bytes: count * size_of::<f32>(), time, round_trip, wrong, workers })
}

/// The two times, and the count of wrong elements.
type Figures = (f64, f64, u64);

struct Timer<'a> {
    session: &'a Session,
    budget: Duration,
}

impl Timer<'_> {
    /// The median time of `action`, after one run to warm up.
    fn median(&self, mut action: impl FnMut() -> Result<()>) -> Result<f64> {
        action()?;
        let (start, mut samples) = (Instant::now(), vec![]);
        while samples.len() < FEWEST_SAMPLES || start.elapsed() < self.budget {
            let begun = Instant::now();
            action()?;
            samples.push(begun.elapsed());
        }
        samples.sort_unstable();
        Ok(samples[samples.len() / 2].as_secs_f64())
    }

    /// The time for one of many, where `issue(n)` starts `n` and one alone takes `round_trip`.
    fn in_a_row(&self, round_trip: f64, mut issue: impl FnMut(usize) -> Result<()>) -> Result<f64> {
        let fitting = self.budget.as_secs_f64() / FEWEST_SAMPLES as f64 / round_trip;
        let repeats = (fitting as usize).clamp(1, MOST_REPEATS);
        Ok(self.median(|| issue(repeats).and_then(|()| self.session.sync()))? / repeats as f64)
    }
}

fn calls(timer: &Timer) -> Result<Figures> {
    let session = timer.session;
    let call = || session.call("runtime.disco.worker_rank", &[]);
    let round_trip = timer.median(|| call().and_then(|_| session.sync()))?;
    let time = timer.in_a_row(round_trip, |n| (0..n).try_for_each(|_| call().map(drop)))?;
    let (ranks, mut wrong) = (call()?, 0);
    for worker in 0..session.num_workers() {
        wrong += u64::from(i64::try_from(ranks.debug_get_from_remote(worker)?)? != worker as i64);
    }
    Ok((time, round_trip, wrong))
}

fn copies_to(timer: &Timer, count: usize) -> Result<Figures> {
    let session = timer.session;
    let (host, shape) = (pattern::source(0, count)?, [count]);
    let remote = workers::blank(session, count)?;
    let copy = |values: &[f32]| {
        session.copy_to_worker_0(ArrayView::new(values, &shape)?, Some(&remote))?;
        session.sync()
    };
    let time = host.with_slice(|values| timer.median(|| copy(values)))??;
    Ok((time, time, workers::count_wrong(Test::CopyTo, &remote)?))
}

fn copies_from(timer: &Timer, count: usize) -> Result<Figures> {
    let (remote, last) = (workers::source(timer.session, count)?, timer.session.num_workers() - 1);
    let time = timer.median(|| remote.debug_get_from_remote(last).map(drop))?;
    let copy = Array::try_from(remote.debug_get_from_remote(last)?)?.to_vec::<f32>()?;
    let missing = count.abs_diff(copy.len()) as u64;
    Ok((time, time, missing + pattern::count_wrong(Test::CopyFrom, last, last + 1, &copy)))
}

fn collectives(timer: &Timer, test: Test, count: usize) -> Result<Figures> {
    let (session, all) = (timer.session, &Among::World);
    let part = count / session.num_workers();
    let src = workers::source(session, if test == Test::AllGather { part } else { count })?;
    let dst = workers::blank(session, if test == Test::ReduceScatter { part } else { count })?;
    let once = |dst: Option<&DRef>| match test {
        Test::AllReduce => session.allreduce(&src, dst, ReduceOp::Sum, all),
        Test::AllGather => session.allgather(&src, dst, all),
        Test::ReduceScatter => session.reduce_scatter(&src, dst, ReduceOp::Sum, all),
        Test::AllToAll => session.all_to_all(&src, dst, all),
        _ => session.broadcast_from_worker0(&src, dst, all),
    };
    let round_trip = timer.median(|| once(Some(&dst)).and_then(|_| session.sync()))?;
    let time = timer.in_a_row(round_trip, |repeats| workers::repeat(test, &src, &dst, repeats))?;
    Ok((time, round_trip, workers::count_wrong(test, &dst)?))
}
