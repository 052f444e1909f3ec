//! The attributes of modules, functions and targets.

use meshell_api::{Error, Result};
use serde_json::Value;

/// The value of an attribute. Floats, lists and dicts go through [`Attr::from_json`] and
/// [`Attr::to_json`], and are kept as a `Str` of their JSON after a NUL.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Attr {
    Bool(bool),
    Int(i64),
    Str(String),
}

const JSON_MARK: char = '\0';
const MAX_DEPTH: usize = 64;

impl Attr {
    /// The attribute with this value. Fails if it nests too deeply to be read back.
    pub fn from_json(mut value: Value) -> Result<Self> {
        Ok(match value {
            Value::Bool(value) => Self::Bool(value),
            _ if let Some(number) = value.as_i64() => Self::Int(number),
            Value::String(text) if !text.starts_with(JSON_MARK) => Self::Str(text),
            _ if !nests_within(&value, MAX_DEPTH) => {
                return Err(Error::value(format!("an attribute can nest {MAX_DEPTH} deep")));
            }
            _ => {
                value.sort_all_objects();
                Self::Str(format!("{JSON_MARK}{value}"))
            }
        })
    }

    /// Its value.
    pub fn to_json(&self) -> Value {
        match self {
            Self::Bool(value) => (*value).into(),
            Self::Int(value) => (*value).into(),
            Self::Str(text) => (text.strip_prefix(JSON_MARK))
                .and_then(|json| serde_json::from_str(json).ok())
                .unwrap_or_else(|| text.as_str().into()),
        }
    }
}

fn nests_within(value: &Value, depth: usize) -> bool {
    let fits = |item| depth > 0 && nests_within(item, depth - 1);
    match value {
        Value::Array(items) => items.iter().all(fits),
        Value::Object(entries) => entries.values().all(fits),
        _ => true,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn every_value_comes_back() {
        for value in [json!(2.0), json!(0.1 + 0.2), json!("\0[1]"), json!({"n": [1, "a", true]})] {
            assert_eq!(Attr::from_json(value.clone()).unwrap().to_json(), value);
        }
    }
}
