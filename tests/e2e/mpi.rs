//! Collectives on MPI: MPICH, Open MPI and the standard ABI, each under its own `mpirun`.

use std::path::PathBuf;
use std::process::{Child, Command};
use std::time::Duration;
use std::{env, fs, thread};

use crate::support::{
    Finished, Scratch, before_deadline, finish, meshell, next_line, provided, repository, run,
    send_signal, start,
};
use crate::transcripts::replay_with;

const OVERRIDE: &str = "MESHELL_MPI_LIBRARY";
const SESSION: &str = r#"
import os, signal, time
sess = di.SocketSession(2, 1, host="127.0.0.1", launcher="mpirun")
sess.init_ccl("mpi")
x = sess.scatter(np.array([[1.0], [2.0]]))
def error_of(action):
    try:
        action()
        sess.sync()
    except BaseException as error:
        return f"{type(error).__name__}: {error}"
"#;

/// A machine on which one MPI's `mpirun` comes first.
struct Mpi {
    prefix: PathBuf,
    library: Option<PathBuf>,
    folder: Scratch,
}

impl Mpi {
    /// `None` when the test must be skipped.
    fn new(name: &str) -> Option<Self> {
        let prefix = provided("MESHELL_TEST_MPI")?.join(name);
        Some(Self { prefix, library: None, folder: Scratch::with(&[]) })
    }

    /// Names a library by its path from this MPI's prefix.
    fn with(self, library: &str) -> Self {
        Self { library: Some(self.prefix.join(library)), ..self }
    }

    fn standard() -> Option<Self> {
        Self::new("mpich").map(|mpi| mpi.with("lib/libmpi_abi.so.1"))
    }

    /// MPICH behind `tests/mpi/faulty.c`, with these faults turned on.
    fn faulty(faults: &[&str]) -> Option<Self> {
        let mpi = Self::new("mpich")?;
        let (library, lib) = (mpi.folder.path("libfaulty.so"), mpi.prefix.join("lib"));
        let mut compile = Command::new("cc");
        compile
            .args(["-shared", "-fPIC", "-o"])
            .args([&library, &repository("tests/mpi/faulty.c")]);
        compile.arg("-I").arg(mpi.prefix.join("include")).arg(lib.join("libmpi.so.12"));
        run(compile.arg(format!("-Wl,-rpath,{}", lib.display()))).success();
        faults.iter().for_each(|fault| fs::write(mpi.folder.path(fault), "").unwrap());
        Some(Self { library: Some(library), ..mpi })
    }

    fn meshell(&self, arguments: &[&str]) -> Command {
        let path = format!("{}/bin:{}", self.prefix.display(), env::var("PATH").unwrap());
        let mut command = meshell(arguments);
        command.current_dir(self.folder.path("")).env("PATH", path).env_remove(OVERRIDE);
        command.envs(self.library.iter().map(|library| (OVERRIDE, library))).envs([
            ("MESHELL_TOKEN", "the secret of the MPI tests"),
            ("FAULTS", self.folder.path("").to_str().unwrap()),
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            // The ranks are on one machine, so they need no network.
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,sm"),
            ("UCX_TLS", "self,sm"),
            ("HYDRA_IFACE", "lo"),
        ]);
        command
    }

    fn agrees(&self, arguments: &[&str]) {
        let program = repository("tests/mpi/results.py");
        let finished = run(self.meshell(&["run", program.to_str().unwrap()]).args(arguments));
        assert_eq!((finished.success(), &finished.stderr[..]), ("all agree\n", ""));
    }

    /// Starts `body` after [`SESSION`].
    fn start(&self, body: &str) -> Child {
        fs::write(self.folder.path("script.py"), format!("{SESSION}{body}")).unwrap();
        start(&mut self.meshell(&["run", "script.py"]))
    }

    fn script(&self, body: &str) -> Finished {
        finish(self.start(body))
    }

    fn await_note(&self, child: &Child, name: &str) {
        before_deadline(child.id(), || {
            while !self.folder.path(name).exists()
                && fs::exists(format!("/proc/{}/cwd", child.id())).unwrap()
            {
                thread::sleep(Duration::from_millis(5));
            }
        });
    }
}

macro_rules! on_each_abi {
    ($($test:ident),*) => {
        on_each_abi!(@ mpich, super::Mpi::new("mpich"), $($test),*);
        on_each_abi!(@ open_mpi, super::Mpi::new("openmpi"), $($test),*);
        on_each_abi!(@ standard_abi, super::Mpi::standard(), $($test),*);
    };
    (@ $abi:ident, $mpi:expr, $($test:ident),*) => {
        mod $abi {
            $(#[test]
            fn $test() {
                $mpi.inspect(super::$test);
            })*
        }
    };
}

