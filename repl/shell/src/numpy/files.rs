//! `np.save`, `np.savez` and `np.load`.

use std::fs;
use std::path::PathBuf;

use meshell_api::Region;
use meshell_session::Worker;
use meshell_tensor::check_interrupt;
use meshell_tensor::files::{self, Checkpoint, Entry, Format};
use tempfile::NamedTempFile;

use super::binding::*;

pub(super) static FUNCTIONS: &[Native] = functions! {
    "save" => |interp, args| {
        let [file, tensor, _] = args.bind(["file", "arr", "allow_pickle?"])?;
        save(interp, file, Format::Npy, &[(String::new(), tensor.array()?)])
    },
    "savez" => |interp, args| savez(interp, args, false),
    "savez_compressed" => |interp, args| savez(interp, args, true),
    "load" => load,
};

/// A `str` or a `pathlib.Path`.
pub fn path_arg(interp: &Interp, file: Arg) -> Result<String> {
    let path = interp.call_special(file.value(), "__fspath__", &[])?;
    let path = path.as_ref().unwrap_or(file.value()).as_str();
    path.map(String::from).ok_or_else(|| file.mismatch("a path"))
}

fn save(interp: &Interp, file: Arg, format: Format, tensors: &[(String, Tensor)]) -> Fallible {
    if interp.try_get_attr(file.value(), "write")?.is_some() {
        let copy = scratch_file()?;
        files::save(copy.path(), format, tensors, &mut |_| check_interrupt())?;
        let bytes = fs::read(copy.path()).map_err(|error| os_error(&error, None))?;
        interp.call_method(file.value(), "write", &[Value::bytes(bytes)])?;
        return Ok(Value::None);
    }
    let extension = if format == Format::Npy { ".npy" } else { ".npz" };
    let path = path_arg(interp, file)?;
    let path = PathBuf::from(if path.ends_with(extension) { path } else { path + extension });
    Ok(files::save(&path, format, tensors, &mut |_| check_interrupt())?.into())
}

/// Stands in for an open file or a `BytesIO`, since the readers and writers take paths.
fn scratch_file() -> Result<NamedTempFile> {
    NamedTempFile::with_prefix("meshell-").map_err(|error| os_error(&error, None))
}

fn savez(interp: &Interp, args: Args, compressed: bool) -> Fallible {
    let (file, rest) = args.split_first("file")?;
    let named = args.keywords().filter(|(name, _)| name.as_str() != "allow_pickle");
    let named = named.map(|(name, value)| (name.to_string(), value));
    let unnamed =
        rest.positional.iter().enumerate().map(|(at, value)| (format!("arr_{at}"), value));
    let mut tensors: Vec<(String, Tensor)> = Vec::new();
    for (name, value) in named.chain(unnamed) {
        if tensors.iter().any(|(earlier, _)| *earlier == name) {
            fail!(value_error, "two arrays would be named {name}");
        }
        tensors.push((name, to_tensor(interp, value, None)?));
    }
    save(interp, args.arg("file", file), Format::Npz { compressed }, &tensors)
}

fn read(entry: &Entry) -> Fallible {
    let (whole, progress) = (Region::whole(entry.shape()), &mut |_| check_interrupt());
    array(match Worker::current() {
        Some(worker) => worker.files().read_region(entry, &whole, progress),
        None => entry.read(progress),
    })
}

fn load(interp: &Interp, args: Args) -> Fallible {
    let [file, mmap_mode, _] = args.bind(["file", "mmap_mode?", "allow_pickle?"])?;
    if mmap_mode.some().is_some() {
        fail!(unsupported, "np.load's mmap_mode; sess.load reads only each worker's slice");
    }
    if interp.try_get_attr(file.value(), "read")?.is_some() {
        return load_open(interp, file.value());
    }
    let path = path_arg(interp, file)?;
    let listing = match Worker::current() {
        Some(worker) => worker.files().open_checkpoint(path.as_ref())?,
        None => Checkpoint::open(&path)?,
    };
    contents(listing, None)
}

