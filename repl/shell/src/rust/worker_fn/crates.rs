//! The crates that cells have added with `:dep`, and the manifest of a function that uses some.

use super::items::Item;
use std::path::Path;
use std::rc::Rc;
use std::{fs, path};
use toml::{Table, Value};

/// Overflow panics, as it does in the rest of a cell.
const MANIFEST: &str = r#"
[workspace]

[package]
name = "worker_function"
edition = "2024"

[lib]
path = "lib.rs"
crate-type = ["cdylib"]

[profile.release]
strip = "debuginfo"
overflow-checks = true
package.meshell-api.opt-level = 1

[dependencies]
"#;

#[derive(Clone, Default, PartialEq)]
pub struct Crates {
    dependencies: Table,
    pub is_offline: bool,
}

impl Crates {
    /// Follows the commands that `cell` starts with. Those that are malformed are left to evcxr.
    pub fn read_commands(&mut self, cell: &str) {
        for (command, argument) in commands(cell) {
            match command {
                "dep" => self.dependencies.extend(dependency(argument)),
                "offline" => self.is_offline = argument == "1",
                _ => {}
            }
        }
    }

    /// What code calls them.
    pub fn names(&self) -> Vec<String> {
        self.dependencies.keys().map(|name| name.replace('-', "_")).collect()
    }

    pub fn mentioned_in(&self, items: &[Rc<Item>]) -> Self {
        let mut mentioned = self.clone();
        mentioned.dependencies.retain(|name, _| {
            let name = name.replace('-', "_");
            name != "meshell_api" && items.iter().any(|item| item.mentions.contains(&name))
        });
        mentioned
    }

    pub fn is_empty(&self) -> bool {
        self.dependencies.is_empty()
    }

    /// Its `[dependencies]` are these, and `meshell-api` from the folder `api`.
    pub fn manifest(&self, api: &Path) -> String {
        let api = ("meshell-api".to_owned(), at_path(api));
        let all = self.dependencies.clone().into_iter().chain([api]);
        all.fold(MANIFEST.to_owned(), |text, (name, source)| format!("{text}{name:?} = {source}\n"))
    }
}

/// The name and the argument of each line such as `:dep regex` with which `cell` starts.
pub fn commands(cell: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = cell.lines().map(str::trim);
    let lines = lines.filter(|line| !line.is_empty() && !line.starts_with("//"));
    lines.map_while(|line| line.strip_prefix(':')).map(|command| {
        let (name, argument) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
        (name, argument.trim())
    })
}

/// Reads `name`, `name = source` or `./folder`.
fn dependency(argument: &str) -> Option<(String, Value)> {
    if argument.starts_with(['.', '/']) {
        let folder = path::absolute(argument).ok()?;
        let manifest: Table = fs::read_to_string(folder.join("Cargo.toml")).ok()?.parse().ok()?;
        let name = manifest.get("package")?.get("name")?.as_str()?;
        return Some((name.to_owned(), at_path(&folder)));
    }
    let line = if argument.contains('=') { argument.into() } else { format!("{argument} = '*'") };
    let (name, mut source) = line.parse::<Table>().ok()?.into_iter().next()?;
    if let Some(Value::String(folder)) = source.get_mut("path") {
        *folder = path::absolute(&*folder).ok()?.to_string_lossy().into_owned();
    }
    Some((name, source))
}

fn at_path(folder: &Path) -> Value {
    let folder = Value::String(folder.to_string_lossy().into_owned());
    Value::Table(Table::from_iter([("path".to_owned(), folder)]))
}
