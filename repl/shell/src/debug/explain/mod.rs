//! `ms.explain`: runs a function with the plans of its DTensor operations, and none of the work.

mod account;
mod report;

pub(crate) use report::{Chart, ChartRow};

use crate::dtensor::{Handle, Ledger, NOT_COMPUTED, observe, planned, without_computing};
use crate::errors::raise;
use crate::script::TypeObject;
use account::Account;
use meshell_api::DTensorType;
use meshell_ir::{DistType, Type};
use meshell_lang::Source;
use meshell_lang::prelude::*;
use std::cell::RefCell;

pub fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] = &[Native::new("explain", explain)];
    interp.define_module("meshell", |_, module| {
        module.add_functions(FUNCTIONS);
        Ok(())
    });
    crate::views::register::<report::Explanation>(interp);
}

fn explain(interp: &Interp, args: Args) -> Result<Value> {
    let (function, rest) = args.split_first("fn")?;
    if !function.is_callable() {
        return Err(args.arg("fn", function).mismatch("a function that computes on DTensors"));
    }
    run(interp, |ledger| {
        let names: Vec<Str> = rest.keywords().map(|(name, _)| name.clone()).collect();
        let given = rest.positional.iter().chain(rest.keywords().map(|(_, value)| value));
        let given = given.map(|it| Ok(stand_in(interp, it, ledger)?.unwrap_or_else(|| it.clone())));
        interp.call_args(function, Args::new(interp, &given.collect::<Result<Vec<_>>>()?, &names))
    })
}

/// `%explain`. The variables that `code` names may hold types, as arguments may.
pub fn magic(interp: &Interp, code: &Rc<Source>) -> Result<Value> {
    if code.text().trim().is_empty() {
        return Err(value_error("%explain needs an expression, as in %explain x @ w"));
    }
    run(interp, |ledger| {
        let words: Vec<&str> =
            code.text().split(|c: char| !c.is_alphanumeric() && c != '_').collect();
        let mut scope = None;
        for (name, value) in interp.globals().named_items() {
            if words.contains(&name.as_str())
                && let Some(tensor) = stand_in(interp, &value, ledger)?
            {
                scope.get_or_insert_with(|| Rc::new(interp.globals().copy())).set_str(name, tensor);
            }
        }
        scope.map_or_else(|| interp.run_here(code), |scope| interp.run_in(code, &scope))
    })
}

fn run(interp: &Interp, body: impl FnOnce(&Rc<Ledger>) -> Result<Value>) -> Result<Value> {
    let (ledger, account) = (Rc::<Ledger>::default(), Rc::<RefCell<Account>>::default());
    let shared = account.clone();
    let observer = Rc::new(move |interp: &Interp, step: &crate::dtensor::Step| {
        shared.borrow_mut().add(interp, step)
    });
    let outcome =
        observe(interp, observer, || without_computing(interp, ledger.clone(), || body(&ledger)));
    let ending = match outcome {
        Err(error) if !error.is(&NOT_COMPUTED) => return Err(error),
        Ok(result) => {
            let type_of = |leaf: &Value| Ok(Handle::of(leaf).map(|it| report::type_value(it.ty)));
            Ok(replaced(interp, &result, &type_of)?.unwrap_or(result))
        }
        stop => stop,
    };
    Ok(Value::object(report::Explanation::new(interp, account.take(), ledger.peak(), ending)))
}

/// `value` with a DTensor for each `R.DTensor(...)` type in it, if it has any.
fn stand_in(interp: &Interp, value: &Value, ledger: &Rc<Ledger>) -> Result<Option<Value>> {
    replaced(interp, value, &|leaf| match leaf.downcast() {
        Some(TypeObject(Type::DTensor(ty))) => Ok(Some(planned(settled(ty)?, ledger))),
        Some(TypeObject(ty @ Type::Tensor(_))) => Err(type_error(format!(
            "{ty} says nothing of a mesh; write it as an R.DTensor whose placement is R"
        ))),
        _ => Ok(None),
    })
}

/// `value` with what `replace` gives for the items of its lists, tuples and dicts, if it gives any.
fn replaced(
    interp: &Interp,
    value: &Value,
    replace: &dyn Fn(&Value) -> Result<Option<Value>>,
) -> Result<Option<Value>> {
    let all = |items: &[Value]| -> Result<Option<Vec<Value>>> {
        let new = items.iter().map(|item| interp.nested(|| replaced(interp, item, replace)));
        let new = new.collect::<Result<Vec<_>>>()?;
        let has_any = new.iter().any(Option::is_some);
        Ok(has_any.then(|| {
            new.into_iter()
                .zip(items)
                .map(|(new, old)| new.unwrap_or_else(|| old.clone()))
                .collect()
        }))
    };
    Ok(match value {
        Value::Tuple(items) => all(items)?.map(Value::tuple),
        Value::List(items) => all(&items.to_vec())?.map(Value::list),
        Value::Dict(dict) => match all(&dict.values())? {
            Some(values) => {
                let copy = Dict::new();
                dict.keys()
                    .into_iter()
                    .zip(values)
                    .try_for_each(|(key, new)| copy.set(interp, key, new))?;
                Some(copy.into())
            }
            None => None,
        },
        _ => replace(value)?,
    })
}

fn settled(ty: &DistType) -> Result<DTensorType> {
    let Some((shape, dtype)) = ty.tensor().shape.sizes().zip(ty.tensor().dtype) else {
        let ty = Type::DTensor(ty.clone());
        return Err(value_error(format!(
            "counting bytes takes a dtype and a number for each extent, which {ty} lacks"
        )));
    };
    meshell_tensor::byte_size(dtype, &shape).map_err(raise)?;
    DTensorType::new(&shape, dtype, ty.mesh().clone(), ty.placement().clone()).map_err(raise)
}
