//! What the prompt asks of its hidden worker. A GPU is given by its index, a dtype by its code.

use meshell_api::{Error, Result};
use meshell_tensor::{Scalar, Summary};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The global function that takes the blocks to free and a request, then a tensor to upload.
pub const SERVE: &str = "meshell.serve_prompt";

/// A tensor in one of the worker's blocks.
#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub block: u64,
    pub dtype: u8,
    /// In elements, as the strides are.
    pub offset: isize,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
}

#[derive(Serialize, Deserialize)]
pub enum Request {
    Nothing,
    CompiledCcl,
    HasNvshmem,
    NvshmemUid,
    Attribute { gpu: u32, name: String },
    Check { source: String, kernels: Vec<String> },
    Open { gpu: u32 },
    Allocate { gpu: u32, block: u64, bytes: usize, zeroed: bool },
    Upload { dst: Layout },
    Download { src: Layout },
    Transfer { gpu: u32, dst: Layout, src: Layout },
    Rearrange { gpu: u32, dst: Layout, src: Layout },
    Matmul { gpu: u32, out: Layout, a: Layout, b: Layout },
    Summary { tensor: Layout },
    Sketch { tensor: Layout, range: [f64; 2], bins: usize },
    Load { gpu: u32, source: String, names: Vec<String> },
    Launch { gpu: u32, kernel: u64, grid: ([u32; 3], [u32; 3], u32), parameters: Vec<Vec<u8>> },
    Wait { gpu: u32 },
}

impl Request {
    /// Whether the answer shows that the GPU has finished what was queued.
    pub fn waits(&self) -> bool {
        matches!(self, Self::Download { .. } | Self::Summary { .. } | Self::Wait { .. })
    }
}

/// The answer to [`Request::Open`].
#[derive(Default, Serialize, Deserialize)]
pub struct Opened {
    pub bus_id: String,
    /// The dtypes of the inputs and of the output that it multiplies.
    pub products: Vec<[u8; 2]>,
}

#[derive(Serialize, Deserialize)]
enum Number {
    Bool(bool),
    Int(i128),
    Float(f64),
}

/// The answer to [`Request::Summary`].
#[derive(Serialize, Deserialize)]
pub struct Statistics([Option<Number>; 2], Option<f64>, [u64; 3], u128);

impl From<Summary> for Statistics {
    fn from(summary: Summary) -> Self {
        let number = |scalar| match scalar {
            Scalar::Bool(flag) => Number::Bool(flag),
            Scalar::Int(int) => Number::Int(int),
            Scalar::Float(float) => Number::Float(float),
        };
        let counts = [summary.nans, summary.positive_infinities, summary.negative_infinities];
        Self([summary.min.map(number), summary.max.map(number)], summary.mean, counts, summary.hash)
    }
}

impl From<Statistics> for Summary {
    fn from(Statistics(ends, mean, counts, hash): Statistics) -> Self {
        let scalar = |number| match number {
            Number::Bool(flag) => Scalar::Bool(flag),
            Number::Int(int) => Scalar::Int(int),
            Number::Float(float) => Scalar::Float(float),
        };
        let [min, max] = ends.map(|end| end.map(scalar));
        let [nans, positive_infinities, negative_infinities] = counts;
        Self { min, max, mean, nans, positive_infinities, negative_infinities, hash }
    }
}

pub fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    postcard::to_stdvec(value).map_err(|error| Error::runtime(error.to_string()))
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    postcard::from_bytes(bytes).map_err(|error| Error::runtime(error.to_string()))
}
