//! Disco's `ShardLoader` and the VM's pool of parameters: workers' ways into a tensor cache.

mod loader;
mod pool;
mod recipe;

use loader::ShardLoader;
use meshell_api::{Error, Result};
use meshell_session::{Args, Fault, Local, Worker};
use meshell_tensor::Tensor;
use std::rc::Rc;

type Run = fn(&Worker, Args) -> Result<Local, Fault>;

pub(crate) fn register(worker: &Worker) {
    let functions: [(&str, usize, Run); 6] = [
        ("", 4, |worker, args| Ok(Local::Object(Rc::new(ShardLoader::new(worker, args)?)))),
        ("Load", 2, |worker, args| loader(args)?.load(worker, index(args)?).map(Local::Tensor)),
        ("LoadAll", 1, |worker, args| loader(args)?.load_all(worker).map(tuple)),
        ("LoadParamOnWorker0", 2, |worker, args| {
            Ok(Local::Tensor(loader(args)?.load_on_worker0(worker, index(args)?)?))
        }),
        ("LoadPresharded", 2, |worker, args| {
            Ok(Local::Tensor(loader(args)?.load_presharded(worker, index(args)?)?))
        }),
        ("LoadAllPresharded", 1, |worker, args| {
            Ok(tuple(loader(args)?.load_all_presharded(worker)?))
        }),
    ];
    for (ending, most_args, run) in functions {
        worker.register_caller(&format!("runtime.disco.ShardLoader{ending}"), most_args, run);
    }
    pool::register(worker);
}

fn loader(args: Args<'_>) -> Result<&ShardLoader> {
    args.get(0).downcast().ok_or_else(|| {
        Error::wrong_type(format!(
            "the first argument must be the result of runtime.disco.ShardLoader, not {}",
            args.get(0).type_name()
        ))
    })
}

/// Disco passes an index as `Shape([i])` to some functions and as an int to another.
fn index(args: Args) -> Result<i64> {
    match args.get(1) {
        Local::Shape(values) => match values[..] {
            [index] => Ok(index),
            _ => Err(Error::value(format!(
                "the index must be Shape([i]), with one entry, not {}",
                values.len()
            ))),
        },
        _ => args.int(1, "the index"),
    }
}

fn tuple(tensors: Vec<Tensor>) -> Local {
    Local::Tuple(tensors.into_iter().map(Local::Tensor).collect())
}
