//! `ms.hub`: a file of a Hugging Face repository, from the cache that Python's tools use too.

use super::download::{Download, Meter};
use crate::Console;
use crate::errors::raise;
use hf_hub::{Cache, Repo, RepoType};
use meshell_api::{Error, ErrorKind};
use meshell_lang::prelude::*;
use meshell_tensor::files::expand_home;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_millis(50);
/// How long a download may bring nothing.
const PATIENCE: Duration = Duration::from_secs(300);

/// `ms.hub(repo, file, revision="main")`.
pub(super) fn hub(interp: &Interp, args: Args) -> Result<Value> {
    let [repo, file, revision] = args.bind(["repo", "file", "revision?"])?;
    let (repo, file, revision): (&str, &str, &str) =
        (repo.get()?, file.get()?, revision.or("main")?);
    check_name(repo, "repository, such as \"distilbert/distilgpt2\"")?;
    check_name(file, "file of a repository, such as \"config.json\"")?;
    check_name(revision, "revision, such as \"main\"")?;
    let setting = |name: &str| variable(interp, name);
    let home = match (setting("HF_HOME")?, setting("XDG_CACHE_HOME")?) {
        (Some(home), _) => PathBuf::from(home),
        (None, cache) => Path::new(cache.as_deref().unwrap_or("~/.cache")).join("huggingface"),
    };
    let home = expand_home(&home);
    let folder =
        setting("HF_HUB_CACHE")?.map_or(home.join("hub"), |it| expand_home(Path::new(&it)));
    let download = Download {
        cache: Cache::new(folder),
        repo: Repo::with_revision(repo.to_owned(), RepoType::Model, revision.to_owned()),
        file: file.to_owned(),
        endpoint: setting("HF_ENDPOINT")?,
        token: setting("HF_TOKEN")?.or_else(|| Cache::new(home.join("hub")).token()),
    };
    let is_offline = setting("HF_HUB_OFFLINE")?
        .is_some_and(|it| ["1", "on", "yes", "true"].contains(&it.to_lowercase().as_str()));
    let path = match download.cached() {
        Some(path) => path,
        None if is_offline => {
            let message =
                format!("{file} of {repo} is not in the cache, and HF_HUB_OFFLINE is set");
            return Err(raise(Error::new(ErrorKind::FileNotFound, message)));
        }
        None => fetch(interp, download)?,
    };
    Ok(path.to_string_lossy().into_owned().into())
}

/// Names become parts of an address and of a path in the cache.
fn check_name(name: &str, kind: &str) -> Result<()> {
    let is_plain = |letter: char| letter.is_alphanumeric() || "-_.+= ".contains(letter);
    let is_part = |part: &str| !["", ".", ".."].contains(&part) && part.chars().all(is_plain);
    match name.split('/').all(is_part) {
        true => Ok(()),
        false => Err(value_error(format!("{name:?} is not the name of a {kind}"))),
    }
}

/// From `os.environ`, which a cell may have changed. An empty value counts as none.
fn variable(interp: &Interp, name: &str) -> Result<Option<String>> {
    let getenv = interp.get_attr(&interp.import("os")?, "getenv")?;
    let value = interp.call(&getenv, &[name.into()])?;
    Ok(value.as_str().filter(|text| !text.is_empty()).map(str::to_owned))
}

/// Downloads on another thread, so that a silent server cannot hold up Ctrl-C.
fn fetch(interp: &Interp, download: Download) -> Result<PathBuf> {
    let (label, console) = (format!("downloading {}", download.file), Console::of(interp));
    let (meter, (sender, receiver)) = (Meter::default(), mpsc::channel());
    let shared = meter.clone();
    std::thread::spawn(move || sender.send(download.run(shared)));
    let (mut seen, mut last_change) = (meter.progress(), Instant::now());
    let outcome = loop {
        match receiver.recv_timeout(POLL) {
            Ok(outcome) => break outcome.map_err(raise),
            Err(RecvTimeoutError::Disconnected) => {
                break Err(raise(Error::runtime(format!("{label} failed on a malformed reply"))));
            }
            Err(RecvTimeoutError::Timeout) => {}
        }
        if meter.progress() != seen {
            (seen, last_change) = (meter.progress(), Instant::now());
        }
        if last_change.elapsed() > PATIENCE {
            let message = format!("{label}: nothing has arrived for {PATIENCE:?}");
            break Err(raise(Error::new(ErrorKind::Os, message)));
        }
        if let Err(interrupt) = interp.check_interrupt() {
            break Err(interrupt);
        }
        console.iter().for_each(|console| console.status(&label, seen));
    };
    meter.cancel();
    console.iter().for_each(Console::clear_status);
    outcome
}
