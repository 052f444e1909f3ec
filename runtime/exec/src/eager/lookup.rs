//! `R.take` along an axis that is cut, as in an embedding table whose rows are spread out.

use super::recipe::malformed;
use crate::compute::Operation;
use meshell_api::{DTensorType, DType, Error, ErrorKind, Result};
use meshell_ir::relax::Argument;
use meshell_session::Local;
use meshell_tensor::Tensor;
use std::ops::Range;

pub(super) struct Lookup {
    axis: usize,
    mode: String,
    /// That of the whole table.
    extent: usize,
    /// The rows that this worker has.
    held: Range<usize>,
}

impl Lookup {
    /// For the worker at `position`, where `take` is given a table of the type `table`.
    pub fn new(take: &Operation, table: &DTensorType, position: &[usize]) -> Self {
        let (mut axis, mut mode) = (0, "fast");
        for attribute in take.attributes() {
            match attribute {
                Argument::Int(given) => {
                    axis = given.rem_euclid(table.shape().len() as i64) as usize
                }
                Argument::Str(given) => mode = given,
                _ => {}
            }
        }
        let held = table.region_at(position).0.swap_remove(axis);
        Self { axis, mode: mode.to_owned(), extent: table.shape()[axis], held }
    }

    /// This worker's term: the rows that it has, with zeros in the places of the others.
    pub fn term(&self, table: &Tensor, indices: &Tensor, shape: &[usize]) -> Result<Local> {
        let rows = indices.to_host()?.to_scalars()?.into_iter();
        let rows = rows.map(|index| self.row(index.to_int().unwrap_or_default()));
        let rows = rows.collect::<Result<Vec<usize>>>()?;
        if !rows.iter().any(|row| self.held.contains(row)) {
            return table.zeros_beside(table.dtype(), shape).map(Local::Tensor);
        }
        let own = |row: &usize| self.held.contains(row).then(|| (row - self.held.start) as i64);
        let places: Vec<i64> = rows.iter().map(|row| own(row).unwrap_or(0)).collect();
        let flags: Vec<u8> = rows.iter().map(|row| own(row).is_some().into()).collect();
        let spread = [indices.shape(), &vec![1; table.ndim() - self.axis - 1]].concat();
        let places = Tensor::from_slice(&places, indices.shape())?.to_beside(table)?;
        let flags = Tensor::from_slice(&flags, &spread)?.astype(DType::Bool)?.to_beside(table)?;
        let take = Operation::named("take")?
            .with("axis", Argument::Int(self.axis as i64))?
            .with("mode", Argument::Str("clip".into()))?;
        let Local::Tensor(taken) = take.run(&[table.clone(), places].map(Local::Tensor))? else {
            return Err(malformed());
        };
        let zero = Tensor::zeros(table.dtype(), &[])?;
        Operation::named("where")?.run(&[flags, taken, zero].map(Local::Tensor))
    }

    fn row(&self, index: i128) -> Result<usize> {
        let (axis, last) = (self.axis, self.extent as i128 - 1);
        match self.mode.as_str() {
            "wrap" => Ok(index.rem_euclid(last + 1) as usize),
            "fast" if !(0..=last).contains(&index) => Err(Error::new(
                ErrorKind::Index,
                format!(
                    "R.take: the index {index} is outside axis {axis}, which has 0 to {last}; \
                     mode=\"clip\" or \"wrap\" would bring it inside"
                ),
            )),
            _ => Ok(index.clamp(0, last) as usize),
        }
    }
}
