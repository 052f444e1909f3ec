//! Modules: named functions, and the meshes that they share.

use crate::relax::Function;
use crate::{Attr, VDevice};
use meshell_api::{Error, Mesh, Result, text};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The entry of [`Module::attrs`] that lists the Relax functions as they were written, where that
/// is not the order of their names. It decides only how passes number what they add.
const WRITTEN_ORDER: &str = "meshell.written_order";

/// What `@I.ir_module` makes. Everything is kept, and printed, in the order of its name.
#[derive(Clone, Debug, Default)]
pub struct Module {
    /// From `I.module_attrs`.
    pub attrs: BTreeMap<String, Attr>,
    /// From `I.module_global_infos`: lists of meshes, which types name as `"mesh[0]"`.
    pub global_infos: BTreeMap<String, Vec<Mesh>>,
    /// The `"vdevice"` entry of `I.module_global_infos`.
    pub vdevices: Vec<VDevice>,
    /// The functions.
    pub functions: BTreeMap<String, Arc<Function>>,
    /// The TIR functions, which print first. No name is in both maps.
    pub prim_funcs: BTreeMap<String, Arc<crate::tir::PrimFunc>>,
}

impl Module {
    /// Notes the order in which the Relax functions were written.
    pub fn set_written_order(&mut self, names: &[String]) {
        match names.is_sorted() {
            true => self.attrs.remove(WRITTEN_ORDER),
            false => self.attrs.insert(WRITTEN_ORDER.to_owned(), Attr::Str(names.join(" "))),
        };
    }

    /// The attributes that its text states: all but the note of that order.
    pub fn stated_attrs(&self) -> BTreeMap<String, Attr> {
        let mut attrs = self.attrs.clone();
        attrs.remove(WRITTEN_ORDER);
        attrs
    }

    /// The Relax functions in the order in which TVM's lowering passes visit them.
    pub(crate) fn functions_as_written(&self) -> Vec<(&String, &Arc<Function>)> {
        let order = match self.attrs.get(WRITTEN_ORDER) {
            Some(Attr::Str(names)) => names,
            _ => "",
        };
        let places: BTreeMap<&str, usize> = order.split(' ').zip(0..).collect();
        let mut functions: Vec<_> = self.functions.iter().collect();
        functions.sort_by_key(|(name, _)| places.get(name.as_str()).copied().unwrap_or(usize::MAX));
        functions
    }

    /// The virtual device that a text like `llvm:1` names: the second of that kind. The
    /// `llvm:-1` of a function printed outside its module names the only one.
    pub fn vdevice(&self, reference: &str) -> Result<&VDevice> {
        let mut parts = reference.split(':');
        let (target, place) = (parts.next().unwrap_or(""), parts.next().unwrap_or("0").parse());
        let is_lone = place == Ok(-1i64);
        if is_lone && self.vdevices_of(target).count() != 1 {
            return Err(Error::value(format!(
                "{reference:?} was printed outside its module, and does not say which device it \
                 is; print the whole module"
            )));
        }
        let place = if is_lone { Some(0) } else { place.ok().and_then(|at| at.try_into().ok()) };
        let found = place.and_then(|place: usize| match target {
            "vdevice" => self.vdevices.get(place),
            _ => self.vdevices_of(target).nth(place),
        });
        let scope = parts.next();
        found.filter(|device| scope.is_none_or(|scope| *scope == *device.scope)).ok_or_else(|| {
            Error::value(format!(
                "there is no virtual device {reference:?}; an @I.ir_module lists them by \
                 I.module_global_infos({{\"vdevice\": [I.vdevice(\"llvm\")]}})"
            ))
        })
    }

    pub(crate) fn vdevices_of(&self, target: &str) -> impl Iterator<Item = &VDevice> {
        self.vdevices.iter().filter(move |device| device.kind() == target)
    }

    /// The mesh that a text like `mesh[0]` names.
    pub fn mesh(&self, reference: &str) -> Result<&Mesh> {
        let parts = reference.strip_suffix(']').and_then(|rest| rest.split_once('['));
        let Some((key, Ok(index))) = parts.map(|(key, index)| (key, index.parse::<usize>())) else {
            return Err(Error::value(format!(
                "{reference:?} does not name a mesh, as \"mesh[0]\" does"
            )));
        };
        let meshes = self.global_infos.get(key).ok_or_else(|| {
            Error::value(format!(
                "{reference:?} needs I.module_global_infos({{{key:?}: [...]}}) in an enclosing \
                 @I.ir_module; elsewhere, give an R.device_mesh"
            ))
        })?;
        meshes.get(index).ok_or_else(|| {
            let count = text::count(meshes.len(), "item");
            Error::value(format!("there is no {reference:?}: the module's {key:?} has {count}"))
        })
    }

    /// The text by which types in this module name `mesh`, if it is listed.
    pub fn mesh_reference(&self, mesh: &Mesh) -> Option<String> {
        self.global_infos.iter().find_map(|(key, meshes)| {
            meshes.iter().position(|listed| listed == mesh).map(|index| format!("{key}[{index}]"))
        })
    }
}
