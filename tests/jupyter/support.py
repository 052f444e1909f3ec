"""A kernel and its clients, through jupyter_client."""

import json
import os
import time
from dataclasses import dataclass
from pathlib import Path

from jupyter_client import BlockingKernelClient, KernelManager

REPOSITORY = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("MESHELL_TEST_PROGRAM", REPOSITORY / "target/debug/meshell"))
# Only a test that is failing waits this long.
TIMEOUT = 120
SPIN = "print('spinning')\nwhile True: pass"
SPIN_ON_WORKERS = """
@tvm.register_global_func("spin")
def spin():
    while True: pass
y = sess.get_global_func("spin")()
print("spinning")
"""


@dataclass
class Answer:
    """A reply's content, and the messages between its busy and its idle."""

    reply: dict
    messages: list

    @property
    def kinds(self):
        return [message["msg_type"] for message in self.messages]

    def contents(self, kind):
        return [message["content"] for message in self.messages if message["msg_type"] == kind]

    def text(self, name):
        return "".join(part["text"] for part in self.contents("stream") if part["name"] == name)


class Client(BlockingKernelClient):
    def send(self, kind, content, channel="shell"):
        message = self.session.msg(kind)
        message["content"] = content
        getattr(self, f"{channel}_channel").send(message)
        return message["header"]["msg_id"]

    def next_about(self, request, channel):
        while True:
            message = getattr(self, f"get_{channel}_msg")(timeout=TIMEOUT)
            if message["parent_header"].get("msg_id") == request:
                return message

    def published(self, request):
        messages = []
        while True:
            message = self.next_about(request, "iopub")
            if message["content"] == {"execution_state": "idle"}:
                return [message for message in messages if message["msg_type"] != "status"]
            messages.append(message)

    def answer(self, request, channel="shell"):
        return Answer(self.next_about(request, channel)["content"], self.published(request))

    def ask(self, kind, content, channel="shell"):
        request = self.send(kind, content, channel)
        assert self.next_about(request, "iopub")["content"] == {"execution_state": "busy"}
        return self.answer(request, channel)

    def run(self, code, **options):
        return self.answer(self.execute(code, **options))

    def value(self, code):
        answer = self.run(code)
        assert answer.reply["status"] == "ok", answer.reply
        (result,) = answer.contents("execute_result")
        return result["data"]["text/plain"]

    def start(self, code, until="stream"):
        """Sends a cell, and returns once it has published a message of the kind `until`."""
        request = self.execute(code)
        while (kind := self.next_about(request, "iopub")["msg_type"]) != until:
            assert kind != "error"
        return request


class Kernel:
    def __init__(self, name="meshell", **options):
        self.manager = KernelManager(kernel_name=name, **options)
        self.clients = []

    def __enter__(self):
        self.manager.start_kernel()
        self.client = self.connect()
        return self

    def __exit__(self, *error):
        for client in self.clients:
            client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    @property
    def process(self):
        return self.manager.provisioner.process

    def connect(self):
        self.clients.append(connect(self.manager.connection_file))
        return self.clients[-1]


def connect(connection_file):
    client = Client(connection_file=str(connection_file))
    client.load_connection_file()
    client.start_channels(hb=False)
    assert client.get_iopub_msg(timeout=TIMEOUT)["msg_type"] == "iopub_welcome"
    return client


def start_workers(client):
    """Makes `sess` and a tensor `x` on it, and returns the workers' process ids."""
    client.run("sess = di.ProcessSession(2)\nx = sess.scatter(np.arange(4).reshape(2, 2))")
    workers = json.loads(client.value("list(sess.pids)"))
    assert [is_running(worker) for worker in workers] == [True, True]
    return workers


def is_running(process):
    try:
        return Path(f"/proc/{process}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def assert_all_end(processes):
    deadline = time.monotonic() + TIMEOUT
    while any(map(is_running, processes)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
