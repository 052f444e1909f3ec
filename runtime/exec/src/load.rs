//! Has each worker read its own bytes from a file. Tensor data passes the controller only on its way
//! to a node that cannot see the file.

use crate::Layout;
use meshell_api::{DRef, DTensor, Error, Region, Result, Session, Value, text};
use meshell_session::{Args, Local, Worker};
use meshell_tensor::Tensor;
use meshell_tensor::files::Entry;
use serde::{Deserialize, Serialize};
use std::ops::Range;
use std::path::PathBuf;

const LOAD: &str = "meshell.dtensor.load";
/// A worker reports its progress each time it has read this much more.
const REPORT_EVERY: u64 = 4 << 20;

/// What all workers are to load into one register.
#[derive(Serialize, Deserialize)]
struct Request {
    entries: Vec<Entry>,
    /// For each worker; `None` for one that is to hold nothing.
    shares: Vec<Option<Share>>,
}

#[derive(Serialize, Deserialize)]
struct Share {
    entry: usize,
    region: Vec<Range<usize>>,
    /// A later term of a pending sum starts as zeros.
    zeros: bool,
    /// The bytes that this worker reads in the whole load: before this request, and in all.
    progress: (u64, u64),
}

pub(crate) fn sharded(session: &Session, tensors: &[(&Entry, Layout)]) -> Result<Vec<DTensor>> {
    let (mut types, mut requests) = (Vec::new(), Vec::new());
    for (entry, layout) in tensors {
        layout.mesh(session)?;
        let ty = layout.ty(session, entry.dtype()?, entry.shape()).map_err(|error| {
            let subject =
                format!("{:?} has the shape {}", entry.name(), text::shape(entry.shape()));
            error.with(|facts| facts.message += &format!("\n  {subject}"))
        })?;
        let share = |worker| {
            Some(Share {
                entry: 0,
                region: ty.region(worker)?.0,
                zeros: ty.term(worker)? > 0,
                progress: (0, 0),
            })
        };
        let shares = (0..session.num_workers()).map(share).collect();
        requests.push(Request { entries: vec![Entry::clone(entry)], shares });
        types.push(ty);
    }
    let declare = |(ty, local): (meshell_api::DTensorType, DRef)| {
        local.declare_replicas(ty.replica_groups()).map(|()| DTensor { ty, local })
    };
    types.into_iter().zip(run(session, requests)?).map(declare).collect()
}

pub(crate) fn per_worker(session: &Session, tensors: &[Vec<&Entry>]) -> Result<Vec<DRef>> {
    let request = |entries: &Vec<&Entry>| {
        if entries.len() != session.num_workers() {
            let (files, workers) =
                (text::count(entries.len(), "file"), text::count(session.num_workers(), "worker"));
            return Err(Error::value(format!("{files} cannot go one each to {workers}")));
        }
        let shares = entries.iter().enumerate().map(|(index, entry)| {
            Some(Share {
                entry: index,
                region: Region::whole(entry.shape()).0,
                zeros: false,
                progress: (0, 0),
            })
        });
        Ok(Request {
            entries: entries.iter().copied().cloned().collect(),
            shares: shares.collect(),
        })
    };
    run(session, tensors.iter().map(request).collect::<Result<_>>()?)
}

/// Waits for the reads, so that the caller is free to change or remove the files afterwards.
fn run(session: &Session, mut requests: Vec<Request>) -> Result<Vec<DRef>> {
    let mut totals = vec![0u64; session.num_workers()];
    for Request { entries, shares } in &mut requests {
        for (share, total) in shares.iter_mut().zip(&mut totals) {
            let Some(share) = share.as_mut().filter(|share| !share.zeros) else { continue };
            let shape = Region(share.region.clone()).shape();
            share.progress.0 = *total;
            *total = total
                .saturating_add(
                    meshell_tensor::byte_size(entries[share.entry].dtype()?, &shape)? as u64
                );
        }
    }
    let issue = |mut request: Request| {
        for (share, total) in request.shares.iter_mut().zip(&totals) {
            share.iter_mut().for_each(|share| share.progress.1 = *total);
        }
        let bytes = postcard::to_stdvec(&request)
            .map_err(|_| Error::value("a path to load from must be valid UTF-8"))?;
        session.call(LOAD, &[Value::Bytes(bytes)])
    };
    let loaded = requests.into_iter().map(issue).collect::<Result<_>>()?;
    session.settle()?;
    Ok(loaded)
}

pub(crate) fn register(worker: &Worker) {
    worker.register(LOAD, 1, read_share);
}

fn read_share(worker: &Worker, args: Args) -> Result<Local> {
    let wrong = || Error::wrong_type("this function is for Session.load alone");
    let Local::Bytes(bytes) = args.get(0) else { return Err(wrong()) };
    let Request { entries, shares } = postcard::from_bytes(bytes).map_err(|_| wrong())?;
    let Some(Some(share)) = shares.into_iter().nth(worker.rank()) else { return Ok(Local::None) };
    let (entry, region) = (entries.get(share.entry).ok_or_else(wrong)?, Region(share.region));
    if share.zeros {
        return Tensor::zeros_at(worker.device(), entry.dtype()?, &region.shape())
            .map(Local::Tensor);
    }
    let (done, total) = share.progress;
    let tensor = worker.files().read_region(entry, &region, &mut reporting(worker, done, total))?;
    tensor.to_device(worker.device())?.contiguous().map(Local::Tensor)
}

/// Tells the controller how a read of `total` bytes goes on from `done`.
pub(crate) fn reporting(
    worker: &Worker,
    mut done: u64,
    total: u64,
) -> impl FnMut(u64) -> Result<()> {
    move |bytes| {
        if (done + bytes) / REPORT_EVERY > done / REPORT_EVERY {
            worker.report_progress("loading", done + bytes, total);
        }
        done += bytes;
        Ok(())
    }
}

/// A path with `{rank}` in it, which names one file for each worker. `{rank:03d}` pads with zeros.
#[derive(Clone, Debug)]
pub struct RankPattern {
    /// The text before each field, and that field's width.
    fields: Vec<(String, usize)>,
    ending: String,
}

impl RankPattern {
    /// `None` if `path` has no such field.
    pub fn parse(path: &str) -> Result<Option<Self>> {
        let mut pieces = path.split("{rank");
        let mut ending = pieces.next().unwrap_or_default();
        let mut fields = Vec::new();
        for piece in pieces {
            let field = piece.split_once('}').and_then(|(format, rest)| match format {
                "" | ":d" => Some((0, rest)),
                _ => Some((
                    format.strip_prefix(":0")?.trim_end_matches('d').parse::<u8>().ok()?,
                    rest,
                )),
            });
            let (width, rest) = field.ok_or_else(|| {
                Error::value(format!(
                    "in {path:?}, write the worker's id as {{rank}} or like {{rank:03d}}"
                ))
            })?;
            fields.push((ending.to_owned(), width.into()));
            ending = rest;
        }
        Ok((!fields.is_empty()).then(|| Self { fields, ending: ending.to_owned() }))
    }

    /// The file of one worker.
    pub fn path(&self, rank: usize) -> PathBuf {
        let start: String =
            self.fields.iter().map(|(text, width)| format!("{text}{rank:0width$}")).collect();
        PathBuf::from(start + &self.ending)
    }
}
