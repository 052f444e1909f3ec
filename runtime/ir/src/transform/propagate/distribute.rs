//! Rewrites a function so that each of its tensors is a DTensor.

use super::Context;
use super::form::Form;
use super::moves::{Home, Moves, homes_or_replicas, typed};
use super::survey::Layout;
use crate::Type;
use crate::relax::{Binding, Body, Expr, ExprKind, Function, Rewriter, Var};
use meshell_api::AxisPlacement::Replicate;
use meshell_api::{Mesh, Placement, Result};
use std::collections::HashMap;

/// `function` on DTensors. What no annotation reaches is replicated on `mesh`.
pub(super) fn distribute(
    function: &Function,
    context: &mut Context,
    mesh: &Mesh,
) -> Result<Function> {
    let layout = Layout::of(function, context, mesh)?;
    let params = (function.params.iter())
        .map(|param| Ok(Var::new(param.name(), typed(param.ty(), &layout.homes(param))?)));
    let rewriter = Rewriter::new(function, params.collect::<Result<_>>()?)?;
    let (mut sites, block, moves, items, caches) = Default::default();
    note_sites(&function.body, &mut sites);
    let mut distributor =
        Distributor { context, layout: &layout, mesh, sites, block, moves, items, caches };
    let mut end = |rewriter: &mut Rewriter, merged: Option<&Var>, result: Expr| {
        let is_tuple = |expr: &Expr| matches!(expr.kind(), ExprKind::Tuple(_));
        let homes =
            merged.map_or_else(|| homes_or_replicas(result.ty(), mesh), |var| layout.homes(var));
        match Moves::default().operand(rewriter, result, &homes)? {
            tuple if merged.is_some() && is_tuple(&tuple) => rewriter.emit(&tuple),
            result => Ok(result),
        }
    };
    rewriter.run_to(&mut |rewriter, binding| distributor.step(rewriter, binding), &mut end)
}

/// Where the old function binds a variable.
#[derive(Clone, Copy)]
struct Site {
    /// Tells blocks apart.
    block: usize,
    /// Whether it is in a dataflow block, and if so whether it outlives it.
    is_output: Option<bool>,
}

fn note_sites(body: &Body, sites: &mut HashMap<Var, Site>) {
    for block in &body.blocks {
        let site = Site { block: sites.len(), is_output: block.outputs.as_ref().map(|_| false) };
        for Binding { var, value } in &block.bindings {
            sites.insert(var.clone(), site);
            if let ExprKind::If(_, branches) = value.kind() {
                branches.iter().for_each(|branch| note_sites(branch, sites));
            }
        }
        for output in block.outputs.iter().flatten() {
            sites.insert(output.clone(), Site { is_output: Some(true), ..site });
        }
    }
}

pub(super) struct Distributor<'a, 'm> {
    pub context: &'a mut Context<'m>,
    pub layout: &'a Layout,
    /// Where values go that no annotation reaches.
    pub mesh: &'a Mesh,
    sites: HashMap<Var, Site>,
    block: usize,
    pub moves: Moves,
    /// The items of old tuples that were redistributed as soon as they were made.
    items: HashMap<(Var, usize), Expr>,
    /// Where the rows of each KV cache are.
    pub caches: HashMap<Var, Home>,
}

impl Distributor<'_, '_> {
    fn is_output(&self, var: &Var) -> Option<bool> {
        self.sites.get(var)?.is_output
    }

    fn step(&mut self, rewriter: &mut Rewriter, binding: &Binding) -> Result<Option<Expr>> {
        let Binding { var, value } = binding;
        if std::mem::replace(&mut self.block, self.sites[var].block) != self.block {
            self.moves = Moves::default();
        }
        let new = match value.kind() {
            ExprKind::Call(call) if !call.is_literal() => {
                let wanted = self.layout.homes(var);
                if let (Form::Annotation(_), Some(input)) = (Form::of(call), call.operands().next())
                {
                    let moved = self.moves.to(rewriter, rewriter.expr(input)?, &wanted)?;
                    return Ok(self.unless_alias(rewriter, var, input, moved));
                }
                let new = self.call(rewriter, value, call, &wanted)?;
                let new = self.narrowed(binding, new)?;
                return self.settle(rewriter, var, new, &wanted);
            }
            ExprKind::Apply(callee, arguments) => self.apply(rewriter, var, callee, arguments)?,
            ExprKind::TupleItem(tuple, index)
                if let ExprKind::Var(old) = tuple.kind()
                    && let Some(moved) = self.items.get(&(old.clone(), *index)) =>
            {
                return Ok(self.unless_alias(rewriter, var, tuple, moved.clone()));
            }
            ExprKind::MatchCast(operand) => {
                let operand = self.without_plain_constants(rewriter, var, operand)?;
                self.cast(var, &operand, value.ty())?
            }
            ExprKind::TupleItem(..) => rewriter.expr(value)?,
            _ => self.without_plain_constants(rewriter, var, value)?,
        };
        self.narrowed(binding, new).map(Some)
    }

    /// The mesh on which `var` is wanted.
    fn mesh_of(&self, var: &Var) -> Mesh {
        self.layout.homes(var).first().map_or(self.mesh, |home| &home.mesh).clone()
    }

