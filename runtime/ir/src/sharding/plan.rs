//! From a rule and the operands' placements to the communication that a call needs.

use super::{Factor, PendingSum, Rule};
use crate::PrimExpr::{self, Int};
use crate::{BinaryOp, Shape, sizes};
use meshell_api::AxisPlacement::{self, Partial, Replicate, Shard};
use meshell_api::{Mesh, Placement, ReduceOp, TensorAxis};

/// How one call runs on a mesh: bring the inputs to these placements, compute on the pieces,
/// then combine what is pending.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Plan {
    /// Where each input must be. Any difference from where it is takes a redistribution.
    pub inputs: Vec<Placement>,
    /// Where each output is. Along an axis with a pending reduction it is `R`, as in TVM.
    pub outputs: Vec<Placement>,
    /// For each mesh axis, the reduction that the call leaves to be done on its `R` outputs.
    pub pending: Vec<Option<ReduceOp>>,
    /// For each mesh axis, the factor that it cuts.
    pub factors: Vec<Option<usize>>,
}

impl Rule {
    /// Plans a call, given the whole shape and the placement of each input, and the whole shape of
    /// each output, with the placement it is wanted in if there is one. The plan's outputs may
    /// differ from those wanted.
    pub fn plan(
        &self,
        mesh: &Mesh,
        inputs: &[(&Shape, &Placement)],
        outputs: &[(&Shape, Option<&Placement>)],
    ) -> Plan {
        let shapes = inputs.iter().map(|input| input.0).chain(outputs.iter().map(|out| out.0));
        let shapes: Vec<&Shape> = shapes.collect();
        let mut factors: Vec<Option<usize>> = Vec::new();
        let mut pending: Vec<Option<ReduceOp>> = Vec::new();
        let mut placed = vec![Vec::new(); self.inputs.len() + self.outputs.len()];
        for (mesh_axis, &workers) in mesh.shape().iter().enumerate() {
            let given: Vec<_> = inputs.iter().map(|input| input.1.axes()[mesh_axis]).collect();
            let wanted = outputs.iter().map(|out| out.1.map_or(Replicate, |p| p.axes()[mesh_axis]));
            if self.pending_sum.passes(&given) {
                let entries = given.into_iter().chain(std::iter::repeat(Partial));
                placed.iter_mut().zip(entries).for_each(|(tensor, entry)| tensor.push(entry));
                factors.push(None);
                pending.push(None);
                continue;
            }
            let factor = self.candidates(&given, &wanted.collect::<Vec<_>>()).find(|&factor| {
                let earlier = factors.iter().zip(mesh.shape()).filter(|(f, _)| **f == Some(factor));
                let pieces = earlier.map(|(_, size)| size).product::<usize>() * workers;
                // Reductions of different kinds do not commute.
                let commutes = |op| pending.iter().flatten().all(|other| *other == op);
                self.reduction(factor).is_none_or(commutes) && self.can_cut(factor, pieces, &shapes)
            });
            for (tensor, axes) in placed.iter_mut().zip(self.tensors()) {
                let axis = axes.iter().position(|own| own.is_some() && *own == factor);
                tensor.push(axis.map_or(Replicate, |axis| Shard(TensorAxis(axis))));
            }
            factors.push(factor);
            pending.push(factor.and_then(|factor| self.reduction(factor)));
        }
        let mut inputs: Vec<_> = placed.into_iter().map(Placement::new).collect();
        let outputs = inputs.split_off(self.inputs.len());
        Plan { inputs, outputs, pending, factors }
    }

    fn tensors(&self) -> impl Iterator<Item = &Vec<Option<usize>>> {
        self.inputs.iter().chain(&self.outputs)
    }

    fn reduction(&self, factor: usize) -> Option<ReduceOp> {
        if let Factor::Reduced(op) = self.factors[factor] { Some(op) } else { None }
    }

    /// The factors that one mesh axis might cut, the best first: one that the inputs already cut,
    /// that gives the wanted outputs, that leaves nothing pending, and that moves the fewest inputs.
    fn candidates(
        &self,
        given: &[AxisPlacement],
        wanted: &[AxisPlacement],
    ) -> impl Iterator<Item = usize> {
        let cut = |tensors: &[Vec<Option<usize>>], entries: &[AxisPlacement]| -> Vec<usize> {
            let factors = tensors.iter().zip(entries).filter_map(|(axes, entry)| match entry {
                Shard(TensorAxis(axis)) => *axes.get(*axis)?,
                _ => None,
            });
            factors.collect()
        };
        let (given, wanted) = (cut(&self.inputs, given), cut(&self.outputs, wanted));
        let mut candidates = [&given[..], &wanted].concat();
        candidates.sort_by_cached_key(|factor| {
            let moved = given.iter().filter(|other| *other != factor).count();
            let is_reduced = self.reduction(*factor).is_some();
            (moved == given.len(), !wanted.contains(factor), is_reduced, moved)
        });
        candidates.into_iter()
    }

