"""Several devices, and several processes."""

import os
import socket
import subprocess
import sys

import numpy as np
import pytest
import xarray

import jaxcomp as jc

PROGRAM = """
import os, sys, jax, numpy as np
folder, port, process, mortal = sys.argv[1:]
if port != "0":
    address = f"127.0.0.1:{port}"
    jax.distributed.initialize(
        address, 2, int(process), coordinator_bind_address=address,
        cluster_detection_method="deactivate", heartbeat_timeout_seconds=20,
        shutdown_timeout_seconds=20,
    )
import jaxcomp as jc
from jaxcomp import engines
from jaxcomp.training import journal
devices, advance, write = set(), engines.advance, journal.Journal.write
def watched(*args):
    states = advance(*args)
    devices.update(states.weights.devices())
    return states
def write_and_die(*args):
    write(*args)
    os._exit(9)
engines.advance = watched
if mortal == process:
    journal.Journal.write = write_and_die
X = np.random.default_rng(0).normal(size=(50, 3))
results = jc.sweep(jc.WTA(), X, seeds=13, tile=2, steps=500, journal=f"{folder}/journal{process}")
results.assign_attrs(devices=len(devices)).to_netcdf(f"{folder}/{process}.nc")
"""


def launch(folder, port, process, mortal="", **environment):
    command = [sys.executable, "-c", PROGRAM, folder, str(port), str(process), mortal]
    inherited = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy")}
    return subprocess.Popen(command, env=inherited | {"JAX_PLATFORMS": "cpu"} | environment)


def finish(children):
    try:
        return [child.wait(timeout=240) for child in children]
    finally:
        for child in children:
            child.kill()


def run_pair(folder, mortal=""):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return finish([launch(folder, port, process, mortal) for process in range(2)])


@pytest.fixture(scope="module")
def expected():
    X = np.random.default_rng(0).normal(size=(50, 3))
    return jc.sweep(jc.WTA(), X, seeds=13, tile=2, steps=500)


def test_a_sweep_uses_every_device(tmp_path, expected):
    assert finish([launch(tmp_path, 0, 0, JAX_NUM_CPU_DEVICES="3")]) == [0]
    results = xarray.load_dataset(tmp_path / "0.nc")
    assert results.attrs["devices"] == 3
    xarray.testing.assert_allclose(results, expected, atol=1e-5)


def test_two_processes_share_a_sweep_and_resume_it_after_one_dies(tmp_path, expected):
    survivor, victim = run_pair(tmp_path, mortal="1")
    assert victim == 9
    assert survivor != 0
    assert not list(tmp_path.glob("*.nc"))

    assert run_pair(tmp_path) == [0, 0]
    for process in range(2):
        results = xarray.load_dataset(tmp_path / f"{process}.nc")
        xarray.testing.assert_allclose(results, expected, atol=1e-5)
    # Each of the seven tiles ran once, in one process or the other.
    assert len(list(tmp_path.glob("journal*/tile-*.npz"))) == 7
