//! Finds the variables whose types a cell redefines.
//!
//! evcxr compares type ids, which stay the same when only a field's type changes. It would then
//! read the old bytes as the new type.

use std::collections::{BTreeMap, BTreeSet};

use crate::cell::{Cell, Kind};

/// The text of each type, trait, module and constant, without its white space.
#[derive(Default)]
pub struct Definitions(BTreeMap<String, String>);

impl Definitions {
    pub fn add(&mut self, cell: &Cell) {
        self.0.extend(definitions(cell));
    }

    /// Those of `variables`, given with their types, that `cell` makes invalid.
    pub fn outdated<'a>(
        &self,
        cell: &Cell,
        variables: impl Iterator<Item = (&'a str, &'a str)>,
    ) -> Vec<String> {
        let differs =
            |(name, new): &(String, String)| self.0.get(name).is_some_and(|old| old != new);
        let mut changed: BTreeSet<_> = definitions(cell).filter(differs).map(|it| it.0).collect();
        while let Some((name, _)) =
            self.0.iter().find(|(name, text)| !changed.contains(*name) && mentions(text, &changed))
        {
            changed.insert(name.clone());
        }
        let outdated = variables.filter(|(_, ty)| mentions(ty, &changed));
        let outdated: BTreeSet<_> = outdated.map(|(name, _)| name.to_owned()).collect();
        outdated.into_iter().collect()
    }
}

fn definitions(cell: &Cell) -> impl Iterator<Item = (String, String)> {
    cell.statements.iter().filter_map(|statement| {
        let Kind::Item(Some(name)) = &statement.kind else { return None };
        let words: Vec<_> = cell.text[statement.range.clone()].split_whitespace().collect();
        Some((name.clone(), words.join(" ")))
    })
}

fn mentions(text: &str, names: &BTreeSet<String>) -> bool {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| names.contains(word))
}
