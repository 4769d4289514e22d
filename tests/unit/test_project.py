"""Things that are written in two places agree."""

import re
import runpy
from graphlib import TopologicalSorter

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


def test_every_link_and_make_target_in_the_manual_exists():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]

    makefiles = "".join(path.read_text() for path in (ROOT / "Makefile", *ROOT.glob("tests/*/*.mk")))
    broken = []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("roles/*/README.md")):
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
        targets = re.findall(r"(?:^ *|`)make ([a-z][a-z_-]+)(?=`|$| +[A-Zk#])", text, re.MULTILINE)
        broken += [f"{page.name}: make {name}" for name in targets if not re.search(rf"\b{name}\b.*:", makefiles)]
    assert broken == []


def test_no_packages_of_the_core_import_each_other_in_a_circle():
    imports = {
        package.name: {
            name for path in package.glob("*.py") for name in re.findall(r"from \.\.(_\w+)", path.read_text())
        }
        for package in (ROOT / "plugins/module_utils").glob("_[a-z]*")
    }
    assert next(iter(TopologicalSorter(imports).static_order())) == "_common"
