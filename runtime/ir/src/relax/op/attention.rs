//! The type rule of `R.nn.attention`, whose tensors are (batch, sequence, head, feature).

use super::rules::{common_dtype, like_float, must_agree, tensor};
use super::{Argument, Call};
use crate::PrimExpr::Int;
use crate::{Shape, Type};
use meshell_api::Result;

pub(super) fn attention(call: &Call) -> Result<Type> {
    if [call.get("bias"), call.get("window_size")] != [&Argument::None; 2] {
        return Err(call.error("meshell does not support bias or window_size"));
    }
    if matches!(call.get("causal_mask"), Argument::Str(mask) if mask != "TopLeft" && mask != "BottomRight")
    {
        return Err(call.error("causal_mask is None, \"TopLeft\" or \"BottomRight\""));
    }
    like_float(call)?;
    let [query, key, value] = [call.tensor(0)?, call.tensor(1)?, call.tensor(2)?];
    let dtype = common_dtype(call, common_dtype(call, query.dtype, key.dtype)?, value.dtype)?;
    let shapes = [&query.shape, &key.shape, &value.shape];
    if shapes.iter().any(|shape| shape.ndim().is_some_and(|ndim| ndim != 4)) {
        return Err(call.error("each tensor needs four axes: batch, sequence, head and feature"));
    }
    let [Shape::Known(query), Shape::Known(key), Shape::Known(value)] = shapes else {
        return tensor(Shape::Rank(4), dtype);
    };
    must_agree(call, "the batch sizes", &query[0], &key[0])?;
    must_agree(call, "the feature counts", &query[3], &key[3])?;
    (0..3).try_for_each(|axis| must_agree(call, "the extents", &key[axis], &value[axis]))?;
    if let (Int(heads), Int(shared)) = (&query[2], &key[2])
        // An empty shard of the heads has none of either.
        && (*heads, *shared) != (0, 0)
        && (*heads == 0 || heads.checked_rem(*shared) != Some(0))
    {
        return Err(call.error(format!("{heads} heads cannot share {shared} keys evenly")));
    }
    tensor(Shape::Known([&query[..3], &value[3..]].concat()), dtype)
}
