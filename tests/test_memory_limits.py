"""The memory that counts is the least that the machine and its control groups allow."""

import pytest

from jaxcomp import Grid
from jaxcomp.core import checks


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/", {"memory.max": "200000000"}),
        ("0::/job/task", {"job/memory.max": "200000000", "job/task/memory.max": "max"}),
        ("4:memory:/docker/abc\n1:cpu:/", {"memory/memory.limit_in_bytes": "200000000"}),
    ],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, membership, files):
    for name, text in (files | {"membership": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(checks, "_MEMBERSHIPS", tmp_path / "membership")
    monkeypatch.setattr(checks, "_CGROUPS", tmp_path)
    assert Grid.hexagonal(100, 100).units == 10_000
    with pytest.raises(MemoryError, match=r"0\.3 GB, and this process is limited to 0\.2 GB"):
        Grid.hexagonal(2000, 2000)
