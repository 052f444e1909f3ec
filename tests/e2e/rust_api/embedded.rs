//! The copy of the API's crate that cells compile against.

use super::shell_with;
use crate::support::{Scratch, files_in, meshell, repository, run};
use meshell_api::shell;
use std::fs;
use std::path::PathBuf;

#[test]
fn it_is_the_whole_crate_and_a_damaged_copy_is_mended() {
    let scratch = Scratch::with(&[]);
    let unpack = || {
        let mut command = meshell(&["-c", "print(ms._rust_api())"]);
        PathBuf::from(run(command.env("XDG_CACHE_HOME", scratch.path(""))).success().trim())
    };
    let folder = unpack();
    assert!(folder.starts_with(scratch.path("meshell/api")));
    let modified = || fs::metadata(folder.join("Cargo.toml")).unwrap().modified().unwrap();
    let first = modified();
    fs::write(folder.join("src/lib.rs"), "damaged").unwrap();
    fs::remove_dir_all(folder.join("src/layout")).unwrap();
    assert_eq!((unpack(), modified()), (folder.clone(), first));

    let root = repository("runtime/api");
    for source in files_in(&root.join("src"), "rs") {
        let copy = folder.join(source.strip_prefix(&root).unwrap());
        assert!(fs::read(&copy).unwrap() == fs::read(source).unwrap(), "{copy:?}");
    }
}

#[test]
fn without_a_cache_it_goes_in_a_temporary_folder_that_is_removed() {
    let scratch = Scratch::with(&[("not a folder", ""), ("tmp/other", "")]);
    let mut command = meshell(&["-c", "print(open(ms._rust_api() + '/Cargo.toml').read())"]);
    command.env("XDG_CACHE_HOME", scratch.path("not a folder")).env("TMPDIR", scratch.path("tmp"));
    assert!(run(&mut command).success().contains("name = \"meshell-api\""));
    assert_eq!(fs::read_dir(scratch.path("tmp")).unwrap().count(), 1);
}

#[test]
fn a_temporary_folder_too_deep_for_a_socket_is_no_obstacle() {
    if shell::is_present() {
        return shell::set("reached", true).unwrap();
    }
    let deep = "deep".repeat(30);
    let scratch = Scratch::with(&[(&format!("{deep}/other"), "")]);
    run(shell_with("assert cell() and reached").env("TMPDIR", scratch.path(&deep))).success();
}
