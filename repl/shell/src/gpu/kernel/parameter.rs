//! A kernel's parameter: what its C type means, and how an argument becomes its bytes.

use super::tokens::is_word;
use meshell_api::{DType, Device, Error, ErrorKind, Result};
use meshell_session::Local;
use meshell_tensor::{Scalar, Tensor};
use serde::{Deserialize, Serialize};

/// Words that leave a parameter's type as it is.
pub const HINTS: [&str; 3] = ["__restrict__", "__restrict", "__grid_constant__"];
const QUALIFIERS: [&str; 3] = ["const", "volatile", "struct"];
const INTEGER_WORDS: [&str; 6] = ["signed", "unsigned", "char", "short", "int", "long"];
/// CUDA aligns no vector type to more bytes than this.
const WIDEST_ALIGNMENT: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Parameter {
    /// As it is written, such as `const float* x`.
    pub written: String,
    pub kind: Kind,
}

/// A dtype is given by its code.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    Number(u8),
    /// A pointer to `void` or to a struct has no dtype, and takes a tensor of any.
    Pointer {
        dtype: Option<u8>,
        alignment: usize,
        writes: bool,
    },
}

/// Splits the tokens of a declaration from the name that it ends with, if it does.
pub fn without_name<'a>(tokens: &'a [&'a str]) -> &'a [&'a str] {
    let is_of_type = |word: &&str| is_word(word) && !QUALIFIERS.contains(word);
    match tokens {
        [before @ .., last]
            if is_of_type(last)
                && !INTEGER_WORDS.contains(last)
                && *last != "double"
                && before.iter().any(is_of_type)
                && before.last() != Some(&"::") =>
        {
            before
        }
        _ => tokens,
    }
}

/// The kind of the type that `tokens` spell, and its name if it is taken for a struct.
pub fn kind_of(tokens: &[&str]) -> Option<(Kind, Option<String>)> {
    let stars = tokens.iter().filter(|token| **token == "*").count();
    let base = tokens.split(|token| *token == "*").next()?;
    let words: Vec<&str> = base.iter().copied().filter(|word| !QUALIFIERS.contains(word)).collect();
    let pointer = |dtype: Option<DType>, lanes: usize| Kind::Pointer {
        dtype: dtype.map(DType::code),
        alignment: dtype.map_or(1, |dtype| (dtype.size() * lanes).min(WIDEST_ALIGNMENT)),
        writes: !base.contains(&"const"),
    };
    match (stars, number(&words), vector(&words)) {
        _ if tokens.iter().any(|token| matches!(*token, "&" | "(" | "[")) => None,
        (0, Some(dtype), _) => Some((Kind::Number(dtype.code()), None)),
        (1, Some(dtype), _) => Some((pointer(Some(dtype), 1), None)),
        (1, _, Some((dtype, lanes))) => Some((pointer(Some(dtype), lanes), None)),
        (1, ..) => Some((pointer(None, 1), (words != ["void"]).then(|| words.join(" ")))),
        _ => None,
    }
}

fn number(words: &[&str]) -> Option<DType> {
    if !words.is_empty() && words.iter().all(|word| INTEGER_WORDS.contains(word)) {
        let widths = [("char", 8), ("short", 16), ("long", 64)];
        let bits = widths.iter().find(|(word, _)| words.contains(word)).map_or(32, |it| it.1);
        let sign = if words.contains(&"unsigned") { "u" } else { "" };
        return format!("{sign}int{bits}").parse().ok();
    }
    let ([name] | ["std", "::", name] | ["cuda", "::", "std", "::", name]) = words else {
        return None;
    };
    Some(match *name {
        "bool" => DType::Bool,
        "float" => DType::Float32,
        "double" => DType::Float64,
        "half" | "__half" => DType::Float16,
        "nv_bfloat16" | "__nv_bfloat16" => DType::BFloat16,
        "__nv_fp8_e4m3" => DType::Float8E4M3Fn,
        "__nv_fp8_e5m2" => DType::Float8E5M2,
        "size_t" | "uintptr_t" => DType::UInt64,
        "ptrdiff_t" | "intptr_t" => DType::Int64,
        name => name.strip_suffix("_t").filter(|name| name.contains("int"))?.parse().ok()?,
    })
}

/// The dtype of a type such as `float4`, and how many elements it is aligned to.
fn vector(words: &[&str]) -> Option<(DType, usize)> {
    let [name] = words else { return None };
    let (element, lanes) = name.split_at_checked(name.len() - 1)?;
    let lanes = match lanes {
        "1" | "3" => 1,
        "2" => 2,
        "4" => 4,
        _ => return None,
    };
    let element = element.replace("longlong", "long");
    let unsigned = element.strip_prefix('u').and_then(|signed| number(&["unsigned", signed]));
    Some((unsigned.or_else(|| number(&[&element]))?, lanes))
}

fn dtype_of(code: u8) -> DType {
    DType::from_code(code).expect("the code came from a dtype")
}

impl Parameter {
    pub fn writes(&self) -> bool {
        matches!(self.kind, Kind::Pointer { writes: true, .. })
    }

    /// The bytes that a kernel on `device` gets for `argument`. A number may be those already.
    pub fn encode(&self, argument: &Local, device: Device) -> Result<Vec<u8>> {
        match (self.kind, argument) {
            (_, Local::Bool(flag)) => self.encode_number((*flag).into()),
            (_, Local::Int(int)) => self.encode_number((*int).into()),
            (_, Local::Float(float)) => self.encode_number((*float).into()),
            (Kind::Number(code), Local::Bytes(bytes)) if bytes.len() == dtype_of(code).size() => {
                Ok(bytes.clone())
            }
            (Kind::Pointer { dtype, alignment, writes }, Local::Tensor(tensor)) => {
                check_tensor(tensor, dtype.map(dtype_of), device)?;
                if writes && !tensor.is_writable() {
                    return Err(Error::value("is read-only; declare it const"));
                }
                let address = tensor.device_address()?;
                if !address.is_multiple_of(alignment as u64) {
                    return Err(Error::value(format!(
                        "must start at a multiple of {alignment} bytes, and this view does not"
                    )));
                }
                Ok(address.to_ne_bytes().to_vec())
            }
            (_, other) => Err(self.refuse(&other.type_name())),
        }
    }

    pub fn encode_number(&self, value: Scalar) -> Result<Vec<u8>> {
        let dtype = if let Kind::Number(code) = self.kind { Some(dtype_of(code)) } else { None };
        match (dtype, value) {
            (Some(DType::Bool), Scalar::Int(2.. | ..0)) | (None, Scalar::Int(_)) => {
                Err(self.refuse("int"))
            }
            (None, Scalar::Bool(_)) => Err(self.refuse("bool")),
            (Some(dtype), _) if dtype.is_float() || value.to_int().is_some() => store(dtype, value),
            _ => Err(self.refuse("float")),
        }
    }

    /// The error for an argument of the type `found`.
    pub fn refuse(&self, found: &str) -> Error {
        let wanted = match self.kind {
            Kind::Pointer { .. } => "a tensor",
            Kind::Number(code) if dtype_of(code) == DType::Bool => "a bool",
            Kind::Number(code) if dtype_of(code).is_float() => "a number",
            Kind::Number(_) => "an int",
        };
        Error::wrong_type(format!("must be {wanted}, not {found}"))
    }
}

fn check_tensor(tensor: &Tensor, dtype: Option<DType>, device: Device) -> Result<()> {
    if tensor.device() != device {
        return Err(Error::value(format!(
            "is on {}, but the kernel runs on {device}",
            tensor.device()
        )));
    }
    if let Some(dtype) = dtype.filter(|dtype| *dtype != tensor.dtype()) {
        return Err(Error::wrong_type(format!("must be {dtype}, not {}", tensor.dtype())));
    }
    if !tensor.is_contiguous() {
        return Err(Error::value("must be contiguous, and this view has gaps or another order"));
    }
    Ok(())
}

fn store(dtype: DType, value: Scalar) -> Result<Vec<u8>> {
    let too_large = || {
        let shown = value.to_int().map_or(format!("{:?}", value.to_f64()), |int| int.to_string());
        Error::new(ErrorKind::Overflow, format!("is {shown}, which does not fit {dtype}"))
    };
    value.check_fits(dtype).map_err(|_| too_large())?;
    let stored = Tensor::scalar(dtype, value)?;
    meshell_tensor::take_warnings();
    if value.to_f64().is_finite() && !stored.item()?.to_f64().is_finite() {
        return Err(too_large());
    }
    stored.with_bytes(<[u8]>::to_vec)
}
