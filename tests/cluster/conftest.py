"""Each file here needs a lab of its own, and its tests run in order: make cluster."""

import os

import pytest
from cluster_support import set_fault


@pytest.fixture(autouse=True)
def _in_the_lab():
    if "LAB_API" not in os.environ:
        pytest.exit("These tests change the cluster, so they run only in the lab: make cluster", returncode=2)


@pytest.fixture
def fault():
    """Sets one of the lab's faults until the test ends."""
    names = []
    yield lambda name, value="true": (names.append(name), set_fault(name, value))
    for name in names:
        set_fault(name, None)
