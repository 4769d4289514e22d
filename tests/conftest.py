import os
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from support import ROOT

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
# No test reaches the real Hub.
os.environ["HF_HUB_OFFLINE"] = "1"
# Nor this machine's systemd: with this, systemctl does nothing, so `serve` makes no unit.
os.environ["SYSTEMD_OFFLINE"] = "1"


@pytest.fixture
def disk():
    """An empty directory on a real disk, which /tmp may not be."""
    with tempfile.TemporaryDirectory(prefix="disk-", dir=ROOT / ".tools") as directory:
        yield Path(directory)
