//! What a long wait says that it is waiting for.

use super::driver::Driver;
use crate::group_workers;
use crate::observer::Waiting;
use meshell_api::{Activity, text};
use std::time::Duration;

const STATUS_AFTER: Duration = Duration::from_secs(2);

impl Driver {
    /// Shows the workers' progress, or else what they are busy with. False if there is nothing yet.
    pub fn show_wait(&self, waited: Duration) -> bool {
        let seq = self.frontier().0;
        let reports = self
            .watch
            .heard
            .iter()
            .filter_map(|heard| heard.progress.as_ref())
            .filter(|report| report.0 == seq);
        let progress = reports.fold(None, |sum: Option<Waiting>, (_, label, done, total)| {
            let (done_before, total_before) = sum.and_then(|sum| sum.progress).unwrap_or_default();
            Some(Waiting {
                label: label.clone(),
                progress: Some((done_before + done, total_before + total)),
            })
        });
        let unfinished =
            progress.filter(|waiting| waiting.progress.is_some_and(|(done, total)| done < total));
        let waiting = unfinished.or_else(|| {
            (waited > STATUS_AFTER)
                .then(|| Waiting { label: self.describe_wait(waited), progress: None })
        });
        waiting.inspect(|waiting| self.watch.observer.waiting(Some(waiting))).is_some()
    }

    fn describe_wait(&self, waited: Duration) -> String {
        let doing = self.shared.live().filter_map(|(rank, _)| {
            let status = self.crew.status(rank);
            let what = match status.activity {
                Activity::Busy => status.origin.map_or("busy".to_owned(), |origin| {
                    format!("busy with {}", self.watch.observer.describe(&origin))
                }),
                Activity::Stopped => "stopped".to_owned(),
                Activity::Waiting { collective, absent } if absent.is_empty() => {
                    format!("waiting for a signal in {collective}")
                }
                Activity::Waiting { collective, absent } => {
                    format!("waiting for {} in {collective}", text::ranges(&absent))
                }
                _ => return None,
            };
            Some((rank, what))
        });
        let mut groups = group_workers(doing);
        groups.sort_by_key(|(_, what)| what.starts_with("waiting"));
        let parts: Vec<String> =
            groups.iter().map(|(ranks, what)| format!("{} {what}", text::workers(ranks))).collect();
        format!("{} s: {}", waited.as_secs(), parts.join("; "))
    }
}
