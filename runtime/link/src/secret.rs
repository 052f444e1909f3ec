//! The secret that lets a machine into a session.

use std::fs::{DirBuilder, File};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::{env, fmt};

use ring::digest::{SHA256, digest};
use ring::rand::{SystemRandom, generate};
use tempfile::NamedTempFile;

/// The environment variable that holds the secret, in place of the file.
pub const TOKEN_VARIABLE: &str = "MESHELL_TOKEN";

/// Text that both ends of a link know. It has no `Display`, and `Debug` hides it.
#[derive(Clone)]
pub struct Secret {
    token: String,
    key: [u8; 32],
}

#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SecretError {
    #[error("there is no home folder to keep the secret in; set HOME or MESHELL_TOKEN")]
    NoHome,
    #[error(
        "other users can read or change the secret in {}; \
         remove the file to have a new one made, or run chmod 600 on it", .0.display()
    )]
    Exposed(PathBuf),
    #[error(
        "the secret in {} belongs to another user; remove it, or set MESHELL_TOKEN", .0.display()
    )]
    Foreign(PathBuf),
    #[error("the secret in {} is empty; remove the file to have a new one made", .0.display())]
    Empty(PathBuf),
    #[error("cannot keep the secret in {}: {}; set MESHELL_TOKEN instead", .0.display(), .1)]
    File(PathBuf, io::Error),
    #[error("the system gave no random bytes for a secret")]
    NoRandomness,
}

impl Secret {
    /// The user's secret: `MESHELL_TOKEN`, or else the file `meshell/token` in the user's
    /// configuration folder, which is made on first use.
    pub fn load() -> Result<Self, SecretError> {
        let token = env::var_os(TOKEN_VARIABLE).unwrap_or_default();
        let token = token.to_string_lossy();
        if !token.trim().is_empty() {
            return Ok(Self::from_token(&token));
        }
        let folder = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let root = folder("XDG_CONFIG_HOME").or_else(|| Some(folder("HOME")?.join(".config")));
        Self::from_file(&root.ok_or(SecretError::NoHome)?.join("meshell/token"))
    }

    /// A new secret of 256 random bits, which is stored nowhere.
    pub fn fresh() -> Result<Self, SecretError> {
        let random = generate(&SystemRandom::new()).map_err(|_| SecretError::NoRandomness)?;
        let bytes: [u8; 32] = random.expose();
        Ok(Self::from_token(&bytes.map(|byte| format!("{byte:02x}")).concat()))
    }

    /// White space around `token` does not count, so a file and a variable can agree.
    pub fn from_token(token: &str) -> Self {
        let token = token.trim().to_owned();
        let mut key = [0; 32];
        key.copy_from_slice(digest(&SHA256, format!("meshell link {token}").as_bytes()).as_ref());
        Self { token, key }
    }

    /// The secret in the file at `path`, which is made if there is none.
    pub fn from_file(path: &Path) -> Result<Self, SecretError> {
        let failed = |error| SecretError::File(path.to_owned(), error);
        let mut file = match File::open(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                Self::fresh()?.offer(path).and_then(|()| File::open(path))
            }
            opened => opened,
        }
        .map_err(failed)?;

        let metadata = file.metadata().map_err(failed)?;
        // SAFETY: `geteuid` has no preconditions.
        if metadata.uid() != unsafe { libc::geteuid() } {
            return Err(SecretError::Foreign(path.to_owned()));
        }
        if metadata.mode() & 0o077 != 0 {
            return Err(SecretError::Exposed(path.to_owned()));
        }
        let mut token = String::new();
        file.read_to_string(&mut token).map_err(failed)?;
        if token.trim().is_empty() {
            return Err(SecretError::Empty(path.to_owned()));
        }
        Ok(Self::from_token(&token))
    }

    /// The text itself, to hand to a node through a pipe or its environment.
    pub fn reveal(&self) -> &str {
        &self.token
    }

    pub(crate) fn key(&self) -> &[u8; 32] {
        &self.key
    }

    /// Stores this secret at `path` unless another gets there first. The file appears whole, so
    /// machines that share a home and start together all read the same one.
    fn offer(&self, path: &Path) -> io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("."));
        DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
        // A temporary file is for its owner alone from the start.
        let mut file = NamedTempFile::new_in(folder)?;
        writeln!(file, "{}", self.token)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(lost) if lost.error.kind() != ErrorKind::AlreadyExists => Err(lost.error),
            _ => Ok(()),
        }
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Secret(..)")
    }
}
