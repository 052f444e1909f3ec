//! Disco's `ShardLoader` and the VM's pool of parameters: workers' ways into a tensor cache.

mod loader;
mod pool;
mod recipe;

use loader::ShardLoader;
use meshell_api::{Error, Result, text};
use meshell_session::{Args, Fault, Local, Object, Worker};
use meshell_tensor::Tensor;
use std::any::Any;
use std::rc::Rc;

type Run = fn(&Worker, Args) -> Result<Local, Fault>;

/// Unlike a registered closure, it passes on a shard function's fault, traceback and all.
struct Function {
    name: String,
    most_args: usize,
    run: Run,
}

impl Object for Function {
    fn type_name(&self) -> String {
        "function".to_owned()
    }

    fn describe(&self) -> String {
        self.name.clone()
    }

    fn call(&self, worker: &Worker, args: &[Local]) -> Result<Local, Fault> {
        if args.len() > self.most_args {
            let most = text::count(self.most_args, "argument");
            return Err(Error::wrong_type(format!("it takes {most} but got {}", args.len())).into());
        }
        (self.run)(worker, Args(args))
    }
}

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
        let name = format!("runtime.disco.ShardLoader{ending}");
        worker.define(&name.clone(), Rc::new(Function { name, most_args, run }));
    }
    pool::register(worker);
}

fn loader(args: Args<'_>) -> Result<&ShardLoader> {
    let loader = match args.get(0) {
        Local::Object(object) => (object.as_ref() as &dyn Any).downcast_ref(),
        _ => None,
    };
    loader.ok_or_else(|| {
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
