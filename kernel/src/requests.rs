//! The thread that has the shell, and its answers to the shell channel.

use std::collections::BTreeMap;
use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use meshell_shell::notebook::exit_output;
use meshell_shell::{CellKind, Frontend, Outcome, Shell, with_stack};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::channels::Channels;
use crate::content::{self, with_status};
use crate::history::{self, Entry};
use crate::inbox::Job;
use crate::outputs::{Cell, Outputs};
use crate::wire::Request;

/// The types of `jupyter_protocol` demand fields that clients leave out, so these are our own.
#[derive(Deserialize)]
struct Execute {
    code: String,
    silent: Option<bool>,
    store_history: Option<bool>,
    user_expressions: Option<BTreeMap<String, String>>,
    allow_stdin: Option<bool>,
    stop_on_error: Option<bool>,
}

#[derive(Deserialize)]
struct Code {
    code: String,
    cursor_pos: Option<usize>,
}

#[derive(Deserialize)]
struct Comm {
    comm_id: String,
}

/// Answers requests until the inbox is closed, and then shuts the sessions down.
pub fn serve(channels: &Arc<Channels>) -> io::Result<()> {
    let outputs = Arc::new(Outputs::new(channels.clone()));
    let timer = outputs.clone();
    crate::spawn("outputs", move || timer.send_when_due())?;
    with_stack(|| {
        let mut shell = Shell::new(outputs.clone());
        shell.set_language(channels.language);
        let mut server = Server { channels, outputs, shell, history: vec![] };
        while let Some(job) = channels.inbox.next(server.shell.interrupter()) {
            server.perform(job);
        }
    });
    Ok(())
}

struct Server<'a> {
    channels: &'a Channels,
    outputs: Arc<Outputs>,
    shell: Shell,
    history: Vec<Entry>,
}

impl Server<'_> {
    fn perform(&mut self, job: Job) {
        let (request, is_aborted) = match job {
            Job::Answer(request) => (Arc::new(request), false),
            Job::Abort(request) => (Arc::new(request), true),
            Job::StopWorkers => return self.shell.interrupt_workers(),
        };
        self.channels.iopub.state(&request.header, "busy");
        let reply = if is_aborted {
            Ok(json!({ "status": "aborted", "execution_count": self.shell.cell_count() }))
        } else {
            catch_unwind(AssertUnwindSafe(|| self.answer(&request)))
                .unwrap_or_else(|_| Err(format!("meshell panicked at this {}", request.kind)))
        };
        self.channels.inbox.finish();
        self.channels.reply(&request, reply);
    }

    fn answer(&mut self, request: &Arc<Request>) -> Result<Value, String> {
        Ok(match request.kind.as_str() {
            "execute_request" => match request.content() {
                Ok(execute) => self.execute(request, execute),
                Err(problem) => {
                    let mut reply = content::refusal(&problem);
                    reply["execution_count"] = self.shell.cell_count().into();
                    reply
                }
            },
            "complete_request" => {
                let Code { code, cursor_pos } = request.content()?;
                let cursor = content::byte_offset(&code, cursor_pos);
                content::completions(&code, cursor, &self.shell.complete(&code, cursor))
            }
            "inspect_request" => {
                let Code { code, cursor_pos } = request.content()?;
                let help = self.shell.inspect(&code, content::byte_offset(&code, cursor_pos));
                let nothing = || json!({ "data": {}, "metadata": {} });
                let mut reply = help.as_ref().map_or_else(nothing, content::display);
                reply["found"] = help.is_some().into();
                with_status(reply, "ok")
            }
            "is_complete_request" => {
                content::completeness(self.shell.language(), &request.content::<Code>()?.code)
            }
            "history_request" => history::answer(&self.history, &request.content()?),
            "comm_info_request" => json!({ "status": "ok", "comms": {} }),
            // There are no comm targets, and the protocol wants a comm without one closed at once.
            "comm_open" => {
                let close = json!({ "comm_id": request.content::<Comm>()?.comm_id, "data": {} });
                self.channels.iopub.publish(&request.header, "comm_close", &close);
                Value::Null
            }
            _ => self.channels.answer_anywhere(request)?,
        })
    }

    fn execute(&mut self, request: &Arc<Request>, execute: Execute) -> Value {
        let kind = match (execute.silent, execute.store_history) {
            (Some(true), _) => CellKind::Silent,
            (_, Some(false)) => CellKind::Unnumbered,
            _ => CellKind::Numbered,
        };
        let silent = kind == CellKind::Silent;
        let count = self.shell.cell_count() + usize::from(kind == CellKind::Numbered);
        let allow_stdin = execute.allow_stdin == Some(true);
        self.outputs.begin(Cell { request: request.clone(), count, silent, allow_stdin });
        if !silent {
            let input = json!({ "code": execute.code, "execution_count": count });
            self.channels.iopub.publish(&request.header, "execute_input", &input);
        }

        let outcome = self.shell.run_as(kind, &execute.code);
        let mut payload = vec![];
        let mut expressions = Map::new();
        match outcome {
            Outcome::Done => expressions = self.evaluate(execute.user_expressions),
            // A console leaves at this payload. A notebook ignores it, and keeps its variables.
            Outcome::Exit(0) => {
                self.outputs.output(exit_output(0));
                payload.push(json!({ "source": "ask_exit", "keepkernel": false }));
            }
            Outcome::Exit(status) => self.outputs.output(exit_output(status)),
            Outcome::Failed | Outcome::Interrupted => {}
        }
        let summary = self.outputs.end();
        if kind == CellKind::Numbered {
            self.history.push(Entry { number: count, code: execute.code, output: summary.value });
        }

        let error = summary.error.filter(|_| outcome != Outcome::Done);
        if error.is_some() && !silent && execute.stop_on_error != Some(false) {
            self.channels.inbox.abort_queued();
        }
        let mut reply =
            error.map_or(json!({ "status": "ok" }), |error| with_status(error, "error"));
        reply["execution_count"] = count.into();
        reply["user_expressions"] = expressions.into();
        reply["payload"] = payload.into();
        reply
    }

    fn evaluate(&mut self, expressions: Option<BTreeMap<String, String>>) -> Map<String, Value> {
        let results = expressions.into_iter().flatten().map(|(name, expression)| {
            match self.shell.evaluate(&expression) {
                Ok(view) => (name, with_status(content::display(&view), "ok")),
                Err(report) => (name, with_status(content::error(&report), "error")),
            }
        });
        results.collect()
    }
}
