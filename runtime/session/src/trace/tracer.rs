//! The controller's side of a trace: starting it, and putting the timelines on one clock.

use super::Timeline;
use super::recorder::{CLOCK, Clock, DISCARD, START, STOP};
use meshell_api::{Error, Result, Session, Value};

/// How often the workers' clocks are read.
const READINGS: usize = 8;

/// What all workers did, on the controller's clock.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Trace {
    /// One for each worker.
    pub timelines: Vec<Timeline>,
    /// From the start until all workers had finished.
    pub nanoseconds: i64,
}

/// A trace that is being taken. Dropping it ends the trace and keeps nothing.
pub struct Tracer {
    session: Session,
    clock: Clock,
    began: i64,
    is_running: bool,
}

impl Tracer {
    /// Waits for the session's earlier calls, and records from then on.
    pub fn start(session: &Session) -> Result<Self> {
        session.sync()?;
        let mut tracer =
            Self { session: session.clone(), clock: Clock::new(), began: 0, is_running: true };
        tracer.ask_all(START)?;
        tracer.began = tracer.clock.now();
        Ok(tracer)
    }

    /// Waits for the calls made so far, and collects the timelines.
    pub fn finish(mut self) -> Result<Trace> {
        self.session.sync()?;
        let nanoseconds = self.clock.now() - self.began;
        let leads = self.leads()?;
        let answers = self.ask_all(STOP)?;
        self.is_running = false;
        let align = |(answer, lead): (Value, i64)| {
            let decoded = match answer {
                Value::Bytes(bytes) => postcard::from_bytes::<Timeline>(&bytes).ok(),
                _ => None,
            };
            let mut timeline = decoded.ok_or_else(|| Error::runtime("a timeline is garbled"))?;
            let aligned = |time: i64| time - lead - self.began;
            // A clock is known only to within a round trip, but every span lay inside the trace.
            let early = timeline.spans.first().map_or(0, |first| aligned(first.start).min(0));
            let late =
                timeline.spans.last().map_or(0, |last| (aligned(last.end) - nanoseconds).max(0));
            for span in &mut timeline.spans {
                [span.start, span.end] = [span.start, span.end]
                    .map(|time| (aligned(time) - early - late).clamp(0, nanoseconds));
            }
            Ok(timeline)
        };
        let timelines = answers.into_iter().zip(leads).map(align).collect::<Result<_>>()?;
        Ok(Trace { timelines, nanoseconds })
    }

    fn ask_all(&self, function: &str) -> Result<Vec<Value>> {
        self.session.query_all(function, &[])?.into_iter().collect()
    }

    /// How far each worker's clock is ahead of ours.
    fn leads(&self) -> Result<Vec<i64>> {
        let mut bounds = vec![(i64::MIN, i64::MAX); self.session.num_workers()];
        for _ in 0..READINGS {
            let asked = self.clock.now();
            let readings = self.ask_all(CLOCK)?;
            let answered = self.clock.now();
            for ((least, most), reading) in bounds.iter_mut().zip(readings) {
                let reading = i64::try_from(reading)?;
                (*least, *most) = ((*least).max(reading - answered), (*most).min(reading - asked));
            }
        }
        Ok(bounds.into_iter().map(|(least, most)| lead_within(least, most)).collect())
    }
}

/// Clocks that cannot be told apart are most likely one clock, or are kept in step.
fn lead_within(least: i64, most: i64) -> i64 {
    if (least..=most).contains(&0) { 0 } else { least.midpoint(most) }
}

impl Drop for Tracer {
    fn drop(&mut self) {
        if self.is_running {
            // A call, since a question would wait for workers that the user has given up on. If
            // the session refuses it, what the workers keep is still bounded.
            let _ = self.session.call(DISCARD, &[]);
        }
    }
}
