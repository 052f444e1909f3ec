//! How far two honest computations of one tensor may lie apart.
//!
//! An element may be off by a fraction of its own size plus the tensor's typical size. The second
//! term is for elements that are small only because a sum cancelled. A row that is small throughout,
//! as one token's may be beside another's, has a typical size of its own.

use meshell_api::DType;
use meshell_lang::prelude::*;

/// Values from this size up, far above all the rest, are masks or outliers.
const HUGE: f64 = 8192.0;
/// "Far above" is this many powers of two.
const GAP: usize = 7;

/// A row is held to this many times its own typical size, where that is less than the tensor's.
const ROW_MARGIN: f64 = 4.0;
/// A row with fewer elements that are not zero may be small by chance.
const SHORTEST_ROW: usize = 8;

/// What is known of the error to expect, besides the two tensors.
#[derive(Clone, Copy, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
    /// The least precise dtype that went into them.
    pub coarsest: Option<DType>,
    /// How much earlier steps can have magnified rounding. Up to 1, they have not.
    pub growth: f64,
    /// The size of the terms that the last step added up.
    pub magnitude: f64,
}

impl Tolerance {
    pub fn given(rtol: Arg, atol: Arg) -> Result<Self> {
        let read = |arg: Arg| match arg.opt::<f64>()? {
            Some(bound) if !(bound >= 0.0 && bound.is_finite()) => Err(value_error(format!(
                "{} must be finite and at least 0, not {bound}",
                arg.name()
            ))),
            bound => Ok(bound),
        };
        Ok(Self { rtol: read(rtol)?, atol: read(atol)?, ..Self::default() })
    }
}

/// The distance from 1 to the next number, and the least positive number.
fn steps(dtype: DType) -> (f64, f64) {
    let (epsilon, least) = match dtype {
        DType::Float64 => return (f64::EPSILON, f64::MIN_POSITIVE),
        DType::Float32 => (-23, -149),
        DType::Float16 => (-10, -24),
        DType::BFloat16 => (-7, -133),
        DType::Float8E4M3Fn => (-3, -9),
        DType::Float8E5M2 => (-2, -16),
        _ => return (0.0, 0.0),
    };
    (2f64.powi(epsilon), 2f64.powi(least))
}

/// The least precise of the floats among `dtypes`.
pub fn coarsest(dtypes: impl IntoIterator<Item = DType>) -> Option<DType> {
    let floats = dtypes.into_iter().filter(|dtype| dtype.is_float());
    floats.max_by(|a, b| steps(*a).0.total_cmp(&steps(*b).0))
}

/// The error that one comparison allows.
#[derive(Clone, Copy)]
pub struct Rounding {
    /// None for integers.
    dtype: Option<DType>,
    is_given: bool,
    relative: f64,
    /// The tensor's typical size. It is 0 if `atol` takes its place.
    typical: f64,
    absolute: f64,
    /// What the size of the last step's terms allows.
    of_last_step: f64,
    per_term: f64,
    /// The most for the root mean square of each error over what it is allowed.
    pub overall: f64,
}

impl Rounding {
    /// For tensors of `dtypes` whose reference has the elements `expected`.
    pub fn new(dtypes: Vec<DType>, expected: &[f64], tolerance: Tolerance) -> Self {
        let dtype =
            coarsest(dtypes).and_then(|own| coarsest([own].into_iter().chain(tolerance.coarsest)));
        let (epsilon, least) = dtype.map_or((0.0, 0.0), steps);
        // Wide floats are summed in their own precision, so a long sum gathers many roundings.
        // Narrow ones are summed in float32, and get only one from each step.
        let (roundings, most_growth) = match dtype.map(DType::size) {
            Some(8) => (4096.0, 1024.0),
            Some(4) => (256.0, 16.0),
            Some(2) => (4.0, 3.0),
            _ => (0.5, 1.0),
        };
        let unit = roundings * epsilon;
        let relative = tolerance.rtol.unwrap_or(unit * tolerance.growth.clamp(1.0, most_growth));
        let of_terms = tolerance.rtol.unwrap_or(unit) / 4.0;
        let unless_atol = |size: f64| if tolerance.atol.is_some() { 0.0 } else { size };
        let is_given = tolerance.rtol.is_some() || tolerance.atol.is_some();
        Self {
            dtype,
            is_given,
            relative,
            typical: unless_atol(typical_size(expected, dtype)),
            absolute: tolerance.atol.unwrap_or(if is_given { 0.0 } else { 2.0 * least }),
            of_last_step: unless_atol(of_terms * tolerance.magnitude),
            per_term: unless_atol(of_terms),
            // Rounding seldom nears its bound, so a small error in every element is no rounding.
            overall: if is_given || dtype.is_none_or(|it| it.size() != 2) { 1.0 } else { 0.35 },
        }
    }

