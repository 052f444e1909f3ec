//! Values by name, calls, errors and displays.

use super::{assert_fails, between};
use meshell_api::prelude::*;
use std::collections::BTreeMap;

#[test]
fn host_values_pass_both_ways() {
    let before = "
n, big, ratio, name, flag, nothing = 3, 2**40, np.float32(0.5), 'é\\n', True, None
a = np.arange(6, dtype='float32').reshape(2, 3)
column, mask, half = a[:, 1], a[0] > 0, a.astype('float16')
record = {'sizes': [1, 2], 'none': []}
mesh = R.device_mesh((2,), [1, 0])
ty = R.DTensor((4,), 'int8', R.device_mesh((2,), R.Range(1, 3)), 'S[0]')";
    let body = || {
        assert_eq!((shell::get("n")?, shell::get("big")?), (3u8, 1i64 << 40));
        assert_eq!((shell::get("ratio")?, shell::get("n")?), (0.5f32, 3f64));
        assert_eq!((shell::get("name")?, shell::get("flag")?), ("é\n".to_owned(), true));
        assert_eq!(shell::get::<Option<i64>>("nothing")?, None);
        assert_eq!(shell::get::<Vec<f32>>("a")?, [0., 1., 2., 3., 4., 5.]);
        assert_eq!(shell::get::<Vec<Vec<f32>>>("a")?, [[0., 1., 2.], [3., 4., 5.]]);
        assert_eq!(shell::get::<Vec<f32>>("column")?, [1., 4.]);
        assert_eq!(shell::get::<Vec<bool>>("mask")?, [false, true, true]);
        assert_eq!(shell::eval::<(Vec<usize>, f64)>("a.shape, a.sum()")?, (vec![2, 3], 15.));
        let record: BTreeMap<String, Vec<i32>> = shell::get("record")?;
        assert_eq!((&record["sizes"][..], record["none"].len()), (&[1, 2][..], 0));
        assert_eq!(shell::get::<Mesh>("mesh")?.to_string(), "R.device_mesh((2,), [1, 0])");
        let ty: DTensorType = shell::get("ty")?;
        assert_eq!(ty.to_string(), shell::eval::<String>("repr(ty)")?);

        shell::set("ty2", ty)?;
        shell::set("half2", shell::get::<Array>("half")?)?;
        shell::set("rows", [[1u16, 2], [3, 4]])?;
        shell::set("empty", Vec::<f64>::new())?;
        shell::set("mixed", (1, 2.5, "three", None::<bool>, DType::Int8))?;
        shell::set("record", record)
    };
    let after = "
assert ty2 == ty and half2.dtype == 'float16' and (half2 == half).all()
assert rows.dtype == 'uint16' and rows.tolist() == [[1, 2], [3, 4]] and empty.shape == (0,)
assert mixed == (1, 2.5, 'three', None, np.dtype('int8')) and record['sizes'].tolist() == [1, 2]";
    between(before, body, after);
}

#[test]
fn bad_requests_say_what_is_wrong_and_lose_nothing() {
    let before = "
count, a, loop = 300, np.zeros(2), []
loop.append(loop)
x = di.ThreadedSession(1).empty((1,))";
    let body = || {
        use ErrorKind::*;
        assert_fails(shell::get::<i64>("cuont"), Key, "did you mean \"count\"?");
        assert_fails(shell::get::<u8>("count"), Overflow, "reading count: 300 does not fit in u8");
        assert_fails(shell::get::<DRef>("count"), Type, "expected a DRef, found int");
        assert_fails(shell::get::<Vec<f32>>("a"), Type, "holds float64, not float32");
        assert_fails(shell::get::<Vec<f32>>("x"), Type, ".worker(i) copies");
        assert_fails(shell::get::<meshell_api::Value>("loop"), Value, "holds itself");
        assert_fails(shell::set("no good", 1), Value, "cannot name a variable");
        assert_fails(shell::set("class", 1), Value, "cannot name a variable");
        assert_fails(shell::set("n", u64::MAX), Overflow, "does not fit in i64");
        assert_fails(shell::eval::<i64>("1 // 0"), Runtime, "ZeroDivisionError");
        assert_fails(shell::eval::<i64>("a.sum(axis=3)"), Axis, "axis 3");
        if cfg!(debug_assertions) {
            assert_fails(shell::eval::<i64>("ms._panic()"), Runtime, "meshell panicked");
        }
        assert_fails(Session::processes(0), Value, "num_workers must be from 1");
        assert_fails(Session::start("Other", 1, 1), Value, "\"ThreadedSession\" or");

        let other = Session::threads(1)?;
        let x: DRef = shell::get("x")?;
        assert_fails(other.invoke("meshell.identity", &x), Value, "another session");
        let huge = other.empty(&[1 << 50], DType::Float32)?;
        assert_fails(huge.worker::<Array>(0), Worker, "MemoryError");
        assert_eq!(shell::get::<i64>("count")?, 300);
        Ok(())
    };
    between(before, body, "");
}

