//! `ms.check`: runs sharded code and its reference, and finds the first variable that differs.

mod causes;
mod growth;
mod pairing;
mod recorder;
mod reference;
mod view;

pub use recorder::start as start_recording;

use super::call::Call;
use super::compare::{Comparison, Diagnosis, Tolerance, one_tensor};
use super::held::Held;
use super::report::Site;
use super::running::{failed_later, is_ordinary};
use indexmap::IndexMap;
use meshell_lang::prelude::*;
use pairing::{Expected, Match, Pairing, Verdict};
use recorder::{RESULT, Record, Recorder, Run};

const MISSING_ALLREDUCE: &str = "missing allreduce";

/// The first thing that is wrong.
struct Fault<'a> {
    variable: String,
    site: Site,
    /// How often that line had assigned the variable before, and whether it does so more than once.
    iteration: (usize, bool),
    /// None if the results have different parts.
    comparison: Option<Comparison<'a>>,
    /// What only the run as a whole can tell.
    diagnosis: Option<Diagnosis>,
}

#[derive(Default)]
struct Findings<'a> {
    matches: Vec<(&'a Record, Match)>,
    /// How each part of the result matches.
    results: Vec<(String, Match)>,
    fault: Option<Fault<'a>>,
    remarks: Vec<String>,
}

/// `ms.check(fn, reference_fn, *args, reference_args=None, per_worker=None, session=None, ...)`.
pub fn check(interp: &Interp, args: Args) -> Result<Value> {
    let (functions, arguments) = args.positional.split_at(args.positional.len().min(2));
    let [function, reference, reference_args, per_worker, session, rtol, atol] =
        args.with_positional(functions).bind([
            "fn",
            "reference_fn",
            "*reference_args?",
            "*per_worker?",
            "*session?",
            "*rtol?",
            "*atol?",
        ])?;
    let given = Tolerance::given(rtol, atol)?;
    let call = Call::new(interp, function, arguments, per_worker.opt()?, session.opt()?)?;
    if !reference.value().is_callable() {
        return Err(reference.mismatch("a function"));
    }
    let own = match reference_args.some() {
        Some(own) => own.sequence_items().ok_or_else(|| reference_args.mismatch("a tuple"))?,
        None => arguments.to_vec(),
    };
    let reference = reference::run(interp, reference.value(), &own)?;
    let mut sharded = Recorder::default().run(interp, &call);
    if let Err(error) = &sharded.result
        && !is_ordinary(error)
    {
        return Err(error.clone());
    }
    let reference = reference.beside(interp, &mut sharded, arguments, &call)?;
    Findings::of(interp, &sharded, &reference, given)?.report()
}

impl<'a> Findings<'a> {
    fn of(
        interp: &'a Interp,
        sharded: &'a Run,
        reference: &'a Run,
        given: Tolerance,
    ) -> Result<Self> {
        let mut pairing = Pairing::new(interp, &sharded.records, reference, given)?;
        let mut findings = Self::default();
        for (at, record) in sharded.records.iter().enumerate() {
            match pairing.next(record)? {
                Verdict::Unpaired => {}
                Verdict::Matches(found) => findings.matches.push((record, found)),
                Verdict::Differs(comparison) => {
                    let diagnosis = findings.cause(record, &comparison);
                    let fault = Fault::at(&sharded.records, at);
                    findings.fault =
                        Some(Fault { comparison: Some(*comparison), diagnosis, ..fault });
                    findings
                        .remarks
                        .extend(sharded.result.as_ref().err().map(|it| failed_later(interp, it)));
                    findings.remarks.extend(fewer_turns(sharded, reference, record));
                    return Ok(findings);
                }
            }
        }
        findings.compare_results(&pairing, sharded, reference)?;
        if findings.fault.is_none() && findings.results.is_empty() {
            findings.compare_last_variable(&pairing, sharded, reference)?;
        }
        if let (Some(_), Some(last)) = (&findings.fault, sharded.records.last()) {
            findings.remarks.extend(fewer_turns(sharded, reference, last));
        }
        if findings.fault.is_none() && findings.matches.is_empty() && findings.results.is_empty() {
            return Err(value_error(
                "there is nothing to compare: the functions assign no tensor to the same name, \
                 and do not both return one",
            ));
        }
        if findings.fault.is_none() {
            let remark = findings.passed_over(sharded, reference);
            findings.remarks.extend(remark);
        }
        Ok(findings)
    }

    /// A remark on the names that both runs assign, and of which some assignment had no partner.
    fn passed_over(&self, sharded: &Run, reference: &Run) -> Option<String> {
        let mut counts: IndexMap<&str, [usize; 3]> = IndexMap::new();
        for (side, run) in [sharded, reference].into_iter().enumerate() {
            for record in &run.records {
                counts.entry(record.name.as_str()).or_default()[side] += 1;
            }
        }
        for (record, _) in &self.matches {
            counts.entry(record.name.as_str()).or_default()[2] += 1;
        }
        counts.retain(|_, counts| {
            let [ours, theirs, matched] = *counts;
            ours > 0 && theirs > 0 && matched < ours.max(theirs)
        });
        let names: Vec<&str> = counts.into_keys().collect();
        (!names.is_empty()).then(|| {
            format!("passed over, for lack of a partner: some assignments to {}", names.join(", "))
        })
    }

