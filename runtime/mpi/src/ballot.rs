//! Lets members that come at about the same time match their calls through MPI, which is far
//! quicker than a meeting over the session's links.
//!
//! They gather their calls, then their votes on whether those came in time and were equal. A member
//! that votes no waits for nothing, and leaves its requests running.

use crate::transfer::{Request, Transfer};
use meshell_api::Result;
use std::time::{Duration, Instant};

/// A later member makes the others hold a meeting, which then adds little to their wait.
const PATIENCE: Duration = Duration::from_millis(1);

pub type Subject = [u64; 5];

/// Whether all members pass the same `subject`; `None` abstains. Requests that are still running
/// go to `leave`.
pub fn vote(
    transfer: &Transfer,
    subject: Option<&Subject>,
    leave: impl Fn(Request),
) -> Result<bool> {
    let party = transfer.party;
    let gather = |words: &[u64], is_pointless: &dyn Fn() -> bool| -> Result<bool> {
        let mut request = transfer.gather_words(words)?;
        match transfer.wait_unless(&mut request, is_pointless) {
            Ok(true) => Ok(request.words().chunks(words.len()).all(|theirs| theirs == words)),
            unfinished => {
                leave(request);
                unfinished
            }
        }
    };
    let start = Instant::now();
    let all_agree = match subject {
        Some(subject) => gather(subject, &|| start.elapsed() > PATIENCE || party.has_meeting())?,
        None => transfer.gather_words(&Subject::default()).map(&leave).map(|()| false)?,
    };
    if all_agree {
        // Everyone has come, so everyone votes soon.
        gather(&[1], &|| party.has_meeting())
    } else {
        leave(transfer.gather_words(&[0])?);
        Ok(false)
    }
}
