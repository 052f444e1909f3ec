//! Holds a value's parts against a reference, element by element.

use super::layouts::{self, Layout, Share};
use super::rounding::{Rounding, Tolerance};
use crate::debug::held::Held;
use crate::errors::raise;
use meshell_api::{AxisPlacement, DType, TensorAxis};
use meshell_lang::prelude::*;
use meshell_tensor::{Scalar, Tensor};

/// Fewer elements than this say nothing as a whole.
const ENOUGH_ELEMENTS: usize = 32;

/// Elements in row-major order.
#[derive(Default)]
pub struct Numbers {
    pub values: Vec<f64>,
    /// The same, if they are integers, which a float may not hold.
    exact: Option<Vec<i128>>,
    /// If they are sums, the sizes of their terms, added up.
    terms: Vec<f64>,
    /// If they are a reference's, the typical size of each one's row.
    rows: Vec<f64>,
}

impl Numbers {
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let scalars = (!tensor.dtype().is_float()).then(|| tensor.to_scalars());
        let scalars = scalars.transpose().map_err(raise)?;
        let exact = scalars.and_then(|all| all.into_iter().map(Scalar::to_int).collect());
        Ok(Self { values: tensor.to_vec().map_err(raise)?, exact, ..Self::default() })
    }

    pub fn floats(values: Vec<f64>) -> Self {
        Self { values, ..Self::default() }
    }

    fn add(&mut self, term: &Self) {
        if self.terms.is_empty() {
            self.terms = self.values.iter().map(|value| value.abs()).collect();
        }
        for ((sum, size), value) in self.values.iter_mut().zip(&mut self.terms).zip(&term.values) {
            (*sum, *size) = (*sum + value, *size + value.abs());
        }
        let both = self.exact.take().zip(term.exact.as_ref());
        self.exact = both.map(|(sums, term)| sums.iter().zip(term).map(|(a, b)| a + b).collect());
    }

    pub fn at(&self, position: usize) -> Scalar {
        let exact = self.exact.as_ref().map(|exact| Scalar::Int(exact[position]));
        exact.unwrap_or(Scalar::Float(self.values[position]))
    }

    /// NaN equals NaN, and an infinity itself. Otherwise either makes an infinite error.
    pub fn error(&self, expected: &Self, at: usize) -> f64 {
        if let (Some(ours), Some(theirs)) = (&self.exact, &expected.exact) {
            return (ours[at] - theirs[at]).abs() as f64;
        }
        match (self.values[at], expected.values[at]) {
            (ours, theirs) if ours == theirs || (ours.is_nan() && theirs.is_nan()) => 0.0,
            (ours, theirs) if ours.is_finite() && theirs.is_finite() => (ours - theirs).abs(),
            _ => f64::INFINITY,
        }
    }
}

/// One element's error.
#[derive(Clone, Copy, Default)]
pub struct Miss {
    pub position: usize,
    pub error: f64,
    pub allowed: f64,
}

/// How well one share matches.
#[derive(Clone, Default)]
pub struct Fit {
    pub size: usize,
    pub wrong: usize,
    pub first: Option<Miss>,
    /// Of the wrong elements, if there are any.
    pub largest: Miss,
    /// The part of the usual allowance that the elements were held to.
    pub strictness: f64,
}

pub struct Judge<'a> {
    interp: &'a Interp,
    pub held: &'a Held,
    pub reference: Tensor,
    pub rounding: Rounding,
    /// Has the reference's shape, with the size of each row, if some row is small.
    rows: Option<Tensor>,
}

