//! `R.add` and the rest, where an operand is a DTensor.

use super::handle::Handle;
use super::step;
use super::terms::{call_with, permuted, pieces, shape_of, shape_value};
use meshell_exec::Layout;
use meshell_exec::compute::Operation;
use meshell_ir::relax::{Argument, Operator};
use meshell_lang::prelude::*;

/// `operation` on `operands`, which are as for [`step::apply`].
pub fn operate(interp: &Interp, operation: &Operation, mut operands: Vec<Value>) -> Result<Value> {
    const HEADS: usize = 2;
    match operation.operator().name {
        "shape_of" if Handle::of(&operands[0]).is_some() => {
            return Ok(shape_value(shape_of(&operands[0])));
        }
        // With too few key heads to go round, repeating them lets the queries stay where they are.
        "nn.attention"
            if let (&[_, _, heads, _], &[_, _, shared @ (2..), _]) =
                (shape_of(&operands[0]), shape_of(&operands[1]))
                && shape_of(&operands[2]).get(HEADS) == Some(&shared)
                && heads > shared
                && heads.is_multiple_of(shared)
                && !shared.is_multiple_of(pieces(&operands[0], HEADS)) =>
        {
            for operand in &mut operands[1..3] {
                let repeats = ("repeats", Argument::Int((heads / shared) as i64));
                let attributes = [repeats, ("axis", Argument::Int(HEADS as i64))];
                *operand = call_with(interp, "repeat", attributes, std::slice::from_ref(operand))?;
            }
        }
        _ => {}
    }
    step::apply(interp, operation, &operands)
}

/// `x.T`.
pub fn transposed(interp: &Interp, x: &Value) -> Result<Value> {
    permuted(interp, x, &(0..shape_of(x).len()).rev().collect::<Vec<_>>())
}

/// Whether `operator` gives its operand the mesh and the placement that it names.
pub fn places(operator: &Operator) -> bool {
    matches!(operator.name, "dist.redistribute" | "dist.annotate_sharding")
}

/// A call of an operator that [`places`].
pub fn place(
    interp: &Interp,
    tensor: &Value,
    mesh: Argument,
    placement: Argument,
) -> Result<Value> {
    let (Argument::Mesh(mesh), Argument::Placement(placement)) = (mesh, placement) else {
        return Err(type_error("a mesh and a placement are needed"));
    };
    step::redistribute(interp, tensor, &Layout { mesh: Some(mesh), placement: Some(placement) })
}
