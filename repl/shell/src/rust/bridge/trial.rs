//! Defines `meshell._as_rust_cell(program, *args)`, with which tests run a compiled program in a
//! cell's place, and `meshell._rust_api()`, the folder that a cell compiles against.

use super::socket::private_folder;
use super::{Bridge, api_folder};
use crate::errors::raise;
use meshell_api::Origin;
use meshell_lang::prelude::*;
use std::io::Read;
use std::os::fd::AsFd;
use std::process::{ChildStdout, Command, Stdio};
use std::time::Duration;

pub fn install(interp: &Interp) {
    static FUNCTIONS: &[Native] = &[
        Native::new("_as_rust_cell", as_rust_cell),
        Native::new("_rust_api", |_, _| {
            Ok(api_folder().map_err(raise)?.to_string_lossy().into_owned().into())
        }),
    ];
    interp.define_module("meshell", |_, module| {
        module.add_functions(FUNCTIONS);
        Ok(())
    });
}

/// Returns whether the program succeeded.
fn as_rust_cell(interp: &Interp, args: Args) -> Result<Value> {
    let (program, rest) = args.split_first("program")?;
    let rest = rest.positional.iter().map(|word| interp.str(word)).collect::<Result<Vec<_>>>()?;
    let folder = private_folder().tempdir()?;
    let mut bridge = Bridge::open(folder.path())?;
    bridge.begin(Origin { file: "<program>".into(), line: 1 });
    let mut command = Command::new(interp.str(program)?);
    let mut child = command.args(rest).envs(bridge.environment()).stdout(Stdio::piped()).spawn()?;
    let served = child.stdout.take().map_or(Ok(()), |output| relay(interp, &mut bridge, output));
    if served.is_err() {
        child.kill()?;
    }
    let status = child.wait()?;
    let finished = bridge.finish(interp);
    bridge.reset(interp);
    served.and(finished).map(|()| status.success().into())
}

fn relay(interp: &Interp, bridge: &mut Bridge, mut output: ChildStdout) -> Result<()> {
    let (mut pending, mut block) = (vec![], [0; 4096]);
    loop {
        if !bridge.serve(interp, Some(output.as_fd()), Duration::from_millis(20))? {
            continue;
        }
        let count = output.read(&mut block)?;
        pending.extend(&block[..count]);
        let lines = pending.iter().rposition(|&byte| byte == b'\n').map_or(0, |last| last + 1);
        let text: Vec<u8> =
            pending.drain(..if count == 0 { pending.len() } else { lines }).collect();
        bridge.stdout(interp, &String::from_utf8_lossy(&text));
        if count == 0 {
            return Ok(());
        }
    }
}
