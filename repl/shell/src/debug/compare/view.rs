//! A comparison as text, as a picture and as attributes.

use super::Comparison;
use super::judge::{Fit, Miss};
use super::layouts::{Layout, Share};
use crate::debug::held::Held;
use crate::debug::report::{BINS, Report, index_text, index_value, sketches, verdict};
use crate::errors::raise;
use crate::numpy::unravel;
use crate::script::MeshObject;
use crate::views::{elide, fold, ids, number};
use crate::{Column, Picture, Role, Table, View};
use meshell_api::text;
use meshell_lang::prelude::*;
use meshell_tensor::{Scalar, Tensor};

static COMPARISON: NativeType = NativeType::new("meshell.Comparison");

/// It bounds the size of the page, and the work.
const MOST_SKETCHES: usize = 16;

/// The first element that is wrong.
struct First<'a> {
    share: &'a Share,
    miss: Miss,
    /// In the reference.
    index: Vec<usize>,
    /// In the worker's part.
    local_index: Vec<usize>,
}

impl Comparison<'_> {
    fn first(&self) -> Option<First<'_>> {
        let (layout, fits) = self.layout.as_ref()?;
        let (share, miss) =
            layout.shares.iter().zip(fits).find_map(|(it, fit)| Some((it, fit.first?)))?;
        let inside = unravel(miss.position, &share.region.shape());
        let index =
            inside.iter().zip(&share.region.0).map(|(at, range)| range.start + at).collect();
        let local_index = unravel(miss.position, self.judge.held.part(share.workers[0])?.shape());
        Some(First { share, miss, index, local_index })
    }

    fn largest(&self) -> Option<Miss> {
        let fits = self.layout.iter().flat_map(|(_, fits)| fits);
        let telling = fits.filter(|fit| self.ok || fit.wrong > 0).map(|fit| fit.largest);
        telling.max_by(|a, b| a.error.total_cmp(&b.error))
    }

    fn headline(&self) -> String {
        match (self.matching(), &self.diagnosis) {
            (Some(layout), _) if self.judge.held.is_on_workers() => {
                format!("matches the reference as {}", layout.name())
            }
            (Some(_), _) => "matches the reference".to_owned(),
            (None, Some(diagnosis)) => format!("differs from the reference: {}", diagnosis.name),
            (None, None) => "differs from the reference".to_owned(),
        }
    }

    pub fn report(&self) -> Result<Value> {
        let is_on_workers = self.judge.held.is_on_workers();
        let matching = self.matching().filter(|_| is_on_workers).map(|layout| &layout.ty);
        let (first, largest, headline) = (self.first(), self.largest(), self.headline());
        let first = first.as_ref();
        let attributes = vec![
            ("ok", self.ok.into()),
            ("placement", matching.map(|ty| ty.placement().to_string()).into()),
            ("mesh", matching.map(|ty| Value::object(MeshObject(ty.mesh().clone()))).into()),
            ("worker", first.filter(|_| is_on_workers).map(|it| it.share.workers[0]).into()),
            ("index", first.map(|it| index_value(&it.index)).into()),
            ("local_index", first.map(|it| index_value(&it.local_index)).into()),
            ("error", largest.map(|miss| miss.error).into()),
            ("tolerance", largest.map(|miss| miss.allowed).into()),
            ("diagnosis", self.diagnosis.as_ref().map(|diagnosis| diagnosis.name).into()),
        ];
        let view = self.details(verdict(self.ok, &headline), false)?;
        Ok(Value::object(Report { class: &COMPARISON, truth: self.ok, headline, attributes, view }))
    }

    /// Adds all but the headline. `is_explained` says that the view has a diagnosis already.
    pub fn details(&self, mut view: View, is_explained: bool) -> Result<View> {
        if let Some(diagnosis) = &self.diagnosis {
            view = view.paragraph(&*diagnosis.reason);
        }
        let Some((layout, fits)) = &self.layout else { return Ok(self.shapes(view)) };
        let is_on_workers = self.judge.held.is_on_workers();
        view = match (self.first(), self.largest()) {
            (Some(first), _) => view.paragraph(self.first_text(&first)?),
            (None, Some(miss)) if miss.error > 0.0 => {
                view.paragraph(format!("the largest error is {}", self.beside_rounding(miss)))
            }
            _ => view.paragraph("every element is equal"),
        };
        for remark in self.remarks(layout, is_explained || self.diagnosis.is_some())? {
            view = view.paragraph(remark);
        }
        Ok(match self.ok {
            true if is_on_workers => view.picture(Picture::Layout(layout.ty.clone())),
            true => view,
            false => view.table(self.table(layout, fits)?),
        })
    }

    fn beside_rounding(&self, Miss { error, allowed, .. }: Miss) -> String {
        match self.judge.rounding.name() {
            Some(name) => format!("{}, where {name} allows {}", number(error), number(allowed)),
            None => format!("{}, where integers must be equal", number(error)),
        }
    }

    fn first_text(&self, first: &First) -> Result<String> {
        let (ours, theirs) = self.judge.numbers(first.share)?;
        let [ours, theirs] = told_apart([ours, theirs].map(|it| it.at(first.miss.position)));
        let holder = match &first.share.workers[..] {
            _ if !self.judge.held.is_on_workers() => String::new(),
            [worker] => format!(" on worker {worker}"),
            terms => format!(" in the sum of {}", text::workers(terms)),
        };
        let error = match first.miss.error.is_finite() {
            true => format!("; the error is {}", self.beside_rounding(first.miss)),
            false => String::new(),
        };
        Ok(format!(
            "first{holder} at {}: {ours} instead of {theirs}{error}",
            index_text(&first.index)
        ))
    }

    fn remarks(&self, layout: &Layout, is_explained: bool) -> Result<Vec<String>> {
        let (judge, shares) = (&self.judge, &layout.shares);
        let mut remarks: Vec<String> = layout.remark.iter().cloned().collect();
        if let Held::Parts(parts) = judge.held {
            let absent: Vec<usize> = (0..parts.len()).filter(|&at| parts[at].is_none()).collect();
            if !absent.is_empty() {
                remarks.push(format!("no tensor on {}", text::workers(&absent)));
            }
        }
        let versions = fold(shares, |a, b| judge.are_alike(a, b)).len();
        let have_parted = versions > fold(shares, |a, b| a.region == b.region).len();
        if self.ok {
            let nans = judge.reference.summary().map_err(raise)?.nans as usize;
            remarks.extend((nans > 0).then(|| format!("both have {}", text::count(nans, "NaN"))));
            if layout.is_pending_sum() {
                remarks.push("a sum is pending: the parts add up to the reference".to_owned());
            } else if have_parted {
                remarks.push("replicas differ in their last bits".to_owned());
            }
        } else if !is_explained && have_parted && versions == shares.len() {
            remarks.push(
                "workers that hold the same slice differ: an allreduce may be missing, or come \
                 after a step that needs the whole sum"
                    .to_owned(),
            );
        }
        match judge.held {
            _ if self.ok => {}
            Held::Parts(_) => remarks.push(format!("in the closest layout, {}:", layout.name())),
            Held::Sharded(..) => remarks.push(format!("in its layout, {}:", layout.name())),
            Held::Host(_) => {}
        }
        Ok(remarks)
    }

    fn shapes(&self, view: View) -> View {
        let (held, wanted) = (self.judge.held, text::shape(self.judge.reference.shape()));
        let own = |shape: &[usize]| {
            format!("its shape is {}, and the reference's is {wanted}", text::shape(shape))
        };
        match held {
            Held::Host(tensor) => view.paragraph(own(tensor.shape())),
            Held::Sharded(ty, _) => {
                view.paragraph(own(ty.shape())).picture(Picture::Layout(ty.clone()))
            }
            Held::Parts(_) => {
                let (parts, mut table) =
                    (held.parts(), Table::new(["worker", "shape"].map(Column::new)));
                for class in fold(&parts, |a, b| a.1.shape() == b.1.shape()) {
                    let workers: Vec<usize> = class.iter().map(|&at| parts[at].0).collect();
                    table.row(Role::Plain, [ids(&workers), text::shape(parts[class[0]].1.shape())]);
                }
                view.paragraph(format!("no layout makes the shape {wanted} of these parts"))
                    .table(table)
            }
        }
    }

    fn table(&self, layout: &Layout, fits: &[Fit]) -> Result<Table> {
        let mut table = Table::new([
            Column::new("worker").shortened_to(16),
            Column::new("slice"),
            Column::new("wrong").right(),
            Column::new("largest error").right(),
            Column::new("allowed").right().optional(0),
        ]);
        let shares = &layout.shares;
        let rows = fold(shares, |a, b| self.judge.are_alike(a, b));
        let first_wrong = rows.iter().find(|row| fits[row[0]].wrong > 0);
        let mut errors = vec![];
        for run in elide(&rows, |row| Some(row) == first_wrong) {
            let row = match run {
                Ok(row) => row,
                Err(left_out) => {
                    let wrong = left_out.iter().filter(|row| fits[row[0]].wrong > 0).count();
                    table.elision(format!(
                        "{}, {wrong} wrong",
                        text::count(left_out.len(), "more part")
                    ));
                    continue;
                }
            };
            let (share, fit) = (&shares[row[0]], &fits[row[0]]);
            let mut workers: Vec<usize> =
                row.iter().flat_map(|&at| shares[at].workers.clone()).collect();
            workers.sort_unstable();
            let shown = |is_shown: bool, text: String| if is_shown { text } else { String::new() };
            let cells = [
                shown(self.judge.held.is_on_workers(), ids(&workers)),
                share.region.to_string(),
                format!("{} of {}", fit.wrong, fit.size),
                shown(fit.wrong > 0, number(fit.largest.error)),
                shown(fit.wrong > 0, number(fit.largest.allowed)),
            ];
            table.row(if fit.wrong > 0 { Role::Warning } else { Role::Plain }, cells);
            errors.push((errors.len() < MOST_SKETCHES).then_some((share, fit)));
        }
        let maps =
            errors.iter().map(|row| row.map(|(share, fit)| self.errors(share, fit)).transpose());
        let maps: Vec<Option<Tensor>> = maps.collect::<Result<_>>()?;
        let greatest = maps.iter().flatten().filter_map(|map| map.summary().ok()?.max);
        let range = [0.0, greatest.map(Scalar::to_f64).fold(0.0, f64::max)];
        let drawn = |map: &Option<Tensor>| {
            map.as_ref().and_then(|map| Some((map.sketch(range, BINS).ok()?, map.size())))
        };
        table.sketches = sketches(5, Some("errors"), Some(range), maps.iter().map(drawn).collect());
        Ok(table)
    }

    /// Each element's error. What rounding explains is 0, so the picture is the same on any machine.
    fn errors(&self, share: &Share, fit: &Fit) -> Result<Tensor> {
        let (ours, theirs) = self.judge.numbers(share)?;
        let error = |at: usize| match self.judge.miss(&ours, &theirs, at) {
            miss if miss.error <= miss.allowed * fit.strictness => 0.0,
            _ if ours.values[at].is_nan() => f64::NAN,
            miss => miss.error,
        };
        let errors: Vec<f64> = (0..fit.size).map(error).collect();
        Tensor::from_slice(&errors, &share.region.shape()).map_err(raise)
    }
}

/// Two numbers, with enough digits to differ.
fn told_apart(pair: [Scalar; 2]) -> [String; 2] {
    let short = pair.map(|value| match value {
        Scalar::Int(int) => int.to_string(),
        _ => number(value.to_f64()),
    });
    let with = |digits: usize| pair.map(|value| format!("{:.digits$e}", value.to_f64()));
    let plain = |text: String| text.parse::<f64>().map_or(text.clone(), |it| format!("{it:?}"));
    match (4..17).map(with).find(|[a, b]| a != b) {
        Some(longer) if short[0] == short[1] => longer.map(plain),
        _ => short,
    }
}
