//! What a lowered operator assumes of its symbolic extents, and its signature cannot say.
//!
//! It is kept in an attribute that is not printed, so the function's text stays TVM's.

use super::{Attr, PrimFunc};
use meshell_api::{Error, Result, text};
use serde_json::json;

pub(crate) const AGREEMENTS: &str = "meshell.agreements";

/// The product of the extents along some axes of the buffer with this number.
pub(crate) type Count = (usize, Vec<usize>);

/// Two counts that must be equal, and whether the first may be 1 instead.
pub(crate) type Agreement = ([Count; 2], bool);

impl PrimFunc {
    pub(crate) fn require(&mut self, agreements: &[Agreement]) -> Result<()> {
        if !agreements.is_empty() {
            let listed = crate::Attr::from_json(json!(agreements))?;
            self.attrs.insert(AGREEMENTS.to_owned(), Attr::Plain(listed));
        }
        Ok(())
    }

    /// Fails if the operator that this function was made from would refuse buffers of `shapes`.
    pub fn check_agreements<'a>(
        &self,
        name: &str,
        shapes: impl Iterator<Item = &'a [usize]>,
    ) -> Result<()> {
        let Some(Attr::Plain(listed)) = self.attrs.get(AGREEMENTS) else { return Ok(()) };
        let agreements: Vec<Agreement> =
            serde_json::from_value(listed.to_json()).unwrap_or_default();
        let buffers: Vec<_> = self.buffers().zip(shapes).collect();
        let count = |(buffer, axes): &Count| {
            let (_, shape) = buffers.get(*buffer)?;
            axes.iter().try_fold(1usize, |count, &axis| count.checked_mul(*shape.get(axis)?))
        };
        for (sides, broadcasts) in &agreements {
            if let [Some(left), Some(right)] = sides.each_ref().map(count)
                && left != right
                && !(*broadcasts && left == 1)
            {
                let [first, second] = sides.each_ref().map(|(buffer, _)| {
                    let (buffer, shape) = buffers[*buffer];
                    format!("{} has shape {}", buffer.name(), text::shape(shape))
                });
                return Err(Error::value(format!(
                    "the sizes {left} and {right} must agree in {name}: {first}, and {second}"
                )));
            }
        }
        Ok(())
    }
}
