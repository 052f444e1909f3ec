//! `sess.load_vm_module`.

use super::ExecutableObject;
use crate::disco::{dref_value, to_remote};
use crate::errors::raise;
use crate::numpy::{DeviceObject, path_arg};
use crate::script::{is_script, module_arg};
use meshell_api::Session;
use meshell_exec::modules;
use meshell_exec::vm::Executable;
use meshell_lang::prelude::*;

pub fn load_vm_module(interp: &Interp, session: &Session, args: Args) -> Result<Value> {
    let [source, device] = args.bind(["path", "device?"])?;
    let device = match device.some() {
        Some(remote) if remote.downcast::<crate::disco::DRefObject>().is_some() => {
            to_remote(interp, remote)?
        }
        _ => device.opt::<&DeviceObject>()?.map_or(meshell_api::Value::None, |it| it.0.into()),
    };
    let loaded = if let Some(executable) = source.value().downcast::<ExecutableObject>() {
        modules::load_exported(session, &executable.exported, device)
    } else if is_script(source.value()) {
        let module = module_arg(interp, source)?;
        // A mistake is then one error, and the workers find the kernels in the cache.
        Executable::new(&module).and_then(|_| modules::load(session, &module, device))
    } else {
        let wanted = |_| source.mismatch("a path, an IRModule or what tvm.compile returns");
        modules::load_file(session, path_arg(interp, source).map_err(wanted)?.as_ref(), device)
    };
    loaded.map(dref_value).map_err(raise)
}
