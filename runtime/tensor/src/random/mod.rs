//! Random numbers that are NumPy's for the same seed, from `RandomState` and from `default_rng`.

mod bits;
mod choice;
mod normal;
mod parts;
mod widths;

use crate::{
    BinaryOp, Operand, Tensor, UnaryOp, binary, binary_into, broadcast_shapes, int_range, unary,
};
use bits::Bits;
use meshell_api::{DType, Error, Result};
use std::hash::{BuildHasher, RandomState};

pub use parts::{Distribution, RandomTensor};

/// Where a generator starts.
#[derive(Clone, Debug)]
pub enum Seed {
    /// Somewhere new each time.
    Fresh,
    /// A Python integer.
    Int(i128),
    /// A sequence of them.
    Ints(Vec<i128>),
}

impl Seed {
    fn numbers(self) -> Vec<i128> {
        match self {
            // The standard library keys its hashers from the operating system's entropy.
            Self::Fresh => (0..4).map(|_| (RandomState::new().hash_one(0) as u32).into()).collect(),
            Self::Int(number) => vec![number],
            Self::Ints(numbers) => numbers,
        }
    }
}

/// A stream of random numbers.
#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub struct Rng {
    bits: Bits,
    /// The second of the polar method's pair.
    spare_normal: Option<f64>,
}

impl Rng {
    /// `np.random.RandomState(seed)`, which is also what `np.random.seed` makes.
    pub fn legacy(seed: Seed) -> Result<Self> {
        let is_one_number = matches!(seed, Seed::Int(_));
        let key: Result<Vec<u32>, _> = seed.numbers().into_iter().map(u32::try_from).collect();
        let bits = match key.map_err(|_| Error::value("Seed must be between 0 and 2**32 - 1"))?[..]
        {
            [] => return Err(Error::value("Seed must be non-empty")),
            [seed] if is_one_number => Bits::twister(seed),
            ref key => Bits::twister_from_key(key),
        };
        Ok(Self { bits, spare_normal: None })
    }

    /// `np.random.default_rng(seed)`.
    pub fn new(seed: Seed) -> Result<Self> {
        let mut entropy = Vec::new();
        for number in seed.numbers() {
            let number = u128::try_from(number)
                .map_err(|_| Error::value("expected non-negative integer"))?;
            entropy.extend(
                (0..=number.max(1).ilog2() / 32).map(|word| (number >> (32 * word)) as u32),
            );
        }
        Ok(Self { bits: Bits::pcg(&entropy), spare_normal: None })
    }

    /// Whether this is a `RandomState`.
    pub fn is_legacy(&self) -> bool {
        matches!(self.bits, Bits::Twister(..))
    }

    /// `random` and `rand`: uniform in `[0, 1)`, as float32 or float64.
    pub fn random(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        match dtype {
            DType::Float32 => Tensor::generate(dtype, shape, || self.bits.f32()),
            DType::Float64 => Tensor::generate(dtype, shape, || self.bits.f64()),
            _ => Err(unsupported(dtype, "random", "float32 or float64")),
        }
    }

    /// `standard_normal` and `randn`, as float32 or float64.
    pub fn standard_normal(&mut self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        match dtype {
            DType::Float64 if self.is_legacy() => Tensor::generate(dtype, shape, || {
                self.spare_normal.take().unwrap_or_else(|| {
                    let (first, second) = normal::polar_pair(&mut self.bits);
                    self.spare_normal = Some(second);
                    first
                })
            }),
            DType::Float32 => {
                Tensor::generate(dtype, shape, || normal::ziggurat_f32(&mut self.bits))
            }
            DType::Float64 => {
                Tensor::generate(dtype, shape, || normal::ziggurat_f64(&mut self.bits))
            }
            _ => Err(unsupported(dtype, "standard_normal", "float32 or float64")),
        }
    }

    /// `uniform`. Without a shape, the result has that of the bounds.
    pub fn uniform(
        &mut self,
        low: &Operand,
        high: &Operand,
        shape: Option<&[usize]>,
    ) -> Result<Tensor> {
        let low = doubles(low)?;
        let span = binary(BinaryOp::Subtract, doubles(high)?, &low)?;
        if !unary(UnaryOp::IsFinite, &span)?.all(None, false)?.item()?.is_true() {
            return Err(Error::new(meshell_api::ErrorKind::Overflow, "Range exceeds valid bounds"));
        }
        if !self.is_legacy() {
            check_not_negative("high - low", &span)?;
        }
        self.rescaled(Self::random, low, span, shape)
    }

