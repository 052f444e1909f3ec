//! The lock-free parts under loom, which tries every interleaving that the memory model allows.
//! The library's own source files are compiled here again, over loom's atomics.
#![allow(dead_code, reason = "the models use only part of each file")]

#[path = "../../src/shared/event.rs"]
mod event;
#[path = "../../src/shared/note.rs"]
mod note;
#[path = "../../src/shared/ring.rs"]
mod ring;
#[path = "../../src/shared/slot.rs"]
mod slot;

mod atomics {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, Ordering, fence};
    use loom::sync::{Condvar, Mutex};

    loom::lazy_static! {
        pub static ref KERNEL: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());
    }

    /// It never times out, so a lost wake-up is a deadlock, which loom reports.
    pub fn futex_wait(word: &AtomicU32, expected: u32, _: Option<std::time::Duration>) {
        let queue = KERNEL.0.lock().unwrap();
        if word.load(Ordering::Relaxed) == expected {
            drop(KERNEL.1.wait(queue));
        }
    }

    pub fn futex_wake_all(_: &AtomicU32) {
        let _queue = KERNEL.0.lock().unwrap();
        KERNEL.1.notify_all();
    }
}

use crate::support::Plainly;
use crate::tests;
use atomics::{AtomicU64, Ordering::Relaxed};
use event::Event;
use loom::sync::Arc;
use loom::thread;
use note::{Note, Standing};
use ring::{Counter, Ring};
use slot::{Phase, Slot};

pub const ALL: Plainly = tests![
    an_event_loses_no_wake_up,
    a_ring_delivers_whole_messages_across_a_lap,
    a_slot_never_shows_a_torn_record,
    a_reader_learns_that_the_buffer_was_withdrawn,
    one_of_two_arrivals_sees_the_other,
    notes_count_for_both_or_for_neither,
    a_third_reader_learns_of_a_withdrawn_note,
];

/// Runs `other` on a second thread beside `own`, on one shared value.
fn model<Shared: Default + 'static>(other: fn(&Shared), own: fn(&Shared)) {
    loom::model(move || {
        let _ = &*atomics::KERNEL;
        let shared = Arc::new(Shared::default());
        let theirs = shared.clone();
        let other = thread::spawn(move || other(&theirs));
        own(&shared);
        other.join().unwrap();
    });
}

fn an_event_loses_no_wake_up() {
    model::<(Event, Counter)>(
        |(event, counter)| {
            for value in 1..=2 {
                counter.set(value);
                event.notify();
            }
        },
        |(event, counter)| {
            while counter.get() < 2 {
                event.sleep(None, || counter.get() == 2);
                thread::yield_now();
            }
        },
    );
}

fn a_ring_delivers_whole_messages_across_a_lap() {
    const MESSAGES: [&[u8]; 3] = [b"first one", b"second", b"third"];
    model::<(Ring<5>, Counter)>(
        |(ring, read)| {
            for message in MESSAGES {
                while !ring.has_room(message.len(), read.get()) {
                    thread::yield_now();
                }
                ring.push(message);
            }
        },
        |(ring, read)| {
            let mut message = vec![];
            for expected in MESSAGES {
                while ring.head() == read.get() {
                    thread::yield_now();
                }
                read.set(ring.read(read.get(), &mut message));
                assert_eq!(message, expected);
            }
        },
    );
}

fn a_slot_never_shows_a_torn_record() {
    model::<Slot<2>>(
        |slot| {
            slot.publish(&[10, 10]);
            slot.vacate();
            slot.publish(&[11, 11]);
        },
        |slot| {
            if let Some((mark, record)) = slot.read() {
                assert_eq!(record, [10 + mark.ticket(); 2]);
            }
        },
    );
}

fn a_reader_learns_that_the_buffer_was_withdrawn() {
    model::<(Slot<1>, AtomicU64)>(
        |(slot, buffer)| {
            buffer.store(7, Relaxed);
            slot.publish(&[0]);
            slot.vacate();
            buffer.store(8, Relaxed);
        },
        |(slot, buffer)| {
            if let Some((mark, _)) = slot.read() {
                let copied = buffer.load(Relaxed);
                assert!(copied == 7 || !slot.still_holds(mark.ticket()));
            }
        },
    );
}

/// Only the last to arrive wakes the others, so someone must know that it is the last.
fn one_of_two_arrivals_sees_the_other() {
    loom::model(|| {
        let slots = Arc::new([Slot::<1>::default(), Slot::default()]);
        let arrive = |own: usize| {
            let slots = slots.clone();
            move || {
                slots[own].publish(&[0]);
                slots[1 - own].mark().phase() == Phase::Arrived
            }
        };
        let other = thread::spawn(arrive(1));
        let saw = arrive(0)();
        assert!(other.join().unwrap() || saw);
    });
}

const SUBJECT: note::Subject = [1; 4];

fn standings(notes: &[Note<1>]) -> impl Iterator<Item = Standing> {
    notes.iter().map(|note| note.standing(&SUBJECT))
}

fn all_have_come(notes: &[Note<1>]) -> bool {
    standings(notes).all(|it| matches!(it, Standing::Offered | Standing::InDoubt))
}

/// One writer's part, with no patience at all: whether the notes count, unless that is in doubt.
fn exchange(notes: &[Note<1>; 2], own: usize) -> Option<bool> {
    let other = &notes[1 - own..][..1];
    notes[own].offer(&SUBJECT, |body| body[0].store(7, Relaxed));
    if !all_have_come(other) && !notes[own].withdraw_unless(|| all_have_come(other)) {
        return Some(false);
    }
    let counts = note::verdict(standings(other))?;
    assert!(!counts || other[0].body()[0].load(Relaxed) == 7);
    Some(counts)
}

/// Every interleaving would take minutes.
fn with_few_preemptions(model: fn()) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(2);
    builder.check(model);
}

fn notes_count_for_both_or_for_neither() {
    with_few_preemptions(|| {
        let notes = Arc::new([Note::default(), Note::default()]);
        let theirs = notes.clone();
        let other = thread::spawn(move || exchange(&theirs, 1));
        let verdicts = exchange(&notes, 0).zip(other.join().unwrap());
        assert!(verdicts.is_none_or(|(ours, theirs)| ours == theirs));
    });
}

fn a_third_reader_learns_of_a_withdrawn_note() {
    with_few_preemptions(|| {
        let notes = Arc::new([Note::default(), Note::default()]);
        notes[0].offer(&SUBJECT, |_| ());
        let (early, late) = (notes.clone(), notes.clone());
        let early = thread::spawn(move || early[0].withdraw_unless(|| all_have_come(&early[1..])));
        let late = thread::spawn(move || late[1].offer(&SUBJECT, |_| ()));
        let counts = all_have_come(&*notes) && note::verdict(standings(&*notes)) == Some(true);
        assert!(early.join().unwrap() || !counts);
        late.join().unwrap();
    });
}