#[test]
fn cell_functions_are_called_with_rust_values_and_fail_with_all_their_facts() {
    let before = "
sess = di.ProcessSession(2)
@tvm.register_global_func('affine')
def affine(x, scale, shift): return x * scale + shift
@tvm.register_global_func('describe')
def describe(*args): return [repr(arg) for arg in args]
@tvm.register_global_func('picky')
def picky(limit):
    rank = ms.rank()
    if rank > limit: raise KeyError('too high')
@tvm.register_global_func('skip')
def skip(x):
    if ms.rank() == 0: ms.allreduce(x)";
    let body = || {
        let sess: Session = shell::get("sess")?;
        let x = sess.scatter_rows([[1f32, 2.], [3., 4.]])?;
        let y = sess.invoke("affine", (&x, 2.0, vec![10f32, 20.]))?;
        assert_eq!(y.workers::<Vec<f32>>()?, [[12., 24.], [16., 28.]]);
        let describe = sess.get_global_func("describe")?;
        assert_eq!(describe.invoke(())?.worker::<Vec<String>>(1)?, [""; 0]);
        assert_eq!(
            describe.invoke(("a", (1, true)))?.worker::<Vec<String>>(1)?,
            ["'a'", "(1, True)"]
        );

        sess.invoke("picky", 0)?;
        let error = sess.sync().unwrap_err();
        assert_eq!((error.kind, &error.workers[..]), (ErrorKind::Worker, &[1][..]));
        assert!(error.message.contains("KeyError: 'too high'"), "{error}");
        assert_eq!(&*error.origin.as_ref().unwrap().file, "<program>");
        let (_, rank) = error.locals[0].1.iter().find(|(name, _)| name == "rank").unwrap();
        assert_eq!(i64::from_value(rank.clone())?, 1);

        assert_fails(sess.invoke("skip", &x)?.worker::<()>(0), ErrorKind::Collective, "worker 1");
        assert_fails(sess.get_global_func("absent"), ErrorKind::Value, "no global function");
        let w = sess.from_local(&x, [2], "S[0]")?;
        assert_fails(describe.invoke(&w), ErrorKind::Type, "its .local gives");
        shell::set("y", y)?;
        shell::set("f", describe)
    };
    between(before, body, "assert y.worker(1).tolist() == [16, 28] and f(1).worker(0) == ['1']");
}

#[test]
fn displays_are_the_shells_own_and_keep_their_place_among_prints() {
    let before = "
sess = di.ThreadedSession(2)
w = sess.distribute(np.arange(4), (2,), 'S[0]')
@tvm.register_global_func('speak')
def speak():
    if ms.rank() == 0: print('worker')";
    let body = || {
        let w: DTensor = shell::get("w")?;
        print!("first");
        show(&w.local)?;
        println!("second");
        w.session().invoke("speak", ())?;
        w.session().sync()?;
        println!("third");
        w.evcxr_display();
        println!("last");
        Ok(())
    };
    let after = "assert _.ty == w.ty\nprint(f'|{w.local!r}|{w!r}|', end='')";
    let Some(finished) = between(before, body, after) else { return };
    let parts: Vec<&str> = finished.stdout.split('|').collect();
    let [shown, local, whole, _] = parts[..] else { panic!("{finished:?}") };
    let (start, end) = shown.split_once(" worker\nthird\n").expect(shown);
    assert!(start.contains(&format!("first\n{local}\nsecond\n")), "{shown}");
    assert!(end.starts_with(&format!("{whole}\nlast\n")), "{shown}");
}
