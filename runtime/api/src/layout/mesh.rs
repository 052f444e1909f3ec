//! Workers arranged in a grid of any rank.

use crate::{Error, ErrorKind, Result, text};
use std::fmt;
use std::hash::{Hash, Hasher};
use std::ops::Range;
use std::sync::Arc;

/// An axis of a [`Mesh`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MeshAxis(pub usize);

/// A grid of distinct device ids, which on a session are worker ids. Cloning is cheap.
///
/// It prints as TVMScript: `R.device_mesh((2, 2), R.Range(0, 4))`.
#[derive(Clone, Debug)]
pub struct Mesh {
    shape: Arc<[usize]>,
    device_ids: Arc<[usize]>,
    /// TVM prints the ids as they were given. The spelling takes no part in equality.
    written_as_range: bool,
}

impl Mesh {
    /// The most devices in one mesh.
    pub const MAX_DEVICES: usize = 1 << 20;

    /// A mesh of `shape` over devices 0, 1, 2, ... in row-major order.
    pub fn new(shape: &[usize]) -> Result<Self> {
        Self::with_range(shape, 0..device_count(shape)?)
    }

    /// A mesh of `shape` over consecutive devices.
    pub fn with_range(shape: &[usize], ids: Range<usize>) -> Result<Self> {
        check_id_count(shape, ids.len())?;
        Ok(Self { shape: shape.into(), device_ids: ids.collect(), written_as_range: true })
    }

    /// A mesh of `shape` over these devices, in row-major order.
    pub fn with_ids(shape: &[usize], ids: &[usize]) -> Result<Self> {
        check_id_count(shape, ids.len())?;
        let mut sorted = ids.to_vec();
        sorted.sort_unstable();
        if let Some(pair) = sorted.windows(2).find(|pair| pair[0] == pair[1]) {
            return Err(Error::value(format!(
                "device {} is in the mesh twice; each position needs a device of its own",
                pair[0]
            )));
        }
        Ok(Self { shape: shape.into(), device_ids: ids.into(), written_as_range: false })
    }

    /// The number of devices along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The number of axes.
    pub fn ndim(&self) -> usize {
        self.shape.len()
    }

    /// The devices in row-major order.
    pub fn device_ids(&self) -> &[usize] {
        &self.device_ids
    }

    /// The range that this mesh was made from, unless it was made from a list.
    pub fn device_range(&self) -> Option<Range<usize>> {
        let first = self.device_ids[0];
        self.written_as_range.then(|| first..first + self.device_ids.len())
    }

    /// Where `device` sits, if it is in the mesh.
    pub fn coordinates(&self, device: usize) -> Option<Vec<usize>> {
        self.device_ids.iter().position(|&id| id == device).map(|index| self.coordinates_at(index))
    }

    /// Where the device at `index` of [`Mesh::device_ids`] sits.
    pub fn coordinates_at(&self, mut index: usize) -> Vec<usize> {
        let mut coordinates = vec![0; self.ndim()];
        for (coordinate, &extent) in coordinates.iter_mut().zip(self.shape()).rev() {
            *coordinate = index % extent;
            index /= extent;
        }
        coordinates
    }

    /// The axis at `index`; a negative one counts from the last.
    pub fn axis(&self, index: i64) -> Result<MeshAxis> {
        let from_first = if index < 0 { index + self.ndim() as i64 } else { index };
        match usize::try_from(from_first) {
            Ok(axis) if axis < self.ndim() => Ok(MeshAxis(axis)),
            _ => Err(Error::new(
                ErrorKind::Index,
                format!(
                    "a mesh of shape {} has no axis {index}; its last is {}",
                    text::shape(&self.shape),
                    self.ndim() - 1
                ),
            )),
        }
    }

    /// The devices of each line along `axis`, in coordinate order.
    ///
    /// # Panics
    /// If the mesh lacks that axis. [`Mesh::axis`] checks a user's number.
    pub fn groups_along(&self, axis: MeshAxis) -> Vec<Vec<usize>> {
        self.groups_spanning(&[axis])
    }

