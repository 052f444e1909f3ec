//! Decides whether one step made the NaNs and infinities of its result, or only passed them on.

use super::finding::{Cause, Finding, Row, holders};
use super::survey::Survey;
use crate::debug::call::REDUCTIONS;
use crate::debug::held::Held;
use crate::errors::raise;
use crate::numpy::unravel;
use meshell_lang::prelude::*;
use meshell_tensor::Tensor;

/// Besides the operators: each element of the result comes from the inputs' elements at its index.
const ELEMENTWISE: &str = "abs absolute add arccos arccosh arcsin arctanh acos acosh asin astype atanh \
    bfloat16 clip cos cosh divide exp exp2 expm1 float16 float32 float_power floor_divide floor_mod \
    fmod gelu gelu_tanh log log10 log1p log2 logaddexp maximum minimum mod multiply negative pow \
    power reciprocal relu remainder rsqrt sigmoid silu sin sinh sqrt square subtract tan tanh \
    true_divide where";
const PRODUCTS: [&str; 2] = ["@", "matmul"];
/// Unless told otherwise, these work along the last axis.
const ALONG_ROWS: [&str; 4] = ["softmax", "log_softmax", "layer_norm", "rms_norm"];

pub struct Input {
    pub name: String,
    pub held: Held,
    /// A lone number, which brings in a NaN as a constant does.
    pub is_number: bool,
}

pub struct Operation<'a> {
    pub name: &'a str,
    pub is_operator: bool,
    pub inputs: Vec<Input>,
    /// It may have had an infinity from something that cannot be looked into.
    pub is_opaque: bool,
}

/// The tensors of `held` with their workers. A DTensor is one tensor.
fn views(held: &Held) -> Result<Vec<(usize, Tensor)>> {
    Ok(match held {
        Held::Sharded(..) => held.whole()?.map(|whole| (0, whole)).into_iter().collect(),
        _ => held.parts().into_iter().map(|(worker, part)| (worker, part.clone())).collect(),
    })
}

fn survey(held: &Held) -> Result<Survey> {
    let add = |all: Survey, (_, part): (usize, &Tensor)| {
        Ok(all.and(Survey::of_tensor(part).map_err(raise)?))
    };
    held.parts().into_iter().try_fold(Survey::default(), add)
}

pub fn first_where(
    tensor: &Tensor,
    test: impl Fn(usize, f64) -> bool,
) -> Result<Option<Vec<usize>>> {
    let values: Vec<f64> = tensor.to_vec().map_err(raise)?;
    let position = (0..values.len()).find(|&at| test(at, values[at]));
    Ok(position.map(|position| unravel(position, tensor.shape())))
}

/// The first NaN of a tensor that no step of the run made.
pub fn present(cause: Cause, name: &str, held: &Held) -> Result<Option<Finding>> {
    if !survey(held)?.has_nan {
        return Ok(None);
    }
    for (worker, tensor) in views(held)? {
        if let Some(index) = first_where(&tensor, |_, value| value.is_nan())? {
            let row = Row::at(name, &tensor, &index);
            let found = Finding::at(cause, held, worker, &tensor, index)?;
            return Finding { subject: name.to_owned(), ..found }.showing(&[row], None).map(Some);
        }
    }
    Ok(None)
}

/// What a DTensor's pending sum makes that is in none of its terms.
pub fn summed(name: &str, held: &Held) -> Result<Option<Finding>> {
    let is_sum = matches!(held, Held::Sharded(ty, _) if ty.placement().is_partial());
    let Some(whole) = is_sum.then(|| held.whole()).transpose()?.flatten() else { return Ok(None) };
    let terms = survey(held)?;
    let is_new =
        |_, sum: f64| !terms.has_nan && (sum.is_nan() || (sum.is_infinite() && !terms.has_inf));
    let Some(index) = first_where(&whole, is_new)? else { return Ok(None) };
    let terms = holders(held, &index).into_iter();
    let rows: Vec<Row> =
        terms.map(|it| Row::at(format!("worker {}", it.worker), it.part, &it.index)).collect();
    let (sum, subject) = (Row::at("sum", &whole, &index), format!("the pending sum in {name}"));
    let found = Finding::at(Cause::Reduction, held, 0, &whole, index)?;
    Finding { subject, ..found }.showing(&rows, Some(sum)).map(Some)
}