impl<'a> Judge<'a> {
    pub fn new(
        interp: &'a Interp,
        held: &'a Held,
        reference: &Tensor,
        tolerance: Tolerance,
    ) -> Result<Self> {
        let dtypes = held.parts().into_iter().map(|(_, part)| part.dtype());
        let dtypes = dtypes.chain([reference.dtype()]).collect();
        let expected: Vec<f64> = reference.to_vec().map_err(raise)?;
        let rounding = Rounding::new(dtypes, &expected, tolerance);
        let mut rows = None;
        if let Some((&length, outer)) = reference.shape().split_last() {
            let sizes: Vec<f64> =
                expected.chunks(length.max(1)).map(|row| rounding.size_of_row(row)).collect();
            if sizes.windows(2).any(|two| two[0] != two[1]) {
                let column = Tensor::from_slice(&sizes, &[outer, &[1]].concat());
                rows =
                    Some(column.and_then(|it| it.broadcast_to(reference.shape())).map_err(raise)?);
            }
        }
        Ok(Self { interp, held, reference: reference.clone(), rounding, rows })
    }

    /// A DTensor has only the layout that it states.
    pub fn layouts(&self) -> Vec<Layout> {
        match self.held {
            Held::Sharded(ty, _) if ty.shape() == self.reference.shape() => {
                vec![Layout::of(ty.clone())]
            }
            Held::Sharded(..) => vec![],
            _ => layouts::possible(self.held, self.reference.shape()),
        }
    }

    /// The first of `layouts` under which the parts make up the reference.
    pub fn matching(&self, layouts: &[Layout]) -> Result<Option<Layout>> {
        let mut fallback = None;
        for layout in layouts {
            if self.fits(layout, true)?.iter().any(|fit| fit.wrong > 0) {
                continue;
            }
            // Sums can agree by chance under the wrong mesh, where their terms are no replicas.
            let shares = &layout.shares;
            let is_replicated =
                |a: &Share| shares.iter().all(|b| a.region != b.region || self.are_alike(a, b));
            if !layout.is_pending_sum() || shares.iter().all(is_replicated) {
                return Ok(Some(layout.clone()));
            }
            fallback.get_or_insert(layout);
        }
        Ok(fallback.cloned())
    }

    /// What the share's workers hold, and what they should.
    pub fn numbers(&self, share: &Share) -> Result<(Numbers, Numbers)> {
        self.interp.check_interrupt()?;
        let mut expected = Numbers::of(&self.reference.region(&share.region.0).map_err(raise)?)?;
        if let Some(rows) = &self.rows {
            expected.rows =
                rows.region(&share.region.0).and_then(|it| it.to_vec()).map_err(raise)?;
        }
        let term = |worker: usize| match self.held.part(worker) {
            Some(part) if part.size() == expected.values.len() => Numbers::of(part),
            _ => Err(value_error(format!("worker {worker} lacks the slice {}", share.region))),
        };
        let mut sum = term(share.workers[0])?;
        for &worker in &share.workers[1..] {
            sum.add(&term(worker)?);
        }
        Ok((sum, expected))
    }

    /// Whether two shares are replicas that hold the same bits.
    pub fn are_alike(&self, a: &Share, b: &Share) -> bool {
        let is_same = |(&a, &b): (&usize, &usize)| {
            self.held.part(a).zip(self.held.part(b)).is_some_and(|(a, b)| a.shares_storage(b))
        };
        a.region == b.region && a.workers.iter().zip(&b.workers).all(is_same)
    }

    /// One for each share, or if `hasty` up to the first that is wrong.
    pub fn fits(&self, layout: &Layout, hasty: bool) -> Result<Vec<Fit>> {
        let mut fits: Vec<Fit> = vec![];
        for (at, share) in layout.shares.iter().enumerate() {
            let fit = match layout.shares[..at].iter().position(|it| self.are_alike(it, share)) {
                Some(earlier) => fits[earlier].clone(),
                None => self.numbers(share).map(|(ours, theirs)| self.fit(&ours, &theirs))?,
            };
            fits.push(fit);
            if hasty && fits[at].wrong > 0 {
                break;
            }
        }
        Ok(fits)
    }

