//! `sess.load`, and what its arguments ask for: a DTensor, a DRef, or a dict of either.

use super::checkpoint::CheckpointObject;
use super::reading::Reading;
use super::{layout, object, path_arg, planned_on, step};
use crate::Console;
use crate::disco::dref_value;
use crate::errors::raise;
use crate::numpy::report_warnings;
use crate::script::{mesh_arg, placement_arg};
use meshell_api::{DRef, Session};
use meshell_exec::{Layout, RankPattern, Rules, SessionExt};
use meshell_lang::prelude::*;
use meshell_tensor::files::{Checkpoint, Entry, Format, expand_home};

/// `sess.load(path, name=None, mesh=None, placement=None, dtype=None, segments=None, axis=None)`.
pub fn load(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [path, name, mesh, placement, dtype, segments, axis] =
        args.bind(["path", "name?", "mesh?", "placement?", "dtype?", "segments?", "axis?"])?;
    let checkpoints = match path.value().downcast::<CheckpointObject>() {
        Some(open) => Files::Shared(Box::new(open.0.clone())),
        None => Files::open(interp, session, &path_arg(interp, path)?)?,
    };
    let first = checkpoints.first();
    let name = name.opt::<&str>()?;
    let (tensors, as_dict) = match (placement.value(), name) {
        (Value::Dict(_), Some(_)) => {
            return Err(type_error(
                "a dict of placements loads a whole checkpoint; leave out the name",
            ));
        }
        (Value::Dict(rules), None) => {
            let mesh = mesh.some().map(|_| mesh_arg(mesh)).transpose()?;
            (parse_rules(args, rules)?.apply(first, mesh.as_ref()).map_err(raise)?, true)
        }
        _ => select(first, name, layout(mesh, placement)?)?,
    };
    let reading = Reading::new(interp, args, [dtype, segments, axis], as_dict.then_some(first))?;
    let pieces = tensors.iter().map(|(entry, layout)| reading.pieces(entry, layout));
    let pieces: Vec<Vec<Entry>> = pieces.collect::<meshell_api::Result<_>>().map_err(raise)?;
    let laid_out = pieces
        .iter()
        .zip(&tensors)
        .flat_map(|(pieces, (_, layout))| pieces.iter().map(move |piece| (piece, layout.clone())));
    let laid_out: Vec<(&Entry, Layout)> = laid_out.collect();
    let loaded: Vec<Value> = match &checkpoints {
        Files::Shared(_) if let Some(ledger) = step::ledger(interp) => {
            let plan = |(entry, layout): &(&Entry, Layout)| {
                planned_on(session, layout, entry.dtype().map_err(raise)?, entry.shape(), &ledger)
            };
            laid_out.iter().map(plan).collect::<Result<_>>()?
        }
        Files::Shared(_) => {
            session.load_all(&laid_out).map_err(raise)?.into_iter().map(object::value).collect()
        }
        Files::PerWorker(files) => {
            step::check_computing(interp)?;
            let has_layout = mesh.some().or(placement.some()).is_some();
            let finish = |(local, (_, layout)): (DRef, &(&Entry, Layout))| match has_layout {
                true => session.from_local(&local, layout).map(object::value).map_err(raise),
                false => Ok(dref_value(local)),
            };
            let locals = load_per_worker(session, files, &tensors, &reading, name.is_none());
            locals.map_err(raise)?.into_iter().zip(&laid_out).map(finish).collect::<Result<_>>()?
        }
    };
    report_warnings(interp)?;
    let mut loaded = loaded.into_iter();
    let mut values = tensors.iter().zip(&pieces).map(|((entry, _), pieces)| {
        let value = match reading.splits(entry) {
            true => Value::tuple(loaded.by_ref().take(pieces.len())),
            false => loaded.next().into(),
        };
        (entry.name(), value)
    });
    Ok(if as_dict { Value::dict(values) } else { values.next().map(|(_, value)| value).into() })
}

enum Files {
    /// Every worker reads from the same checkpoint.
    Shared(Box<Checkpoint>),
    PerWorker(Vec<Checkpoint>),
}

impl Files {
    fn open(interp: &Interp, session: &Session, path: &str) -> Result<Self> {
        let Some(pattern) = RankPattern::parse(path).map_err(raise)? else {
            return Ok(Self::Shared(Box::new(Checkpoint::open(path).map_err(raise)?)));
        };
        let files = (0..session.num_workers())
            .map(|rank| Checkpoint::open(pattern.path(rank)).map_err(raise));
        let files = files.collect::<Result<_>>()?;
        let next = pattern.path(session.num_workers());
        if let Some(console) = Console::of(interp).filter(|_| expand_home(&next).exists()) {
            console.warn(&format!(
                "{} is not loaded: there are more files than workers",
                next.display()
            ));
        }
        Ok(Self::PerWorker(files))
    }

    fn first(&self) -> &Checkpoint {
        match self {
            Self::Shared(checkpoint) => checkpoint,
            Self::PerWorker(files) => &files[0],
        }
    }
}

fn parse_rules(args: Args, rules: &Dict) -> Result<Rules> {
    let rule = |(pattern, placement): &(Value, Value)| {
        let pattern = pattern
            .as_str()
            .ok_or_else(|| args.arg("placement", pattern).mismatch("keyed by str"))?;
        Ok((pattern.to_owned(), placement_arg(args.arg("placement", placement))?))
    };
    rules.items().iter().map(rule).collect::<Result<_>>().map(Rules)
}

/// The tensors that one name, or none, stands for, and whether they make a dict.
fn select<'a>(
    checkpoint: &'a Checkpoint,
    name: Option<&str>,
    layout: Layout,
) -> Result<(Vec<(&'a Entry, Layout)>, bool)> {
    match (name, checkpoint.entries(), &layout.placement) {
        (Some(name), ..) => Ok((vec![(checkpoint.get(name).map_err(raise)?, layout)], false)),
        (None, [only], _) if checkpoint.format().is_some() || layout.placement.is_some() => {
            Ok((vec![(only, layout)], false))
        }
        (None, all, None) => Ok((all.iter().map(|entry| (entry, layout.clone())).collect(), true)),
        (None, _, Some(placement)) => Err(value_error(format!(
            "{} has {}\n  name one, or load them all with placement={{\"*\": \"{placement}\"}}",
            checkpoint.path().display(),
            checkpoint.sample_of_names()
        ))),
    }
}

/// Loads from each worker's file the counterparts of `tensors`, which are in the first file.
fn load_per_worker(
    session: &Session,
    files: &[Checkpoint],
    tensors: &[(&Entry, Layout)],
    reading: &Reading,
    is_whole: bool,
) -> meshell_api::Result<Vec<DRef>> {
    if is_whole && let Some(larger) = files.iter().find(|file| file.entries().len() > tensors.len())
    {
        larger.entries().iter().try_for_each(|entry| files[0].get(entry.name()).map(drop))?;
    }
    let mut counterparts: Vec<Vec<Entry>> = vec![];
    for (entry, layout) in tensors {
        let start = counterparts.len();
        for file in files {
            let own = match file.format() {
                // Its one tensor is named after the file, so differently for each worker.
                Some(Format::Npy) if tensors.len() == 1 => &file.entries()[0],
                _ => file.get(entry.name())?,
            };
            let pieces = reading.pieces(own, layout)?;
            counterparts.resize(start + pieces.len(), vec![]);
            counterparts[start..].iter_mut().zip(pieces).for_each(|(all, piece)| all.push(piece));
        }
    }
    session.load_per_worker(&counterparts.iter().map(Vec::from_iter).collect::<Vec<_>>())
}
