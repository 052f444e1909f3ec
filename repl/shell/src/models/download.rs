//! Brings one file of a repository into Hugging Face's cache.

use hf_hub::api::Progress;
use hf_hub::api::sync::{ApiBuilder, ApiError};
use hf_hub::{Cache, Repo};
use meshell_api::{Error, ErrorKind, Result};
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

const COMMIT_HEADER: &str = "x-repo-commit";

pub(super) struct Download {
    pub cache: Cache,
    pub repo: Repo,
    pub file: String,
    pub endpoint: Option<String>,
    pub token: Option<String>,
}

/// How far a download is, and whether it is still wanted.
#[derive(Clone, Default)]
pub(super) struct Meter(Arc<Counts>);

#[derive(Default)]
struct Counts {
    done: AtomicU64,
    total: AtomicU64,
    is_cancelled: AtomicBool,
}

impl Meter {
    pub fn progress(&self) -> Option<(u64, u64)> {
        Some((self.0.done.load(Relaxed), self.0.total.load(Relaxed))).filter(|it| it.1 > 0)
    }

    pub fn cancel(&self) {
        self.0.is_cancelled.store(true, Relaxed);
    }
}

impl Progress for Meter {
    fn init(&mut self, size: usize, _: &str) {
        self.0.done.store(0, Relaxed);
        self.0.total.store(size as u64, Relaxed);
    }

    fn update(&mut self, size: usize) {
        if self.0.is_cancelled.load(Relaxed) {
            // hf-hub has no other way to stop. This prints nothing, and releases its lock.
            std::panic::resume_unwind(Box::new(()));
        }
        self.0.done.fetch_add(size as u64, Relaxed);
    }

    fn finish(&mut self) {}
}

impl Download {
    pub fn cached(&self) -> Option<PathBuf> {
        let by_commit = || Some(self.in_snapshot(self.repo.revision())).filter(|it| it.exists());
        self.cache.repo(self.repo.clone()).get(&self.file).or_else(by_commit)
    }

    pub fn run(self, meter: Meter) -> Result<PathBuf> {
        let mut builder = ApiBuilder::from_cache(self.cache.clone()).with_token(self.token.clone());
        if let Some(endpoint) = &self.endpoint {
            builder = builder.with_endpoint(endpoint.trim_end_matches('/').to_owned());
        }
        let source = builder.build().map_err(|it| self.explain(it))?.repo(self.repo.clone());
        match source.download_with_progress(&self.file, meter.clone()) {
            Err(ApiError::MissingHeader(_)) => {
                self.copy_from_mirror(&source.url(&self.file), meter)
            }
            outcome => outcome,
        }
        .map_err(|error| self.explain(error))
    }

    /// hf-hub reads a file's version from a ranged request, where some mirrors leave it out.
    fn copy_from_mirror(&self, url: &str, mut meter: Meter) -> Result<PathBuf, ApiError> {
        let agent = ureq::builder().try_proxy_from_env(true).build();
        let ask = |method| {
            let request = agent.request(method, url).set("Accept-Encoding", "identity");
            let authorized =
                |token| request.clone().set("Authorization", &format!("Bearer {token}"));
            self.token.as_ref().map_or(request.clone(), authorized).call().map_err(Box::new)
        };
        let head = ask("HEAD")?;
        let is_hash = |text: &&str| text.bytes().all(|byte| byte.is_ascii_hexdigit());
        let commit = head.header(COMMIT_HEADER).filter(|it| !it.is_empty()).filter(is_hash);
        let commit = commit.ok_or(ApiError::MissingHeader(COMMIT_HEADER))?;
        let size =
            head.header("content-length").ok_or(ApiError::MissingHeader("content-length"))?;
        let (size, path): (usize, _) = (size.parse()?, self.in_snapshot(commit));
        let folder = path.parent().unwrap_or(&path);
        std::fs::create_dir_all(folder)?;
        let mut partial = tempfile::NamedTempFile::new_in(folder)?;
        let (mut body, mut block) = (ask("GET")?.into_reader(), vec![0; 1 << 18]);
        meter.init(size, &self.file);
        while let length @ 1.. = body.read(&mut block)? {
            partial.write_all(&block[..length])?;
            meter.update(length);
        }
        if partial.as_file().metadata()?.len() != size as u64 {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        partial.persist(&path).map_err(|failure| failure.error)?;
        self.cache.repo(self.repo.clone()).create_ref(commit)?;
        Ok(path)
    }

    fn in_snapshot(&self, commit: &str) -> PathBuf {
        let folder = self.cache.path().join(self.repo.folder_name());
        folder.join("snapshots").join(commit).join(&self.file)
    }

    fn explain(&self, error: ApiError) -> Error {
        let (kind, reason) = match &error {
            ApiError::RequestError(failure) => match **failure {
                ureq::Error::Status(404, _) => {
                    (ErrorKind::FileNotFound, "there is no such file or revision".to_owned())
                }
                ureq::Error::Status(401 | 403, _) => (
                    ErrorKind::Os,
                    "the repository does not exist, or needs a token: set HF_TOKEN".to_owned(),
                ),
                _ => (ErrorKind::Os, failure.to_string()),
            },
            ApiError::LockAcquisition(_) => {
                (ErrorKind::Os, "another download of it is under way".to_owned())
            }
            _ => (ErrorKind::Os, error.to_string()),
        };
        Error::new(kind, format!("cannot download {} of {}: {reason}", self.file, self.repo.url()))
    }
}
