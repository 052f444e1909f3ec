//! Replaces a file whole, or not at all.

use super::bad_file;
use super::paths::{io_error, parent};
use meshell_api::Result;
use meshell_os::nameless;
use std::fs::{self, File, OpenOptions, Permissions};
use std::io;
use std::os::fd::IntoRawFd;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// As many links in a row as Linux follows.
const MOST_LINKS: usize = 40;

/// Has `fill` write a new file, and only then puts it in place of `path` or what `path` links to.
pub fn replace(path: &Path, fill: &mut dyn FnMut(&File) -> Result<()>) -> Result<()> {
    let failed = |error: io::Error| io_error("write", path, &error);
    let target = followed(path);
    let old = fs::metadata(&target).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(bad_file(path, "exists, and is not a regular file"));
    }
    // Renaming needs only the folder's permission, and would replace a write-protected file.
    if old.is_some()
        && let Err(error) = OpenOptions::new().write(true).open(&target)
        && error.kind() == io::ErrorKind::PermissionDenied
    {
        return Err(failed(error));
    }
    let folder = parent(&target);
    let mut builder = tempfile::Builder::new();
    builder.prefix(".meshell-");
    let finished = if let Some(file) = nameless::create(folder) {
        fill(&file)?;
        check_written(&file).map_err(failed)?;
        builder
            .make_in(folder, |name| nameless::link(&file, name))
            .map_err(failed)?
            .into_temp_path()
    } else {
        let file = builder
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(folder)
            .map_err(failed)?;
        fill(file.as_file())?;
        check_written(file.as_file()).map_err(failed)?;
        file.into_temp_path()
    };
    if let Some(old) = old {
        fs::set_permissions(&finished, old.permissions()).map_err(failed)?;
    }
    finished.persist(&target).map_err(|error| failed(error.error))
}

/// Where the links at `path` lead, even if nothing is there yet.
fn followed(path: &Path) -> PathBuf {
    let next = |link: &PathBuf| Some(parent(link).join(fs::read_link(link).ok()?));
    let chain = std::iter::successors(Some(path.to_owned()), next).take(MOST_LINKS);
    chain.last().expect("it starts with the path")
}

/// NFS reports a full disk or quota only when a descriptor is closed, and dropping one hides that.
fn check_written(file: &File) -> io::Result<()> {
    let copy = file.try_clone()?.into_raw_fd();
    // SAFETY: nothing else owns this descriptor.
    if unsafe { libc::close(copy) } == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
