//! Real models, tensor-parallel, and fetching their files.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::thread;

use serde_json::Value;

use crate::support::{Finished, Scratch, meshell, provided, repository, run};

const BODY: &str = "0123456789";

/// A hub on loopback whose repositories have `file.txt`, and `short.txt`, which breaks off.
/// A mirror gives the version only in reply to `HEAD`.
fn serve(is_mirror: bool) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let lines = BufReader::new(&client).lines().map_while(Result::ok);
            let request = lines.take_while(|line| !line.is_empty()).collect::<Vec<_>>().join("\n");
            let (is_head, is_probe) = (request.starts_with("HEAD"), request.contains("bytes=0-0"));
            let status = match () {
                _ if request.contains("/private/") && !request.contains("Bearer key") => 401,
                _ if request.contains("/file.txt") || request.contains("/short.txt") => 200,
                _ => 404,
            };
            let version = "etag: \"12ab\"\r\nx-repo-commit: c0ffee\r\n";
            let version = if is_head || !is_mirror { version } else { "" };
            let body = if is_probe { &BODY[..1] } else { BODY };
            let sent = match () {
                _ if is_head => "",
                _ if request.contains("/short.txt") && !is_probe => &body[..4],
                _ => body,
            };
            let (length, range) = (body.len(), "content-range: bytes 0-0/10");
            let headers = format!("{version}{range}\r\ncontent-length: {length}");
            write!(client, "HTTP/1.1 {status} -\r\n{headers}\r\nconnection: close\r\n\r\n{sent}")
                .ok();
        }
    });
    address
}

fn read_from_hub(home: &Scratch, hub: &str, names: &str, settings: &[(&str, &str)]) -> Finished {
    let mut command = meshell(&["-c", &format!("print(open(ms.hub({names})).read())")]);
    command.env_clear().env("HF_HOME", home.path("")).env("HF_ENDPOINT", hub);
    run(command.envs(settings.iter().copied()))
}

#[test]
fn the_hub_downloads_whole_files_once() {
    for is_mirror in [false, true] {
        let (hub, home) = (serve(is_mirror), Scratch::with(&[]));
        let read = |names, settings: &[_]| read_from_hub(&home, &hub, names, settings);
        let offline = [("HF_HUB_OFFLINE", "1")];
        read("'a/b', 'file.txt'", &offline).assert_error(1, "is not in the cache");
        assert_eq!(read("'a/b', 'file.txt'", &[]).success().trim(), BODY);
        assert_eq!(home.read("hub/models--a--b/snapshots/c0ffee/file.txt"), BODY);
        assert_eq!(read("'a/b', 'file.txt'", &offline).success().trim(), BODY);

        read("'a/b', 'short.txt'", &[]).assert_error(1, "cannot download short.txt of a/b");
        read("'a/b', 'short.txt'", &offline).assert_error(1, "is not in the cache");
        read("'a/b', 'absent'", &[]).assert_error(1, "there is no such file");
        read("'a/b', '../file.txt'", &[]).assert_error(1, "is not the name of a file");
        read("'a/private', 'file.txt'", &[]).assert_error(1, "set HF_TOKEN");
        assert_eq!(read("'a/private', 'file.txt'", &[("HF_TOKEN", "key")]).success().trim(), BODY);
    }
}

/// The reference holds what transformers computes on one device.
#[test]
fn the_notebooks_distilgpt2_agrees_with_transformers_on_one_to_four_workers() {
    const CHECK: &str = "
for case in json.load(open(sys.argv[1]))['cases']:
    assert tokenizer.encode(case['prompt']) == case['ids']
    logits = next_logits(case['ids'], 0, {}).numpy()
    top = np.argsort(-logits)[:5]
    assert top.tolist() == case['top5_ids']
    assert np.abs(logits[top] - case['top5_logits']).max() < 2e-3
    made = generate(case['ids'], 8)
    assert (made, tokenizer.decode(made)) == (case['greedy8'], case['greedy8_text'])
    print('agrees on', sess.num_workers)
";
    let Some(_) = provided("MESHELL_TEST_DISTILGPT2") else { return };
    let notebook = std::fs::read(repository("notebooks/09-distilgpt2.ipynb")).unwrap();
    let notebook: Value = serde_json::from_slice(&notebook).unwrap();
    let cells = notebook["cells"].as_array().unwrap().iter();
    let sources = cells.filter(|cell| cell["cell_type"] == "code").map(|cell| {
        let lines = cell["source"].as_array().unwrap().iter();
        lines.map(|line| line.as_str().unwrap()).collect::<String>() + "\n"
    });
    let model: String = sources.take(3).collect();
    let reference = repository("tests/fixtures/distilgpt2-reference.json");
    for workers in 1..=4 {
        let model = model.replace("num_workers=4", &format!("num_workers={workers}"));
        let scratch = Scratch::with(&[("model.py", &format!("import sys\n{model}{CHECK}"))]);
        let finished = scratch.meshell(&["run", "model.py", reference.to_str().unwrap()]);
        assert_eq!(finished.success(), format!("agrees on {workers}\n").repeat(2));
    }
}
