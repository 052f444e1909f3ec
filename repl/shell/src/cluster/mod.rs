//! Sessions over many machines: `di.SocketSession`, and the `meshell node` that joins one.

use crate::disco::{SESSION, SessionObject, count, start_session};
use crate::errors::raise;
use crate::numpy::path_arg;
use meshell_lang::Surroundings;
use meshell_lang::prelude::*;
use meshell_session::{ClusterPlan, Node, Secret, SessionBuilder};

pub static SOCKET_SESSION: NativeType =
    NativeType::new("tvm.runtime.disco.SocketSession").base(&SESSION).constructor(start);

fn start(interp: &Interp, args: Args) -> Result<Value> {
    let [num_nodes, per_node, num_groups, host, port, launcher, hosts, launcher_args, program] =
        args.bind([
            "num_nodes",
            "num_workers_per_node",
            "num_groups?",
            "host?",
            "port?",
            "*launcher?",
            "*hosts?",
            "*launcher_args?",
            "*program?",
        ])?;
    let port: i64 = port.or(0)?;
    let port = u16::try_from(port)
        .map_err(|_| value_error(format!("port must be from 0 to 65535, not {port}")))?;
    let mut plan =
        ClusterPlan::new(count(num_nodes, num_nodes.get()?)?, count(per_node, per_node.get()?)?)
            .port(port)
            .hosts(words(interp, args, hosts)?)
            .arguments(words(interp, args, launcher_args)?)
            .environment(interp.state::<Surroundings>().variables());
    if let Some(host) = host.opt::<&str>()? {
        plan = plan.host(host);
    }
    if let Some(launcher) = launcher.opt::<&str>()? {
        plan = plan.launcher(launcher.parse().map_err(raise)?);
    }
    if program.some().is_some() {
        plan = plan.program(path_arg(interp, program)?);
    }
    let builder =
        SessionBuilder::new(plan.num_workers()).groups(count(num_groups, num_groups.or(1)?)?);
    let session = start_session(interp, builder, |builder| builder.nodes(plan.listen()?))?;
    Ok(Value::object(SessionObject(session)))
}

/// A str is refused, because splitting it would be a guess.
fn words(interp: &Interp, args: Args, arg: Arg) -> Result<Vec<String>> {
    let Some(value) = arg.some() else { return Ok(vec![]) };
    let items = value.sequence_items().filter(|_| value.as_str().is_none());
    let word = |item: &Value| match item {
        Value::Str(_) | Value::Int(_) => interp.str(item),
        _ => path_arg(interp, args.arg(arg.name(), item)),
    };
    items.ok_or_else(|| arg.mismatch("a list of str"))?.iter().map(word).collect()
}

/// Serves the `SocketSession` at `address` as one of its nodes, until it ends. `report` hears when
/// the node has to wait, and when it has joined.
pub fn serve_as_node(address: &str, report: fn(&str)) -> Result<(), String> {
    let secret = Secret::load().map_err(|error| error.to_string())?;
    Node::new(address, secret).report(report).run().map_err(|error| error.to_string())
}
