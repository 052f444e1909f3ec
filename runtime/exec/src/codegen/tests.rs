//! What the transcripts cannot reach: the proofs, the cache, the compiler and interrupts.

use super::*;
use meshell_api::{DType, ErrorKind};
use meshell_ir::tir::{Buffer, Expr, Loop, LoopKind, Op, Param, Range, Stmt, Var};
use meshell_tensor::{Tensor, set_thread_interrupt};
use proptest::prelude::*;
use std::cell::Cell;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

proptest! {
    /// The reference is the folding of constants, which shares no code with the intervals.
    #[test]
    fn an_interval_holds_every_result(ends: [i8; 2], widths in [0..9i8, 0..9i8], near_zero: bool) {
        use Op::*;
        let [left, right] = [0, 1].map(|side| {
            let low = if near_zero { ends[side] / 8 } else { ends[side] };
            Interval { low: low.into(), high: low.saturating_add(widths[side]).into() }
        });
        let int = |value| Expr::int(value, DType::Int8).unwrap();
        for op in [Add, Sub, Mul, Div, Mod, FloorDiv, FloorMod, Min, Max] {
            let all = left.apply(op, right).wrapped(DType::Int8);
            for (a, b) in (left.low..=left.high).flat_map(|a| (right.low..=right.high).map(move |b| (a, b))) {
                let Ok(result) = Expr::binary(op, int(a), int(b)) else { continue };
                prop_assert!(all.contains(result.as_int().unwrap()), "{a} {op:?} {b}: {all:?}");
            }
        }
    }
}

/// `for i in range(count): A[i % period] += 1`, where `A` has `n` elements.
fn counting(name: &str) -> PrimFunc {
    let [n, count, period, i] = [name; 4].map(|name| Var::new(name, DType::Int64));
    let buffer = Buffer::new(name, vec![n.clone().into()], DType::Float32, "global");
    let index = vec![Expr::binary(Op::FloorMod, i.clone().into(), period.clone().into()).unwrap()];
    let value = Expr::load(&buffer, index.clone()).unwrap().with(Op::Add, 1).unwrap();
    let body = vec![Stmt::For(Box::new(Loop {
        var: i,
        range: Range::up_to(count.clone().into()).unwrap(),
        kind: LoopKind::Serial,
        annotations: BTreeMap::new(),
        body: vec![Stmt::store(&buffer, index, value).unwrap()],
    }))];
    let params = vec![Param::Buffer(buffer), Param::Scalar(count), Param::Scalar(period)];
    let attrs = BTreeMap::new();
    PrimFunc { global_symbol: Some(name.into()), s_tir: false, params, sizes: vec![n], attrs, body }
}

fn source_at(function: &PrimFunc, values: [i128; 3]) -> Source {
    let vars = function.scalars().chain(&function.sizes).cloned();
    let known = Bounds { vars: vars.zip(values.map(Interval::point)).collect(), facts: vec![] };
    Cpu::generate(function, known).unwrap()
}

#[test]
fn only_the_checks_that_can_fail_are_written() {
    let function = counting("f");
    let checks = |values| source_at(&function, values).checks.len();
    assert_eq!([[99, 8, 8], [8, 99, 8], [0, 1, 0], [9, 9, 8]].map(checks), [0, 0, 0, 2]);
    assert_eq!(source_at(&function, [99, 8, 8]).text, source_at(&function, [5, 70, 1000]).text);
}

#[test]
fn names_are_not_in_the_text() {
    let [plain, odd] = ["f", "*/ \"int\"\n#error é"].map(|it| source_at(&counting(it), [9, 9, 8]));
    assert_eq!(plain.text, odd.text);
}

#[test]
fn a_kernel_that_would_never_end_is_interrupted() {
    let kernels = Kernels::build(&[("f".into(), Arc::new(counting("f")))].into()).unwrap();
    let counts = Tensor::zeros(DType::Float32, &[1]).unwrap();
    let looks = Cell::new(0);
    set_thread_interrupt(Box::new(move || looks.replace(looks.get() + 1) == 3));
    let args = [Local::Tensor(counts.clone()), Local::Int(i64::MAX), Local::Int(1)];
    assert_eq!(kernels.run("f", &args).unwrap_err().kind, ErrorKind::Interrupted);
    assert!((1.0..2e6).contains(&counts.item().unwrap().to_f64()));
}

