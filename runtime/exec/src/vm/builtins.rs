//! The `vm.builtin` global functions that programs call by name.

use super::{kv_cache, run::holds};
use meshell_api::{Error, ErrorKind, Result, text};
use meshell_session::{Args, Local, Worker};

const PREFIX: &str = "vm.builtin.";

type Builtin = fn(Args) -> Result<Local>;

const BUILTINS: &[(&str, Builtin)] = &[
    ("attention_kv_cache_append", kv_cache::append),
    ("attention_kv_cache_array_clear", kv_cache::clear_all),
    ("attention_kv_cache_array_popn", kv_cache::pop_from_all),
    ("attention_kv_cache_create", kv_cache::create),
    ("attention_kv_cache_update", kv_cache::update),
    ("attention_kv_cache_view", kv_cache::view),
    ("distributed.attention_kv_cache_append", kv_cache::append),
    ("distributed.attention_kv_cache_view", kv_cache::view),
    ("copy", |args| Ok(args.get(0).clone())),
    ("make_tuple", |args| Ok(Local::Tuple(args.0.to_vec()))),
    ("null_value", |_| Ok(Local::None)),
    ("read_if_cond", |args| holds(args.get(0)).map(Local::Bool)),
    ("reshape", |args| {
        args.tensor(0, "data")?.reshape(&args.sizes(1, "shape")?).map(Local::Tensor)
    }),
    ("shape_of", |args| Ok(Local::shape(args.tensor(0, "data")?.shape()))),
    ("tensor_to_shape", tensor_to_shape),
    ("tuple_getitem", tuple_item),
];

/// The global function `name`, if it is one of `vm.builtin`.
pub fn builtin(name: &str) -> Option<fn(Args) -> Result<Local>> {
    let name = name.strip_prefix(PREFIX)?;
    BUILTINS.iter().find(|(known, _)| *known == name).map(|(_, run)| *run)
}

/// The names that [`builtin`] knows.
pub fn builtin_names() -> impl Iterator<Item = String> {
    BUILTINS.iter().map(|(name, _)| format!("{PREFIX}{name}"))
}

pub(crate) fn register(worker: &Worker) {
    for (name, (_, run)) in builtin_names().zip(BUILTINS) {
        worker.register(&name, usize::MAX, |_, args| run(args));
    }
}

fn tensor_to_shape(args: Args) -> Result<Local> {
    let data = args.tensor(0, "data")?;
    if data.ndim() != 1 || data.dtype().is_float() {
        let found = format!("{} {}", data.dtype(), text::shape(data.shape()));
        return Err(Error::wrong_type(format!("a shape needs one axis of integers, not {found}")));
    }
    data.to_vec().map(Local::Shape)
}

fn tuple_item(args: Args) -> Result<Local> {
    let (Local::Tuple(items), index) = (args.get(0), args.int(1, "index")?) else {
        return Err(Error::wrong_type(format!("a {} has no items", args.get(0).type_name())));
    };
    usize::try_from(index).ok().and_then(|index| items.get(index).cloned()).ok_or_else(|| {
        let length = text::count(items.len(), "item");
        Error::new(ErrorKind::Index, format!("index {index} is outside a tuple of {length}"))
    })
}
