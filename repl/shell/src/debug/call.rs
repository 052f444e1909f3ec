//! Whether a function that a tool was given runs at the prompt or on each worker.

use super::held::registers;
use crate::disco::{self, DRefObject, SessionObject, dref_value, prepare, to_remote};
use crate::dtensor::{DTensorObject, exposed};
use crate::errors::raise;
use crate::numpy::as_tensor;
use meshell_api::{DRef, Device, Role, Session};
use meshell_lang::ast::Expr;
use meshell_lang::prelude::*;
use meshell_lang::{Ranged, Reach, Source, parse_expression};

/// The collectives that compute.
pub const REDUCTIONS: [&str; 2] = ["allreduce", "reduce_scatter"];
/// The functions that only move elements between workers.
pub const TRANSFERS: [&str; 15] = [
    "allgather",
    "all_to_all",
    "broadcast",
    "scatter",
    "gather",
    "broadcast_from_worker0",
    "scatter_from_worker0",
    "gather_to_worker0",
    "send",
    "recv",
    "sendrecv",
    "send_to_next_group",
    "recv_from_prev_group",
    "put",
    "get",
];
const WORKER_FACTS: [&str; 6] = ["rank", "world_size", "group_size", "barrier", "signal", "wait"];
/// The methods by which code at the prompt gets from a DRef to the session or to one worker.
const PROMPT_ONLY: [&str; 3] = ["session", "worker", "debug_get_from_remote"];

/// A call, ready to be made at the prompt. For per-worker code, the callee is a DRef.
pub struct Call {
    pub callee: Value,
    pub arguments: Vec<Value>,
}

impl Call {
    pub fn new(
        interp: &Interp,
        function: Arg,
        arguments: &[Value],
        per_worker: Option<bool>,
        session: Option<&SessionObject>,
    ) -> Result<Self> {
        let callee = function.value();
        if !callee.is_callable() {
            return Err(function.mismatch("a function"));
        }
        let on_workers = |remote: DRef| {
            let local = |value: &Value| {
                exposed(value);
                Ok(value.downcast::<DTensorObject>().map(|it| dref_value(it.0.local.clone())))
            };
            let arguments = arguments.iter().map(|argument| replaced(interp, argument, &local));
            Ok(Self { callee: dref_value(remote), arguments: arguments.collect::<Result<_>>()? })
        };
        if let Some(DRefObject(remote)) = callee.downcast() {
            return on_workers(remote.clone());
        }
        let reach = interp.reach(&[arguments, std::slice::from_ref(callee)].concat())?;
        let registered = registered_name(interp, callee);
        let session = match session {
            Some(given) => Some(given.0.clone()),
            None => (reach.values.iter().find_map(registers).map(|it| it.session().clone()))
                .or_else(|| disco::sessions(interp).pop()),
        };
        let is_per_worker = match per_worker {
            Some(given) => given,
            None if registered.is_some() && session.is_some() => true,
            None => {
                matches!(callee, Value::Function(_) | Value::Method(_) | Value::Instance(_))
                    && is_per_worker(interp, &reach, session.as_ref())?
            }
        };
        if !is_per_worker {
            return Ok(Self { callee: callee.clone(), arguments: arguments.to_vec() });
        }
        let session = session.ok_or_else(|| {
            runtime_error(
                "per-worker code needs a session: sess = di.ProcessSession(num_workers=4)",
            )
        })?;
        prepare(interp, &session)?;
        on_workers(match registered {
            Some(name) => session.get_global_func(&name).map_err(raise)?,
            None => sent(interp, &session, callee)?,
        })
    }

    pub fn is_on_workers(&self) -> bool {
        self.callee.downcast::<DRefObject>().is_some()
    }
}

fn registered_name(interp: &Interp, function: &Value) -> Option<String> {
    let is_it =
        |name: &String| disco::registered_function(interp, name).is_some_and(|it| it.is(function));
    disco::global_function_names(interp).into_iter().find(is_it)
}

fn drives_workers(reach: &Reach) -> bool {
    let is_handle = |value: &Value| {
        value.downcast::<SessionObject>().is_some()
            || value.downcast::<DRefObject>().is_some_and(|it| it.0.role() != Role::Value)
    };
    reach.values.iter().any(is_handle)
        || reach.attributes.iter().any(|name| name.as_str() == "get_global_func")
}

fn uses_worker_functions(interp: &Interp, reach: &Reach) -> Result<bool> {
    let module = interp.import("meshell")?;
    let is_used = |member: Value| reach.values.iter().any(|value| value.is(&member));
    let mut names = WORKER_FACTS.iter().chain(&REDUCTIONS).chain(&TRANSFERS);
    Ok(names.any(|name| interp.get_attr(&module, name).is_ok_and(is_used)))
}

