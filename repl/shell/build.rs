//! Compiles into the shell every page of the reference manual, which it shows as help, and the
//! sources of `meshell-api`, which Rust cells compile against.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let variable = |name| env::var_os(name).map(PathBuf::from).ok_or(io::ErrorKind::NotFound);
    let root = variable("CARGO_MANIFEST_DIR")?.join("../..");
    println!("cargo::rerun-if-changed=../../runtime/api/src");
    let api = sources(&root.join("runtime/api"), Path::new("src"))?;
    fs::write(variable("OUT_DIR")?.join("api.rs"), format!("&{api:?}"))?;

    let folder = root.join("docs/reference");
    println!("cargo::rerun-if-changed=../../docs/reference");
    let mut pages = fs::read_dir(folder)?.map(|e| Ok(e?.path())).collect::<io::Result<Vec<_>>>()?;
    pages.retain(|page| page.extension().is_some_and(|extension| extension == "md"));
    pages.sort();
    let item = |page: &Path| -> io::Result<String> {
        Ok(format!(
            "({:?}, {:?}),",
            page.file_stem().unwrap_or_default(),
            fs::read_to_string(page)?
        ))
    };
    let items = pages.iter().map(|page| item(page)).collect::<io::Result<String>>()?;
    fs::write(variable("OUT_DIR")?.join("pages.rs"), format!("&[{items}]"))
}

/// The path from `root` and the text of each Rust file under `folder`, in order.
fn sources(root: &Path, folder: &Path) -> io::Result<Vec<(PathBuf, String)>> {
    let mut found = vec![];
    for entry in fs::read_dir(root.join(folder))? {
        let path = folder.join(entry?.file_name());
        if root.join(&path).is_dir() {
            found.extend(sources(root, &path)?);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            found.push((path.clone(), fs::read_to_string(root.join(path))?));
        }
    }
    found.sort();
    Ok(found)
}
