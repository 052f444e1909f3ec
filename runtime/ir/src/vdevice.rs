//! Virtual devices.

use serde_json::{Map, Value};
use std::sync::Arc;

/// A virtual device: an entry of a module's `"vdevice"` list.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct VDevice {
    /// The kind of target, such as `llvm`, and after a space any options as a JSON object.
    pub target: Arc<str>,
    /// Which device of that kind.
    pub id: i64,
    /// The memory scope, such as `global`.
    pub scope: Arc<str>,
}

/// Kinds of target, with DLPack's number for the device that each runs on.
const DEVICE_TYPES: [(&str, i64); 9] = [
    ("llvm", 1),
    ("c", 1),
    ("cuda", 2),
    ("nvptx", 2),
    ("opencl", 4),
    ("vulkan", 7),
    ("metal", 8),
    ("rocm", 10),
    ("webgpu", 15),
];

impl VDevice {
    /// A device of a target with options, such as its `arch`.
    pub fn new(kind: &str, mut options: Map<String, Value>, id: i64, scope: &str) -> Self {
        options.sort_keys();
        let target = match options.is_empty() {
            true => kind.into(),
            false => format!("{kind} {}", Value::Object(options)).into(),
        };
        Self { target, id, scope: scope.into() }
    }

    /// The kind of its target, such as `llvm`.
    pub fn kind(&self) -> &str {
        self.target.split_once(' ').map_or(&self.target, |(kind, _)| kind)
    }

    /// The rest of its target.
    pub fn options(&self) -> Map<String, Value> {
        let json = self.target.split_once(' ').map(|(_, json)| json);
        json.and_then(|json| serde_json::from_str(json).ok()).unwrap_or_default()
    }

    /// Its whole target, as a dict with a `"kind"`.
    pub(crate) fn target_dict(&self) -> Value {
        let mut entries = self.options();
        entries.insert("kind".to_owned(), self.kind().into());
        entries.sort_keys();
        entries.into()
    }

    /// DLPack's number for its kind of device, if the target is a known one.
    pub fn device_type(&self) -> Option<i64> {
        DEVICE_TYPES.iter().find(|(target, _)| *target == self.kind()).map(|(_, number)| *number)
    }

    /// The usual target for the kind of device that DLPack numbers `device_type`.
    pub fn target_of(device_type: i64) -> Option<&'static str> {
        DEVICE_TYPES.iter().find(|(_, number)| *number == device_type).map(|(target, _)| *target)
    }
}