    /// The size that stands for the elements of `row`, so that large rows hide no error in it.
    pub fn size_of_row(&self, row: &[f64]) -> f64 {
        let ratios = row.iter().filter(|it| it.is_normal()).map(|it| it / self.typical);
        let (count, squares) = ratios.fold((0, 0.0), |(count, sum), it| (count + 1, sum + it * it));
        match count < SHORTEST_ROW {
            true => self.typical,
            false => self.typical * (ROW_MARGIN * (squares / count as f64).sqrt()).min(1.0),
        }
    }

    /// For an element that should be `expected`, in a row of the size `row`, and is a sum of terms
    /// whose sizes add up to `terms`.
    pub fn allowed(&self, expected: f64, row: Option<f64>, terms: f64) -> f64 {
        let finite = |size: f64| if size.is_finite() { size } else { 0.0 };
        let common = (self.relative * row.unwrap_or(self.typical)).max(self.of_last_step);
        self.absolute
            + common
            + self.relative * finite(expected.abs())
            + self.per_term * finite(terms)
    }

    /// Such as `float32 rounding`, unless values must be equal.
    pub fn name(&self) -> Option<String> {
        match self.is_given {
            true => Some("the given tolerance".to_owned()),
            false => self.dtype.map(|dtype| format!("{dtype} rounding")),
        }
    }
}

/// The root mean square of the finite elements that are not zero. It leaves out masks such as
/// -1e9 and lone outliers, which would hide any error in the rest.
pub fn typical_size(values: &[f64], dtype: Option<DType>) -> f64 {
    const MANTISSA: u64 = (1 << 52) - 1;
    // For each binary exponent, a count and the sum of the squared mantissas.
    let mut bins = vec![(0usize, 0.0); 2048];
    for bits in values.iter().filter(|value| value.is_normal()).map(|it| it.abs().to_bits()) {
        let (bin, mantissa) =
            (&mut bins[(bits >> 52) as usize], f64::from_bits((bits & MANTISSA) | (1023 << 52)));
        *bin = (bin.0 + 1, bin.1 + mantissa * mantissa);
    }
    let size = |exponent: usize| f64::from_bits((exponent as u64) << 52);
    let count = |exponents: &[usize]| exponents.iter().map(|&at| bins[at].0).sum::<usize>();
    let mut used: Vec<usize> = (0..bins.len()).filter(|&at| bins[at].0 > 0).collect();
    let enough = (count(&used) / 8).max(3);
    while let Some(gap) = used.windows(2).rposition(|two| two[1] - two[0] > GAP) {
        let (below, above) = (size(used[gap]), size(used[gap + 1]));
        // What lies below may be the rounding of true zeros, as in a product that gives an identity.
        let is_noise = above < HUGE && below < 64.0 * dtype.map_or(0.0, |it| steps(it).0) * above;
        if is_noise || count(&used[..=gap]) < enough {
            break;
        }
        used.truncate(gap + 1);
    }
    let Some(top) = used.last().map(|&at| size(at)) else { return 0.0 };
    let squares: f64 = used.iter().map(|&at| bins[at].1 * (size(at) / top).powi(2)).sum();
    (squares / count(&used) as f64).sqrt() * top
}
