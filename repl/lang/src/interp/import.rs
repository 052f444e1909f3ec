//! Finding modules: native ones by their registered names, and the user's through `sys.path`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

use crate::compile::compile;
use crate::prelude::*;
use crate::{Echo, List, ModuleInit, Source, limits};

pub(super) struct Modules {
    native: RefCell<BTreeMap<&'static str, Rc<Module>>>,
    /// Pairs of an alias and the name that it stands for.
    aliases: RefCell<Vec<(&'static str, &'static str)>>,
    /// `sys.modules`.
    pub loaded: Rc<Dict>,
    /// `sys.path`.
    path: Rc<List>,
}

impl Default for Modules {
    fn default() -> Self {
        let path = Rc::new(List::new(vec!["".into()]));
        Self {
            native: RefCell::default(),
            aliases: RefCell::default(),
            loaded: Rc::default(),
            path,
        }
    }
}

/// What follows `prefix` in a dotted name that is it or lies below it.
fn below<'a>(name: &'a str, prefix: &str) -> Option<&'a str> {
    name.strip_prefix(prefix).filter(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Modules {
    /// The native module of this name, which is made, with its parents, if it is new.
    pub fn define(&self, name: &'static str) -> Rc<Module> {
        self.define_parent(name);
        self.native
            .borrow_mut()
            .entry(name)
            .or_insert_with(|| Module::new(name, true, None))
            .clone()
    }

    fn define_parent(&self, name: &'static str) {
        if let Some((parent, _)) = name.rsplit_once('.') {
            self.define(parent);
        }
    }

    fn find_native(&self, name: &str) -> Option<Rc<Module>> {
        let (native, aliases) = (self.native.borrow(), self.aliases.borrow());
        let mut name = name.to_owned();
        for _ in 0..=aliases.len() {
            if let Some(module) = native.get(name.as_str()) {
                return Some(module.clone());
            }
            let matching =
                aliases.iter().filter_map(|(alias, target)| Some((*target, below(&name, alias)?)));
            let (target, rest) = matching.min_by_key(|(_, rest)| rest.len())?;
            name = format!("{target}{rest}");
        }
        None
    }

    pub fn clear(&self) {
        let loaded = self.loaded.values().into_iter().filter_map(|module| {
            if let Value::Module(module) = module { Some(module) } else { None }
        });
        loaded.chain(self.native.take().into_values()).for_each(|module| module.members.clear());
        self.loaded.clear();
    }
}

/// A module's file, and for a package its folder.
type Found = (Option<PathBuf>, Option<PathBuf>);

impl Interp {
    /// Whether `path` is a folder, or `None` if it is not a file either.
    fn is_folder(&self, path: &Path) -> Result<Option<bool>> {
        let there = self.host().module_files().map(|files| files.is_folder(path)).transpose()?;
        let here = || path.metadata().ok().filter(|found| found.is_dir() || found.is_file());
        Ok(there.flatten().or_else(|| here().map(|found| found.is_dir())))
    }

    /// A folder without `__init__.py` is the last resort.
    fn find_file(&self, folders: &[PathBuf], name: &str) -> Result<Option<Found>> {
        let mut bare_folder = None;
        for place in folders.iter().map(|folder| folder.join(name)) {
            let (init, file) = (place.join("__init__.py"), place.with_extension("py"));
            let is_folder = self.is_folder(&place)? == Some(true);
            if is_folder && self.is_folder(&init)? == Some(false) {
                return Ok(Some((Some(init), Some(place))));
            }
            if self.is_folder(&file)? == Some(false) {
                return Ok(Some((Some(file), None)));
            }
            bare_folder = bare_folder.or(is_folder.then_some(place));
        }
        Ok(bare_folder.map(|folder| (None, Some(folder))))
    }

    fn read_source(&self, file: &Path) -> Result<Rc<Source>> {
        let (failed, most) =
            (|error| os_error(&error, Some(file)), limits::MAX_SOURCE_BYTES as u64);
        let mut bytes = vec![];
        match self.host().module_files() {
            Some(files) if files.is_folder(file)?.is_some() => {
                bytes = files.read_start(file, most + 1)?;
            }
            _ => {
                let read =
                    File::open(file).and_then(|it| it.take(most + 1).read_to_end(&mut bytes));
                read.map_err(failed)?;
            }
        }
        if bytes.len() as u64 > most {
            return Err(import_error(format!("{} has more than {most} bytes", file.display())));
        }
        let text = std::io::read_to_string(bytes.as_slice()).map_err(failed)?;
        Ok(Source::new(file.display().to_string(), text))
    }

    /// Adds an initialiser to a native module; its parents come to exist too. Several files can
    /// each add one to the same module.
    pub fn define_module(&self, name: &'static str, init: ModuleInit) {
        self.modules.define(name).pending.borrow_mut().push(init);
    }

    /// Gives the module `target`, and its submodules, another name.
    pub fn alias_module(&self, alias: &'static str, target: &'static str) {
        self.modules.define_parent(alias);
        self.modules.aliases.borrow_mut().push((alias, target));
    }

    /// The dotted names of the native modules, aliases included, sorted.
    pub fn native_module_names(&self) -> Vec<String> {
        let (native, aliases) = (self.modules.native.borrow(), self.modules.aliases.borrow());
        let mut names: Vec<_> = native
            .keys()
            .chain(aliases.iter().map(|(alias, _)| alias))
            .map(|&name| name.to_owned())
            .collect();
        names.sort();
        names.dedup();
        names
    }

    pub(crate) fn native_modules(&self) -> Vec<Rc<Module>> {
        self.modules.native.borrow().values().cloned().collect()
    }

    pub(crate) fn native_submodule(&self, module: &Module, name: &str) -> Option<Value> {
        let submodule = self
            .modules
            .find_native(&format!("{}.{name}", module.name))
            .filter(|_| module.is_native)?;
        module.members.set_str(name, submodule.clone());
        Some(submodule.into())
    }

    pub(crate) fn native_submodule_names(&self, module: &Module) -> Vec<String> {
        let child = |name: &String| {
            name.rsplit_once('.')
                .filter(|(parent, _)| *parent == module.name())
                .map(|(_, child)| child.to_owned())
        };
        self.native_module_names().iter().filter_map(child).collect()
    }

    /// Every `(module, member)` of the native modules used so far that is this very value.
    pub fn native_names(&self, value: &Value) -> Vec<(String, String)> {
        let mut names = Vec::new();
        for module in self.native_modules() {
            let same =
                module.members.named_items().into_iter().filter(|(_, member)| member.is(value));
            names.extend(same.map(|(name, _)| (module.name.to_string(), name.to_string())));
        }
        names
    }

    /// The list of the folders that hold the user's modules. `""` is the current one.
    pub fn sys_path(&self) -> Value {
        Value::List(self.modules.path.clone())
    }

    /// The dict of the modules imported so far.
    pub fn sys_modules(&self) -> Value {
        self.modules.loaded.clone().into()
    }

    /// The module of this dotted name. A native one is filled only when it is first used.
    pub fn import(&self, name: &str) -> Result<Value> {
        let loaded = &self.modules.loaded;
        if let Some(module) = loaded.get_str(name) {
            return Ok(module);
        }
        if let Some(module) = self.modules.find_native(name) {
            loaded.set_str(name, module.clone());
            return Ok(module.into());
        }
        let (parent, last) = match name.rsplit_once('.') {
            Some((parent, last)) => (Some(self.nested(|| self.import(parent))?), last),
            None => (None, name),
        };
        let folders = match &parent {
            // A package may import this very module while it is itself being imported.
            Some(_) if let Some(module) = loaded.get_str(name) => return Ok(module),
            Some(Value::Module(package)) => package.folder.iter().cloned().collect(),
            Some(_) => Vec::new(),
            None => self.search_path()?,
        };
        let found =
            self.find_file(&folders, last)?.filter(|_| !last.is_empty() && !last.contains('/'));
        let (file, folder) = found.ok_or_else(|| self.no_module(name))?;
        let module = self.load(name, file.as_deref(), folder)?;
        if let Some(parent) = parent {
            self.set_attr(&parent, last, module.clone())?;
        }
        Ok(module)
    }

    fn search_path(&self) -> Result<Vec<PathBuf>> {
        let current = self.host().module_files().and_then(|files| files.folder());
        let current = current.unwrap_or_else(|| ".".into());
        let folder = |entry: &Value| Ok(std::path::absolute(current.join(self.str(entry)?))?);
        self.modules.path.to_vec().iter().map(folder).collect()
    }

    fn no_module(&self, name: &str) -> Exception {
        let message = format!(
            "No module named '{name}': meshell does not provide it, and it is not on sys.path"
        );
        let error = Exception::new(&exc::MODULE_NOT_FOUND_ERROR, message);
        error.with_attr("name", name).suggesting(name, self.native_module_names())
    }

    fn load(&self, name: &str, file: Option<&Path>, folder: Option<PathBuf>) -> Result<Value> {
        let package = if folder.is_some() {
            name
        } else {
            name.rsplit_once('.').map_or("", |(package, _)| package)
        };
        let module = Module::new(name, false, folder);
        module.set("__package__", package);
        self.modules.loaded.set_str(name, module.clone());
        if let Some(file) = file {
            module.set("__file__", file.display().to_string());
            let code = self.read_source(file).and_then(|source| compile(&source, Echo::Nothing));
            let outcome = code.and_then(|code| self.run_code(&code, &module.members, None));
            outcome.inspect_err(|_| _ = self.modules.loaded.remove_str(name))?;
        }
        Ok(module.into())
    }

    /// The module in `from ..name import`, where `level` counts the dots.
    pub(crate) fn import_relative(&self, globals: &Dict, name: &str, level: u32) -> Result<Value> {
        if level == 0 {
            return self.import(name);
        }
        let package = globals.get_str("__package__").unwrap_or_default();
        let package = package.as_str().filter(|package| !package.is_empty());
        let package = package.ok_or_else(|| {
            import_error("attempted relative import with no known parent package")
        })?;
        let base = package.rsplitn(level as usize, '.').nth(level as usize - 1);
        let base =
            base.ok_or_else(|| import_error("attempted relative import beyond top-level package"))?;
        self.import(format!("{base}.{name}").trim_end_matches('.'))
    }

    pub(crate) fn import_from(&self, source: &Value, name: &str) -> Result<Value> {
        let Value::Module(module) = source else { return self.get_attr(source, name) };
        if let Some(member) = self.try_get_attr(source, name)? {
            return Ok(member);
        }
        let title = module.name();
        if self.find_file(module.folder.as_slice(), name)?.is_some() {
            return self.import(&format!("{title}.{name}"));
        }
        let reason = if module.is_native { ": meshell does not provide it" } else { "" };
        Err(import_error(format!("cannot import name '{name}' from '{title}'{reason}"))
            .suggesting(name, self.dir(source)))
    }

    pub(crate) fn import_star(&self, module: &Value, namespace: &Dict) -> Result<()> {
        let names = match self.try_get_attr(module, "__all__")? {
            Some(names) => self.extract(&names)?,
            None => self
                .dir(module)
                .into_iter()
                .filter(|name| !name.starts_with('_'))
                .collect::<Vec<_>>(),
        };
        for name in names {
            namespace.set_str(&name, self.import_from(module, &name)?);
        }
        Ok(())
    }
}
