"""The kernel meshell-rust. It is one sitting, since each start of evcxr takes seconds."""

import time

import pytest
from support import TIMEOUT, Kernel, assert_all_end


@pytest.fixture(scope="module")
def kernel():
    with Kernel("meshell-rust", ip="127.0.0.1") as started:
        started.client.run("%%script\nsess = di.ProcessSession(2)")
        assert started.client.value('let sess: Session = shell::get("sess")?; 1') == "1"
        yield started


def test_it_describes_itself_as_rust(client):
    assert client.ask("kernel_info_request", {}).reply["language_info"]["name"] == "rust"
    for code, status in [("fn f() {", "incomplete"), ("1 + 1", "complete"), ("(]", "invalid")]:
        assert client.ask("is_complete_request", {"code": code}).reply["status"] == status


def test_a_dtensor_looks_the_same_in_both_languages(client):
    rust = client.run(
        'let w: DTensor = sess.distribute([[1f32, 2.], [3., 4.]], [2], "S[0]")?;\n'
        'shell::set("w", &w)?;\nprintln!("made");\nw'
    )
    assert rust.text("stdout") == "made\n"
    (shown,) = rust.contents("execute_result")
    assert "text/html" in shown["data"]
    assert shown["data"] == client.run("%%script\nw").contents("execute_result")[0]["data"]


def test_completion_counts_characters_and_help_gives_the_signature(client):
    code = '"é"; sess.num_w'
    deadline = time.monotonic() + TIMEOUT
    # A busy machine answers the first requests with nothing, rather than late.
    request = {"code": code, "cursor_pos": len(code)}
    while not (reply := client.ask("complete_request", request).reply)["matches"]:
        assert time.monotonic() < deadline
    assert (reply["matches"], reply["cursor_start"]) == (["num_workers"], 10)
    request = {"code": "Session::threads", "cursor_pos": 12, "detail_level": 0}
    assert "fn threads(" in client.ask("inspect_request", request).reply["data"]["text/plain"]


@pytest.mark.parametrize(
    "code",
    [
        "#[worker_fn]\nfn count(worker: &Worker) -> usize {\n    worker.world_s",
        "fn show_all(worker: &Worker) { loop { drop([worker.world_s",
    ],
)
def test_completion_works_inside_an_unfinished_function(client, code):
    deadline = time.monotonic() + TIMEOUT
    request = {"code": code, "cursor_pos": len(code)}
    while not (matches := client.ask("complete_request", request).reply["matches"]):
        assert time.monotonic() < deadline
    assert matches == ["world_size"]


def test_each_language_is_told_of_the_others_variables(client):
    client.run("%%script\nrate = 0.5")
    assert 'shell::get::<T>("rate")' in client.run("rate").reply["evalue"]
    (listed,) = client.run("%who").contents("display_data")
    assert "rate" in listed["data"]["text/plain"]
    assert "Rust variables: sess" in listed["data"]["text/plain"]


def test_a_compiler_error_shows_its_line(client):
    reply = client.run('\nlet n: u8 = "<b>";').reply
    assert (reply["status"], reply["ename"]) == ("error", "CompileError")
    assert f"<cell {reply['execution_count']}>:2:13" in "".join(reply["traceback"])


def test_an_interrupt_keeps_the_session_and_a_shutdown_ends_rust(kernel, client):
    request = client.start('println!("spinning"); loop {}')
    kernel.manager.interrupt_kernel()
    answer = client.answer(request)
    assert answer.reply["ename"] == "KeyboardInterrupt"
    assert "these Rust variables are gone: sess" in answer.text("stderr")
    assert client.value("%%script\nsess.num_workers") == "2"
    process = int(client.value("std::process::id()"))
    kernel.process.kill()
    assert_all_end([process])
