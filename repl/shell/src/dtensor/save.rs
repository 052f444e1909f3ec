//! `ms.save` and `DTensor.save`.

use super::{DTensorObject, path_arg};
use crate::Console;
use crate::disco::DRefObject;
use crate::errors::raise;
use crate::numpy::to_tensor;
use meshell_api::{DRef, Value as Remote, text};
use meshell_exec::{RankPattern, Savable};
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;
use std::collections::BTreeMap;
use std::path::Path;
use std::time::{Duration, Instant};

/// What a lone tensor is called in a format that needs names.
const DEFAULT_NAME: &str = "tensor";
/// A save shows its progress this often, and not before.
const REPORT_EVERY: Duration = Duration::from_millis(200);

/// `ms.save(tensors, path, metadata=None)`.
pub(super) fn save(interp: &Interp, args: Args) -> Result<Value> {
    let [tensors, path, metadata] = args.bind(["tensors", "path", "metadata?"])?;
    let tensors = match tensors.value() {
        Value::Dict(dict) => named(args, dict, |tensor| Ok(tensor.value().clone()))?,
        Value::Str(_) => {
            return Err(tensors.mismatch("a tensor or a dict of them, before the path"));
        }
        lone => vec![(DEFAULT_NAME.to_owned(), lone.clone())],
    };
    let metadata = metadata.opt()?.map(|dict| named(args, dict, |text| text.get())).transpose()?;
    write(interp, &tensors, &path_arg(interp, path)?, &metadata.into_iter().flatten().collect())
}

/// `DTensor.save(path, name="tensor")`.
pub(super) fn save_method(interp: &Interp, this: &Value, args: Args) -> Result<Value> {
    let [path, name] = args.bind(["path", "name?"])?;
    let tensors = [(name.or(DEFAULT_NAME)?.to_owned(), this.clone())];
    write(interp, &tensors, &path_arg(interp, path)?, &BTreeMap::new())
}

fn named<T>(args: Args, dict: &Dict, convert: fn(Arg) -> Result<T>) -> Result<Vec<(String, T)>> {
    let entry = |(key, value): &(Value, Value)| {
        let name = key
            .as_str()
            .ok_or_else(|| type_error(format!("names must be str, not {}", key.type_name())))?;
        Ok((name.to_owned(), convert(args.arg(name, value))?))
    };
    dict.items().iter().map(entry).collect()
}

fn write(
    interp: &Interp,
    tensors: &[(String, Value)],
    path: &str,
    metadata: &BTreeMap<String, String>,
) -> Result<Value> {
    super::check_computing(interp)?;
    let write_one = |path: &Path, convert: &dyn Fn(&Value) -> Result<Savable>| {
        let converted = tensors.iter().map(|(name, value)| Ok((name.clone(), convert(value)?)));
        save_with_progress(interp, &converted.collect::<Result<Vec<_>>>()?, path, metadata)
    };
    let Some(pattern) = RankPattern::parse(path).map_err(raise)? else {
        return write_one(Path::new(path), &|value| whole(interp, value)).map(Value::from);
    };
    let first =
        tensors.first().ok_or_else(|| value_error("there is nothing to save for each worker"))?;
    for worker in 0..local(&first.1)?.session().num_workers() {
        write_one(&pattern.path(worker), &|value| part(local(value)?, worker))?;
    }
    Ok(Value::None)
}

fn whole(interp: &Interp, value: &Value) -> Result<Savable> {
    if value.downcast::<DRefObject>().is_some() {
        return Err(type_error(
            "a DRef has one value for each worker; save it to a path like \"dump-{rank}.npy\"",
        ));
    }
    match value.downcast::<DTensorObject>() {
        Some(tensor) => Ok(Savable::Distributed(tensor.0.clone())),
        None => to_tensor(interp, value, None).map(Savable::Host),
    }
}

fn local(value: &Value) -> Result<&DRef> {
    let shards = value.downcast::<DTensorObject>().map(|tensor| &tensor.0.local);
    shards.or(value.downcast::<DRefObject>().map(|local| &local.0)).ok_or_else(|| {
        type_error(format!(
            "a path with {{rank}} takes DRefs and DTensors, not {}",
            value.type_name()
        ))
    })
}

fn part(local: &DRef, worker: usize) -> Result<Savable> {
    match local.debug_get_from_remote(worker).map_err(raise)? {
        Remote::Tensor(array) => Tensor::from_array(array).map(Savable::Host).map_err(raise),
        other => Err(type_error(format!(
            "{} holds {}, not a tensor",
            text::workers(&[worker]),
            other.type_name()
        ))),
    }
}

fn save_with_progress(
    interp: &Interp,
    tensors: &[(String, Savable)],
    path: &Path,
    metadata: &BTreeMap<String, String>,
) -> Result<()> {
    let mut status = SaveStatus::new(Console::of(interp));
    let report = &mut |done, total| status.show(&path.display(), Some((done, total)));
    meshell_exec::save(tensors, path, metadata, report).map_err(raise)
}

/// The status line of a save, which is cleared when this is dropped.
pub(super) struct SaveStatus {
    console: Option<Console>,
    start: Instant,
    last_report: Option<Instant>,
}

impl SaveStatus {
    pub fn new(console: Option<Console>) -> Self {
        Self { console, start: Instant::now(), last_report: None }
    }

    pub fn show(&mut self, subject: &dyn std::fmt::Display, progress: Option<(u64, u64)>) {
        if let Some(console) = &self.console
            && self.last_report.unwrap_or(self.start).elapsed() >= REPORT_EVERY
        {
            console.status(format!("saving {subject}"), progress);
            self.last_report = Some(Instant::now());
        }
    }
}

impl Drop for SaveStatus {
    fn drop(&mut self) {
        self.console
            .as_ref()
            .filter(|_| self.last_report.is_some())
            .inspect(|console| console.clear_status());
    }
}
