//! What a plan is made from, and the bytes under which it is kept.

use super::recipe::Attribute;
use crate::compute::Operation;
use meshell_api::{DTensorType, DType};
use meshell_tensor::Scalar;
use std::hash::{Hash, Hasher};

/// What planning needs to know of an operand.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Input<'a> {
    /// Left out.
    None,
    /// In the place of a tensor, it takes the dtype of the tensor that it is combined with.
    Number(Scalar),
    /// A DTensor.
    Distributed(&'a DTensorType),
    /// A host array of this dtype and shape, which counts as replicated.
    Host(DType, &'a [usize]),
    /// A shape in which 0 means 0. In a list, -1 and 0 mean what they do in a script.
    Shape(&'a [i64]),
    /// Tensors or numbers.
    List(Vec<Input<'a>>),
}

/// Whether terms that are scaled by `number` still add up: not so for infinity, or over zero.
pub(super) fn is_tame(number: Scalar) -> bool {
    (number.to_f64() as f32).is_normal()
}

/// All that was hashed into it, so that equal keys mean equal values.
#[derive(Default)]
pub(super) struct Key(pub Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn write_usize(&mut self, number: usize) {
        match u8::try_from(number) {
            Ok(small) if small < u8::MAX => self.0.push(small),
            _ => {
                self.0.push(u8::MAX);
                self.write(&number.to_ne_bytes());
            }
        }
    }

    fn finish(&self) -> u64 {
        unreachable!("the bytes themselves are the key")
    }
}

impl Input<'_> {
    /// The value of a number that stands for a tensor is sent with each call, and is left out.
    pub(super) fn write_key(&self, as_tensor: bool, key: &mut Key) {
        match self {
            Self::None => 0u8.hash(key),
            Self::Number(number) if as_tensor => {
                (1u8, number.default_dtype(), is_tame(*number)).hash(key);
            }
            Self::Number(number) => {
                (2u8, number.default_dtype(), number.to_int(), number.to_f64().to_bits()).hash(key);
            }
            Self::Distributed(ty) => (3u8, ty).hash(key),
            Self::Host(dtype, shape) => (4u8, dtype, shape).hash(key),
            Self::Shape(extents) => (5u8, extents).hash(key),
            Self::List(items) => {
                (6u8, items.len()).hash(key);
                items.iter().for_each(|item| item.write_key(false, key));
            }
        }
    }
}

pub(super) fn write_key(operation: &Operation, inputs: &[Input], key: &mut Key) {
    (operation.operator().name, inputs.len()).hash(key);
    operation.attributes().iter().for_each(|attribute| Attribute::of(attribute).hash(key));
    for (param, input) in operation.operand_params().zip(inputs) {
        input.write_key(Operation::takes_tensor(param), key);
    }
}
