//! The shell's side of a cell's `Transport`: each method, on the session that it names.

use super::requests::{Context, answer, arguments};
use super::values;
use crate::disco::check_function;
use crate::errors::raise;
use meshell_api::shell::wire;
use meshell_api::{Array, DRef, DType, FromValue, Origin, Place, Session, Value as Remote};
use meshell_exec::host::Answer;
use meshell_lang::{Result, value_error};
use meshell_tensor::Tensor;

impl Context<'_> {
    pub fn on_session(&mut self, method: &str, mut args: Vec<Remote>) -> Result<Answer> {
        let identity = args.drain(..args.len().min(1)).next().unwrap_or(Remote::None);
        let session = Option::from_value(identity).and_then(|it| self.leases.session(it));
        let session = &session.map_err(raise)?;
        match method {
            "status" => {
                let all = session.status();
                answer(all.iter().map(wire::pack_status).collect::<Result<Vec<_>, _>>())
            }
            "is_closed" => answer(Ok(session.is_closed())),
            "shutdown" => {
                session.shutdown();
                answer(Ok(()))
            }
            "set_origin" => {
                let (file, line): (String, u32) = arguments(args)?;
                self.cell.origin = Some(Origin { file: file.into(), line });
                answer(Ok(()))
            }
            _ => {
                self.prepare(session)?;
                self.command(session, method, args)
            }
        }
    }

    fn command(&mut self, session: &Session, method: &str, args: Vec<Remote>) -> Result<Answer> {
        let interp = self.interp;
        let handle = |place| self.leases.handle(session, place).map_err(raise);
        match method {
            "call" => {
                let (place, args): (Remote, Vec<Remote>) = arguments(args)?;
                let function = handle(place)?;
                if let Place::Global(name) = function.place() {
                    check_function(interp, session, name)?;
                }
                self.result(function.call(&args))
            }
            "call_lasting" => {
                let (name, args): (String, Vec<Remote>) = arguments(args)?;
                self.result(session.call_lasting(&name, &args))
            }
            "define" => match arguments::<(String, Remote)>(args)? {
                (name, Remote::Packed(definition)) => answer(session.define(&name, &definition)),
                _ => Err(value_error("a definition is a packed value")),
            },
            "function_names" => answer(session.global_func_names()),
            "has_function" => {
                let found = session.find_global_func(&arguments::<(String,)>(args)?.0);
                answer(found.map(|function| function.is_some()))
            }
            "query" => {
                let (workers, name, args): (Vec<usize>, String, Vec<Remote>) = arguments(args)?;
                check_function(interp, session, &name)?;
                let answers = session.query(&workers, &name, &args).map_err(raise)?;
                let mut tagged = vec![];
                for answer in answers {
                    tagged.push(match answer {
                        Ok(value) => (true, values::opened(interp, value)?),
                        Err(error) => {
                            (false, wire::pack_error(&self.cell.note(interp, &raise(error))))
                        }
                    });
                }
                answer(Ok(tagged))
            }
            "write" => {
                let (place, worker, array): (Remote, usize, Array) = arguments(args)?;
                answer(handle(place)?.debug_copy_from(worker, array.view()))
            }
            "read" => {
                let (place, worker, dtype, shape): (Remote, usize, DType, Vec<usize>) =
                    arguments(args)?;
                let (remote, copy) = (handle(place)?, Tensor::empty(dtype, &shape).map_err(raise)?);
                let read =
                    copy.with_bytes_mut(|into| remote.copy_into(worker, dtype, &shape, into));
                read.flatten().map(|()| Answer::Tensor(copy)).map_err(raise)
            }
            "declare_replicas" => {
                let (place, replicas) = arguments(args)?;
                answer(handle(place)?.declare_replicas(replicas))
            }
            "init_ccl" => {
                let (engine, devices): (String, Vec<usize>) = arguments(args)?;
                session.init_ccl(&engine, &devices).map_err(raise)?;
                answer(crate::gpu::table::note_places(interp, session))
            }
            "sync" => answer(session.sync()),
            "settle" => answer(session.settle()),
            "restart" => answer(session.restart()),
            _ => Err(value_error(format!("a session has no method {method:?}"))),
        }
    }

    fn result(&mut self, result: meshell_api::Result<DRef>) -> Result<Answer> {
        Ok(Answer::Value(self.leases.grant(result.map_err(raise)?)))
    }
}
