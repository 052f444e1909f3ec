//! Launchers with a task for each worker: the real `mpirun`s, and a script in place of `srun`.

use std::fs;
use std::process::Command;

use super::{TOKEN, assert_all_end, assert_gpus, executable, session, sit, with_token};
use crate::gpu::support::Gpus;
use crate::manual::{CLUSTER_PAGE, Page};
use crate::pty::{CTRL_C, Terminal};
use crate::support::{Scratch, provided, repository, run};

/// Waits in a queue until the file `turn` is there, and then starts four tasks on one machine.
const SRUN: &str = r#"#!/bin/sh
here=$(dirname "$0")
echo $$ > "$here/pid"
echo "$@" > "$here/arguments"
echo "srun: job 7 queued and waiting for resources" >&2
until [ -e "$here/turn" ]; do sleep 0.05; done
echo "srun: job 7 has been allocated resources" >&2
while [ "${1#-}" != "$1" ]; do shift; done
for rank in 3 2 1 0; do
    SLURM_PROCID=$rank SLURM_LOCALID=$((3 - rank)) SLURM_NTASKS=4 "$@" &
done
wait
"#;

/// Makes a command find the `mpirun` of `family`.
fn mpirun(family: &str) -> Option<impl Fn(&mut Command) + use<>> {
    let program = provided("MESHELL_TEST_MPI")?.join(family).join("bin/mpirun");
    Some(move |command: &mut Command| {
        command.env("MESHELL_MPIRUN", &program).env("HYDRA_IFACE", "lo");
        command.env("OMPI_ALLOW_RUN_AS_ROOT", "1").env("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1");
    })
}

fn check_mpirun(family: &str) {
    let Some(prepare) = mpirun(family) else { return };
    assert_eq!(sit("launcher='mpirun'", &prepare), [0, 1, 2, 3]);
    assert_eq!(sit("launcher='mpirun', hosts=['localhost'] * 2", &prepare), [0, 1, 2, 3]);
    let name = if family == "mpich" { "MPI_LOCALRANKID" } else { "OMPI_COMM_WORLD_LOCAL_RANK" };
    assert_gpus("launcher='mpirun'", &format!("os.environ[{name:?}]"), &prepare);

    let cell = session("launcher='mpirun', launcher_args=['--no-such-option']");
    let mut command = with_token(&["-c", &cell]);
    prepare(&mut command);
    let failed = run(&mut command);
    failed.assert_error(1, "before all workers had joined");
    let (_, output) = failed.stderr.split_once("had joined").unwrap();
    assert!(output.contains("no-such-option"), "{output}");
}

tests!(check_mpirun: mpich, openmpi);

#[test]
fn the_queue_is_shown_and_can_be_left() {
    let folder = Scratch::with(&[("srun", SRUN)]);
    let srun = executable(&folder, "srun");
    let variables = [("MESHELL_SRUN", srun.to_str().unwrap()), ("MESHELL_TOKEN", TOKEN)];
    let mut terminal = Terminal::repl_with(&variables);
    let line = session("launcher='srun', launcher_args=['--time=5']").replace('\n', "\r");
    let leave_queue = |terminal: &mut Terminal, line: &str| {
        terminal.send(line);
        terminal
            .wait_for_end("s: waiting for nodes 0-3; srun: job 7 queued and waiting for resources");
        terminal.check(CTRL_C, "KeyboardInterrupt\n>>>");
        assert_all_end(&[folder.read("pid").trim().parse().unwrap()]);
    };
    leave_queue(&mut terminal, &line);

    fs::write(folder.path("turn"), "").unwrap();
    terminal.check(&line, " s\n>>>");
    fs::remove_file(folder.path("turn")).unwrap();
    terminal.check("import os; os.kill(sess.pids[0], 9); sess.sync()\r", "all\n>>>");
    leave_queue(&mut terminal, "sess.restart()\r");

    fs::write(folder.path("turn"), "").unwrap();
    terminal.check("sess.restart()\r", " s\n>>>");
    terminal.check("int(sess.allreduce(sess.scatter(np.arange(4))).worker(3))\r", "6\n>>>");
    let arguments = folder.read("arguments");
    assert!(arguments.starts_with("--nodes=2 --ntasks=4 --ntasks-per-node=2 "), "{arguments}");
    assert!(arguments.contains(" --time=5 /") && !arguments.contains(TOKEN), "{arguments}");
}

#[test]
fn the_queue_is_shown_in_a_pipe_too() {
    let folder = Scratch::with(&[("srun", SRUN), ("turn", "")]);
    let mut command = with_token(&["-c", &session("launcher='srun'")]);
    run(command.env("MESHELL_SRUN", executable(&folder, "srun"))).assert_error(
        0,
        "job 7 queued and waiting for resources\nsrun: job 7 has been allocated resources after ",
    );
}

#[test]
fn slurms_local_ranks_choose_the_gpus() {
    let folder = Scratch::with(&[("srun", SRUN), ("turn", "")]);
    // A batch script has a rank of its own.
    assert_gpus("launcher='srun'", "3 - ms.rank()", |command| {
        command.env("MESHELL_SRUN", executable(&folder, "srun")).env("SLURM_PROCID", "0");
    });
}

/// The manual's examples that use a launcher, made to listen on loopback only.
fn launching_examples() -> Vec<String> {
    let page = Page::read(&repository(CLUSTER_PAGE));
    let cells = page.bare_cells().filter(|cell| cell.contains("launcher="));
    cells.map(|cell| cell.replace("launcher=", "host='127.0.0.1', launcher=")).collect()
}

#[test]
fn the_manuals_calls_reach_their_launchers() {
    let folder = Scratch::with(&[("launcher", "#!/bin/sh\necho \"$@\"\nexit 7\n")]);
    let launcher = executable(&folder, "launcher");
    let examples = launching_examples().concat();
    let calls: Vec<_> = examples.lines().filter(|line| line.contains("Session(2, 8")).collect();
    let expected = ["-p 2222", "gpu2", "--time=60", "--gpus-per-node=8"];
    assert_eq!(calls.len(), expected.len());
    for (call, argument) in calls.into_iter().zip(expected) {
        let mut command = with_token(&["-c", call]);
        command.envs(["MESHELL_SSH", "MESHELL_MPIRUN", "MESHELL_SRUN"].map(|it| (it, &launcher)));
        let failed = run(&mut command);
        let (_, output) = failed.stderr.split_once("exited with status 7").expect(call);
        let (output, _) = output.split_once("--launched-by").expect(call);
        assert!(output.contains(argument), "{output}");
    }
}

#[test]
fn the_manuals_batch_job_runs() {
    let Some(gpus) = Gpus::new() else { return };
    let job = launching_examples().into_iter().find(|cell| cell.starts_with("# job.py")).unwrap();
    let folder = Scratch::with(&[("srun", SRUN), ("turn", ""), ("job.py", &job)]);
    let mut command = with_token(&["run", "job.py"]);
    gpus.host(&mut command).current_dir(folder.path(""));
    command.env("MESHELL_SRUN", executable(&folder, "srun"));
    command.env("SLURM_JOB_NUM_NODES", "2").env("SLURM_NTASKS_PER_NODE", "2");
    let finished = run(&mut command);
    let shown = finished.success();
    assert!(
        shown.contains("on 4 workers, all equal") && shown.contains("[4. 4. 4. 4.]"),
        "{shown}"
    );
}
