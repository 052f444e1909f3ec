//! The kinds of call that propagation tells apart.

use super::Home;
use crate::relax::{Argument, Call};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    /// `R.dist.annotate_sharding`.
    Annotation(Home),
    /// An operator with a sharding rule.
    Operator,
    /// `R.call_tir`, whose rule is that of its function.
    Kernel,
    /// Adds rows to a KV cache, of which each worker keeps its own piece.
    CacheAppend,
    /// Reads a KV cache.
    CacheView,
    /// Any other packed call. Nothing is known of it, so it sees whole tensors.
    Packed,
    /// A call that takes its operands wherever they are.
    Unplaced,
}

impl Form {
    pub(super) fn of(call: &Call) -> Self {
        match (call.operator().name, call.get("func"), call.get("device_mesh")) {
            ("dist.annotate_sharding", _, Argument::Mesh(mesh))
                if let Argument::Placement(placement) = call.get("placement") =>
            {
                Self::Annotation(Home { mesh: mesh.clone(), placement: placement.clone() })
            }
            ("call_tir" | "dist.call_tir", ..) => Self::Kernel,
            (_, Argument::Str(name), _) => match cache_action(name) {
                Some("append") => Self::CacheAppend,
                Some("view") => Self::CacheView,
                _ => Self::Packed,
            },
            ("shape_of" | "hint_on_device", ..) => Self::Unplaced,
            (name, ..) if name.starts_with("ccl.") || name.starts_with("dist.") => Self::Unplaced,
            _ => Self::Operator,
        }
    }
}

fn cache_action(name: &str) -> Option<&str> {
    let name = name.strip_prefix("vm.builtin.")?;
    name.strip_prefix("distributed.").unwrap_or(name).strip_prefix("attention_kv_cache_")
}

/// The name of the packed function that does the same to each worker's piece of a cache.
pub(super) fn distributed_cache_function(name: &str) -> Option<String> {
    let action = cache_action(name).filter(|action| ["append", "view"].contains(action))?;
    Some(format!("vm.builtin.distributed.attention_kv_cache_{action}"))
}
