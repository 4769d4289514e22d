"""Things that are written in two places agree."""

import ast
import re
import runpy
import sys

import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._analysis.assessment.assessment import VERSION
from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import NAMES
from support import ROOT


def test_generated_files_are_up_to_date():
    generated = runpy.run_path(str(ROOT / "tools/generate.py"))["generated"]()
    assert [path.name for path, content in generated.items() if path.read_text() != content] == [], "make generate"


def test_the_version_is_galaxys():
    assert yaml.safe_load((ROOT / "galaxy.yml").read_text())["version"] == VERSION


def test_every_variable_that_is_mentioned_exists():
    patterns = ("*.md", "docs/**/*.md", "roles/**/*.*", "inventories/**/*.yml", "plugins/**/*.py")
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
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("roles/*/README.md")):
        text = page.read_text()
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
        targets = re.findall(r"(?:^ *|`)make ([a-z][a-z_-]+)(?=`|$| +[A-Zk#])", text, re.MULTILINE)
        broken += [f"{page.name}: make {name}" for name in targets if not re.search(rf"\b{name}\b.*:", makefiles)]
    assert broken == []


def test_the_runtime_layer_imports_only_the_standard_library():
    in_vllm = ("plugin.py", "sums.py")
    files = (path for path in ROOT.glob("plugins/module_utils/_runtime/*/*.py") if path.name not in in_vllm)
    nodes = [node for path in files for node in ast.walk(ast.parse(path.read_text()))]
    imported = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
    imported |= {node.module for node in nodes if isinstance(node, ast.ImportFrom) and not node.level}
    assert "json" in imported
    assert {name.partition(".")[0] for name in imported} <= sys.stdlib_module_names
