//! Keeps the compiled API from one sitting to the next, since compiling it is half of a start.
//!
//! Cargo's own fingerprint is kept with it, so cargo decides whether a copy can still be used.

use std::path::{Path, PathBuf};
use std::{fs, io, process};

const FINGERPRINT: &str = "meshell-api-";

pub struct CompiledApi {
    /// Has a folder for each compiler, named as cargo names the fingerprint's.
    kept: PathBuf,
    /// Cargo's `target`.
    target: PathBuf,
}

impl CompiledApi {
    pub fn new(api: &Path, target: PathBuf) -> Self {
        Self { kept: api.join("target/cells"), target }
    }

    /// Puts the kept copies where cargo looks. It must have built something there already.
    pub fn restore(&self) -> io::Result<()> {
        let built = self.built()?;
        names(&self.kept, FINGERPRINT)?
            .iter()
            .try_for_each(|name| copy_crate(name, &self.kept.join(name), &built))
    }

    /// Keeps what cargo has built. It appears whole or not at all, as shells may start together.
    pub fn keep(&self) -> io::Result<()> {
        let built = self.built()?;
        for name in names(&built.join(".fingerprint"), FINGERPRINT)? {
            let (draft, kept) = (self.kept.join(process::id().to_string()), self.kept.join(&name));
            if !kept.exists() {
                let copied = copy_crate(&name, &built, &draft);
                copied
                    .and_then(|()| fs::rename(&draft, kept))
                    .or_else(|_| fs::remove_dir_all(&draft))?;
            }
        }
        Ok(())
    }

    /// Removes the kept copies and the restored ones, which may be damaged.
    pub fn discard(&self) -> io::Result<()> {
        fs::remove_dir_all(&self.kept)?;
        fs::remove_dir_all(self.built()?.join(".fingerprint"))
    }

    /// `target/TRIPLE/debug`.
    fn built(&self) -> io::Result<PathBuf> {
        let mut folders =
            names(&self.target, "")?.into_iter().map(|it| self.target.join(it).join("debug"));
        folders.find(|folder| folder.is_dir()).ok_or_else(|| io::ErrorKind::NotFound.into())
    }
}

/// Copies the libraries, and last the fingerprint `name` that vouches for them.
fn copy_crate(name: &str, from: &Path, to: &Path) -> io::Result<()> {
    let library = name.replacen(FINGERPRINT, "libmeshell_api-", 1);
    let fingerprint = format!(".fingerprint/{name}");
    for (folder, prefix) in [("deps", library.as_str()), (fingerprint.as_str(), "")] {
        let (from, to) = (from.join(folder), to.join(folder));
        fs::create_dir_all(&to)?;
        for file in names(&from, prefix)? {
            fs::copy(from.join(&file), to.join(&file))?;
        }
    }
    Ok(())
}

fn names(folder: &Path, prefix: &str) -> io::Result<Vec<String>> {
    let all = fs::read_dir(folder)?.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(all.filter(|name| name.starts_with(prefix)).collect())
}
