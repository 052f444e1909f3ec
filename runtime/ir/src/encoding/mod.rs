//! A module as bytes.
//!
//! The bytes are one CBOR item. Each form of the IR is a list that starts with the form's name,
//! and operators, their parameters and dtypes go by name too, so adding to the IR never changes
//! what older bytes mean. The names here are part of the format: they may be added to, and never
//! changed.
//!
//! Decoding goes through the constructors that check a parsed program, so any bytes give either a
//! well-formed module or an error, in memory that is proportional to their length.

mod arguments;
mod constants;
mod item;
mod relax_read;
mod relax_write;
mod tir_read;
mod tir_write;
mod types;

use crate::relax::ExprKind;
use crate::{Module, Type};
use item::{Item, form};
use meshell_api::{Error, Result};
use std::sync::Arc;
use types::{Plain, read_list, read_map, write_list, write_map};

impl Module {
    /// The module in an encoding that every later release reads. Equal modules give equal bytes.
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let functions = self.functions.iter().map(|(name, function)| {
            Ok((name.as_str(), relax_write::function(function).map_err(within(name))?))
        });
        let prim_funcs = self.prim_funcs.iter().map(|(name, function)| {
            Ok((name.as_str(), tir_write::function(function).map_err(within(name))?))
        });
        form!(
            "module",
            write_map(&self.attrs, Plain::write),
            write_map(&self.global_infos, |meshes| write_list(meshes)),
            write_list(&self.vdevices),
            Item::Map(prim_funcs.collect::<Result<_>>()?),
            Item::Map(functions.collect::<Result<_>>()?)
        )
        .to_bytes()
    }

    /// The inverse of [`to_bytes`](Self::to_bytes). The bytes need not be trusted.
    pub fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let item = Item::from_bytes(bytes)?;
        let ("module", [attrs, meshes, vdevices, prim_funcs, functions]) = item.form()? else {
            return Err(item.unknown("module"));
        };
        let mut module = Self {
            attrs: read_map(attrs, Plain::read)?,
            global_infos: read_map(meshes, read_list)?,
            vdevices: read_list(vdevices)?,
            ..Self::default()
        };
        for (name, item) in prim_funcs.map()? {
            let function = tir_read::function(item).map_err(within(name))?;
            module.prim_funcs.insert((*name).to_owned(), Arc::new(function));
        }
        for (name, item) in functions.map()? {
            let function = relax_read::function(name, item).map_err(within(name))?;
            module.functions.insert((*name).to_owned(), Arc::new(function));
            if module.prim_funcs.contains_key(*name) {
                return Err(Error::value(format!("two functions are called {name}")));
            }
        }
        module.check_references().map(|()| module)
    }

    /// Each function that is named must be there, and take as many arguments as it is given.
    fn check_references(&self) -> Result<()> {
        for (name, function) in &self.functions {
            let mut stray = None;
            function.body.visit(&mut |expr| {
                let ExprKind::Global(callee) = expr.kind() else { return };
                let is_there = match (expr.ty(), self.functions.get(&**callee)) {
                    (Type::Callable(ty), Some(found)) => ty.params().len() == found.params.len(),
                    (_, found) => found.is_some() || self.prim_funcs.contains_key(&**callee),
                };
                stray = stray.or((!is_there).then_some(callee));
            });
            if let Some(callee) = stray {
                return Err(Error::value(format!(
                    "{name} calls {callee}, and the module has no such function"
                )));
            }
        }
        Ok(())
    }
}

fn within(function: &str) -> impl Fn(Error) -> Error {
    move |error| Error::value(format!("in {function}, {error}"))
}
