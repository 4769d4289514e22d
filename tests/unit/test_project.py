"""Things that are written in two places agree."""

import re
import runpy

import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._assess.assessment import VERSION
from ansible_collections.kvtier.offload.plugins.module_utils._settings.resolve import NAMES
from support import ROOT


def test_generated_files_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/generate.py"))["generated"]()
    assert [path.name for path, content in generated.items() if path.read_text() != content] == [], "make generate"


def test_the_version_is_galaxys():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == VERSION


def test_every_variable_that_is_mentioned_exists():
    patterns = ("*.md", "docs/*.md", "roles/**/*.*", "inventories/**/*.yml", "plugins/**/*.py")
    text = "".join(path.read_text() for pattern in patterns for path in ROOT.glob(pattern))
    assert set(re.findall(r"\bkvtier_(?!out_)[a-z][a-z0-9_]*[a-z0-9]\b", text)) <= set(NAMES)


def test_lock_files_name_no_host():
    assert [path.name for path in (ROOT / "locks").iterdir() if "://" in path.read_text()] == []
