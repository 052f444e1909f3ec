//! The copy of `meshell-api` that cells compile against, which needs no checkout and no network.

use super::socket::private_folder;
use meshell_api::{Error, ErrorKind, Result};
use meshell_cache::{Cache, digest};
use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::{fs, io};
use tempfile::TempDir;

/// The crate's sources, each with its path, such as `src/lib.rs`.
static FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/api.rs"));

/// Its own `[workspace]` keeps cargo from looking for one in the folders above.
const MANIFEST: &str = concat!(
    "[package]\nname = \"meshell-api\"\nedition = \"2024\"\nversion = \"",
    env!("CARGO_PKG_VERSION"),
    "\"\nrust-version = \"",
    env!("CARGO_PKG_RUST_VERSION"),
    "\"\n\n[workspace]\n"
);

thread_local! {
    /// Stands in for a cache that cannot be written, until the shell's thread ends.
    static FALLBACK: RefCell<Option<TempDir>> = const { RefCell::new(None) };
}

/// The folder of the crate, whose name is a hash of its contents. It is unpacked if need be.
pub fn api_folder() -> Result<PathBuf> {
    if let Some(Ok(folder)) = Cache::of_user("api").folder().map(unpack) {
        return Ok(folder);
    }
    let unpacked = FALLBACK.with_borrow_mut(|fallback| match fallback {
        Some(parent) => unpack(parent.path()),
        None => unpack(fallback.insert(private_folder().tempdir()?).path()),
    });
    unpacked.map_err(|error| {
        let message = format!("no folder for the Rust API's sources: {error}; set TMPDIR to one");
        Error::new(ErrorKind::Os, message)
    })
}

fn contents() -> impl Iterator<Item = (&'static str, &'static str)> {
    FILES.iter().copied().chain([("Cargo.toml", MANIFEST)])
}

/// Each file appears whole or not at all, and a good one is never touched, so shells may do this
/// at the same time, a damaged copy is mended, and cargo finds nothing to rebuild.
fn unpack(parent: &Path) -> io::Result<PathBuf> {
    let all: String = contents().flat_map(|(path, text)| [path, "\0", text, "\0"]).collect();
    let folder = parent.join(&digest(all.as_bytes())[..16]);
    for (path, text) in contents() {
        let path = folder.join(path);
        if !fs::read(&path).is_ok_and(|found| found == text.as_bytes()) {
            fs::create_dir_all(path.parent().unwrap_or(&folder))?;
            let draft = tempfile::NamedTempFile::new_in(parent)?;
            fs::write(&draft, text)?;
            draft.persist(&path)?;
        }
    }
    Ok(folder)
}
