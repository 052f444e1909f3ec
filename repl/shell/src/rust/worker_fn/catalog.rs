//! The items that Rust cells have defined, and which of them a worker function needs.
//!
//! A function gets only the items that it names, directly or not, so that it is not held up by
//! others that use crates from `:dep`.

use super::items::{Impl, Item, Role};
use std::collections::BTreeSet;
use std::rc::Rc;

/// The crates that every worker function is compiled with.
const CRATES: [&str; 3] = ["std", "core", "meshell_api"];
/// An import of an import is followed this far.
const LONGEST_CHAIN: usize = 8;

#[derive(Clone, Default)]
pub struct Catalog(Vec<Rc<Item>>);

impl Catalog {
    pub fn items(&self) -> &[Rc<Item>] {
        &self.0
    }

    /// Adds one cell's items, in place of the earlier ones that they define again.
    pub fn extend(&mut self, items: Vec<Rc<Item>>) {
        let is_replaced = |old: &mut Rc<Item>| items.iter().any(|new| replaces(new, old));
        let gone: Vec<_> = self.0.extract_if(.., is_replaced).collect();
        self.0.retain(|item| !gone.iter().any(|old| belongs_to(item, old)));
        self.0.extend(items);
    }

    /// `function` and all that it needs, in an order that compiles. It may use the traits of
    /// `crates` without naming them.
    pub fn needed_by(&self, function: &Rc<Item>, crates: &[String]) -> Vec<Rc<Item>> {
        let mut wanted: BTreeSet<&str> = function.mentions.iter().map(String::as_str).collect();
        let mut left: Vec<_> = self.0.iter().filter(|item| !Rc::ptr_eq(item, function)).collect();
        let mut needed = vec![function.clone()];
        while let Some(index) = left.iter().position(|item| self.is_needed(item, &wanted, crates)) {
            let item = left.remove(index);
            wanted.extend(item.mentions.iter().map(String::as_str));
            needed.push(item.clone());
        }
        needed.sort_by_key(|item| (!matches!(item.role, Role::Macro), item.label.clone()));
        needed
    }

    fn is_needed(&self, item: &Item, wanted: &BTreeSet<&str>, crates: &[String]) -> bool {
        let is_wanted = |name: &String| wanted.contains(name.as_str());
        let is_called = |name: &String| wanted.contains(format!(".{name}").as_str());
        match &item.role {
            Role::Import { root } if self.is_foreign(root, crates, 0) => {
                item.defines.iter().any(is_wanted)
            }
            // A trait or a glob is used without being named.
            Role::Import { root } => match self.own(root) {
                Some(module) => {
                    let mut declared = module.mentions.iter().filter(|it| declares(module, it));
                    item.defines.iter().any(is_wanted)
                        || declared.any(|it| is_wanted(it) || is_called(it))
                }
                None => true,
            },
            Role::Impl(Impl { header, of_trait, .. }) => {
                let is_foreign = |root: &String| {
                    (of_trait.len() > 1 || self.definition(root).is_some())
                        && self.is_foreign(root, crates, 0)
                };
                let own: Vec<_> = header.iter().filter(|word| self.own(word).is_some()).collect();
                // The cell's own trait counts as wanted when one of its methods is called.
                let is_used = |word: &&String| {
                    let own_trait = self.own(word).filter(|_| of_trait.last() == Some(*word));
                    is_wanted(word)
                        || own_trait.is_some_and(|it| {
                            it.mentions.iter().any(|name| declares(it, name) && is_called(name))
                        })
                };
                own.iter().any(is_used) && !of_trait.first().is_some_and(is_foreign)
            }
            _ => item.defines.iter().any(is_wanted),
        }
    }

    /// The cell's own type, trait or module of this name.
    fn own(&self, name: &str) -> Option<&Rc<Item>> {
        self.definition(name).filter(|item| matches!(item.role, Role::Plain))
    }

    fn definition(&self, name: &str) -> Option<&Rc<Item>> {
        self.0.iter().find(|item| item.defines.iter().any(|defined| defined == name))
    }

    /// Whether a path that starts with `root` leads into a crate from `:dep` other than `crates`.
    fn is_foreign(&self, root: &str, crates: &[String], depth: usize) -> bool {
        match self.definition(root).map(|item| &item.role) {
            _ if CRATES.contains(&root) || matches!(root, "crate" | "self") => false,
            _ if crates.iter().any(|name| name == root) => false,
            Some(Role::Import { root }) => {
                depth == LONGEST_CHAIN || self.is_foreign(root, crates, depth + 1)
            }
            Some(_) => false,
            // A type of the prelude.
            None => !root.starts_with(char::is_uppercase),
        }
    }
}

/// Whether `module` may be where the name `word`, which it mentions, comes from.
fn declares(module: &Item, word: &str) -> bool {
    let keywords = ["fn", "struct", "enum", "trait", "type", "const", "static"];
    let precedes = |keyword| module.text.contains(&format!("{keyword} {word}"));
    word.starts_with(char::is_uppercase) || keywords.into_iter().any(precedes)
}

fn replaces(new: &Item, old: &Item) -> bool {
    match (&new.role, &old.role) {
        (Role::Impl(new), Role::Impl(old)) => {
            new.header == old.header
                && (!new.of_trait.is_empty()
                    || new.methods.iter().any(|it| old.methods.contains(it)))
        }
        (Role::Import { .. }, Role::Import { .. }) if new.text == old.text => true,
        (Role::Macro, other) | (other, Role::Macro) if !matches!(other, Role::Macro) => false,
        _ => new.defines.iter().any(|name| old.defines.contains(name)),
    }
}

/// Whether `item` is an `impl` that came with the type or trait `owner`, and so goes with it.
fn belongs_to(item: &Item, owner: &Item) -> bool {
    let (Role::Impl(Impl { header, .. }), Role::Plain) = (&item.role, &owner.role) else {
        return false;
    };
    Rc::ptr_eq(&item.cell, &owner.cell) && owner.defines.iter().any(|name| header.contains(name))
}
