// The start of each worker function's crate. These macros hide the standard ones, so that what the
// function prints reaches the user, tagged with its worker.
use ::meshell_api::prelude::*;

macro_rules! print {
    ($($part:tt)*) => { ::meshell_api::worker::entry::print(false, ::std::format_args!($($part)*)) };
}

macro_rules! eprint {
    ($($part:tt)*) => { ::meshell_api::worker::entry::print(true, ::std::format_args!($($part)*)) };
}

macro_rules! println {
    () => { print!("\n") };
    ($($part:tt)*) => { print!("{}\n", ::std::format_args!($($part)*)) };
}

macro_rules! eprintln {
    () => { eprint!("\n") };
    ($($part:tt)*) => { eprint!("{}\n", ::std::format_args!($($part)*)) };
}

macro_rules! dbg {
    () => { eprintln!("[line {}]", line!()) };
    ($value:expr $(,)?) => {
        match $value {
            value => {
                eprintln!("[line {}] {} = {:?}", line!(), stringify!($value), &value);
                value
            }
        }
    };
    ($($value:expr),+ $(,)?) => { ($(dbg!($value)),+,) };
}
