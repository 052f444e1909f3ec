//! Writes into a DTensor, whose layout stays as it is.

use super::input::Key;
use super::recipe::{Form, Reading, Recipe, Work};
use super::{Input, Motion, Plan, Source};
use meshell_api::AxisPlacement::{Partial, Replicate, Shard};
use meshell_api::{DTensorType, Error, Placement, Region, Result, TensorAxis, text};
use meshell_tensor::{Index, Slice, Tensor};
use serde::{Deserialize, Serialize};
use std::hash::Hash;
use std::ops::Range;

/// Evenly spaced positions along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pick {
    start: usize,
    step: isize,
    count: usize,
}

impl Pick {
    /// What `slice` selects of an axis of `extent`.
    pub fn new(slice: Slice, extent: usize) -> Result<Self> {
        slice.resolve(extent).map(|(start, step, count)| Self { start, step, count })
    }

    /// How many positions there are.
    pub fn count(self) -> usize {
        self.count
    }

    /// The position with the number `index`.
    pub fn position(self, index: usize) -> isize {
        self.start as isize + index as isize * self.step
    }

    /// Whether it leaves an axis of `extent` as it is.
    pub fn is_all(self, extent: usize) -> bool {
        self == Self { start: 0, step: 1, count: extent }
    }

    /// The numbers of the positions that are in `held`.
    fn within(self, held: &Range<usize>) -> Range<usize> {
        let ahead = |edge: usize| match self.step > 0 {
            true => edge.saturating_sub(self.start),
            false => (self.start + 1).saturating_sub(edge),
        };
        let [a, b] = [held.start, held.end]
            .map(|edge| ahead(edge).div_ceil(self.step.unsigned_abs()).min(self.count));
        a.min(b)..a.max(b)
    }
}

pub(super) fn write_key(target: &DTensorType, picks: &[Pick], value: &Input, key: &mut Key) {
    ("=", target, picks).hash(key);
    value.write_key(true, key);
}

pub(super) fn plan(target: &DTensorType, picks: &[Pick], value: &Input) -> Result<Plan> {
    let mesh = target.mesh();
    let given = super::operator::tensor_type(value, mesh)?;
    let counts: Vec<usize> = picks.iter().map(|pick| pick.count).collect();
    let fits = |given: &DTensorType| {
        let mut extents = given.shape().iter().zip(&counts);
        (given.dtype(), given.shape().len()) == (target.dtype(), counts.len())
            && counts.len() == target.shape().len()
            && extents.all(|(extent, count)| extent == count || *extent == 1)
    };
    let Some(given) = given.filter(fits) else {
        let (dtype, shape) = (target.dtype(), text::shape(&counts));
        return Err(Error::value(format!("the value must be {dtype}, and broadcast to {shape}")));
    };
    let entries = target.placement().axes().iter().zip(given.placement().axes());
    let entries = entries.map(|(&entry, &own)| match entry {
        Shard(TensorAxis(axis))
            if picks[axis].is_all(target.shape()[axis]) && given.shape()[axis] == counts[axis] =>
        {
            entry
        }
        Partial if own == Partial => Partial,
        _ => Replicate,
    });
    let motion = Motion::new(&given, mesh, &Placement::new(entries.collect()))?;
    let reason = format!("the tensor that is written keeps its placement, {}", target.placement());
    let (reading, motion) = motion.because(reason).settled(&given);
    let source = |input, motion| Source { input, item: None, motion, dtype: target.dtype() };
    let readings = vec![Reading::Whole(Form::of(target)), reading];
    Ok(Plan {
        mesh: mesh.clone(),
        sources: vec![source(0, None), source(1, motion)],
        combination: None,
        results: Vec::new(),
        gives_tuple: false,
        is_view: false,
        recipe: Recipe::encode(mesh, readings, Work::Assign(picks.to_vec())),
        replicas: Vec::new(),
    })
}

/// One worker's part of an assignment.
pub(super) struct Writing {
    /// The elements of its shard, and those of its part of the value. `None` if it has none.
    places: Option<(Vec<Index>, Region)>,
    /// Of a pending sum, only the first term gets a value that is not in terms itself.
    writes_zeros: bool,
}

impl Writing {
    pub fn new(
        position: &[usize],
        target: &DTensorType,
        picks: &[Pick],
        value: &DTensorType,
    ) -> Self {
        let (held, given) = (target.region_at(position), value.region_at(position));
        let along = |(axis, pick): (usize, &Pick)| {
            let (held, numbers) = (&held.0[axis], pick.within(&held.0[axis]));
            let last = numbers.clone().next_back()?;
            let local = |number| pick.position(number) - held.start as isize;
            let stop = Some(local(last) + pick.step.signum()).filter(|stop| *stop >= 0);
            let slice = Slice { start: Some(local(numbers.start)), stop, step: Some(pick.step) };
            let first = given.0[axis].start;
            let read = match value.shape()[axis] {
                1 => 0..1,
                _ => numbers.start - first..numbers.end - first,
            };
            Some((Index::Slice(slice), read))
        };
        let places: Option<(Vec<_>, Vec<_>)> = picks.iter().enumerate().map(along).collect();
        let entries = target.placement().axes().iter().zip(value.placement().axes());
        let writes_zeros = (entries.zip(position))
            .any(|((&own, &theirs), &place)| own == Partial && theirs != Partial && place > 0);
        Self { places: places.map(|(slices, read)| (slices, Region(read))), writes_zeros }
    }

    pub fn write(&self, target: &Tensor, value: &Tensor) -> Result<()> {
        let Some((slices, read)) = &self.places else { return Ok(()) };
        let value = match self.writes_zeros {
            true => target.zeros_beside(target.dtype(), &[])?,
            false => value.region(&read.0)?,
        };
        target.index(slices)?.copy_from(&value)
    }
}
