//! `DeadCodeElimination`.

use crate::Module;
use crate::relax::{Block, Body, Expr, ExprKind, Var};
use meshell_api::{Error, Result};
use std::collections::HashSet;
use std::sync::Arc;

/// Removes the bindings that nothing uses, then the private functions that neither `entries` nor
/// a public function reaches. Calls with side effects stay, and so do `match_cast`s, which check.
pub fn dead_code_elimination(module: &Module, entries: &[String]) -> Result<Module> {
    let mut module = module.clone();
    let defines =
        |name| module.functions.contains_key(name) || module.prim_funcs.contains_key(name);
    if let Some(missing) = entries.iter().find(|name| !defines(*name)) {
        return Err(Error::value(format!("the entry function {missing:?} is not in the module")));
    }
    for function in module.functions.values_mut().map(Arc::make_mut) {
        function.body = pruned(&function.body, &mut HashSet::new())?;
    }
    let reached = reachable(&module, entries);
    module.functions.retain(|name, _| reached.contains(name));
    module
        .prim_funcs
        .retain(|name, kernel| kernel.global_symbol.is_some() || reached.contains(name));
    Ok(module)
}

fn reachable(module: &Module, entries: &[String]) -> HashSet<String> {
    let public = module.functions.iter().filter(|(_, function)| function.global_symbol.is_some());
    let mut pending: Vec<&str> =
        public.map(|(name, _)| name).chain(entries).map(|name| &**name).collect();
    let mut reached = HashSet::new();
    while let Some(name) = pending.pop() {
        if reached.insert(name.to_owned())
            && let Some(function) = module.functions.get(name)
        {
            function.body.visit(&mut |expr| {
                if let ExprKind::Global(callee) = expr.kind() {
                    pending.push(callee);
                }
            });
        }
    }
    reached
}

/// Walks backwards, so that `used` has all of a variable's uses when its binding is met.
fn pruned(body: &Body, used: &mut HashSet<Var>) -> Result<Body> {
    note_uses(&body.result, used);
    let mut kept = Vec::new();
    for block in body.blocks.iter().rev() {
        let mut bindings = Vec::new();
        for binding in block.bindings.iter().rev() {
            let is_check = matches!(binding.value.kind(), ExprKind::MatchCast(_));
            if is_check || used.contains(&binding.var) || has_effects(&binding.value) {
                used.insert(binding.var.clone());
                note_uses(&binding.value, used);
                let mut binding = binding.clone();
                binding.value = binding.value.with_branches(&mut |branch| pruned(branch, used))?;
                bindings.push(binding);
            }
        }
        bindings.reverse();
        let mut outputs = block.outputs.clone();
        outputs.iter_mut().for_each(|outputs| outputs.retain(|output| used.contains(output)));
        kept.push(Block { bindings, outputs });
    }
    Ok(Body { blocks: merged(kept.into_iter().rev()), result: body.result.clone() })
}

/// Without empty blocks, and with neighbours of one kind joined.
fn merged(blocks: impl Iterator<Item = Block>) -> Vec<Block> {
    let mut merged: Vec<Block> = Vec::new();
    for block in blocks.filter(|block| !block.bindings.is_empty()) {
        match merged.last_mut() {
            Some(last) if last.outputs.is_some() == block.outputs.is_some() => {
                last.bindings.extend(block.bindings);
                last.outputs
                    .iter_mut()
                    .zip(block.outputs)
                    .for_each(|(ours, more)| ours.extend(more));
            }
            _ => merged.push(block),
        }
    }
    merged
}

fn note_uses(expr: &Expr, used: &mut HashSet<Var>) {
    if let ExprKind::Var(var) = expr.kind() {
        used.insert(var.clone());
    }
    expr.kind().operands().into_iter().for_each(|operand| note_uses(operand, used));
}

fn has_effects(value: &Expr) -> bool {
    let mut found = !value.is_pure();
    if let ExprKind::If(_, branches) = value.kind() {
        branches.iter().for_each(|branch| branch.visit(&mut |expr| found |= !expr.is_pure()));
    }
    found
}
