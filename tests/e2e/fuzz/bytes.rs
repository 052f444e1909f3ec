//! The parsers of bytes.

/// The kernel keeps it private, and it needs nothing else of the kernel's.
#[path = "../../../kernel/src/zmtp/framing.rs"]
mod framing;

use std::fs;
use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::thread;

use meshell_api::shell::wire::{Handles, Message, Reader, Writer};
use meshell_api::{Array, Buffer, DRef, DType, Device, Error, Packed, Result, Value};
use meshell_exec::modules::Exported;
use meshell_ir::{Module, ScriptOptions};
use meshell_link::{Link, Secret};

use super::fuzz;
use super::mutate::{Corpus, Format};
use super::texts::shell;
use crate::support::{files_in, repository};

fn exported_file() -> Vec<u8> {
    fs::read(repository("tests/fixtures/module-v1.bin")).unwrap()
}

#[test]
fn exported_files() {
    fuzz(50, |cases| {
        let file = exported_file();
        cases.of(&Corpus::new(Format::Binary, [file.clone()]), |case| {
            assert_eq!(Exported::from_bytes("it", case).is_ok(), case == file);
        });
    });
}

#[test]
fn encoded_modules() {
    fuzz(300, |cases| {
        let (mut shell, _) = shell();
        let programs = files_in(&repository("tests/conformance"), "py");
        let programs = programs.iter().filter(|it| it.to_str().unwrap().contains("/print_"));
        for (number, program) in programs.enumerate() {
            shell.run_cell(&format!("export({program:?}, '{number}')"));
        }
        let files = files_in(Path::new("."), "bin").into_iter().map(|it| fs::read(it).unwrap());
        let seeds = (files.chain([exported_file()]))
            .map(|file| Exported::from_bytes("it", &file).unwrap().module.to_bytes().unwrap());
        cases.of(&Corpus::new(Format::Cbor, seeds), |case| {
            let Ok(module) = Module::from_bytes(case) else { return };
            module.script(&ScriptOptions::default());
            let bytes = module.to_bytes().unwrap();
            assert!(Module::from_bytes(&bytes).unwrap().to_bytes().unwrap() == bytes);
        });
    });
}

struct NoSessions;

impl Handles for NoSessions {
    fn describe(&mut self, _: &DRef) -> Value {
        Value::None
    }

    fn resolve(&mut self, _: Value) -> Result<DRef> {
        Err(Error::value("there is no session"))
    }

    fn buffer(&mut self, dtype: DType, count: usize) -> Result<Box<dyn Buffer>> {
        meshell_tensor::new_buffer(count * dtype.size())
    }
}

#[test]
fn messages_of_rust_cells() {
    fuzz(1000, |cases| {
        let request = |args: Vec<Value>| {
            let mut bytes = [b"?", &3u64.to_le_bytes()[..], b"set"].concat();
            Writer::new(&mut bytes, &mut NoSessions).value(&Value::Tuple(args)).unwrap();
            bytes
        };
        let parts = vec![Value::None, Value::Shape(vec![2, 3])];
        let values = [
            Value::Tuple(vec![Value::Tuple(vec![Value::Int(1)]), Value::Str("é".to_owned())]),
            Value::Tuple(vec![Value::DType(DType::Int8), Value::Device(Device::Cpu(0))]),
            Value::Tensor(Array::new(vec![1.0f32, 2.0], &[2, 1]).unwrap()),
            Value::Packed(Box::new(Packed { kind: "list".to_owned(), bytes: vec![1], parts })),
        ];
        cases.of(&Corpus::new(Format::Binary, values.map(|it| request(vec![it]))), |mut case| {
            let read = Reader::new(&mut case, &mut NoSessions).message();
            let Ok(Message::Request(Ok((_, args)))) = read else { return };
            let again = Reader::new(&mut &request(args)[..], &mut NoSessions).message();
            assert!(matches!(again, Ok(Message::Request(Ok(_)))));
        });
    });
}

#[test]
fn zmtp_frames() {
    fuzz(1000, |cases| {
        let message = framing::encode(&[&b"<IDS|MSG>"[..], b"", &[b'x'; 256]]);
        let seed = [&framing::opening("DEALER")[..], b"\x04\x08\x04PING\0\0a", &message].concat();
        cases.of(&Corpus::new(Format::Binary, [seed]), |mut case| {
            let Ok(_) = framing::read_opening(&mut case) else { return };
            while let Ok(traffic) = framing::read(&mut case) {
                match &traffic {
                    framing::Traffic::Command(command) => drop(framing::pong(command)),
                    framing::Traffic::Message(frames) => {
                        assert_eq!(framing::read(&mut &*framing::encode(frames)).unwrap(), traffic);
                    }
                }
            }
        });
    });
}

/// A recorded greeting and records of no key get nowhere, before a handshake or after one.
#[test]
fn link_frames() {
    fuzz(30, |cases| {
        let (listener, secret) =
            (TcpListener::bind("127.0.0.1:0").unwrap(), Secret::from_token("a"));
        let connected = || {
            let caller = TcpStream::connect(listener.local_addr().unwrap()).unwrap();
            (caller, listener.accept().unwrap().0)
        };
        let pour = |mut stream: &TcpStream, case: &[u8]| {
            // The other end may have refused it by now.
            let _ = stream.write_all(case).and_then(|()| stream.shutdown(Shutdown::Write));
        };
        let ((caller, mut heard), mut greeting) = (connected(), vec![0; 56]);
        thread::scope(|scope| {
            scope.spawn(|| Link::connect(caller, &secret, "1").is_ok());
            heard.read_exact(&mut greeting).unwrap();
            drop(heard);
        });
        let record = [[20, 0].as_slice(), &[7; 20]].concat();
        let seeds = [[greeting, record.clone()].concat(), record];
        cases.of(&Corpus::new(Format::Binary, seeds), |case| {
            let ((stranger, first), (caller, second)) = (connected(), connected());
            thread::scope(|scope| {
                scope.spawn(|| pour(&stranger, case));
                scope.spawn(|| pour(&Link::connect(caller, &secret, "1").unwrap().socket(), case));
                assert!(Link::accept(first, &secret, "1").is_err());
                assert!(Link::accept(second, &secret, "1").unwrap().receiver.receive().is_err());
            });
        });
    });
}