    fn compare_results(
        &mut self,
        pairing: &Pairing<'a>,
        sharded: &'a Run,
        reference: &Run,
    ) -> Result<()> {
        let ours = sharded.result.as_ref().map_err(Clone::clone)?;
        let theirs = reference.result.as_ref().map_err(Clone::clone)?;
        if theirs.is_empty() {
            return Ok(());
        }
        let names = |parts: &[(String, Held)]| {
            let mut names: Vec<String> = parts.iter().map(|(name, _)| name.clone()).collect();
            names.sort();
            if names.is_empty() { "no tensor".to_owned() } else { names.join(", ") }
        };
        if names(ours) != names(theirs) {
            let reason =
                format!("it gives {}, and the reference gives {}", names(ours), names(theirs));
            let diagnosis = Some(Diagnosis { name: "another kind of result", reason });
            self.fault = Some(Fault { diagnosis, ..Fault::in_result(sharded, RESULT) });
            return Ok(());
        }
        for (path, held) in ours {
            let Some((_, expected)) = theirs.iter().find(|(other, _)| other == path) else {
                continue;
            };
            let tensor = one_tensor(expected, "the reference's result")?;
            let expected = Expected { tensor, tolerance: reference.tolerance };
            let comparison = Comparison::new(pairing.judge(held, sharded.tolerance, &expected)?)?;
            match self.conclude(held, comparison, Fault::in_result(sharded, path)) {
                Some(found) => self.results.push((path.clone(), found)),
                None => break,
            }
        }
        Ok(())
    }

    /// Where there is no result, the last variable of the reference that both assign stands for it.
    fn compare_last_variable(
        &mut self,
        pairing: &Pairing<'a>,
        sharded: &'a Run,
        reference: &Run,
    ) -> Result<()> {
        let paired = reference.records.iter().rev().find_map(|theirs| {
            Some((sharded.records.iter().rposition(|ours| ours.name == theirs.name)?, theirs))
        });
        let Some((at, theirs)) = paired else { return Ok(()) };
        let ours = &sharded.records[at];
        let has_no_layout = |(record, found): &(&Record, Match)| {
            std::ptr::eq(*record, ours) && found.layout.is_none()
        };
        if !self.matches.iter().any(has_no_layout) {
            let tensor = one_tensor(&theirs.held, "the reference's result")?;
            let expected = Expected { tensor, tolerance: theirs.tolerance };
            let judge = pairing.judge(&ours.held, ours.tolerance, &expected)?;
            self.conclude(&ours.held, Comparison::new(judge)?, Fault::at(&sharded.records, at));
        }
        Ok(())
    }

    /// How a result matches. If it does not, or is a pending sum, `place` becomes the fault.
    fn conclude(&mut self, held: &Held, comparison: Comparison<'a>, place: Fault) -> Option<Match> {
        let diagnosis = match comparison.matching() {
            Some(layout) if layout.is_pending_sum() => {
                let remedy = match held {
                    Held::Sharded(..) => ".redistribute() to a placement without P",
                    _ => "an allreduce",
                };
                let reason = format!("the result is left as a pending sum; {remedy} completes it");
                Some(Diagnosis { name: MISSING_ALLREDUCE, reason })
            }
            Some(layout) => {
                let description = if held.is_on_workers() { layout.name() } else { "equal".into() };
                let layout = Some(layout.clone()).filter(|_| held.is_on_workers());
                return Some(Match { layout, description });
            }
            None if comparison.diagnosis.is_some() => None,
            None => self.unreduced(&place.site),
        };
        let Fault { variable, site, iteration, .. } = place;
        let comparison = Some(comparison);
        self.fault = Some(Fault { variable, site, iteration, comparison, diagnosis });
        None
    }
}

/// A remark if the reference assigns the name of `record` more often.
fn fewer_turns(sharded: &Run, reference: &Run, record: &Record) -> Option<String> {
    let count = |run: &Run| run.records.iter().filter(|it| it.name == record.name).count();
    let (ours, theirs) = (count(sharded), count(reference));
    (ours < theirs && sharded.result.is_ok()).then(|| {
        let ours = meshell_api::text::count(ours, "time");
        format!("it assigns {} {ours}, and the reference does so {theirs} times", record.name)
    })
}

impl Fault<'_> {
    fn at(records: &[Record], at: usize) -> Self {
        let Record { name, site, .. } = &records[at];
        let count = |records: &[Record]| {
            records.iter().filter(|it| it.name == *name && it.site == *site).count()
        };
        let iteration = (count(&records[..at]), count(records) > 1);
        Self {
            variable: name.clone(),
            site: site.clone(),
            iteration,
            comparison: None,
            diagnosis: None,
        }
    }

    /// It blames the last assignment to the variable that is returned, if there is one.
    fn in_result(run: &Run, name: &str) -> Self {
        let path = name.strip_prefix(RESULT);
        let (variable, site) = (run.returned.variable.as_ref(), &run.returned.site);
        let gave_it = |it: &Record| Some(&it.name) == variable && it.site.function == site.function;
        match run.records.iter().rposition(gave_it).filter(|_| path == Some("")) {
            Some(at) => Self::at(&run.records, at),
            None => Self {
                variable: match variable.zip(path) {
                    Some((variable, path)) => format!("{variable}{path}"),
                    None => name.to_owned(),
                },
                site: site.clone(),
                iteration: (0, false),
                comparison: None,
                diagnosis: None,
            },
        }
    }
}