impl Operation<'_> {
    fn is_elementwise(&self) -> bool {
        !PRODUCTS.contains(&self.name)
            && (self.is_operator || ELEMENTWISE.split(' ').any(|it| it == self.name))
    }

    /// Whether an input is such as `axis=1`, and no operand.
    fn is_option(&self, (input, tensor): &(&Input, &Tensor)) -> bool {
        input.is_number && !tensor.dtype().is_float() && !self.is_elementwise()
    }

    /// The first NaN or infinity of `result` that counts.
    pub fn origin(&self, result: &Held) -> Result<Option<Finding>> {
        let (mut seen, mut operands) = (Survey::default(), vec![]);
        for Input { name, held, is_number } in &self.inputs {
            let found = match summed(name, held)? {
                None if !is_number => present(Cause::Present, name, held)?,
                found => found,
            };
            if found.is_some() {
                return Ok(found);
            }
            seen = seen.and(survey(held)?);
            operands.push(views(held)?);
        }
        // `float("nan")` is a constant too, until it gets into a tensor.
        if matches!(result, Held::Host(it) if it.ndim() == 0)
            && (seen.has_nan || operands.is_empty())
        {
            return Ok(None);
        }
        let mut found: Option<Finding> = None;
        for (worker, tensor) in views(result)? {
            let own = self.inputs.iter().zip(&operands).filter_map(|(input, views)| {
                let is_own = |(holder, _): &&(usize, Tensor)| match (&input.held, result) {
                    (Held::Parts(_), Held::Parts(_)) => *holder == worker,
                    (held, _) => !matches!(held, Held::Parts(_)),
                };
                Some((input, &views.iter().find(is_own)?.1))
            });
            let own: Vec<(&Input, &Tensor)> = own.collect();
            let Some(index) = self.first_new(&tensor, &own, seen)? else { continue };
            match &mut found {
                Some(first) => first.others.push(worker),
                None => {
                    let (cause, rows) = match REDUCTIONS.contains(&self.name) {
                        true => (Cause::Reduction, self.terms(&tensor, &index)),
                        false => (
                            Cause::Operation,
                            own.iter()
                                .filter(|it| !self.is_option(it))
                                .map(|it| self.row(*it, &tensor, &index))
                                .collect(),
                        ),
                    };
                    let row = Row::at("result", &tensor, &index);
                    found = Some(
                        Finding::at(cause, result, worker, &tensor, index)?
                            .showing(&rows, Some(row))?,
                    );
                }
            }
        }
        Ok(found)
    }

    fn first_new(
        &self,
        result: &Tensor,
        own: &[(&Input, &Tensor)],
        seen: Survey,
    ) -> Result<Option<Vec<usize>>> {
        // Beside a mask, only an elementwise step can tell which infinities are new.
        let mut counts = vec![!self.is_opaque && !self.inputs.is_empty(); result.size()];
        if seen.has_inf {
            let aligned: meshell_api::Result<Vec<Tensor>> =
                own.iter().map(|(_, it)| it.broadcast_to(result.shape())).collect();
            match aligned.ok().filter(|all| self.is_elementwise() && all.len() == self.inputs.len())
            {
                None => counts.fill(false),
                Some(inputs) => {
                    for input in inputs {
                        let values: Vec<f64> = input.to_vec().map_err(raise)?;
                        counts
                            .iter_mut()
                            .zip(values)
                            .for_each(|(counts, value)| *counts &= value.is_finite());
                    }
                }
            }
        }
        first_where(result, |at, value| value.is_nan() || (value.is_infinite() && counts[at]))
    }

    /// The elements of one input that made the element `index` of `result`.
    fn row(&self, (input, tensor): (&Input, &Tensor), result: &Tensor, index: &[usize]) -> Row {
        let ndim = tensor.ndim();
        let aligned = index.len().checked_sub(ndim).map(|skipped| {
            let entry = |(&at, &extent): (&usize, &usize)| Some(at.min(extent.saturating_sub(1)));
            index[skipped..].iter().zip(tensor.shape()).map(entry).collect::<Vec<_>>()
        });
        let along = |axis: usize| {
            let mut place = aligned.clone()?;
            *place.get_mut(ndim.checked_sub(axis)?)? = None;
            Some(place)
        };
        let is_matrix = |input: &Input| input.held.parts().iter().all(|(_, part)| part.ndim() > 1);
        let names_axis = |input: &Input| {
            let axis = input
                .held
                .part(0)
                .and_then(|it| it.item().ok()?.to_int())
                .filter(|_| input.is_number);
            axis.is_some_and(|axis| axis != -1 && axis + 1 != index.len() as i128)
        };
        let place = match self.name {
            _ if tensor.size() == 0 => None,
            _ if self.is_elementwise() && tensor.broadcast_to(result.shape()).is_ok() => {
                aligned.clone()
            }
            name if PRODUCTS.contains(&name) && self.inputs.iter().all(is_matrix) => {
                along(if std::ptr::eq(input, &self.inputs[0]) { 1 } else { 2 })
            }
            name if ALONG_ROWS.contains(&name) && !self.inputs.iter().any(names_axis) => along(1),
            _ => None,
        };
        Row { name: input.name.clone(), tensor: tensor.clone(), place }
    }

    /// Each worker's term of a reduction.
    fn terms(&self, result: &Tensor, index: &[usize]) -> Vec<Row> {
        let parts = self.inputs.first().map(|input| input.held.parts()).unwrap_or_default();
        let row = |(worker, part): (usize, &Tensor)| {
            let name = format!("worker {worker}");
            match part.shape() == result.shape() {
                true => Row::at(name, part, index),
                false => Row { name, tensor: part.clone(), place: None },
            }
        };
        parts.into_iter().map(row).collect()
    }
}
