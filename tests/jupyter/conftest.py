"""Installs the program in $MESHELL_TEST_PROGRAM as a kernel that only these tests can see."""

import os
import subprocess

import pytest
from support import PROGRAM, Kernel


@pytest.fixture(scope="session", autouse=True)
def installed(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run([PROGRAM, "kernel", "install", "--prefix", prefix], check=True)
    os.environ["JUPYTER_PATH"] = str(prefix / "share/jupyter")
    os.environ["JUPYTER_RUNTIME_DIR"] = str(prefix / "runtime")
    # An unoptimised rust-analyzer takes a minute over the standard library.
    os.environ["RUST_SRC_PATH"] = ""


@pytest.fixture
def kernel():
    with Kernel(ip="127.0.0.1") as started:
        yield started


@pytest.fixture
def client(kernel):
    return kernel.client


@pytest.fixture
def ipc_kernel(tmp_path):
    with Kernel(transport="ipc", ip=str(tmp_path / "ipc")) as started:
        yield started
