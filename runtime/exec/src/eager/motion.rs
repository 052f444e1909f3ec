//! The communication in a plan.

use super::recipe::{Form, Reading};
use meshell_api::{DTensorType, Mesh, Placement, Result};
use meshell_ir::sharding::{Move, Step, route};

/// A change of a tensor's layout, and what calls for it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Motion {
    /// The type afterwards.
    pub to: DTensorType,
    /// What the workers do.
    pub steps: Vec<Step>,
    /// Why, in words.
    pub reason: String,
}

impl Motion {
    /// What [`redistribute`](crate::redistribute) does with a tensor of the type `from`.
    pub fn new(from: &DTensorType, mesh: &Mesh, placement: &Placement) -> Result<Self> {
        let to = DTensorType::new(from.shape(), from.dtype(), mesh.clone(), placement.clone())?;
        Ok(Self { steps: route(from, mesh, placement)?, to, reason: String::new() })
    }

    /// The same, made for `reason`.
    pub fn because(self, reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..self }
    }

    pub(super) fn total_bytes(&self) -> u128 {
        self.steps.iter().flat_map(|step| step.bytes_sent().into_values()).sum()
    }

    /// Whether every worker already holds what it needs.
    pub(super) fn is_free(&self) -> bool {
        self.steps.iter().all(|step| matches!(step.action, Move::Slice(_)))
    }

    /// How workers read a tensor of the type `from`, and the motion if it has to be made.
    pub(super) fn settled(self, from: &DTensorType) -> (Reading, Option<Self>) {
        let used = Form::of(&self.to);
        match (self.is_free(), self.steps.is_empty()) {
            (true, true) => (Reading::Whole(used), None),
            (true, false) => (Reading::Part(Form::of(from), used), None),
            (false, _) => (Reading::Whole(used), Some(self)),
        }
    }
}
