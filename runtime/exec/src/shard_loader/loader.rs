//! One worker's loader.
//!
//! Every worker has the index and the shard info, so all refuse a wrong request alike, before
//! any data moves. If worker 0 then fails to read or to shard, it leaves the command, which ends
//! the others' wait.

use super::recipe::{self, Step};
use meshell_api::{Among, Error, ErrorKind, Region, Result, text};
use meshell_session::{Args, Collective, Fault, Local, Object, Stream, Worker};
use meshell_tensor::Tensor;
use meshell_tensor::files::{Param, TensorCache};
use std::collections::HashMap;
use std::path::Path;

pub struct ShardLoader {
    cache: TensorCache,
    steps: HashMap<String, Vec<Step>>,
}

impl Object for ShardLoader {
    fn type_name(&self) -> String {
        "ShardLoader".to_owned()
    }

    fn describe(&self) -> String {
        let params = text::count(self.cache.params().len(), "parameter");
        format!("ShardLoader of {params} in {}", self.cache.path().display())
    }
}

impl ShardLoader {
    /// From `(index's path, index's text, shard info, module)`.
    pub fn new(worker: &Worker, args: Args) -> Result<Self, Fault> {
        let optional = |index, name| match args.get(index) {
            Local::None => Ok(""),
            _ => args.str(index, name),
        };
        let path = Path::new(args.str(0, "the index's path")?);
        let index = Some(optional(1, "the index's text")?).filter(|json| !json.is_empty());
        let cache = worker.files().open_cache(path, index)?;
        let module = match args.get(3) {
            Local::None => None,
            Local::Object(module) => Some(module.as_ref()),
            other => {
                let message =
                    format!("the module must be a module or None, not {}", other.type_name());
                return Err(Error::wrong_type(message).into());
            }
        };
        let info = recipe::shard_info(worker, optional(2, "the shard info")?, module)?;
        let (mut steps, mut unknown) = (HashMap::new(), None);
        for (name, json) in info {
            match cache.get(&name) {
                Ok(_) => {
                    drop(steps.insert(name.clone(), recipe::steps(worker, &name, &json, module)?))
                }
                Err(error) => unknown = unknown.or(Some(error)),
            }
        }
        // A misspelt name would have its parameter broadcast whole, without a word.
        let is_presharded = cache.params().any(|param| Part::of(param).is_some());
        if let Some(error) = unknown.filter(|_| worker.rank() == 0 && !is_presharded) {
            worker.write(Stream::Stderr, &format!("warning: unused shard info: {error}\n"));
        }
        Ok(Self { cache, steps })
    }

    /// This worker's share of the parameter at `index` in the cache's own order.
    pub fn load(&self, worker: &Worker, index: i64) -> Result<Tensor, Fault> {
        self.share(worker, self.nth(self.cache.params().collect(), index, "parameter")?)
    }

    /// This worker's shares of `param_0`, `param_1`, and so on.
    pub fn load_all(&self, worker: &Worker) -> Result<Vec<Tensor>, Fault> {
        let params = self.numbered(self.cache.params().len(), "")?;
        params.into_iter().map(|param| self.share(worker, param)).collect()
    }

    /// All of `param_{index}` on worker 0, and zeros of its shape on the others.
    pub fn load_on_worker0(&self, worker: &Worker, index: i64) -> Result<Tensor> {
        let param = self.cache.get(&format!("param_{index}"))?;
        if worker.rank() == 0 {
            read(worker, param)
        } else {
            Tensor::zeros_at(worker.device(), param.dtype()?, param.shape())
        }
    }

    /// This worker's own part of the presharded parameter at `index`. Worker 0's parts give the
    /// order, so all load the same parameter even where the writer has moved a large part forward.
    pub fn load_presharded(&self, worker: &Worker, index: i64) -> Result<Tensor> {
        let whole = self.nth(self.presharded(worker)?, index, "presharded parameter")?;
        read(worker, self.cache.get(&format!("{whole}{}", Part::suffix(worker)))?)
    }

    /// This worker's own parts of `param_0`, `param_1`, and so on.
    pub fn load_all_presharded(&self, worker: &Worker) -> Result<Vec<Tensor>> {
        let params = self.numbered(self.presharded(worker)?.len(), &Part::suffix(worker))?;
        params.into_iter().map(|param| read(worker, param)).collect()
    }

