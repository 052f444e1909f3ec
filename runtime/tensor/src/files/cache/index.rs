//! `tensor-cache.json`, and what must hold of it before any data is read.

use crate::files::{bad_file, paths};
use meshell_api::{DType, Result, text};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_json::value::RawValue;
use std::collections::HashSet;
use std::path::Path;

/// The one format of data files: the parameters' bytes, with nothing around them.
pub(super) const RAW_SHARD: &str = "raw-shard";
pub(super) const RAW: &str = "raw";
/// Keeps 16 bits of each float32. On other dtypes it means the same as [`RAW`].
pub(super) const F32_TO_BF16: &str = "f32-to-bf16";

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(expecting = "an object with \"records\"")]
pub(super) struct Index {
    #[serde(default)]
    pub metadata: Option<Box<RawValue>>,
    pub records: Vec<DataFile>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "the record of a data file")]
pub(super) struct DataFile {
    pub data_path: String,
    pub format: String,
    pub nbytes: u64,
    pub records: Vec<Record>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub md5sum: Option<String>,
}

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase", expecting = "the record of a parameter")]
pub(super) struct Record {
    pub name: String,
    pub shape: Vec<usize>,
    pub dtype: String,
    pub format: String,
    pub nbytes: u64,
    pub byte_offset: u64,
}

impl Index {
    /// Reads and checks `json`, which is the text of the file at `path`.
    pub fn parse(path: &Path, json: &str) -> Result<Self> {
        let index: Self = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| bad_file(path, format!("is not a tensor cache's index: {error}")))?;
        index.check().map_err(|problem| bad_file(path, format!("is wrong: {problem}")))?;
        Ok(index)
    }

    /// The metadata is raw JSON, so in any other format an index travels as its text.
    pub fn to_text<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        serde_json::to_string(self).map_err(ser::Error::custom)?.serialize(to)
    }

    pub fn from_text<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        serde_json::from_str(&String::deserialize(from)?).map_err(de::Error::custom)
    }

    fn check(&self) -> Result<(), String> {
        let (mut names, mut files) = (HashSet::new(), HashSet::new());
        for file in &self.records {
            file.check()?;
            if !files.insert(&file.data_path) {
                return Err(format!("it lists the data file {:?} twice", file.data_path));
            }
            if let Some(twice) = file.records.iter().find(|record| !names.insert(&record.name)) {
                return Err(format!("it lists the parameter {:?} twice", twice.name));
            }
        }
        Ok(())
    }

    /// The same data files, with each narrowed float32 described as the bfloat16 that is stored;
    /// `None` if there is no such parameter.
    pub fn as_bfloat16(&self) -> Option<Self> {
        let (mut index, mut differs) = (self.clone(), false);
        for record in index.records.iter_mut().flat_map(|file| &mut file.records) {
            if record.is_narrowed() {
                (record.dtype, record.format) = (DType::BFloat16.to_string(), RAW.to_owned());
                differs = true;
            }
        }
        differs.then_some(index)
    }
}

impl DataFile {
    fn check(&self) -> Result<(), String> {
        let Self { data_path: path, format, nbytes, .. } = self;
        if !paths::stays_inside(Path::new(path)) {
            return Err(format!("the data file {path:?} is outside its folder"));
        }
        if format != RAW_SHARD {
            return Err(format!("{path:?} has the format {format:?}, not {RAW_SHARD:?}"));
        }
        for record in &self.records {
            let blame = |problem| format!("{:?} in {path} {problem}", record.name);
            record.check().map_err(blame)?;
            if record.byte_offset.checked_add(record.nbytes).is_none_or(|end| end > *nbytes) {
                return Err(blame(format!(
                    "has {} bytes from offset {}, but that file has only {nbytes}",
                    record.nbytes, record.byte_offset
                )));
            }
        }
        let mut stored: Vec<_> = self.records.iter().filter(|record| record.nbytes > 0).collect();
        stored.sort_by_key(|record| record.byte_offset);
        match stored.windows(2).find(|pair| pair[0].end() > pair[1].byte_offset) {
            Some([first, second]) => Err(format!(
                "{:?} in {path} starts at offset {}, inside {:?}, which runs from {} to {}",
                second.name,
                second.byte_offset,
                first.name,
                first.byte_offset,
                first.end()
            )),
            _ => Ok(()),
        }
    }
}

impl Record {
    pub fn end(&self) -> u64 {
        self.byte_offset + self.nbytes
    }

    pub fn is_narrowed(&self) -> bool {
        self.format == F32_TO_BF16 && self.dtype == "float32"
    }

    /// The dtype under its present name.
    pub fn dtype_name(&self) -> &str {
        match self.dtype.as_str() {
            "e4m3_float8" => "float8_e4m3fn",
            "e5m2_float8" => "float8_e5m2",
            name => name,
        }
    }

    fn check(&self) -> Result<(), String> {
        if ![RAW, F32_TO_BF16].contains(&self.format.as_str()) {
            return Err(format!(
                "has the format {:?}, not {RAW:?} or {F32_TO_BF16:?}",
                self.format
            ));
        }
        // A dtype that meshell lacks is listed, and refused when it is read.
        let Ok(dtype) = self.dtype_name().parse::<DType>() else { return Ok(()) };
        let (stored, how) =
            if self.is_narrowed() { (DType::BFloat16, " kept as bfloat16") } else { (dtype, "") };
        let needed = crate::byte_size(stored, &self.shape)
            .map_err(|error| format!("has an impossible shape: {error}"))?;
        if needed as u64 != self.nbytes {
            let shape = text::shape(&self.shape);
            return Err(format!(
                "has {} bytes, but {dtype} {shape}{how} needs {needed}",
                self.nbytes
            ));
        }
        Ok(())
    }
}