    fn without_plain_constants(
        &mut self,
        rewriter: &mut Rewriter,
        var: &Var,
        old: &Expr,
    ) -> Result<Expr> {
        let new = rewriter.expr(old)?;
        let homes = homes_or_replicas(new.ty(), &self.mesh_of(var));
        self.moves.to(rewriter, new, &homes)
    }

    /// `R.match_cast(value, ty)`, with the tensors left where they are.
    fn cast(&self, var: &Var, value: &Expr, ty: &Type) -> Result<Expr> {
        let is_alike = value.ty().tensors().len() == ty.tensors().len();
        let homes = homes_or_replicas(if is_alike { value.ty() } else { ty }, &self.mesh_of(var));
        value.match_cast(typed(ty, &homes)?)
    }

    /// Keeps what the old variable's annotation said beyond the type of its value.
    fn narrowed(&self, Binding { var, value }: &Binding, new: Expr) -> Result<Expr> {
        match var.ty() == value.ty() || var.ty().tensors().is_empty() {
            true => Ok(new),
            false => self.cast(var, &new, var.ty()),
        }
    }

    /// `var` vanishes if `new`, which comes of `source`, is a variable that lives as long.
    fn unless_alias(
        &self,
        rewriter: &mut Rewriter,
        var: &Var,
        source: &Expr,
        new: Expr,
    ) -> Option<Expr> {
        let is_local =
            matches!(source.kind(), ExprKind::Var(v) if self.is_output(v) == Some(false));
        if !matches!(new.kind(), ExprKind::Var(_))
            || (is_local && self.is_output(var) == Some(true))
        {
            return Some(new);
        }
        rewriter.replace(var, new);
        None
    }

    /// Cuts the results of a call further where they are `wanted` so.
    fn settle(
        &mut self,
        rewriter: &mut Rewriter,
        var: &Var,
        call: Expr,
        wanted: &[Home],
    ) -> Result<Option<Expr>> {
        let found = homes_or_replicas(call.ty(), self.mesh);
        let mut homes: Vec<_> = found.iter().zip(wanted).map(|(a, b)| reconciled(a, b)).collect();
        for (home, declared) in homes.iter_mut().zip(var.ty().tensors()) {
            Home::of(declared).into_iter().for_each(|declared| *home = declared);
        }
        let is_flat = matches!(call.ty(), Type::Tuple(tuple)
            if !homes.is_empty() && tuple.fields().iter().all(|field| field.tensor().is_some()));
        if !is_flat || self.is_output(var) == Some(true) {
            return self.moves.to(rewriter, call, &homes).map(Some);
        }
        // As in TVM, a tuple loses its name, and its items are moved one by one.
        let tuple = rewriter.emit(&call)?;
        for (index, home) in homes.into_iter().enumerate().filter(|(i, home)| *home != found[*i]) {
            let moved = self.moves.operand(rewriter, tuple.item(index as i64)?, &[home])?;
            self.items.insert((var.clone(), index), moved);
        }
        rewriter.replace(var, tuple);
        Ok(None)
    }

    fn apply(
        &mut self,
        rewriter: &mut Rewriter,
        var: &Var,
        callee: &Expr,
        arguments: &[Expr],
    ) -> Result<Expr> {
        let mesh = self.mesh_of(var);
        let callee = match callee.kind() {
            ExprKind::Global(name) => self.context.callee(name, callee.ty(), &mesh)?,
            _ => rewriter.expr(callee)?,
        };
        let params = if let Type::Callable(ty) = callee.ty() { ty.params() } else { &[] };
        let arguments = arguments.iter().zip(params).map(|(argument, param)| {
            let argument = rewriter.expr(argument)?;
            // A parameter of the type `R.Any` gets whole tensors.
            let mut homes = homes_or_replicas(param, &mesh);
            homes.resize(argument.ty().tensors().len(), Home::replicated(&mesh));
            let moved = self.moves.operand(rewriter, argument, &homes)?;
            if has_plain_tensors(param) { untyped(rewriter, &moved) } else { Ok(moved) }
        });
        let call = callee.apply(arguments.collect::<Result<_>>()?)?;
        if !has_plain_tensors(call.ty()) {
            return Ok(call);
        }
        let result = rewriter.emit(&call)?;
        let result = untyped(rewriter, &result)?;
        self.cast(var, &result, var.ty())
    }
}

fn has_plain_tensors(ty: &Type) -> bool {
    ty.tensors().into_iter().any(|tensor| matches!(tensor, Type::Tensor(_)))
}

/// `value` as `R.Any`, by which replicas pass to and from a callback that is typed on plain tensors.
fn untyped(rewriter: &mut Rewriter, value: &Expr) -> Result<Expr> {
    rewriter.emit(&value.match_cast(Type::Any)?)
}

/// The cuts that a result has stay: undoing one would only make work for the steps after it.
fn reconciled(found: &Home, wanted: &Home) -> Home {
    if found.mesh != wanted.mesh {
        return wanted.clone();
    }
    let (own, more) = (found.placement.axes(), wanted.placement.axes());
    let entries = own.iter().zip(more).map(|(&entry, &extra)| {
        if entry == Replicate && !own.contains(&extra) { extra } else { entry }
    });
    Home { mesh: found.mesh.clone(), placement: Placement::new(entries.collect()) }
}
