//! What a cell can ask of the shell.

use super::leases::Lessor;
use super::{Cell, values};
use crate::errors::raise;
use crate::numpy::{as_tensor, report_warnings};
use crate::{Output, disco, views};
use meshell_api::shell::wire;
use meshell_api::{Error, ErrorKind, IntoValue, Session, Value as Remote};
use meshell_exec::host::{self, Answer};
use meshell_lang::KEYWORDS;
use meshell_lang::prelude::*;

pub struct Context<'a> {
    pub interp: &'a Interp,
    pub leases: Lessor<'a>,
    pub cell: &'a mut Cell,
}

pub fn arguments<T: meshell_api::FromValue>(args: Vec<Remote>) -> Result<T> {
    host::arguments(args).map_err(raise)
}

pub fn answer(value: meshell_api::Result<impl IntoValue>) -> Result<Answer> {
    value.and_then(Answer::of).map_err(raise)
}

impl Context<'_> {
    pub fn perform(&mut self, operation: &str, args: Vec<Remote>) -> Result<Answer> {
        let interp = self.interp;
        if let Some(method) = operation.strip_prefix("session.") {
            return self.on_session(method, args);
        }
        match operation {
            "start" => {
                let (kind, num_workers, num_groups): (String, i64, i64) = arguments(args)?;
                if !["ThreadedSession", "ProcessSession"].contains(&kind.as_str()) {
                    return Err(raise(host::unknown_kind(&kind)));
                }
                let class = interp.get_attr(&interp.import("tvm.runtime.disco")?, &kind)?;
                self.give(&interp.call(&class, &[num_workers.into(), num_groups.into()])?)
            }
            "get" => self.give(&variable(interp, &arguments::<(String,)>(args)?.0)?),
            "eval" => {
                let value = interp.eval(&arguments::<(String,)>(args)?.0)?;
                self.give(&value)
            }
            "set" => {
                let (name, value): (String, Remote) = arguments(args)?;
                check_name(&name)?;
                interp.globals().set_str(name, values::to_shell(interp, value)?);
                answer(Ok(()))
            }
            "show" => {
                let value = self.shown(args)?;
                self.cell.displays.push_back(Output::Display(views::of(interp, &value)?));
                answer(Ok(true))
            }
            "conclude" => {
                let concluded = self.conclude(args);
                self.cell.failure = concluded.as_ref().err().cloned();
                concluded
            }
            "fail" => {
                let error = wire::unpack_error(arguments::<(Remote,)>(args)?.0);
                self.cell.failure = Some(raise(error));
                answer(Ok(()))
            }
            _ => {
                if let Some(session) = args.iter().find_map(Remote::session) {
                    self.prepare(session)?;
                }
                let answer = host::perform(operation, args).map_err(raise)?;
                report_warnings(interp).map(|()| answer)
            }
        }
    }

    /// Sends `session` what is new at the prompt, and has it blame this cell for what follows.
    pub fn prepare(&self, session: &Session) -> Result<()> {
        disco::prepare(self.interp, session)?;
        self.cell.origin.iter().for_each(|origin| session.set_origin(origin.clone()));
        Ok(())
    }

    fn give(&self, value: &Value) -> Result<Answer> {
        match as_tensor(value) {
            Some(tensor) => Ok(Answer::Tensor(tensor.clone())),
            None => values::from_shell(self.interp, value).map(Answer::Value),
        }
    }

    /// A failed call is reported as an error, not shown as a value that holds one.
    fn shown(&self, args: Vec<Remote>) -> Result<Value> {
        let (value,): (Remote,) = arguments(args)?;
        value.session().map_or(Ok(()), Session::settle).map_err(raise)?;
        values::to_shell(self.interp, value)
    }

    fn conclude(&mut self, args: Vec<Remote>) -> Result<Answer> {
        let value = self.shown(args)?;
        self.interp.set_builtin("_", value.clone());
        self.cell.displays.push_back(Output::Value(views::of(self.interp, &value)?));
        answer(Ok(true))
    }
}

fn variable(interp: &Interp, name: &str) -> Result<Value> {
    interp.lookup(name).ok_or_else(|| {
        let names = interp.globals().named_items().into_iter().map(|(name, _)| name.to_string());
        let closest = value_error("").suggesting(name, names.collect()).suggestion();
        let hint = closest.map(|it| format!("; did you mean {it:?}?")).unwrap_or_default();
        let message = format!("the shell has no variable {name:?}{hint}");
        let error = Error::new(ErrorKind::Key, &message);
        crate::errors::with_facts(Exception::new(&exc::NAME_ERROR, message), error)
    })
}

fn check_name(name: &str) -> Result<()> {
    let is_word = name.chars().all(|letter| letter == '_' || letter.is_alphanumeric());
    let starts_well = name.starts_with(|first: char| !first.is_numeric());
    if is_word && starts_well && !KEYWORDS.contains(&name) {
        return Ok(());
    }
    Err(value_error(format!(
        "{name:?} cannot name a variable: use letters, digits and _, with no digit first, and no keyword"
    )))
}