    /// `normal`. Without a shape, the result has that of the parameters.
    pub fn normal(
        &mut self,
        mean: &Operand,
        scale: &Operand,
        shape: Option<&[usize]>,
    ) -> Result<Tensor> {
        let scale = doubles(scale)?;
        check_not_negative("scale", &scale)?;
        self.rescaled(Self::standard_normal, doubles(mean)?, scale, shape)
    }

    fn rescaled(
        &mut self,
        standard: fn(&mut Self, DType, &[usize]) -> Result<Tensor>,
        shift: Tensor,
        scale: Tensor,
        shape: Option<&[usize]>,
    ) -> Result<Tensor> {
        let natural = broadcast_shapes(&[shift.shape(), scale.shape()])?;
        let shape = shape.unwrap_or(&natural);
        let (shift, scale) = (shift.broadcast_to(shape)?, scale.broadcast_to(shape)?);
        let values = standard(self, DType::Float64, shape)?;
        binary_into(BinaryOp::Multiply, &values, scale, &values)?;
        binary_into(BinaryOp::Add, &values, shift, &values).map(|()| values)
    }

    /// `integers` and `randint`: uniform in `[low, high)`.
    pub fn integers(
        &mut self,
        low: i128,
        high: i128,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Tensor> {
        let (range, width) = match int_range(dtype) {
            Some(range) => (range, 8 * dtype.size() as u32),
            None if dtype == DType::Bool => (0..=1, 1),
            None => return Err(unsupported(dtype, "integers", "an integer type or bool")),
        };
        if shape.contains(&0) {
            return Tensor::empty(dtype, shape);
        } else if low < *range.start() {
            return Err(Error::value(format!("low is out of bounds for {dtype}")));
        } else if high > range.end() + 1 {
            return Err(Error::value(format!("high is out of bounds for {dtype}")));
        } else if low >= high {
            return Err(Error::value(if low == 0 { "high <= 0" } else { "low >= high" }));
        }
        let masked = self.is_legacy();
        let (mut draw, most) = (Draw::new(&mut self.bits, width, masked), (high - 1 - low) as u64);
        Tensor::generate(dtype, shape, || draw.up_to(most).wrapping_add(low as u64))
    }
}

fn unsupported(dtype: DType, function: &str, wanted: &str) -> Error {
    Error::wrong_type(format!("Unsupported dtype {dtype} for {function}; use {wanted}"))
}

fn doubles(operand: &Operand) -> Result<Tensor> {
    operand.to_tensor(DType::Float64)?.to_dtype(DType::Float64)
}

fn check_not_negative(name: &str, values: &Tensor) -> Result<()> {
    let negative = binary(BinaryOp::Less, values, 0)?.any(None, false)?.item()?.is_true();
    if negative { Err(Error::value(format!("{name} < 0"))) } else { Ok(()) }
}

/// Draws bounded integers of one width. Narrow ones share a 32-bit word.
struct Draw<'a> {
    bits: &'a mut Bits,
    width: u32,
    /// Whether to mask and reject, which is the older way, or to use Lemire's multiplication.
    masked: bool,
    word: u64,
    bits_left: u32,
}

impl<'a> Draw<'a> {
    fn new(bits: &'a mut Bits, width: u32, masked: bool) -> Self {
        Self { bits, width, masked, word: 0, bits_left: 0 }
    }

    fn raw(&mut self, width: u32) -> u64 {
        if width == 64 {
            return self.bits.u64();
        }
        if self.bits_left == 0 {
            (self.word, self.bits_left) = (self.bits.u32().into(), 32);
        }
        let value = self.word & ((1 << width) - 1);
        (self.word, self.bits_left) = (self.word >> width, self.bits_left - width);
        value
    }

    /// Uniform in `[0, most]`.
    fn up_to(&mut self, most: u64) -> u64 {
        let width = if most <= u32::MAX.into() { self.width.min(32) } else { 64 };
        let full = u64::MAX >> (64 - width);
        if most == 0 {
            return 0;
        }
        loop {
            let raw = self.raw(width);
            if self.masked || most == full {
                let value = raw & (u64::MAX >> most.leading_zeros());
                if value <= most {
                    return value;
                }
            } else {
                let product = u128::from(raw) * u128::from(most + 1);
                let fraction = product as u64 & full;
                if fraction > most || fraction >= (full - most) % (most + 1) {
                    return (product >> width) as u64;
                }
            }
        }
    }
}