    fn share(&self, worker: &Worker, param: Param) -> Result<Tensor, Fault> {
        let steps = self.steps.get(param.name()).map_or(&[][..], Vec::as_slice);
        let (collective, dtype, shape) = match steps.last() {
            None => (Collective::Broadcast { root: 0 }, param.dtype()?, param.shape()),
            Some(Step { dtype, shape, .. }) if shape.first() == Some(&worker.world_size()) => {
                (Collective::Scatter { root: 0 }, *dtype, &shape[1..])
            }
            Some(Step { shape, .. }) => {
                return Err(Error::value(format!(
                    "the shard info of {:?} ends in the shape {}, whose first axis must be the \
                     number of workers, {}",
                    param.name(),
                    text::shape(shape),
                    worker.world_size()
                ))
                .into());
            }
        };
        let whole = (worker.rank() == 0).then(|| {
            let apply = |input, step: &Step| step.apply(worker, param.name(), input);
            steps.iter().try_fold(read(worker, param)?, apply)
        });
        let whole = whole.transpose()?;
        let share = match &whole {
            Some(whole) if steps.is_empty() => whole.clone(),
            _ => Tensor::empty_at(worker.device(), dtype, shape)?,
        };
        worker.collective(collective, &Among::World, whole.as_ref(), Some(&share))?;
        Ok(share)
    }

    fn nth<T: Copy>(&self, items: Vec<T>, index: i64, noun: &str) -> Result<T> {
        usize::try_from(index).ok().and_then(|index| items.get(index).copied()).ok_or_else(|| {
            let (path, count) = (self.cache.path().display(), text::count(items.len(), noun));
            Error::new(
                ErrorKind::Index,
                format!("index {index} is out of range: {path} has {count}"),
            )
        })
    }

    fn numbered(&self, count: usize, suffix: &str) -> Result<Vec<Param<'_>>> {
        let params = (0..count).map(|number| self.cache.get(&format!("param_{number}{suffix}")));
        params.collect::<Result<_>>().map_err(|error| {
            let rule =
                "\nto be loaded all at once, parameters are named param_0, param_1 and so on";
            error.with(|facts| facts.message += rule)
        })
    }

    /// The parameters' names without their suffix, once it is known that each has one part for
    /// each worker.
    fn presharded(&self, worker: &Worker) -> Result<Vec<&str>> {
        let (path, workers) = (self.cache.path().display(), worker.world_size());
        let mut wholes = Vec::new();
        for param in self.cache.params() {
            let name = param.name();
            let part = Part::of(param).ok_or_else(|| {
                Error::value(format!(
                    "{name:?} in {path} is not presharded: its name would end in _shard-X-of-N, \
                     with X from 1 to N"
                ))
            })?;
            if part.total != workers {
                return Err(Error::value(format!(
                    "{name:?} in {path} is sharded for {}, but this session has {workers}",
                    text::count(part.total, "worker")
                )));
            }
            // Each part vouches for the next, round the ring, so none can be missing.
            let next = format!("{}_shard-{}-of-{workers}", part.whole, part.number % workers + 1);
            if !self.cache.contains(&next) {
                return Err(Error::value(format!("{path} has {name:?}, but not {next:?}")));
            }
            wholes.extend((part.number == 1).then_some(part.whole));
        }
        Ok(wholes)
    }
}

/// What a name like `whole_shard-1-of-2` says.
struct Part<'a> {
    whole: &'a str,
    /// Counted from 1.
    number: usize,
    total: usize,
}

impl<'a> Part<'a> {
    fn of(param: Param<'a>) -> Option<Self> {
        let (whole, suffix) = param.name().rsplit_once("_shard-")?;
        let (number, total) = suffix.split_once("-of-")?;
        let (number, total) = (number.parse().ok()?, total.parse().ok()?);
        (1..=total).contains(&number).then_some(Self { whole, number, total })
    }

    fn suffix(worker: &Worker) -> String {
        format!("_shard-{}-of-{}", worker.rank() + 1, worker.world_size())
    }
}

fn read(worker: &Worker, param: Param) -> Result<Tensor> {
    let entry = worker.files().entry_of(param)?;
    let progress = &mut crate::load::reporting(worker, 0, entry.nbytes());
    let whole = Region::whole(entry.shape());
    worker.files().read_region(&entry, &whole, progress)?.to_device(worker.device())
}