    pub fn miss(&self, ours: &Numbers, theirs: &Numbers, position: usize) -> Miss {
        let terms = ours.terms.get(position).copied().unwrap_or(0.0);
        let row = theirs.rows.get(position).copied();
        let allowed = self.rounding.allowed(theirs.values[position], row, terms);
        Miss { position, error: ours.error(theirs, position), allowed }
    }

    pub fn fit(&self, ours: &Numbers, theirs: &Numbers) -> Fit {
        let size = ours.values.len();
        let judged = |strictness: f64| {
            let (mut fit, mut squares) = (Fit { size, strictness, ..Fit::default() }, 0.0);
            for position in 0..size {
                let mut miss = self.miss(ours, theirs, position);
                miss.allowed *= strictness;
                let is_wrong = miss.error > miss.allowed;
                let is_larger = position == 0 || miss.error > fit.largest.error;
                if (is_wrong && fit.wrong == 0) || (is_larger && is_wrong == (fit.wrong > 0)) {
                    fit.largest = miss;
                }
                if is_wrong {
                    fit.wrong += 1;
                    fit.first.get_or_insert(miss);
                } else if miss.error > 0.0 {
                    squares += (miss.error / miss.allowed).powi(2);
                }
            }
            (fit, (squares / size as f64).sqrt())
        };
        match judged(1.0) {
            (Fit { wrong: 0, .. }, mean)
                if size >= ENOUGH_ELEMENTS && mean > self.rounding.overall =>
            {
                judged(self.rounding.overall).0
            }
            (fit, _) => fit,
        }
    }

    /// The tensor that the parts make under `layout`, from the first of each set of replicas.
    pub fn assembled(&self, layout: &Layout) -> Result<Tensor> {
        let whole = Tensor::zeros(DType::Float64, self.reference.shape()).map_err(raise)?;
        for share in layout.shares.iter().rev() {
            let part = Tensor::from_slice(&self.numbers(share)?.0.values, &share.region.shape());
            let target = whole.region(&share.region.0).map_err(raise)?;
            target.copy_from(&part.map_err(raise)?).map_err(raise)?;
        }
        Ok(whole)
    }

    /// If an axis is made of segments that are each sharded by themselves, as the columns of a
    /// fused QKV weight should be: that axis and the segments' lengths.
    pub fn segments(&self, layout: &Layout) -> Result<Option<(usize, Vec<usize>)>> {
        for (entry, &pieces) in layout.ty.placement().axes().iter().zip(layout.ty.mesh().shape()) {
            let AxisPlacement::Shard(TensorAxis(axis)) = *entry else { continue };
            let (whole, extent) = (self.assembled(layout)?, self.reference.shape()[axis]);
            let slice =
                |of: &Tensor, at: usize| Numbers::of(&of.narrow(axis, at..at + 1).map_err(raise)?);
            // Each run of the first piece that follows the reference is its share of a segment.
            let (mut runs, mut done) = (vec![], 0);
            while done < extent / pieces {
                let mut run = 0;
                while done + run < extent / pieces {
                    let ours = slice(&whole, done + run)?;
                    if self.fit(&ours, &slice(&self.reference, done * pieces + run)?).wrong > 0 {
                        break;
                    }
                    run += 1;
                }
                if run == 0 {
                    break;
                }
                runs.push((done * pieces, run));
                done += run;
            }
            if runs.len() < 2 || done * pieces != extent {
                continue;
            }
            let of_piece = |piece: usize| {
                runs.iter()
                    .flat_map(move |&(start, run)| start + piece * run..start + (piece + 1) * run)
            };
            let order: Vec<i64> = (0..pieces).flat_map(of_piece).map(|at| at as i64).collect();
            let order = Tensor::from_slice(&order, &[extent]).map_err(raise)?;
            let reference = self.reference.take(&order, Some(axis as isize)).map_err(raise)?;
            if (Self { reference, rows: None, ..*self })
                .matching(std::slice::from_ref(layout))?
                .is_some()
            {
                return Ok(Some((axis, runs.iter().map(|(_, run)| run * pieces).collect())));
            }
        }
        Ok(None)
    }
}
