//! What each axis of a mesh does to a tensor.

use super::{Mesh, MeshAxis};
use crate::{Error, Result, text};
use std::fmt;
use std::str::FromStr;

/// An axis of a tensor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TensorAxis(pub usize);

/// What the workers along one mesh axis hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AxisPlacement {
    /// `S[k]`: consecutive pieces of tensor axis `k`.
    Shard(TensorAxis),
    /// `R`: the same values.
    Replicate,
    /// `P`: terms of a sum that is still to be taken.
    Partial,
}

/// One [`AxisPlacement`] for each axis of a mesh. It parses from and prints as `S[1], R`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Placement(Vec<AxisPlacement>);

impl Placement {
    /// The placement with these entries, the first for mesh axis 0.
    pub fn new(axes: Vec<AxisPlacement>) -> Self {
        Self(axes)
    }

    /// `R` on every axis of `mesh`.
    pub fn replicated(mesh: &Mesh) -> Self {
        Self(vec![AxisPlacement::Replicate; mesh.ndim()])
    }

    /// The entries, the first for mesh axis 0.
    pub fn axes(&self) -> &[AxisPlacement] {
        &self.0
    }

    /// The mesh axes whose entry is `wanted`.
    pub fn mesh_axes(&self, wanted: AxisPlacement) -> Vec<MeshAxis> {
        (0..self.0.len()).filter(|&axis| self.0[axis] == wanted).map(MeshAxis).collect()
    }

    /// Whether a sum is pending along some mesh axis.
    pub fn is_partial(&self) -> bool {
        self.0.contains(&AxisPlacement::Partial)
    }

    /// Checks that this can place a tensor of `ndim` axes, if that is known, on `mesh`.
    pub fn check(&self, mesh: &Mesh, ndim: Option<usize>) -> Result<()> {
        if self.0.len() != mesh.ndim() {
            let mut example = self.0.clone();
            example.resize(mesh.ndim(), AxisPlacement::Replicate);
            return Err(Error::value(format!(
                "placement \"{self}\" is for a {}-D mesh, but the mesh has shape {}; \
                 give one entry for each mesh axis, such as \"{}\"",
                self.0.len(),
                text::shape(mesh.shape()),
                Self(example)
            )));
        }
        for entry in &self.0 {
            if let (AxisPlacement::Shard(TensorAxis(axis)), Some(ndim)) = (*entry, ndim)
                && axis >= ndim
            {
                let remedy = match ndim {
                    0 => "a scalar can only be replicated, with R".to_owned(),
                    _ => format!("its last axis is S[{}]", ndim - 1),
                };
                return Err(Error::value(format!(
                    "placement \"{self}\" shards axis {axis} of a {ndim}-D tensor; {remedy}"
                )));
            }
        }
        Ok(())
    }
}

/// Reads the entry at the start of `text`, and returns it with what follows.
fn parse_entry(text: &str) -> Result<(AxisPlacement, &str), String> {
    let unknown = || {
        let word = &text[..text.find([',', ' ']).unwrap_or(text.len())];
        format!("{word:?} is not S[k] (shard axis k), R (replicate) or P (pending sum)")
    };
    let name = &text[..text.find(|c: char| !c.is_alphanumeric()).unwrap_or(text.len())];
    let rest = &text[name.len()..];
    match name {
        "R" => Ok((AxisPlacement::Replicate, rest)),
        "P" => Ok((AxisPlacement::Partial, rest)),
        "S" => {
            let bracketed = rest.trim_start().strip_prefix('[').and_then(|r| r.split_once(']'));
            let (number, rest) = bracketed.ok_or_else(unknown)?;
            match number.trim().parse::<i64>().map(usize::try_from) {
                Ok(Ok(axis)) => Ok((AxisPlacement::Shard(TensorAxis(axis)), rest)),
                Ok(Err(_)) => Err("axes count from 0, and cannot be negative".to_owned()),
                Err(_) => Err(format!("S takes one axis number, not {number:?}")),
            }
        }
        _ => Err(unknown()),
    }
}

impl FromStr for Placement {
    type Err = Error;

    /// As in TVM, commas and spaces are interchangeable.
    fn from_str(text: &str) -> Result<Self> {
        let refuse = |reason: &str| {
            Error::value(format!(
                "bad placement {text:?}: {reason}; write one entry for each mesh axis, \
                 as in \"S[0]\" or \"S[1], R\""
            ))
        };
        let mut axes = Vec::new();
        let mut rest = text;
        loop {
            rest = rest.trim_start_matches(|c: char| c == ',' || c.is_whitespace());
            if rest.is_empty() {
                return if axes.is_empty() { Err(refuse("it is empty")) } else { Ok(Self(axes)) };
            }
            let (entry, after) = parse_entry(rest).map_err(|reason| refuse(&reason))?;
            axes.push(entry);
            rest = after;
        }
    }
}

impl fmt::Display for AxisPlacement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Shard(TensorAxis(axis)) => write!(f, "S[{axis}]"),
            Self::Replicate => f.write_str("R"),
            Self::Partial => f.write_str("P"),
        }
    }
}

impl fmt::Display for Placement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<String> = self.0.iter().map(ToString::to_string).collect();
        f.write_str(&entries.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loose_text_prints_canonically() {
        assert_eq!(" S[ 1 ],R  P".parse::<Placement>().unwrap().to_string(), "S[1], R, P");
    }

    #[test]
    fn other_notations_are_refused() {
        for text in ["", ",", "S", "S0", "S(0)", "S[", "S[]", "S[-1]", "S[0,1]", "Replicate", "é"]
        {
            assert!(text.parse::<Placement>().is_err(), "{text}");
        }
    }
}
