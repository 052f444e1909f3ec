//! Layouts as users ask for them, with parts left to defaults or chosen by name.

use meshell_api::{DTensorType, DType, Error, Mesh, Placement, Result, Session};
use meshell_tensor::files::{Checkpoint, Entry};

/// A mesh and a placement, either of which may be left out.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// By default, all of the session's workers in a line.
    pub mesh: Option<Mesh>,
    /// By default, replicated.
    pub placement: Option<Placement>,
}

impl Layout {
    /// `placement`, such as `"S[1], R"`, on a mesh of `shape` over workers 0, 1, 2, ...
    pub fn new(shape: &[usize], placement: &str) -> Result<Self> {
        Ok(Self { mesh: Some(Mesh::new(shape)?), placement: Some(placement.parse()?) })
    }

    /// The mesh, checked against `session`.
    pub(crate) fn mesh(&self, session: &Session) -> Result<Mesh> {
        match (&self.mesh, &self.placement) {
            (Some(mesh), _) => mesh.check_fits(session.num_workers()).map(|()| mesh.clone()),
            (None, Some(placement)) if placement.axes().len() > 1 => Err(Error::value(format!(
                "placement \"{placement}\" is for a {}-D mesh; give that mesh's shape as mesh=",
                placement.axes().len()
            ))),
            (None, _) => Mesh::new(&[session.num_workers()]),
        }
    }

    /// The type of a tensor that is laid out like this on `session`.
    pub(crate) fn ty(
        &self,
        session: &Session,
        dtype: DType,
        shape: &[usize],
    ) -> Result<DTensorType> {
        let mesh = self.mesh(session)?;
        let placement = self.placement.clone().unwrap_or_else(|| Placement::replicated(&mesh));
        if placement.is_partial() && dtype.is_float8() {
            return Err(Error::wrong_type(format!(
                "{dtype} cannot be summed, so it cannot be placed as P"
            )));
        }
        meshell_tensor::byte_size(dtype, shape)?;
        DTensorType::new(shape, dtype, mesh, placement)
    }
}

/// Placements for a checkpoint's tensors, by patterns of their names such as `*.c_fc.weight`.
///
/// The first pattern that matches decides, though a lone `*` always comes last. A tensor that no
/// pattern matches is replicated.
#[derive(Clone, Debug, Default)]
pub struct Rules(pub Vec<(String, Placement)>);

impl Rules {
    /// Each tensor of `checkpoint` with its layout on `mesh`. A pattern that decides nothing is
    /// an error, because a mistyped one would quietly replicate what was to be sharded.
    pub fn apply<'a>(
        &self,
        checkpoint: &'a Checkpoint,
        mesh: Option<&Mesh>,
    ) -> Result<Vec<(&'a Entry, Layout)>> {
        let patterns: Vec<String> = self.0.iter().map(|(text, _)| text.clone()).collect();
        let layout = |rule: Option<usize>| Layout {
            mesh: mesh.cloned(),
            placement: rule.map(|rule| self.0[rule].1.clone()),
        };
        let layouts = choose_patterns(&patterns, checkpoint)?.into_iter().map(layout);
        Ok(checkpoint.entries().iter().zip(layouts).collect())
    }
}

/// For each tensor of `checkpoint`, which of `patterns` decides about it, as in [`Rules`].
pub fn choose_patterns(patterns: &[String], checkpoint: &Checkpoint) -> Result<Vec<Option<usize>>> {
    let mut choices = vec![None; checkpoint.entries().len()];
    let (fallbacks, specific): (Vec<_>, Vec<_>) =
        patterns.iter().enumerate().partition(|(_, text)| *text == "*");
    for (index, text) in specific.into_iter().chain(fallbacks) {
        meshell_tensor::check_interrupt()?;
        let pattern = compile(text, checkpoint)?;
        let (mut matched, mut decided) = (false, false);
        for (entry, choice) in checkpoint.entries().iter().zip(&mut choices) {
            if pattern.matches(entry.name()) {
                matched = true;
                decided |= choice.is_none();
                choice.get_or_insert(index);
            }
        }
        if !decided && text != "*" {
            return Err(Error::value(match matched {
                true => format!(
                    "earlier patterns take every tensor that {text:?} matches; put it before them"
                ),
                false => format!(
                    "the pattern {text:?} matches no whole name in {}, which has {}",
                    checkpoint.path().display(),
                    checkpoint.sample_of_names()
                ),
            }));
        }
    }
    Ok(choices)
}

/// As Python's `fnmatch` reads it, except that a tensor's own name stands for that tensor.
fn compile(text: &str, checkpoint: &Checkpoint) -> Result<glob::Pattern> {
    let mut letters: Vec<char> = text.chars().collect();
    letters.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    let pattern = if checkpoint.contains(text) {
        glob::Pattern::escape(text)
    } else {
        String::from_iter(letters)
    };
    glob::Pattern::new(&pattern)
        .map_err(|error| Error::value(format!("bad pattern {text:?}: {}", error.msg)))
}