    /// Whether `factor` can be cut into `pieces`, given the shapes of the inputs, then the outputs.
    pub fn can_cut(&self, factor: usize, pieces: usize, shapes: &[&Shape]) -> bool {
        let mut extents = Vec::new();
        for (axes, shape) in self.tensors().zip(shapes) {
            let mut own = (0..axes.len()).filter(|&axis| axes[axis] == Some(factor));
            match (own.next(), own.next(), shape) {
                (_, Some(_), _) => return false,
                (Some(axis), _, Shape::Known(known)) => extents.push(&known[axis]),
                _ => {}
            }
        }
        let pieces = pieces as i64;
        let is_even = |extent: &&PrimExpr| {
            let piece = sizes::quotient((*extent).clone(), Int(pieces));
            let whole = piece.and_then(|piece| PrimExpr::binary(BinaryOp::Mul, piece, Int(pieces)));
            whole.is_ok_and(|whole| sizes::equal(&whole, extent) == Some(true))
        };
        let are_equal = extents.windows(2).all(|two| sizes::equal(two[0], two[1]) == Some(true));
        self.factors[factor] != Factor::Whole && (are_equal || extents.iter().all(is_even))
    }
}

impl PendingSum {
    /// Whether inputs placed like this along one mesh axis give outputs that are `P` along it.
    fn passes(self, inputs: &[AxisPlacement]) -> bool {
        let count = |wanted| inputs.iter().filter(|entry| **entry == wanted).count();
        let is_alone = count(Partial) == 1 && count(Replicate) == inputs.len() - 1;
        match self {
            Self::Never => false,
            Self::EveryOperand => !inputs.is_empty() && count(Partial) == inputs.len(),
            Self::OneOperand => is_alone,
            Self::FirstOperand => is_alone && inputs[0] == Partial,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plans a rule like `mk,kn->mn` on a mesh of shape (2, 2). Every extent is 4.
    fn check(axes: &str, pending_sum: PendingSum, given: &[&str], expected: &str) {
        let tensors = |text: &str| -> Vec<Vec<_>> {
            let factors = |tensor: &str| tensor.chars().map(|name| "mnks".find(name)).collect();
            text.split(',').map(factors).collect()
        };
        let (inputs, outputs) = axes.split_once("->").unwrap();
        let reduced = [ReduceOp::Sum, ReduceOp::Max].map(Factor::Reduced);
        let factors = [[Factor::Parallel; 2], reduced].concat();
        let rule =
            Rule { factors, inputs: tensors(inputs), outputs: tensors(outputs), pending_sum };
        let shape = Shape::Known(vec![Int(4); 2]);
        let given: Vec<Placement> = given.iter().map(|text| text.parse().unwrap()).collect();
        let given: Vec<_> = given.iter().map(|placement| (&shape, placement)).collect();
        let plan = rule.plan(&Mesh::new(&[2, 2]).unwrap(), &given, &[(&shape, None)]);
        let inputs: Vec<_> = plan.inputs.iter().map(ToString::to_string).collect();
        let found = format!("{} -> {} {:?}", inputs.join(" | "), plan.outputs[0], plan.pending);
        assert_eq!(found, expected);
    }

    fn matmul(given: [&str; 2], expected: &str) {
        check("mk,kn->mn", PendingSum::OneOperand, &given, expected);
    }

    #[test]
    fn a_cut_contraction_leaves_a_sum() {
        matmul(["S[0], S[1]", "R, R"], "S[0], S[1] | R, S[0] -> S[0], R [None, Some(Sum)]");
    }

    #[test]
    fn a_conflict_moves_one_operand() {
        matmul(["S[0], S[1]", "S[1], S[1]"], "S[0], R | R, S[1] -> S[0], S[1] [None, None]");
    }

    #[test]
    fn a_pending_sum_passes_only_where_the_call_is_linear() {
        matmul(["P, P", "R, P"], "P, R | R, R -> P, R [None, None]");
        let added = "P, R | P, R -> P, R [None, None]";
        check("mn,mn->mn", PendingSum::EveryOperand, &["P, P", "P, R"], added);
    }

    #[test]
    fn reductions_of_two_kinds_are_not_both_left_pending() {
        check("ks->", PendingSum::Never, &["S[0], S[1]"], "S[0], R -> R, R [Some(Sum), None]");
    }

    #[test]
    fn a_diagonal_is_not_cut() {
        check("mm->m", PendingSum::Never, &["S[0], R"], "R, R -> R, R [None, None]");
    }
}
