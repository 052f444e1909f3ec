//! The workers' side of the tests: making operands, repeating a collective, checking a result.

use super::{Test, pattern};
use meshell_api::{Among, DRef, DType, Error, Result, Session, Value};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::Tensor;

const OPERAND: &str = "meshell.bench.operand";
const REPEAT: &str = "meshell.bench.repeat";
const BACK_END: &str = "meshell.bench.back_end";
const CHECK: &str = "meshell.bench.check";

/// What each worker sends.
pub(super) fn source(session: &Session, count: usize) -> Result<DRef> {
    session.call(OPERAND, &[Value::shape(&[count]), true.into()])
}

/// A tensor of a value that no result has.
pub(super) fn blank(session: &Session, count: usize) -> Result<DRef> {
    session.call(OPERAND, &[Value::shape(&[count]), false.into()])
}

pub(super) fn repeat(test: Test, src: &DRef, dst: &DRef, repeats: usize) -> Result<()> {
    let args = [test.name().into(), src.into(), dst.into(), (repeats as i64).into()];
    src.session().call(REPEAT, &args).map(drop)
}

pub(super) fn count_wrong(test: Test, result: &DRef) -> Result<u64> {
    let receivers = if test == Test::CopyTo { 1 } else { result.session().num_workers() };
    let receivers: Vec<usize> = (0..receivers).collect();
    let counts = result.session().query(&receivers, CHECK, &[test.name().into(), result.into()])?;
    counts.into_iter().map(|count| Ok(i64::try_from(count?)? as u64)).sum()
}

/// The name that `init_ccl` was given.
pub fn back_end(session: &Session) -> Result<String> {
    session.query_one(0, BACK_END, &[])?.try_into()
}

pub(crate) fn register(worker: &Worker) {
    worker.register(BACK_END, 0, |worker, _| Ok(Local::Str(worker.back_end())));
    worker.register(OPERAND, 2, |worker, args| {
        let count = args.sizes(0, "shape")?.iter().product();
        let values = match args.flag(1, "is_source", true)? {
            true => pattern::source(worker.rank(), count)?,
            false => Tensor::full(DType::Float32, &[count], -1.0)?,
        };
        values.to_device(worker.device()).map(Local::Tensor)
    });
    worker.register(REPEAT, 4, |worker, args| {
        let collective = test(args)?.collective().ok_or_else(|| Error::value("no collective"))?;
        let (src, dst) = (args.tensor(1, "src")?, args.tensor(2, "dst")?);
        for _ in 0..args.int(3, "repeats")? {
            worker.collective(collective, &Among::World, Some(src), Some(dst))?;
        }
        Ok(Local::None)
    });
    worker.register(CHECK, 2, |worker, args| {
        let (test, result) = (test(args)?, args.tensor(1, "result")?.to_device(worker.host())?);
        let count =
            |values: &_| pattern::count_wrong(test, worker.rank(), worker.world_size(), values);
        Ok(Local::Int(result.with_slice(count)? as i64))
    });
}

fn test(args: Args) -> Result<Test> {
    args.str(0, "test")?.parse()
}
