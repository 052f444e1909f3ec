//! The part of CBOR that the encoding uses, as a tree.

use meshell_api::{Error, Result};
use minicbor::data::{Int, Type};
use minicbor::{Decoder, Encoder};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Room for the deepest expression inside a hundred loops. Within it, every walk can recurse.
pub const MAX_DEPTH: usize = 2 * crate::MAX_NESTING + 32;

pub enum Item<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    List(Vec<Item<'a>>),
    Map(BTreeMap<&'a str, Item<'a>>),
}

/// A form's name and its fields. Any after `;` are the items of an iterator.
macro_rules! form {
    ($name:expr $(, $field:expr)*) => {
        Item::List(vec![Item::from($name) $(, Item::from($field))*])
    };
    ($name:expr $(, $field:expr)*; $rest:expr) => {
        Item::List([Item::from($name) $(, Item::from($field))*].into_iter().chain($rest).collect())
    };
}
pub(super) use form;

macro_rules! conversions {
    ($($rust:ty => $variant:ident),*) => {$(
        impl<'a> From<$rust> for Item<'a> {
            fn from(value: $rust) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}
conversions!(
    bool => Bool, i64 => Int, i128 => Int, f64 => Float, &'a str => Text, String => Text,
    Vec<Item<'a>> => List
);

impl From<usize> for Item<'_> {
    fn from(value: usize) -> Self {
        Self::Int(value as i128)
    }
}

impl<T: Into<Self>> From<Option<T>> for Item<'_> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

fn malformed(error: impl std::fmt::Display) -> Error {
    Error::value(format!("the encoding is malformed: {error}"))
}

fn deeper(depth: usize) -> Result<usize> {
    match depth {
        MAX_DEPTH => Err(Error::value(format!("the module nests more than {MAX_DEPTH} deep"))),
        _ => Ok(depth + 1),
    }
}

impl<'a> Item<'a> {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let mut out = Encoder::new(Vec::new());
        self.write(&mut out, 0).map(|()| out.into_writer())
    }

    fn write(&self, out: &mut Encoder<Vec<u8>>, depth: usize) -> Result<()> {
        self.write_head(out)?;
        match self {
            Self::List(items) => {
                for item in items {
                    item.write(out, deeper(depth)?)?;
                }
            }
            Self::Map(entries) => {
                for (key, item) in entries {
                    Self::from(*key).write_head(out)?;
                    item.write(out, deeper(depth)?)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn write_head(&self, out: &mut Encoder<Vec<u8>>) -> Result<()> {
        let written = match self {
            Self::Null => out.null(),
            Self::Bool(value) => out.bool(*value),
            Self::Int(value) => out.int(Int::try_from(*value).map_err(malformed)?),
            Self::Float(value) => out.f64(*value),
            Self::Text(text) => out.str(text),
            Self::Bytes(bytes) => out.bytes(bytes),
            Self::List(items) => out.array(items.len() as u64),
            Self::Map(entries) => out.map(entries.len() as u64),
        };
        written.map(drop).map_err(malformed)
    }

    pub fn from_bytes(bytes: &'a [u8]) -> Result<Self> {
        let mut input = Decoder::new(bytes);
        let item = Self::read(&mut input, 0)?;
        match bytes.len() - input.position() {
            0 => Ok(item),
            left => Err(malformed(format!("{left} bytes follow its end"))),
        }
    }

    /// A stated length reserves nothing: a list grows only as its items are found.
    fn read(input: &mut Decoder<'a>, depth: usize) -> Result<Self> {
        let (mut item, length) = Self::read_head(input).map_err(malformed)?;
        for _ in 0..length.ok_or_else(|| malformed("a list has no length"))? {
            if let Self::Map(entries) = &mut item {
                let key = input.str().map_err(malformed)?;
                if entries.insert(key, Self::read(input, deeper(depth)?)?).is_some() {
                    return Err(malformed(format!("the key {key:?} comes twice")));
                }
            } else if let Self::List(items) = &mut item {
                items.push(Self::read(input, deeper(depth)?)?);
            }
        }
        Ok(item)
    }

    /// An item without what is inside it, and the number of those.
    fn read_head(input: &mut Decoder<'a>) -> Result<(Self, Option<u64>), minicbor::decode::Error> {
        let leaf = match input.datatype()? {
            Type::Array => return Ok((Self::List(vec![]), input.array()?)),
            Type::Map => return Ok((Self::Map(BTreeMap::new()), input.map()?)),
            Type::Null => input.null().map(|()| Self::Null)?,
            Type::Bool => Self::Bool(input.bool()?),
            Type::F64 => Self::Float(input.f64()?),
            Type::String => Self::Text(input.str()?.into()),
            Type::Bytes => Self::Bytes(input.bytes()?.into()),
            _ => Self::Int(input.int()?.into()),
        };
        Ok((leaf, Some(0)))
    }

    fn mismatch(&self, expected: &str) -> Error {
        let found = match self {
            Self::Null => "null",
            Self::Bool(_) => "a bool",
            Self::Int(_) => "an integer",
            Self::Float(_) => "a float",
            Self::Text(_) => "a text",
            Self::Bytes(_) => "bytes",
            Self::List(_) => "a list",
            Self::Map(_) => "a map",
        };
        Error::value(format!("{found} stands where {expected} belongs"))
    }

    /// The error for an item that is no form of `subject`.
    pub fn unknown(&self, subject: &str) -> Error {
        match self.form() {
            Ok((name, _)) => unknown(subject, name),
            Err(_) => self.mismatch(&format!("some {subject}")),
        }
    }

    pub fn form(&self) -> Result<(&str, &[Self])> {
        match self.list()? {
            [Self::Text(name), fields @ ..] => Ok((name, fields)),
            _ => Err(self.mismatch("a list that starts with a name")),
        }
    }

    /// A list of exactly `N` items.
    pub fn fields<const N: usize>(&self) -> Result<&[Self; N]> {
        self.list()?.try_into().map_err(|_| self.mismatch(&format!("one of {N} items")))
    }

    pub fn optional(&self) -> Option<&Self> {
        Some(self).filter(|item| !matches!(item, Self::Null))
    }

    pub fn list(&self) -> Result<&[Self]> {
        if let Self::List(items) = self { Ok(items) } else { Err(self.mismatch("a list")) }
    }

    pub fn map(&self) -> Result<&BTreeMap<&'a str, Self>> {
        if let Self::Map(entries) = self { Ok(entries) } else { Err(self.mismatch("a map")) }
    }

    pub fn text(&self) -> Result<&str> {
        if let Self::Text(text) = self { Ok(text) } else { Err(self.mismatch("a text")) }
    }

    pub fn bool(&self) -> Result<bool> {
        if let Self::Bool(value) = self { Ok(*value) } else { Err(self.mismatch("a bool")) }
    }

    pub fn int<T: TryFrom<i128>>(&self) -> Result<T> {
        let Self::Int(value) = *self else { return Err(self.mismatch("an integer")) };
        T::try_from(value).map_err(|_| Error::value(format!("{value} is out of range")))
    }
}

/// The error for a name that this release does not have.
pub fn unknown(subject: &str, name: &str) -> Error {
    let name = &name[..name.floor_char_boundary(80)];
    Error::value(format!("the {subject} {name:?} is unknown; a later meshell may have written it"))
}

/// `read` of each item. It is a plain loop, which keeps the frames of a deep recursion few.
pub fn each<'i, T>(
    items: &'i [Item<'i>],
    mut read: impl FnMut(&'i Item<'i>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut values = Vec::with_capacity(items.len());
    for item in items {
        values.push(read(item)?);
    }
    Ok(values)
}

/// The format's name for each value of a plain enum.
pub struct Names<T: 'static>(pub &'static [(T, &'static str)]);

impl<T: PartialEq + Clone> Names<T> {
    pub fn name(&self, value: &T) -> &'static str {
        self.0.iter().find(|(known, _)| known == value).expect("all are listed").1
    }

    pub fn value(&self, subject: &str, name: &str) -> Result<T> {
        let found = self.0.iter().find(|(_, known)| *known == name);
        found.map(|(value, _)| value.clone()).ok_or_else(|| unknown(subject, name))
    }
}