/// Whether `function` is written for the workers alone.
pub fn is_worker_code(interp: &Interp, function: &Value) -> Result<bool> {
    if !matches!(function, Value::Function(_) | Value::Method(_) | Value::Instance(_)) {
        return Ok(false);
    }
    let reach = interp.reach(std::slice::from_ref(function))?;
    Ok(registered_name(interp, function).is_some()
        || (!drives_workers(&reach) && uses_worker_functions(interp, &reach)?))
}

fn is_per_worker(interp: &Interp, reach: &Reach, session: Option<&Session>) -> Result<bool> {
    if drives_workers(reach) {
        return Ok(false);
    } else if uses_worker_functions(interp, reach)? {
        return Ok(true);
    }
    let any = |test: &dyn Fn(&Value) -> bool| reach.values.iter().any(test);
    // What is left does the same to DRefs in either place, and a worker has `np` too. But only the
    // prompt's operators move a host array to a GPU.
    let has_gpus = session.is_some_and(|session| {
        session.status().iter().any(|worker| matches!(worker.device, Device::Cuda(_)))
    });
    let numpy = interp.import("numpy")?;
    let is_for_the_host = |value: &Value| match value {
        Value::Native(native) => interp.get_attr(&numpy, native.name).is_ok_and(|it| it.is(value)),
        _ => as_tensor(value).is_some(),
    };
    let needs_prompt = any(&|value| value.downcast::<DTensorObject>().is_some())
        || reach.attributes.iter().any(|name| PROMPT_ONLY.contains(&name.as_str()))
        || (has_gpus && any(&is_for_the_host));
    Ok(!needs_prompt && any(&|value| registers(value).is_some()))
}

pub fn sent(interp: &Interp, session: &Session, value: &Value) -> Result<DRef> {
    session.call("meshell.identity", &[to_remote(interp, value)?]).map_err(raise)
}

/// `value` with what `replace` gives for each of its tensors, in containers and attributes too.
pub fn replaced(
    interp: &Interp,
    value: &Value,
    replace: &dyn Fn(&Value) -> Result<Option<Value>>,
) -> Result<Value> {
    let is_tensor = |value: &Value| registers(value).is_some() || as_tensor(value).is_some();
    if !interp.reach(std::slice::from_ref(value))?.values.iter().any(is_tensor) {
        return Ok(value.clone());
    }
    let inner = |item: &Value| interp.nested(|| replaced(interp, item, replace));
    let refill = |dict: &Dict| {
        dict.items().into_iter().try_for_each(|(key, item)| dict.set(interp, key, inner(&item)?))
    };
    let all = |items: &[Value]| items.iter().map(inner).collect::<Result<Vec<_>>>();
    Ok(match value {
        Value::Tuple(items) => Value::tuple(all(items)?),
        Value::List(list) => Value::list(all(&list.to_vec())?),
        Value::Dict(dict) => {
            let copy = dict.copy();
            refill(&copy)?;
            copy.into()
        }
        Value::Instance(_) => {
            let copy =
                interp.call_method(&interp.import("copy")?, "copy", std::slice::from_ref(value))?;
            if let (false, Ok(Value::Dict(fields))) =
                (copy.is(value), interp.get_attr(&copy, "__dict__"))
            {
                refill(&fields)?;
            }
            copy
        }
        _ => replace(value)?.unwrap_or_else(|| value.clone()),
    })
}

/// The function and its arguments, if a magic's `code` is a plain call. `%nan f(x)` is then
/// `ms.find_nan(f, x)`, which knows whether `f` is for the workers.
pub fn written_call(
    interp: &Interp,
    code: &str,
    place: &dyn Fn(&str) -> Rc<Source>,
) -> Result<Option<Vec<Value>>> {
    let Some(parts) = plain_call(code) else { return Ok(None) };
    Ok(interp.run_here(&place(&format!("[{}]", parts.join(", "))))?.sequence_items())
}

/// The callee and the arguments, if `code` calls a variable with arguments that compute nothing.
fn plain_call(code: &str) -> Option<Vec<&str>> {
    fn is_plain(expression: &Expr) -> bool {
        match expression {
            Expr::Attribute(attribute) => is_plain(&attribute.value),
            Expr::Subscript(item) => is_plain(&item.value) && is_plain(&item.slice),
            Expr::Starred(starred) => is_plain(&starred.value),
            _ => expression.is_name_expr() || expression.is_literal_expr(),
        }
    }
    let parsed = parse_expression(code).ok()?;
    let call = parsed
        .expr()
        .as_call_expr()
        .filter(|it| it.func.is_name_expr() && it.arguments.keywords.is_empty())?;
    let parts = [&*call.func].into_iter().chain(&call.arguments.args);
    parts.map(|part| is_plain(part).then(|| &code[part.range()])).collect()
}
