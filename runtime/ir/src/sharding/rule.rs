//! A sharding rule as data: which axes of a call's tensors are cut together.

use meshell_api::ReduceOp;

/// What comes of cutting one of a computation's loops into consecutive pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Factor {
    /// Each piece of the inputs gives the same piece of the outputs.
    Parallel,
    /// Each piece gives one term of the outputs, and the terms combine like this. An empty piece
    /// gives the identity, and a term of `mean` is the piece's sum over the count of the whole.
    Reduced(ReduceOp),
    /// The axes are related, but a piece cannot be computed alone: the inputs are gathered first.
    Whole,
}

/// When operands that are terms of a sum (`P`) give terms of the result, so that the sum can wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum PendingSum {
    /// The sum is taken first, as for `relu`.
    #[default]
    Never,
    /// If every operand is `P`, as for `add`.
    EveryOperand,
    /// If one is `P` and the others are `R`, as for `matmul`.
    OneOperand,
    /// If the first is `P` and the others are `R`, as for `divide`.
    FirstOperand,
}

/// `matmul` is `mk,kn->mn`: three factors, of which `k` is reduced by a sum.
///
/// A tensor that lacks a factor is needed whole along it. The axes of one factor may differ in
/// extent, as where `reshape` merges axes: equal fractions of them correspond, so the factor is cut
/// only into a number of pieces that divides them all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Rule {
    /// The loops.
    pub factors: Vec<Factor>,
    /// For each tensor input, with tuples flattened, the factor that each axis runs along.
    /// An axis with none, such as a broadcast one, cannot be cut.
    pub inputs: Vec<Vec<Option<usize>>>,
    /// The same for each tensor output.
    pub outputs: Vec<Vec<Option<usize>>>,
    /// How a pending sum passes through.
    pub pending_sum: PendingSum,
}
