//! `meshell bench`: its options, and the cell that they stand for.

use clap::builder::PossibleValuesParser;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use meshell_shell::bench::test_names;

const EXAMPLES: &str = "\
Examples:
  meshell bench -n 4 allreduce --sizes 4K,1M,1G
  meshell bench -n 8 --ccl nccl --json
  meshell bench --ccl mpi --session 'di.SocketSession(2, 4, launcher=\"mpirun\")'";

pub fn command() -> Command {
    let option = |name, value, help| Arg::new(name).long(name).value_name(value).help(help);
    let tests = Arg::new("tests").value_name("TEST").num_args(1..).help("Run only these tests");
    let json = Arg::new("json").long("json").action(ArgAction::SetTrue);
    Command::new("bench")
        .about("Time calls, copies and collectives, and check their results")
        .after_help(EXAMPLES)
        .args([
            tests.value_parser(PossibleValuesParser::new(test_names())),
            option("workers", "N", "How many process workers")
                .short('n')
                .default_value("2")
                .value_parser(value_parser!(u16).range(1..)),
            option("session", "CODE", "An expression that starts any other session")
                .conflicts_with("workers"),
            option("ccl", "NAME", "The back end for init_ccl").value_parser(["cpu", "nccl", "mpi"]),
            option("sizes", "LIST", "Sizes in bytes, or with K, M or G [default: 4 to 64M]")
                .value_delimiter(',')
                .value_parser(parse_size),
            option("seconds", "S", "About how long to measure each row")
                .default_value("0.1")
                .value_parser(parse_seconds),
            json.help("Print JSON instead of a table"),
        ])
}

/// The script that does what `options` ask. Only `--session`, which is code, goes in unchecked.
pub fn script(options: &ArgMatches) -> String {
    fn list<T: Clone + Send + Sync + std::fmt::Debug + 'static>(
        it: &ArgMatches,
        name: &str,
    ) -> String {
        let values = it.get_many::<T>(name).map(Vec::from_iter);
        values.map_or("None".to_owned(), |values| format!("{values:?}"))
    }
    let processes =
        || format!("di.ProcessSession({})", options.get_one::<u16>("workers").unwrap_or(&2));
    let session = options.get_one::<String>("session").cloned().unwrap_or_else(processes);
    let ccl = options.get_one::<String>("ccl").map(|ccl| format!("sess.init_ccl({ccl:?})"));
    let (tests, sizes) = (list::<String>(options, "tests"), list::<u64>(options, "sizes"));
    let seconds = options.get_one::<f64>("seconds").unwrap_or(&0.0);
    let shown = if options.get_flag("json") { "report.json()" } else { "report" };
    format!(
        "sess = {session}\n{}\nreport = ms.bench(sess, {tests}, {sizes}, {seconds})\n\
         print({shown})\nraise SystemExit(0 if report.ok else 1)\n",
        ccl.unwrap_or_default()
    )
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let shift = match unit.to_ascii_uppercase().as_str() {
        "" | "B" => Some(0),
        "K" | "KIB" => Some(10),
        "M" | "MIB" => Some(20),
        "G" | "GIB" => Some(30),
        _ => None,
    };
    let size = || number.trim().parse::<u64>().ok()?.checked_mul(1 << shift?);
    size().ok_or("expected a size such as 512, 4K, 64M or 1G")
}

fn parse_seconds(text: &str) -> Result<f64, &'static str> {
    let seconds = text.parse().ok().filter(|seconds| (0.0..=600.0).contains(seconds));
    seconds.ok_or("expected a number from 0 to 600")
}
