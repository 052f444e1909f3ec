//! The controller's side: it answers one worker's requests, on that link's own thread.

use super::{Heading, LONGEST_IDLE, Request, Wanted, encode, garbled, open_cache};
use meshell_api::{Region, Result};
use meshell_link::{Link, LinkError};
use meshell_tensor::files::{self, Checkpoint, TensorCache};
use std::io::Read;
use std::path::{Path, PathBuf};

/// A worker looks for an interrupt between frames.
const FRAME: usize = 1 << 20;

/// Serves until the worker hangs up or stays idle. The worker is the one to report a failure.
pub fn serve(mut link: Link) {
    while let Ok(Some(request)) = link.receiver.receive_within(2 * LONGEST_IDLE) {
        let Ok(request) = postcard::from_bytes(&request) else { return };
        let sent = answer(request, &mut link).unwrap_or_else(|error| {
            let failure = (error.kind.exception_name().to_owned(), error.message.clone());
            send(&mut link, &Err(failure), &[])
        });
        if sent.is_err() {
            return;
        }
    }
}

/// Fails if the request does, before anything is sent. Otherwise says how the sending went.
fn answer(Request { folder, wanted }: Request, link: &mut Link) -> Result<Result<(), LinkError>> {
    let mut reply = |bytes: &[u8]| send(link, &Ok(bytes.len()), bytes);
    match wanted {
        Wanted::Region(entry, region) => {
            entry.read_region(&Region(region), &mut |_| Ok(()))?.contiguous()?.with_bytes(reply)
        }
        Wanted::Bytes(path, most) => Ok(reply(&read(&resolve(folder, &path), most)?)),
        Wanted::Checkpoint(path) => Ok(reply(&encode(&Checkpoint::open(resolve(folder, &path))?)?)),
        Wanted::IsFolder(path) => {
            let found = resolve(folder, &path).metadata().ok();
            let found = found.filter(|found| found.is_dir() || found.is_file());
            Ok(reply(&encode(&found.map(|found| found.is_dir()))?))
        }
        Wanted::Param { cache, name } => {
            let cache: TensorCache = postcard::from_bytes(&cache).map_err(|_| garbled())?;
            Ok(reply(&encode(&cache.get(&name)?.entry()?)?))
        }
        Wanted::Cache { path, index, is_verified } => {
            let cache = open_cache(&resolve(folder, &path), index.as_deref())?;
            if is_verified {
                cache.verify_all()?;
            }
            Ok(reply(&encode(&cache)?))
        }
    }
}

fn send(link: &mut Link, heading: &Heading, bytes: &[u8]) -> Result<(), LinkError> {
    let heading = postcard::to_stdvec(heading).map_err(|_| LinkError::Garbled)?;
    link.sender.queue(&[&heading])?;
    bytes.chunks(FRAME).try_for_each(|frame| link.sender.queue(&[frame]))?;
    link.sender.flush()
}

/// The call may have been made before the controller left `folder`. If it is still there, a
/// relative path stays as the user wrote it, for messages.
fn resolve(folder: Option<PathBuf>, path: &Path) -> PathBuf {
    let left = folder.filter(|folder| std::env::current_dir().ok().as_ref() != Some(folder));
    left.unwrap_or_default().join(files::expand_home(path))
}

fn read(path: &Path, most: u64) -> Result<Vec<u8>> {
    let failed = |error| files::io_error("read", path, &error);
    let (file, mut bytes) = (files::open(path)?, vec![]);
    meshell_tensor::check_free_memory(file.metadata().map_err(failed)?.len().min(most) as usize)?;
    file.take(most).read_to_end(&mut bytes).map_err(failed)?;
    Ok(bytes)
}
