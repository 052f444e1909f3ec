//! The runtime through its Rust API. Each behaviour runs on threads, processes and nodes.

mod collectives;
mod faults;
mod functions;
mod interleavings;
mod programs;
mod soak;
mod support;

use libtest_mimic::{Arguments, Trial};
use support::Kind;

fn main() {
    meshell_session::worker_hook(functions::setup);
    let show_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if meshell_session::Worker::current().is_none() {
            show_panic(panic);
        }
    }));

    let trial = |name: String, test: Box<dyn FnOnce() + Send>| {
        Trial::test(name, || {
            test();
            Ok(())
        })
    };
    let mut trials = vec![];
    for &(name, test) in
        [collectives::ON_BOTH, faults::ON_BOTH, programs::ON_BOTH].iter().copied().flatten()
    {
        for kind in [Kind::Threads, Kind::Processes, Kind::Nodes] {
            trials.push(trial(
                format!("{name}::{kind:?}"),
                Box::new(move || support::never_hangs(name, || test(kind))),
            ));
        }
    }
    for &(name, test) in faults::LOSSES {
        for kind in [Kind::Processes, Kind::Nodes] {
            trials.push(trial(
                format!("{name}::{kind:?}"),
                Box::new(move || support::never_hangs(name, || test(kind))),
            ));
        }
    }
    for &(name, test) in [faults::ON_PROCESSES, interleavings::ALL].iter().copied().flatten() {
        trials.push(trial(name.to_owned(), Box::new(move || support::never_hangs(name, test))));
    }
    trials.push(trial("soak".to_owned(), Box::new(soak::run)).with_ignored_flag(true));
    libtest_mimic::run(&Arguments::from_args(), trials).exit();
}
