//! Runs the reference on whole copies of the arguments.

use super::recorder::{Recorder, Run};
use crate::debug::call::{Call, replaced};
use crate::debug::held::{self, Held};
use crate::dtensor::DTensorObject;
use crate::errors::raise;
use crate::numpy::{as_tensor, tensor_value};
use meshell_exec::DTensorExt;
use meshell_lang::prelude::*;
use std::cell::Cell;

pub struct Reference {
    run: Run,
    /// The arguments that it wrote to, if it returned no tensor.
    written: Vec<(String, Held)>,
}

pub fn run(interp: &Interp, function: &Value, arguments: &[Value]) -> Result<Reference> {
    // A DRef whose parts differ goes in as it is, since the reference may not need it.
    let scattered = Cell::new(None);
    let whole = |(at, argument): (usize, &Value)| {
        replaced(interp, argument, &|value| {
            let whole = match (as_tensor(value), value.downcast::<DTensorObject>()) {
                (Some(array), _) => Some(array.copy().map_err(raise)?),
                (_, Some(tensor)) => Some(tensor.0.gather().map_err(raise)?),
                _ if held::registers(value).is_none() => None,
                _ => {
                    let whole = held::tensor(interp, value)?.map(|it| it.whole()).transpose()?;
                    if let Some(None) = whole {
                        scattered.set(scattered.get().or(Some(at + 1)));
                    }
                    whole.flatten()
                }
            };
            Ok(whole.map(tensor_value))
        })
    };
    let arguments: Vec<Value> = arguments.iter().enumerate().map(whole).collect::<Result<_>>()?;
    let inputs = arrays(interp, &arguments)?;
    let before = hashes(&inputs)?;
    let call = Call { callee: function.clone(), arguments };
    let inputs = inputs.iter().filter_map(|(_, held)| held.part(0).cloned()).collect();
    let run = Run { inputs, ..Recorder::for_reference().run(interp, &call) };
    let results = run.result.iter().flatten().map(|(_, held)| held);
    let mut made = run.records.iter().map(|record| &record.held).chain(results);
    let is_in_parts = made.any(|it| matches!(it, Held::Parts(_)) && matches!(it.whole(), Ok(None)));
    let failure = run.result.as_ref().err().cloned();
    match (scattered.get(), failure) {
        (Some(number), failure)
            if failure
                .as_ref()
                .map_or(is_in_parts, |it| it.is(&exc::TYPE_ERROR) || is_in_parts) =>
        {
            return Err(value_error(format!(
                "argument {number} is a DRef whose parts differ, so the reference cannot have it \
                 whole; give its layout with sess.from_local(dref, mesh, placement), or give the \
                 reference its own arguments with reference_args=(...)"
            )));
        }
        (_, Some(failure)) => return Err(failure),
        _ => {}
    }
    let mut written = vec![];
    if run.result.as_ref().is_ok_and(Vec::is_empty) {
        let after = arrays(interp, &call.arguments)?;
        let is_new = hashes(&after)?.into_iter().map(|hash| !before.contains(&hash));
        written.extend(after.into_iter().zip(is_new).filter(|it| it.1).map(|it| it.0));
    }
    Ok(Reference { run, written })
}

fn name(at: usize, path: &str) -> String {
    format!("argument {}{path}", at + 1)
}

fn arrays(interp: &Interp, arguments: &[Value]) -> Result<Vec<(String, Held)>> {
    let mut found = vec![];
    for (at, argument) in arguments.iter().enumerate() {
        for (path, item) in held::items(interp, argument)? {
            if let Some(array) = as_tensor(&item) {
                found.push((name(at, &path), Held::Host(array.to_host().map_err(raise)?)));
            }
        }
    }
    Ok(found)
}

fn hashes(arrays: &[(String, Held)]) -> Result<Vec<(String, u128)>> {
    let named = arrays.iter().filter_map(|(name, held)| Some((name, held.part(0)?)));
    named.map(|(name, array)| Ok((name.clone(), array.summary().map_err(raise)?.hash))).collect()
}

impl Reference {
    /// If neither run returns a tensor, the arguments that the reference wrote become the results
    /// of both. `sharded` is the run of `call`, which was made of `arguments`.
    pub fn beside(
        mut self,
        interp: &Interp,
        sharded: &mut Run,
        arguments: &[Value],
        call: &Call,
    ) -> Result<Run> {
        if self.written.is_empty() || !sharded.result.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(self.run);
        }
        let mut ours = vec![];
        for (at, argument) in arguments.iter().enumerate() {
            for (path, held) in held::tensors(interp, argument)? {
                let name = name(at, &path);
                // Workers write to their own copies of a host array.
                let is_seen = held.is_on_workers() || !call.is_on_workers();
                if is_seen && self.written.iter().any(|(written, _)| *written == name) {
                    ours.push((name, held));
                }
            }
        }
        self.written.retain(|(written, _)| ours.iter().any(|(name, _)| name == written));
        (sharded.result, self.run.result) = (Ok(ours), Ok(self.written));
        Ok(self.run)
    }
}
