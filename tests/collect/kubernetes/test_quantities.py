import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodetop.collect.kubernetes.quantities import amount, written


@pytest.mark.parametrize(
    ("resource", "quantity", "expected"),
    [
        ("cpu", "1500m", 1500),
        ("cpu", "0.5", 500),
        ("cpu", ".1", 100),
        ("cpu", "2.", 2000),
        ("cpu", 0.3, 300),
        ("cpu", "+2", 2000),
        ("cpu", "1k", 1_000_000),
        ("cpu", "250000u", 250),
        ("cpu", "1n", 1),
        ("cpu", "5e-1", 500),
        ("memory", "129e6", 129_000_000),
        ("memory", "129E6", 129_000_000),
        ("memory", "500M", 500_000_000),
        ("memory", "1.5Gi", 1_610_612_736),
        ("memory", "57607292Ki", 58_989_867_008),
        ("memory", "1Pi", 2**50),
        ("memory", "1E", 10**18),
        ("memory", "400m", 1),
        ("memory", "128974848000m", 128_974_848),
    ],
)
def test_every_form_of_quantity(resource, quantity, expected):
    assert amount(resource, quantity) == expected


@pytest.mark.parametrize(
    "text", ["", "4GB", "4gi", "1K", "-1", "1e999", "8Ei", "NaN", "1 Gi", "\u0663", None]
)
def test_what_is_not_a_quantity_is_unknown(text):
    assert amount("memory", text) is None


@settings(max_examples=50, derandomize=True)
@given(
    st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]),
    st.integers(0, 2**40),
    st.sampled_from([1, 1000, 1024]),
)
def test_an_amount_is_written_exactly(resource, number, unit):
    assert amount(resource, written(resource, number * unit)) == number * unit
