//! Elementwise operations with broadcasting: NumPy's ufuncs.
//!
//! Each operation makes a [`Plan`] from its operands' dtypes, and one routine runs every plan.

/// Declares an enum of operations together with their names in NumPy.
macro_rules! named_operations {
    ($(#[$doc:meta])* $Enum:ident { $($Variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[allow(missing_docs)]
        pub enum $Enum { $($Variant,)* }

        impl $Enum {
            /// Every operation.
            pub const ALL: &[Self] = &[$(Self::$Variant,)*];

            /// The function's name in NumPy.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$Variant => $name,)* }
            }
        }
    };
}

mod binary;
mod composite;
pub(crate) mod loops;
pub(crate) mod math;
mod trouble;
mod unary;

pub use binary::{BinaryOp, binary, binary_dtype, binary_into};
pub use composite::{clip, isclose, round, where_};
pub use trouble::watching_floats;
pub use unary::{UnaryOp, unary, unary_dtype, unary_into};

use crate::promote::working;
use crate::shape::compact;
use crate::warnings::{Warning, warn};
use crate::{Tensor, broadcast_shapes, can_cast_same_kind, stream};
use loops::Loop;
use meshell_api::{DType, Error, Result};
use smallvec::SmallVec;
use std::slice;

/// How one call of a ufunc runs.
struct Plan {
    name: &'static str,
    /// Each input, with the dtype that the loop reads it in.
    inputs: Vec<(Tensor, DType)>,
    result: DType,
    run: Loop,
}

impl Plan {
    fn execute(self, out: Option<&Tensor>) -> Result<Tensor> {
        if out.is_none() && self.is_one_block() {
            return self.execute_block();
        }
        let shapes: Vec<&[usize]> = self.inputs.iter().map(|(input, _)| input.shape()).collect();
        let shape = broadcast_shapes(&shapes)?;
        let out = match out {
            Some(out) => self.check_output(out, &shape).map(|()| out.clone())?,
            None => Tensor::empty(self.result, &shape)?.with_device(self.inputs[0].0.device),
        };
        let produced = self.produced();
        let inputs: Vec<_> = self.inputs.iter().map(|(input, dtype)| (input, *dtype)).collect();
        let (mut flagged, stored) = (false, out.dtype);
        let misfit = stream::map(&inputs, (&out, produced), &mut |inputs, out| {
            flagged |= (self.run)(inputs, out);
            trouble::inspect(self.name, [produced, stored], inputs, out);
            Ok(())
        })?;
        if flagged || misfit {
            warn(Warning::Overflow(self.name, out.dtype));
        }
        Ok(out)
    }

    /// The dtype that the loop writes.
    fn produced(&self) -> DType {
        if self.result == DType::Bool { self.result } else { working(self.result) }
    }

    /// Whether one call of the loop can read the inputs where they lie, and write the result.
    fn is_one_block(&self) -> bool {
        let first = &self.inputs[0].0;
        let is_ready = |(input, dtype): &(Tensor, DType)| {
            input.dtype == *dtype && input.shape() == first.shape() && input.is_contiguous()
        };
        (1..=stream::BLOCK).contains(&first.size())
            && self.produced() == self.result
            && self.inputs.iter().all(is_ready)
    }

    /// For small tensors, setting up a stream would take longer than the loop.
    fn execute_block(&self) -> Result<Tensor> {
        let first = &self.inputs[0].0;
        crate::interrupt::pace(first.size())?;
        let mut inputs = SmallVec::<[&[u8]; 3]>::new();
        for (input, _) in &self.inputs {
            input.storage.lend()?;
            // SAFETY: the elements are contiguous and on the host, and nothing writes them below.
            inputs.push(unsafe { slice::from_raw_parts(input.as_ptr(), input.nbytes()) });
        }
        let out = Tensor::empty(self.result, first.shape())?.with_device(first.device);
        // SAFETY: the tensor is new and contiguous.
        let bytes = unsafe { slice::from_raw_parts_mut(out.as_mut_ptr()?, out.nbytes()) };
        let flagged = (self.run)(&inputs, bytes);
        trouble::inspect(self.name, [self.result; 2], &inputs, bytes);
        if flagged {
            warn(Warning::Overflow(self.name, self.result));
        }
        Ok(out)
    }

    fn check_output(&self, out: &Tensor, shape: &[usize]) -> Result<()> {
        if !out.writable {
            return Err(Error::value("output array is read-only"));
        }
        if !can_cast_same_kind(self.result, out.dtype) {
            return Err(Error::wrong_type(format!(
                "Cannot cast ufunc '{}' output from dtype('{}') to dtype('{}') with casting rule \
                 'same_kind'",
                self.name, self.result, out.dtype
            )));
        }
        let shape = broadcast_shapes(&[shape, &out.shape])?;
        if shape != out.shape() {
            return Err(Error::value(format!(
                "non-broadcastable output operand with shape {} doesn't match the broadcast \
                 shape {}",
                compact(&out.shape),
                compact(&shape)
            )));
        }
        Ok(())
    }
}

fn unsupported(name: &str, dtype: DType) -> Error {
    Error::wrong_type(format!("ufunc '{name}' not supported for the input type {dtype}"))
}
