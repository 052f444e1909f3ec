//! Shard info: for each parameter, the functions that arrange it as one slice for each worker.

use meshell_api::{DType, Error, Result, text};
use meshell_session::{Fault, Local, Object, Worker};
use meshell_tensor::Tensor;
use serde_json::Value as Json;
use std::collections::BTreeMap;
use std::rc::Rc;

const STEP_FORM: &str = "[function, [shape, dtype], integers...]";

/// One call of `function(input, integers..., output)`.
pub struct Step {
    name: String,
    function: Rc<dyn Object>,
    integers: Vec<i64>,
    pub dtype: DType,
    pub shape: Vec<usize>,
}

/// Each parameter's steps, not yet understood. Without `json`, the module is asked for it.
pub fn shard_info(
    worker: &Worker,
    json: &str,
    module: Option<&dyn Object>,
) -> Result<BTreeMap<String, Json>, Fault> {
    let json = match json {
        "" => match in_module(worker, module, "get_shard_info") {
            None => return Ok(BTreeMap::new()),
            Some(function) => match function.call(worker, &[])? {
                Local::Str(json) => json,
                other => {
                    let found = other.type_name();
                    let message =
                        format!("get_shard_info() must return a str of JSON, not {found}");
                    return Err(Error::wrong_type(message).into());
                }
            },
        },
        given => given.to_owned(),
    };
    serde_json::from_str(&json).map_err(|error| {
        let form = format!("{{parameter: [{STEP_FORM}, ...]}}");
        Error::value(format!("the shard info must be JSON like {form}: {error}")).into()
    })
}

fn in_module(worker: &Worker, module: Option<&dyn Object>, name: &str) -> Option<Rc<dyn Object>> {
    match module?.get_function(name).ok()? {
        Local::Object(function) => Some(function),
        Local::Function(global) => worker.function(&global).ok(),
        _ => None,
    }
}

/// The steps that `json` lists for `param`, with their functions found.
pub fn steps(
    worker: &Worker,
    param: &str,
    json: &Json,
    module: Option<&dyn Object>,
) -> Result<Vec<Step>> {
    let wrong = |problem: String| Error::value(format!("the shard info of {param:?} {problem}"));
    let malformed = |found: &Json| wrong(format!("must be a list of {STEP_FORM}, but has {found}"));
    let step = |json: &Json| {
        let (name, shape, dtype, integers) = fields(json).ok_or_else(|| malformed(json))?;
        let dtype = dtype.parse().map_err(|error| wrong(format!("has a bad dtype: {error}")))?;
        let function = in_module(worker, module, name).or_else(|| worker.function(name).ok());
        let function = function.ok_or_else(|| {
            let places = if module.is_some() { "neither in the module nor" } else { "not" };
            wrong(format!("names {name:?}, which is {places} a global function"))
        })?;
        Ok(Step { name: name.to_owned(), function, integers, dtype, shape })
    };
    json.as_array().ok_or_else(|| malformed(json))?.iter().map(step).collect()
}

fn fields(step: &Json) -> Option<(&str, Vec<usize>, &str, Vec<i64>)> {
    let [name, output, integers @ ..] = &step.as_array()?[..] else { return None };
    let (shape, dtype) = match &output.as_array()?[..] {
        [shape, dtype] => (serde_json::from_value(shape.clone()).ok()?, dtype.as_str()?),
        _ => return None,
    };
    Some((name.as_str()?, shape, dtype, integers.iter().map(Json::as_i64).collect::<Option<_>>()?))
}

impl Step {
    /// The output for `input`, which is `param` or the result of the step before.
    pub fn apply(&self, worker: &Worker, param: &str, input: Tensor) -> Result<Tensor, Fault> {
        let context = format!(
            "{} was to make {} {} from {param:?}, given as {} {}",
            self.name,
            self.dtype,
            text::shape(&self.shape),
            input.dtype(),
            text::shape(input.shape())
        );
        let output = input.zeros_beside(self.dtype, &self.shape)?;
        let writes = output.storage().write_count();
        let mut args = vec![Local::Tensor(input)];
        args.extend(self.integers.iter().copied().map(Local::Int));
        args.push(Local::Tensor(output.clone()));
        let result = self.function.call(worker, &args).map_err(|mut fault| {
            fault.0.message += &format!("\n{context}");
            fault
        })?;
        // The count alone proves nothing: a foreign library's writes are not counted.
        let returned_another = matches!(result, Local::Tensor(t) if !t.shares_storage(&output));
        if returned_another && output.storage().write_count() == writes {
            let problem = "but returned a tensor; a shard function fills its last argument";
            return Err(Error::value(format!("{context}, {problem}")).into());
        }
        Ok(output)
    }
}