/// A folder with a cache, and a compiler that notes each of its runs.
struct Fixture(tempfile::TempDir);

impl Fixture {
    fn new(script: &str) -> Self {
        let fixture = Self(tempfile::tempdir().unwrap());
        fs::write(fixture.path("cc"), format!("echo >> \"$0.runs\"\n{script}\n")).unwrap();
        fixture
    }

    fn compiling() -> Self {
        Self::new("exec cc \"$@\"")
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn load(&self, symbol: &str, max_bytes: u64) -> Result<()> {
        let compiler = Compiler::named(&format!("sh {}", self.path("cc").display()))?;
        let job = compiler.job(format!("int {symbol};"), false);
        Cache::new(Some(self.path("cache")), max_bytes).get(&job)?.symbol(symbol).map(drop)
    }

    fn runs(&self) -> usize {
        fs::read(self.path("cc.runs")).map_or(0, |lines| lines.len())
    }

    fn entries(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path("cache")).unwrap().map(|it| it.unwrap().path());
        files.filter(|path| path.extension().is_none_or(|it| it != "sum")).collect()
    }
}

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().permissions().mode() & 0o777
}

#[test]
fn many_threads_compile_once_and_a_damaged_entry_again() {
    let fixture = Fixture::compiling();
    std::thread::scope(|scope| {
        (0..8).for_each(|_| drop(scope.spawn(|| fixture.load("a", u64::MAX).unwrap())));
    });
    assert_eq!((fixture.runs(), mode(&fixture.path("cache"))), (1, 0o700));
    let [entry] = &fixture.entries()[..] else { panic!("not one entry") };
    fs::write(entry, &fs::read(entry).unwrap()[..2000]).unwrap();
    (0..2).for_each(|_| fixture.load("a", u64::MAX).unwrap());
    assert_eq!(fixture.runs(), 2);
}

#[test]
fn a_full_cache_drops_what_was_used_longest_ago() {
    let fixture = Fixture::compiling();
    fixture.load("a", u64::MAX).unwrap();
    let room_for_two = (fs::metadata(&fixture.entries()[0]).unwrap().len() + 4096) * 2;
    ["b", "a", "c", "a"].iter().for_each(|symbol| fixture.load(symbol, room_for_two).unwrap());
    assert_eq!((fixture.runs(), fixture.entries().len()), (3, 2));
}

#[test]
fn a_cache_that_cannot_be_made_or_is_open_to_others_is_not_used() {
    let fixture = Fixture::compiling();
    fs::write(fixture.path("cache"), "").unwrap();
    fixture.load("a", u64::MAX).unwrap();
    fs::remove_file(fixture.path("cache")).unwrap();
    fs::create_dir(fixture.path("cache")).unwrap();
    fs::set_permissions(fixture.path("cache"), fs::Permissions::from_mode(0o777)).unwrap();
    fixture.load("a", u64::MAX).unwrap();
    assert_eq!((fixture.runs(), fixture.entries().len()), (2, 0));
}

#[test]
fn a_missing_or_broken_compiler_is_explained() {
    let missing = Compiler::named("no-such-cc -O2").err().unwrap().to_string();
    assert!(missing.contains("CC is no-such-cc") && missing.contains("install gcc"), "{missing}");
    let broken =
        Fixture::new("echo no assembler >&2; exit 3").load("a", 0).unwrap_err().to_string();
    assert!(broken.contains("status: 3") && broken.ends_with("\nno assembler"), "{broken}");
}

#[test]
fn a_slow_compiler_is_interrupted_and_leaves_nothing() {
    let fixture = Fixture::new("sleep 1000");
    let started = fixture.path("cc.runs");
    set_thread_interrupt(Box::new(move || started.exists()));
    assert_eq!(fixture.load("a", u64::MAX).unwrap_err().kind, ErrorKind::Interrupted);
    assert_eq!((fixture.runs(), fixture.entries().len()), (1, 0));
}
