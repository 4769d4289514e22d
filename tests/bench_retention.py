"""Erases empty files in vLLM's layout, and prints the peak memory: bench_retention.py FOLDER FILES..."""

import hashlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ERASE = """
import re, sys
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import tree
with tree.opened(sys.argv[1]) as root:
    print(tree.erase(root, "generation").files, re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

for files in map(int, sys.argv[2:]):
    with tempfile.TemporaryDirectory(dir=sys.argv[1]) as root:
        began = time.monotonic()
        for name in sorted(hashlib.sha256(b"%d" % number).hexdigest() for number in range(files)):
            folder = Path(root, "generation/model_r0", name[:3], f"{name[3:5]}_g0")
            folder.mkdir(parents=True, exist_ok=True)
            (folder / f"{name}.bin").touch()
        made = time.monotonic()
        erased, peak = map(int, subprocess.check_output([sys.executable, "-c", ERASE, root]).split())
        ratio = (time.monotonic() - made) / (made - began)
        print(f"{erased:,} files: peak memory {peak / 1024:.1f} MiB, in {ratio:.2f} times the time to create them")