on_each_abi!(
    results_agree_with_numpy,
    faults_are_errors_and_the_next_line_works,
    late_and_absent_ranks_leave_mpi_in_step
);

fn results_agree_with_numpy(mpi: &Mpi) {
    mpi.agrees(&["3", "reductions", "rounds", "moves", "views"]);
}

fn faults_are_errors_and_the_next_line_works(mpi: &Mpi) {
    let body = r#"
@tvm.register_global_func("fault")
def fault(how, x, controller):
    if how == "differs":
        ms.allreduce(np.ones(2 + ms.rank()))
    if how == "raises":
        ms.allreduce(1 / ms.rank())
    if how == "skips" and ms.rank() == 0:
        ms.allreduce(x)
    if how == "deadlocks":
        ms.send(x, to=1 - ms.rank())
    if how == "dies" and ms.rank() == 1:
        os.kill(os.getpid(), signal.SIGKILL)
    for step in range(10**9 if how in ("loops", "dies") else 0):
        if step == 3 and ms.rank() == 0:
            os.kill(controller, signal.SIGINT)
        ms.allreduce(np.ones(100_000))
for how, expected in [
    ("differs", "CollectiveError: allreduce at line 16 differs between workers"),
    ("raises", "ZeroDivisionError"),
    ("skips", "for worker 1, which went on without it"),
    ("deadlocks", "CollectiveError: deadlock: workers 0-1 waited for each other"),
    *[("loops", "KeyboardInterrupt")] * 3,
    ("dies", "WorkerLost"),
]:
    error = error_of(lambda: sess.get_global_func("fault")(how, x, os.getpid()))
    assert expected in error, (how, error)
    if how == "dies":
        sess.restart()
        x = sess.scatter(np.array([[1.0], [2.0]]))
    assert sess.allreduce(x).worker(1) == 3, how
    sess.get_global_func("runtime.disco.mpi.barrier")()
"#;
    mpi.script(body).success();
}

fn late_and_absent_ranks_leave_mpi_in_step(mpi: &Mpi) {
    mpi.agrees(&["3", "uneven"]);
}

#[test]
fn groups_and_mesh_axes_have_their_own_members() {
    Mpi::new("mpich").inspect(|mpi| mpi.agrees(&["4", "subsets"]));
    Mpi::new("openmpi").inspect(|mpi| mpi.agrees(&["4", "subsets"]));
}

#[test]
fn one_worker_is_enough() {
    Mpi::new("openmpi").inspect(|mpi| mpi.agrees(&["1", "rounds", "moves"]));
}

#[test]
fn long_pieces_take_several_calls() {
    Mpi::standard().inspect(|mpi| mpi.agrees(&["2", "pieces"]));
}

#[test]
#[ignore = "needs 8 GiB and an optimised build"]
fn counts_go_past_an_int() {
    Mpi::new("mpich").inspect(|mpi| mpi.agrees(&["2", "huge"]));
    Mpi::new("openmpi").inspect(|mpi| mpi.agrees(&["2", "pieces", "huge"]));
}

#[test]
fn sums_have_the_bits_of_the_cpu_back_end_and_mpi_ends_with_the_session() {
    let Some(mpi) = Mpi::faulty(&[]) else { return };
    let body = r#"
y = sess.scatter(np.random.default_rng(0).normal(size=(2, 30_001)).astype("float16"))
on_mpi = sess.allreduce(y, op="avg").worker(0)
assert sess.broadcast(np.ones(2)).worker(1)[0] == 1 and os.path.exists("broadcasting")
sess.allreduce(sess.scatter(np.full((2, 1), 100, "int8")))
sess.init_ccl("cpu")
assert np.array_equal(sess.allreduce(y, op="avg").worker(1), on_mpi)
sess.init_ccl("mpi")
flags = sess.symmetric((1,), "float64")
sess.allreduce(x, flags)
assert flags.worker(1) == 3
sess.shutdown()
"#;
    mpi.script(body).assert_error(0, "the int8 sum across workers wrapped around");
    assert!(mpi.folder.path("finalized").exists());
}

