//! The secret, the handshake and the frames, between two ends on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::PermissionsExt;
use std::time::Duration;
use std::{fs, thread};

use meshell_link::{Link, LinkError, MAX_FRAME, Secret, SecretError};

use crate::support::Scratch;

type Outcome = Result<Link, LinkError>;

fn connected() -> (TcpStream, TcpStream) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let caller = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
    (caller, listener.accept().unwrap().0)
}

fn accept(stream: TcpStream) -> Outcome {
    Link::accept(stream, &Secret::from_token("ours"), "1")
}

/// The caller's outcome and the listener's.
fn meet(token: &str, version: &str) -> (Outcome, Outcome) {
    let (caller, listener) = connected();
    let accepted = thread::spawn(|| accept(listener));
    (Link::connect(caller, &Secret::from_token(token), version), accepted.join().unwrap())
}

fn pair() -> (Link, Link) {
    let (caller, listener) = meet("ours\n", "1");
    (caller.unwrap(), listener.unwrap())
}

/// Links two ends through a relay, and returns all that the caller sent, with `frame` last.
fn overhear(frame: &'static [u8]) -> Vec<u8> {
    let ((caller, mut near), (mut far, listener)) = (connected(), connected());
    let (mut back_from, mut back_to) = (far.try_clone().unwrap(), near.try_clone().unwrap());
    thread::spawn(move || std::io::copy(&mut back_from, &mut back_to));
    thread::spawn(move || {
        let mut link = Link::connect(caller, &Secret::from_token("ours"), "1").unwrap();
        link.sender.send(frame).unwrap();
    });
    let received = thread::spawn(|| accept(listener).unwrap().receiver.receive().unwrap());
    let (mut heard, mut buffer) = (Vec::new(), [0; 1024]);
    while let count @ 1.. = near.read(&mut buffer).unwrap() {
        heard.extend(&buffer[..count]);
        far.write_all(&buffer[..count]).unwrap();
    }
    assert_eq!(received.join().unwrap(), frame);
    heard
}

#[test]
fn frames_of_every_size_arrive_whole_and_in_order() {
    let (mut caller, mut listener) = pair();
    let sizes = [0, 1, 65514, 65515, 65516, 65519, 131034, 131035, 0, 3_000_000, 7];
    let frame = |size: usize| (0..size).map(|i| (i % 251) as u8).collect::<Vec<u8>>();
    assert!(listener.receiver.receive_within(Duration::ZERO).unwrap().is_none());
    thread::spawn(move || {
        for bytes in sizes.map(frame) {
            let (head, tail) = bytes.split_at(bytes.len() / 3);
            caller.sender.queue(&[head, &[], tail]).unwrap();
        }
        caller.sender.flush().unwrap();
        drop(caller);
    });
    for size in sizes {
        let mut polls = std::iter::repeat_with(|| {
            listener.receiver.receive_within(Duration::from_micros(10)).unwrap()
        });
        assert!(polls.find_map(|frame| frame).unwrap() == frame(size), "{size} bytes");
    }
    assert!(matches!(listener.receiver.receive(), Err(LinkError::Closed)));
}

#[test]
fn both_ends_learn_of_a_wrong_secret_or_version() {
    use LinkError::{Version, WrongSecret};
    assert!(matches!(meet("theirs", "1"), (Err(WrongSecret), Err(WrongSecret))));
    let (Err(Version { theirs: one, .. }), Err(Version { theirs: two, .. })) = meet("ours", "2")
    else {
        panic!("another version got in");
    };
    assert_eq!([one, two], ["1", "2"]);
}

#[test]
fn a_silent_or_garbled_connection_is_refused() {
    let (mut caller, listener) = connected();
    caller.write_all(b"GET /").unwrap();
    assert!(matches!(accept(listener), Err(LinkError::Garbled)));
    let (mut caller, listener) = connected();
    caller.write_all(b"mesh").unwrap();
    assert!(matches!(accept(listener), Err(LinkError::Silent)));
}

#[test]
fn a_recording_shows_nothing_and_opens_nothing() {
    let heard = overhear(b"the weights");
    assert!(!heard.windows(7).any(|window| window == b"weights"));
    let (mut caller, listener) = connected();
    caller.write_all(&heard).unwrap();
    assert!(matches!(accept(listener), Err(LinkError::Garbled)));
}

#[test]
fn a_forged_record_ends_the_link() {
    let (caller, mut listener) = pair();
    (&*caller.socket()).write_all(&[[20, 0].as_slice(), &[7; 20]].concat()).unwrap();
    assert!(matches!(listener.receiver.receive(), Err(LinkError::Garbled)));
}

#[test]
fn an_oversized_frame_is_not_sent_and_a_refusal_gives_its_reason() {
    let (mut caller, mut listener) = pair();
    let part = vec![0; MAX_FRAME / 256];
    let sent = caller.sender.queue(&[part.as_slice(); 257]);
    assert!(matches!(sent, Err(LinkError::Oversized { .. })));
    caller.refuse("the session is full");
    assert_eq!(listener.receiver.receive().unwrap_err().to_string(), "the session is full");
}

#[test]
fn first_users_agree_on_a_private_secret() {
    let scratch = Scratch::with(&[]);
    let path = scratch.path("meshell/token");
    let secrets = thread::scope(|scope| {
        let users = [(); 8].map(|()| scope.spawn(|| Secret::from_file(&path).unwrap()));
        users.map(|user| user.join().unwrap())
    });
    assert!(secrets.iter().all(|secret| secret.reveal() == scratch.read("meshell/token").trim()));
    assert_eq!(format!("{:?}", secrets[0]), "Secret(..)");
    assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(scratch.path("meshell")).unwrap().count(), 1);

    fs::set_permissions(&path, fs::Permissions::from_mode(0o640)).unwrap();
    assert!(matches!(Secret::from_file(&path), Err(SecretError::Exposed(_))));
}
