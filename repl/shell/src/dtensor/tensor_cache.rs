//! `tvm.contrib.tvmjs`: writing and reading TVM's tensor cache.

use super::save::SaveStatus;
use super::{DTensorObject, path_arg};
use crate::Console;
use crate::disco::place;
use crate::errors::raise;
use crate::numpy::to_tensor;
use meshell_exec::DTensorExt;
use meshell_lang::prelude::*;
use meshell_tensor::files::{CacheOptions, CacheWriter, TensorCache};
use std::path::Path;

pub(super) static FUNCTIONS: &[Native] = &[
    Native::new("dump_tensor_cache", |interp, args| dump(interp, args, false)),
    Native::new("dump_ndarray_cache", |interp, args| dump(interp, args, true)),
    Native::new("load_tensor_cache", load),
    Native::new("load_ndarray_cache", load),
];

fn dump(interp: &Interp, args: Args, older_name: bool) -> Result<Value> {
    let [params, folder, encoding, metadata, cap, show_progress, update] = args.bind([
        "params",
        "cache_dir",
        "encode_format?",
        "meta_data?",
        "shard_cap_mb?",
        "show_progress?",
        "update_if_exists?",
    ])?;
    let mut options = CacheOptions::default();
    (options.older_name, options.update) = (older_name, update.or(false)?);
    if let Some(name) = encoding.opt::<&str>()? {
        options.encoding = name.parse().map_err(raise)?;
    }
    match cap.opt::<f64>()? {
        Some(mebibytes @ 0.0..) => {
            options.shard_cap = (mebibytes * f64::from(1 << 20)).ceil() as u64
        }
        Some(other) => return Err(value_error(format!("shard_cap_mb cannot be {other}"))),
        None => {}
    }
    let pairs = match interp.try_get_attr(params.value(), "items")? {
        Some(items) => interp.call(&items, &[])?,
        None => params.value().clone(),
    };
    let not_params = || params.mismatch("a dict of arrays, or pairs of a name and an array");
    let pairs = interp.iterate(&pairs).map_err(|_| not_params())?;
    let mut writer =
        CacheWriter::new(Path::new(&path_arg(interp, folder)?), options).map_err(raise)?;
    let shown = show_progress.or(true)?;
    let mut status = SaveStatus::new(Console::of(interp).filter(|_| shown));
    for pair in pairs {
        let pair = pair?.sequence_items().unwrap_or_default();
        let [name, value] = &pair[..] else { return Err(not_params()) };
        let name = name.as_str().ok_or_else(|| {
            type_error(format!("a parameter's name must be a str, not {}", name.type_name()))
        })?;
        status.show(&name, None);
        let tensor = match value.downcast::<DTensorObject>() {
            Some(distributed) => distributed.0.gather().map_err(raise)?,
            None => to_tensor(interp, value, None)?,
        };
        writer.add(name, &tensor).map_err(raise)?;
    }
    // A callable can report on the parameters that a generator has produced by now.
    let metadata = match metadata.some() {
        Some(function) if function.is_callable() => Some(interp.call(function, &[])?),
        plain => plain.cloned(),
    };
    let json = metadata.map(|metadata| call_json(interp, "dumps", metadata)).transpose()?;
    writer.finish(json.as_ref().and_then(Value::as_str)).map_err(raise)?;
    Ok(Value::None)
}

fn load(interp: &Interp, args: Args) -> Result<Value> {
    let [path, device] = args.bind(["cachepath", "device?"])?;
    let cache = TensorCache::open(path_arg(interp, path)?).map_err(raise)?;
    let tensors = cache.read_all().map_err(raise)?.into_iter();
    let params = tensors.map(|(name, tensor)| Ok((name, place(tensor, device)?)));
    let params = Value::dict(params.collect::<Result<Vec<_>>>()?);
    Ok(Value::tuple([params, call_json(interp, "loads", cache.metadata().into())?]))
}

fn call_json(interp: &Interp, function: &str, argument: Value) -> Result<Value> {
    interp.call_method(&interp.import("json")?, function, &[argument])
}
