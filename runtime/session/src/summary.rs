//! Looking never gathers: each worker describes its own value, and only that travels.

use crate::mailbox::garbled;
use crate::wire::{DeviceVariants, dtype_code};
use crate::worker::{Args, Local, Worker};
use meshell_api::{DRef, DType, Device, Error, Result, Value, text};
use meshell_tensor::{Scalar, Sketch, Tensor, scalar_str};
use serde::{Deserialize, Serialize};
use std::hash::{DefaultHasher, Hash, Hasher};

pub(crate) const FUNCTION: &str = "meshell.summary";
pub(crate) const SKETCH_FUNCTION: &str = "meshell.sketch";
/// The text of a value that is not a tensor is cut after this many bytes.
const LONGEST_TEXT: usize = 400;

/// What one worker holds. Two summaries are equal if the values are, wherever they lie.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Summary {
    /// A tensor.
    Tensor(TensorSummary),
    /// Anything else, `None` included.
    Other {
        /// Such as `int`, `None` or `tuple`.
        type_name: String,
        /// As Python would show it, on one line and perhaps cut short.
        text: String,
        /// Of the whole value.
        hash: u64,
    },
}

/// A tensor's type and statistics. `min`, `max` and `mean` are of the finite elements.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[allow(missing_docs)]
pub struct TensorSummary {
    #[serde(with = "DeviceVariants")]
    pub device: Device,
    #[serde(with = "dtype_code")]
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// Such as `[0. 1. ... 7.]`.
    pub preview: String,
    #[serde(with = "optional_scalar")]
    pub min: Option<Scalar>,
    #[serde(with = "optional_scalar")]
    pub max: Option<Scalar>,
    pub mean: Option<f64>,
    pub nans: u64,
    pub infinities: u64,
    /// Of the elements' bytes.
    pub hash: u128,
}

mod optional_scalar {
    use meshell_tensor::Scalar;
    use serde::{Deserialize, Deserializer, Serialize, Serializer};

    #[derive(Serialize, Deserialize)]
    #[serde(remote = "Scalar")]
    enum Variants {
        Bool(bool),
        Int(i128),
        Float(f64),
    }

    #[derive(Serialize, Deserialize)]
    struct Wrapped(#[serde(with = "Variants")] Scalar);

    pub fn serialize<S: Serializer>(
        value: &Option<Scalar>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        value.map(Wrapped).serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Scalar>, D::Error> {
        Ok(Option::<Wrapped>::deserialize(deserializer)?.map(|wrapped| wrapped.0))
    }
}

impl PartialEq for Summary {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tensor(a), Self::Tensor(b)) => {
                (a.dtype, &a.shape, a.hash) == (b.dtype, &b.shape, b.hash)
            }
            (Self::Other { hash: a, .. }, Self::Other { hash: b, .. }) => a == b,
            _ => false,
        }
    }
}

/// Waits, then returns each worker's summary of `remote`, or the error that it holds instead.
/// Previews take at most `preview_width` characters.
pub fn summarize(remote: &DRef, preview_width: usize) -> Result<Vec<Result<Summary>>> {
    let answers =
        remote.session().query_all(FUNCTION, &[remote.into(), Value::Int(preview_width as i64)])?;
    let decode = |answer: Result<Value>| match answer? {
        Value::Bytes(bytes) => postcard::from_bytes(&bytes).map_err(garbled),
        other => Err(Error::wrong_type(format!("expected a summary, found {}", other.type_name()))),
    };
    Ok(answers.into_iter().map(decode).collect())
}

pub(crate) fn on_worker(_: &Worker, args: Args) -> Result<Local> {
    let width = args.int(1, "the preview's width")? as usize;
    let summary = match args.get(0) {
        Local::Tensor(tensor) => Summary::Tensor(of_tensor(tensor, width)?),
        other => {
            let mut hasher = DefaultHasher::new();
            let mut text = text_of(other, width, &mut hasher)?;
            (other.type_name(), &text).hash(&mut hasher);
            if text.len() > LONGEST_TEXT {
                text.replace_range(text.floor_char_boundary(LONGEST_TEXT).., "...");
            }
            Summary::Other {
                type_name: other.type_name(),
                text: text.replace('\n', " "),
                hash: hasher.finish(),
            }
        }
    };
    postcard::to_stdvec(&summary).map(Local::Bytes).map_err(garbled)
}

