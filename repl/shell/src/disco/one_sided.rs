//! `ms.put`, `ms.get`, `ms.signal` and `ms.wait`, which a worker function calls.

use super::in_worker::{peer, worker};
use crate::errors::raise;
use crate::numpy::{as_scalar, as_tensor, to_tensor};
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;

pub static FUNCTIONS: &[Native] = &[
    Native::new("put", |interp, args| {
        let (worker, [dst, src, pe]) = (worker(interp, args)?, args.bind(["dst", "src", "pe"])?);
        let dst = view(dst, "dst")?;
        // Python's numbers and lists have no dtype of their own.
        let has_dtype = as_tensor(src.value()).is_some() || as_scalar(src.value()).is_some();
        let src = to_tensor(interp, src.value(), (!has_dtype).then(|| dst.dtype()))?;
        worker.put(dst, &src, peer(&worker, pe)?).map(|()| Value::None).map_err(raise)
    }),
    Native::new("get", |interp, args| {
        let (worker, [dst, src, pe]) = (worker(interp, args)?, args.bind(["dst", "src", "pe"])?);
        worker.get(view(dst, "dst")?, view(src, "src")?, peer(&worker, pe)?).map_err(raise)?;
        Ok(dst.value().clone())
    }),
    Native::new("signal", |interp, args| {
        let worker = worker(interp, args)?;
        let [flag, value, pe] = args.bind(["flag", "value", "pe"])?;
        let sent = worker.signal(view(flag, "flag")?, value.get()?, peer(&worker, pe)?);
        sent.map(|()| Value::None).map_err(raise)
    }),
    Native::new("wait", |interp, args| {
        let (worker, [flag, value]) = (worker(interp, args)?, args.bind(["flag", "value"])?);
        worker.wait(view(flag, "flag")?, value.get()?).map(|()| Value::None).map_err(raise)
    }),
];

/// An argument that names a place in memory.
fn view<'a>(arg: Arg<'a>, name: &str) -> Result<&'a Tensor> {
    if as_scalar(arg.value()).is_some() {
        return Err(type_error(format!(
            "{name} is a number, not a place in a tensor: x[i] copies the element out, \
             so write x[i:i+1]"
        )));
    }
    as_tensor(arg.value()).ok_or_else(|| arg.mismatch("an array"))
}
