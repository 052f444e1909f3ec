//! TVM's plain KV cache: rows of one shape and dtype, in a tensor that grows.

use meshell_api::{Error, Result, text};
use meshell_session::{Args, Local, Object};
use meshell_tensor::Tensor;
use std::cell::{Cell, RefCell};
use std::rc::Rc;

struct Cache {
    /// It has at least one axis, and at least `filled` rows.
    rows: RefCell<Tensor>,
    filled: Cell<usize>,
}

impl Object for Cache {
    fn type_name(&self) -> String {
        "AttentionKVCache".to_owned()
    }

    fn describe(&self) -> String {
        format!("KV cache of {} {}", self.rows.borrow().dtype(), text::shape(&self.shape()))
    }

    fn visit_tensors(&self, visit: &mut dyn FnMut(&Tensor)) {
        visit(&self.rows.borrow());
    }
}

impl Cache {
    fn of(value: &Local) -> Result<&Self> {
        value.downcast().ok_or_else(|| {
            Error::wrong_type(format!(
                "expected a cache from vm.builtin.attention_kv_cache_create, not {}",
                value.type_name()
            ))
        })
    }

    fn shape(&self) -> Vec<usize> {
        [&[self.filled.get()], &self.rows.borrow().shape()[1..]].concat()
    }

    /// Makes `new` the rows from `start` on.
    fn write(&self, start: usize, new: &Tensor) -> Result<()> {
        let mut rows = self.rows.borrow().clone();
        if new.dtype() != rows.dtype() || new.shape().get(1..) != rows.shape().get(1..) {
            return Err(Error::value(format!(
                "a {} cannot take the rows of {} {}",
                self.describe(),
                new.dtype(),
                text::shape(new.shape())
            )));
        }
        let end = start.saturating_add(new.shape()[0]);
        if end > rows.shape()[0] {
            let reserved = end.max(rows.shape()[0].saturating_mul(2));
            let larger =
                rows.zeros_beside(rows.dtype(), &[&[reserved], &rows.shape()[1..]].concat())?;
            larger.narrow(0, 0..start)?.copy_from(&rows.narrow(0, 0..start)?)?;
            rows = larger;
        }
        rows.narrow(0, start..end)?.copy_from(new)?;
        self.rows.replace(rows);
        self.filled.set(end);
        Ok(())
    }
}

/// `(initial rows, reserved shape, how many rows count as filled or -1 for the initial ones)`.
pub fn create(args: Args) -> Result<Local> {
    let (initial, shape) = (args.tensor(0, "init_data")?, args.sizes(1, "reserve_shape")?);
    if shape.is_empty() {
        return Err(Error::value("reserve_shape needs an axis for the rows"));
    }
    let rows = initial.zeros_beside(initial.dtype(), &shape)?;
    let cache = Cache { rows: RefCell::new(rows), filled: Cell::new(0) };
    cache.write(0, initial)?;
    if let Ok(filled) = usize::try_from(args.int(2, "init_fill_count")?) {
        let reserved = cache.rows.borrow().shape()[0];
        if filled > reserved {
            let reserved = text::count(reserved, "row");
            return Err(Error::value(format!("cannot fill {filled} of a cache's {reserved}")));
        }
        cache.filled.set(filled);
    }
    Ok(Local::Object(Rc::new(cache)))
}

pub fn append(args: Args) -> Result<Local> {
    let cache = Cache::of(args.get(0))?;
    cache.write(cache.filled.get(), args.tensor(1, "value")?)?;
    Ok(args.get(0).clone())
}

/// Replaces every row.
pub fn update(args: Args) -> Result<Local> {
    let (cache, new) = (Cache::of(args.get(0))?, args.tensor(1, "value")?);
    if new.shape() != cache.shape() {
        let found = text::shape(new.shape());
        return Err(Error::value(format!("a {} cannot become {found}", cache.describe())));
    }
    cache.write(0, new)?;
    Ok(args.get(0).clone())
}

/// `(cache, [shape])`. The result shares the cache's memory.
pub fn view(args: Args) -> Result<Local> {
    let cache = Cache::of(args.get(0))?;
    let shape = if args.0.len() > 1 { args.sizes(1, "shape")? } else { cache.shape() };
    if shape != cache.shape() {
        let shape = text::shape(&shape);
        return Err(Error::value(format!("a {} cannot be viewed as {shape}", cache.describe())));
    }
    cache.rows.borrow().narrow(0, 0..cache.filled.get()).map(Local::Tensor)
}

fn caches(args: Args<'_>) -> Result<Vec<&Cache>> {
    match args.get(0) {
        Local::Tuple(caches) => caches.iter().map(Cache::of).collect(),
        other => {
            Err(Error::wrong_type(format!("caches must be a tuple, not {}", other.type_name())))
        }
    }
}

pub fn clear_all(args: Args) -> Result<Local> {
    caches(args)?.iter().for_each(|cache| cache.filled.set(0));
    Ok(Local::None)
}

/// `(caches, n)`: drops the last `n` rows of each.
pub fn pop_from_all(args: Args) -> Result<Local> {
    let (caches, count) = (caches(args)?, args.int(1, "n")?);
    let kept = caches.iter().map(|cache| {
        let kept = count.try_into().ok().and_then(|count| cache.filled.get().checked_sub(count));
        kept.ok_or_else(|| Error::value(format!("a {} cannot drop {count} rows", cache.describe())))
    });
    let kept = kept.collect::<Result<Vec<_>>>()?;
    caches.iter().zip(kept).for_each(|(cache, kept)| cache.filled.set(kept));
    Ok(Local::None)
}