fn of_tensor(tensor: &Tensor, width: usize) -> Result<TensorSummary> {
    let facts = tensor.summary()?;
    Ok(TensorSummary {
        device: tensor.device(),
        dtype: tensor.dtype(),
        shape: tensor.shape().to_vec(),
        preview: tensor.preview(width)?,
        min: facts.min,
        max: facts.max,
        mean: facts.mean,
        nans: facts.nans,
        infinities: facts.positive_infinities + facts.negative_infinities,
        hash: facts.hash,
    })
}

/// What the text leaves out goes into `unseen`.
fn text_of(value: &Local, width: usize, unseen: &mut DefaultHasher) -> Result<String> {
    Ok(match value {
        Local::None => "None".to_owned(),
        Local::Bool(value) => if *value { "True" } else { "False" }.to_owned(),
        Local::Int(value) => value.to_string(),
        Local::Float(value) => scalar_str(DType::Float64, Scalar::Float(*value)),
        Local::Str(text) => format!("'{}'", text.escape_debug().to_string().replace("\\\"", "\"")),
        Local::Bytes(bytes) => format!("b'{}'", bytes.escape_ascii()),
        Local::Shape(extents) => text::shape(extents),
        Local::DType(dtype) => dtype.to_string(),
        Local::Device(device) => device.to_string(),
        Local::Function(name) => name.clone(),
        Local::Tensor(tensor) => {
            tensor.summary()?.hash.hash(unseen);
            format!(
                "{} {} {}",
                tensor.dtype(),
                text::shape(tensor.shape()),
                tensor.preview(width / 2)?
            )
        }
        Local::Tuple(items) => text::shape(
            &items.iter().map(|item| text_of(item, width, unseen)).collect::<Result<Vec<_>>>()?,
        ),
        Local::Object(object) => {
            for part in object.pack().map(|parcel| parcel.parts).unwrap_or_default() {
                text_of(&part, width, unseen)?.hash(unseen);
            }
            object.describe()
        }
    })
}

/// Which workers are to sketch their tensors, and the bins that they share.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SketchRequest {
    /// The others do no work.
    pub workers: Vec<usize>,
    /// From the least finite element of any worker to the greatest.
    pub range: [f64; 2],
    /// How many bins divide the range.
    pub bins: u8,
}

/// Waits, then returns for each worker the sketch of `remote`, if it was asked and has a tensor.
pub fn sketch(remote: &DRef, request: &SketchRequest) -> Result<Vec<Option<Sketch>>> {
    let request = Value::Bytes(postcard::to_stdvec(request).map_err(garbled)?);
    let answers = remote.session().query_all(SKETCH_FUNCTION, &[remote.into(), request])?;
    let decode = |answer: Result<Value>| match answer {
        Ok(Value::Bytes(bytes)) => postcard::from_bytes(&bytes).map(Some).map_err(garbled),
        _ => Ok(None),
    };
    answers.into_iter().map(decode).collect()
}

pub(crate) fn sketch_on_worker(worker: &Worker, args: Args) -> Result<Local> {
    let (Local::Tensor(tensor), Local::Bytes(request)) = (args.get(0), args.get(1)) else {
        return Ok(Local::None);
    };
    let request: SketchRequest = postcard::from_bytes(request).map_err(garbled)?;
    if !request.workers.contains(&worker.rank()) {
        return Ok(Local::None);
    }
    let sketch = tensor.sketch(request.range, request.bins.into())?;
    postcard::to_stdvec(&sketch).map(Local::Bytes).map_err(garbled)
}
