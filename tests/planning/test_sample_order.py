import pytest

from jaxcomp.planning.sample_order import Stream


@pytest.mark.parametrize(
    ("rows", "sampling", "expected"),
    [
        (150, "shuffle", [101, 114, 34, 70, 103]),
        (3000, "shuffle", [2311, 618, 2281, 591, 2721]),
        (10000, "shuffle", [6986, 3045, 8139, 7658, 1069]),
        (150, "independent", [6, 14, 61, 108, 56]),
    ],
)
def test_a_seed_keeps_the_order_of_the_first_release(rows, sampling, expected):
    assert Stream(rows, 7, sampling)[19_998:20_003].tolist() == expected