/// Loads what is next in an open file, and leaves it at the array that follows.
fn load_open(interp: &Interp, file: &Value) -> Fallible {
    let start: i64 = interp.extract(&interp.call_method(file, "tell", &[])?)?;
    let Value::Bytes(bytes) = &interp.call_method(file, "read", &[])? else {
        fail!(type_error, "np.load needs a file that is open in binary mode, \"rb\"");
    };
    if bytes.is_empty() {
        return Err(Exception::new(&exc::EOF_ERROR, "No data left in file").into());
    }
    let copy = scratch_file()?;
    fs::write(copy.path(), bytes).map_err(|error| os_error(&error, None))?;
    let listing = Checkpoint::open(copy.path()).map_err(|error| {
        let name = copy.path().to_string_lossy();
        error.with(|facts| facts.message = facts.message.replace(&*name, "the open file"))
    })?;
    if let Some(end) = listing.entries().first().and_then(Entry::end_in_file) {
        interp.call_method(file, "seek", &[Value::Int(start.saturating_add_unsigned(end))])?;
    }
    contents(listing, Some(copy))
}

fn contents(listing: Checkpoint, copy: Option<NamedTempFile>) -> Fallible {
    match (listing.format(), listing.entries()) {
        (Some(Format::Npy), [only]) => read(only),
        (Some(Format::Npz { .. }), _) => Ok(Value::object(NpzFile { listing, _copy: copy })),
        _ => {
            let path = listing.path().display();
            fail!(value_error, "{path} is not a .npy or .npz file; sess.load reads checkpoints")
        }
    }
}

/// A mapping from names to arrays, which are read when they are asked for.
struct NpzFile {
    listing: Checkpoint,
    /// What the listing reads, if the archive came from an open file.
    _copy: Option<NamedTempFile>,
}

static NPZ_FILE: NativeType = NativeType::new("numpy.NpzFile")
    .getters(&[Getter::new("files", |_, this| Ok(this.cast::<NpzFile>()?.names().into()))])
    .methods(methods! {
        "keys" => |_, args| Ok(archive(args)?.names().into()),
        "values" => |_, args| each(args, read),
        "items" => {
            |_, args| each(args, |entry| Ok(Value::tuple([entry.name().into(), read(entry)?])))
        },
        "close" => |_, args| archive(args).map(|_| Value::None),
    });

fn archive(args: Args<'_>) -> Fallible<&NpzFile> {
    Ok(args.bind(["/self"])?[0].get()?)
}

fn each(args: Args, item: fn(&Entry) -> Fallible) -> Fallible {
    Ok(archive(args)?.listing.entries().iter().map(item).collect::<Fallible<Vec<_>>>()?.into())
}

impl NpzFile {
    fn names(&self) -> Vec<Value> {
        self.listing.entries().iter().map(|entry| entry.name().into()).collect()
    }
}

impl Object for NpzFile {
    fn native_type(&self) -> &'static NativeType {
        &NPZ_FILE
    }

    fn get_item(&self, interp: &Interp, name: &Value) -> Result<Value> {
        compute(interp, || read(self.listing.get(interp.extract(name)?)?))
    }

    fn length(&self, _: &Interp) -> Result<Option<usize>> {
        Ok(Some(self.listing.entries().len()))
    }

    fn iter(&self, _: &Interp, _: &Value) -> Result<Option<Value>> {
        Ok(Some(Value::iterator_over(&types::ITERATOR, self.names())))
    }

    fn enter(&self, _: &Interp, this: &Value) -> Result<Value> {
        Ok(this.clone())
    }

    fn repr(&self, _: &Interp) -> Result<String> {
        Ok(format!(
            "NpzFile '{}' with {}",
            self.listing.path().display(),
            self.listing.sample_of_names()
        ))
    }
}
