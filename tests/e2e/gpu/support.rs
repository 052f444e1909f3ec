//! Runs programs on the stand-in's GPUs, which they find by the ordinary library search.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::support::{Finished, Scratch, meshell, provided, run};

/// A machine with eight GPUs. Dropping it fails the test if the stand-in saw a violation.
pub struct Gpus {
    build: PathBuf,
    settings: Vec<(String, String)>,
    logs: Scratch,
}

impl Gpus {
    /// `None` when the test must be skipped.
    pub fn new() -> Option<Gpus> {
        let build = provided("MESHELL_TEST_STANDIN")?;
        Some(Gpus { build, settings: Vec::new(), logs: Scratch::with(&[("log", "")]) })
    }

    /// Sets an environment variable for what runs here. The stand-in's README lists its own.
    pub fn with(mut self, variable: &str, value: &str) -> Gpus {
        self.settings.push((variable.to_owned(), value.to_owned()));
        self
    }

    /// Makes `command` run on this machine.
    pub fn host<'c>(&self, command: &'c mut Command) -> &'c mut Command {
        command.env("LD_LIBRARY_PATH", self.build.join("lib")).env("CUDA_HOME", &self.build);
        command.env("XDG_CACHE_HOME", self.build.join("cache"));
        command.env_remove("CUDA_VISIBLE_DEVICES").env_remove("TVM_CUDA_COMPILE_MODE");
        command.env("STANDIN_LOG", self.logs.path("log")).envs(self.settings.iter().cloned())
    }

    /// Runs meshell with `folder` as the current directory.
    pub fn meshell(&self, folder: &Scratch, arguments: &[&str]) -> Finished {
        run(self.host(&mut meshell(arguments)).current_dir(folder.path("")))
    }

    /// Runs a script in a scratch folder.
    pub fn script(&self, source: &str) -> Finished {
        self.meshell(&Scratch::with(&[("script.py", source)]), &["run", "script.py"])
    }

    /// The stand-in's violations and notes so far, which then no longer fail the test.
    pub fn take_log(&self) -> String {
        let log = self.logs.read("log");
        fs::write(self.logs.path("log"), "").unwrap();
        log
    }
}

impl Drop for Gpus {
    fn drop(&mut self) {
        let log = self.take_log();
        eprint!("{log}");
        assert!(std::thread::panicking() || !log.contains("stand-in violation"));
    }
}