    /// The sets of devices whose coordinates differ only on `axes`, all in row-major order.
    ///
    /// # Panics
    /// If the mesh lacks one of those axes.
    pub fn groups_spanning(&self, axes: &[MeshAxis]) -> Vec<Vec<usize>> {
        let group_size: usize = axes.iter().map(|axis| self.shape[axis.0]).product();
        let mut groups = vec![Vec::new(); self.device_ids.len() / group_size];
        for (index, &device) in self.device_ids.iter().enumerate() {
            let coordinates = self.coordinates_at(index);
            let group = (0..self.ndim())
                .filter(|&axis| !axes.contains(&MeshAxis(axis)))
                .fold(0, |group, axis| group * self.shape[axis] + coordinates[axis]);
            groups[group].push(device);
        }
        groups
    }

    /// Checks that a session of `num_workers` has every device of this mesh.
    pub fn check_fits(&self, num_workers: usize) -> Result<()> {
        match self.device_ids.iter().max() {
            Some(&last) if last >= num_workers => Err(Error::value(format!(
                "{self} needs worker {last}, but the session has {}; \
                 use a smaller mesh, or a session with num_workers={}",
                text::count(num_workers, "worker"),
                last.saturating_add(1)
            ))),
            _ => Ok(()),
        }
    }
}

fn device_count(shape: &[usize]) -> Result<usize> {
    let problem = match shape.iter().try_fold(1usize, |count, &extent| count.checked_mul(extent)) {
        _ if shape.is_empty() => "has no axes; one device is the shape (1,)".to_owned(),
        Some(0) => "has no devices; every axis needs at least 1".to_owned(),
        Some(count) if count <= Mesh::MAX_DEVICES => return Ok(count),
        _ => format!("is past the limit of {} devices", Mesh::MAX_DEVICES),
    };
    Err(Error::value(format!("a mesh of shape {} {problem}", text::shape(shape))))
}

fn check_id_count(shape: &[usize], given: usize) -> Result<()> {
    let needed = device_count(shape)?;
    if needed == given {
        return Ok(());
    }
    Err(Error::value(format!(
        "a mesh of shape {} needs {}, not {given}",
        text::shape(shape),
        text::count(needed, "device id")
    )))
}

impl PartialEq for Mesh {
    fn eq(&self, other: &Self) -> bool {
        self.shape == other.shape && self.device_ids == other.device_ids
    }
}

impl Eq for Mesh {}

impl Hash for Mesh {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.shape, &self.device_ids).hash(state);
    }
}

impl fmt::Display for Mesh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "R.device_mesh({}, ", text::shape(&self.shape))?;
        match self.device_range() {
            Some(ids) => write!(f, "R.Range({}, {}))", ids.start, ids.end),
            None => write!(f, "{:?})", self.device_ids),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_follow_coordinates_not_ids() {
        let mesh = Mesh::with_ids(&[2, 3], &[5, 3, 1, 4, 2, 0]).unwrap();
        assert_eq!(mesh.groups_along(MeshAxis(0)), [[5, 4], [3, 2], [1, 0]]);
        assert_eq!(mesh.groups_along(mesh.axis(-1).unwrap()), [[5, 3, 1], [4, 2, 0]]);
        assert_eq!(mesh.coordinates(2), Some(vec![1, 1]));
        assert_eq!(mesh.coordinates(6), None);
    }

    #[test]
    fn spelling_is_printed_but_not_compared() {
        let (range, list) = (Mesh::new(&[2]).unwrap(), Mesh::with_ids(&[2], &[0, 1]).unwrap());
        assert_eq!(range.to_string(), "R.device_mesh((2,), R.Range(0, 2))");
        assert_eq!(list.to_string(), "R.device_mesh((2,), [0, 1])");
        assert_eq!(range, list);
    }
}