#[test]
fn a_call_that_ends_after_it_was_given_up_writes_no_tensor() {
    let Some(mpi) = Mpi::faulty(&["late"]) else { return };
    let body = r#"
out = sess.empty((1,), "float64")
error = error_of(lambda: sess.broadcast_from_worker0(x, out))
assert "MPI_Ibcast failed" in error, error
assert "MPI_Ibcast failed" in error_of(lambda: out.worker(1))
out.debug_copy_from(1, np.array([7.0]))
for _ in range(3):
    assert sess.allreduce(x).worker(1) == 3
assert os.path.exists("arrived") and out.worker(1) == 7
"#;
    mpi.script(body).success();
}

#[test]
fn ctrl_c_or_a_loss_ends_a_call_that_mpi_never_finishes() {
    for (is_killed, error) in [(false, "KeyboardInterrupt"), (true, "WorkerLost")] {
        let Some(mpi) = Mpi::faulty(&["stall"]) else { return };
        let mut child = mpi.start(
            r#"
print(sess.pids[1], flush=True)
error = error_of(lambda: sess.allgather(x))
if "WorkerLost" in error:
    sess.restart()
print(error.split(":")[0], sess.allgather(sess.scatter(np.array([[1], [2]]))).worker(0))
"#,
        );
        let worker = next_line(&mut child).parse().unwrap();
        mpi.await_note(&child, "stalled");
        match is_killed {
            true => send_signal(worker, libc::SIGKILL),
            false => send_signal(child.id(), libc::SIGINT),
        }
        assert_eq!(finish(child).success(), format!("{error} [1 2]\n"));
    }
}

#[test]
fn a_library_that_does_not_fit_is_refused_and_the_session_goes_on() {
    let script = r#"
sess = di.SocketSession(2, 1, host="127.0.0.1", launcher="mpirun")
try:
    sess.init_ccl("mpi")
except RuntimeError as error:
    print(error)
assert sess.allreduce(sess.broadcast(np.ones(1))).worker(1) == 2
"#;
    let with = |name, library| Mpi::new(name).map(|mpi| mpi.with(library));
    for (mpi, message) in [
        (
            with("mpich", "../openmpi/lib/libmpi.so.40"),
            "does not match the launcher, MPICH's mpirun",
        ),
        (with("openmpi", "../mpich/lib/libmpi.so.12"), "does not match the launcher, Open MPI's"),
        (with("mpich", "lib/nothing.so"), "MESHELL_MPI_LIBRARY names no usable MPI library"),
        (Mpi::faulty(&["alone"]), " of 1, in a job of 2 tasks"),
    ] {
        let Some(mpi) = mpi else { return };
        let finished = run(&mut mpi.meshell(&["-c", script]));
        assert!(finished.success().contains(message), "{finished:?}");
    }
}

#[test]
fn a_session_that_no_launcher_started_is_refused() {
    for kind in ["ProcessSession", "ThreadedSession"] {
        let script = format!("di.{kind}(2).init_ccl('mpi')");
        run(&mut meshell(&["-c", &script])).assert_error(1, "was not started that way");
    }
    // Its workers would inherit the variables of the task that the prompt is.
    let task = [("PMI_RANK", "0"), ("PMI_SIZE", "2")];
    let Some(mpi) = Mpi::new("mpich") else { return };
    run(mpi.meshell(&["-c", "di.ProcessSession(2).init_ccl('mpi')"]).envs(task))
        .assert_error(1, "several of its workers belong to one task");
}

#[test]
fn the_library_beside_mpirun_is_the_one_that_is_described() {
    for (mpi, description) in [
        (Mpi::new("mpich"), "MPICH 5.0.2, MPICH ABI"),
        (Mpi::new("openmpi"), "Open MPI v5.0.11, Open MPI ABI"),
        (Mpi::standard(), "MPICH 5.0.2, standard ABI"),
    ] {
        let Some(mpi) = mpi else { return };
        // With no Python to ask for its packages, the other searches are quick.
        let mut doctor = start(mpi.meshell(&["doctor"]).env("PATH", mpi.prefix.join("bin")));
        let line = (0..100).map(|_| next_line(&mut doctor)).find(|line| line.starts_with(" MPI "));
        // The self-test that follows is tested elsewhere.
        send_signal(doctor.id(), libc::SIGKILL);
        finish(doctor);
        assert!(line.as_ref().is_some_and(|line| line.contains(description)), "{line:?}");
    }
}

#[test]
fn the_manual_replays() {
    let Some(mpi) = Mpi::new("mpich") else { return };
    let unskipped = |_: &_, text: String| text.replace("  # doctest: +SKIP", "");
    replay_with(vec![repository("docs/mpi.md")], unskipped, |_, arguments| {
        run(&mut mpi.meshell(arguments))
    });
}
