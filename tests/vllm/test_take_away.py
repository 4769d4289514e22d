"""The script that a report gives starts real vLLM as it is, from any folder, and stores through the evicting tier."""

import os
import tempfile
from pathlib import Path

from ansible_collections.kvtier.offload.plugins.module_utils._deploy import take_away
from ansible_collections.kvtier.offload.plugins.module_utils._deploy.vllm.start_check import check_start
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.client.server import token_ids
from ansible_collections.kvtier.offload.tests.vllm import caches, models
from ansible_collections.kvtier.offload.tests.vllm.running import PLUGIN, program, started, tiny_service
from support import ROOT, save


def test_the_script_serves_with_its_tiers(release):
    with tempfile.TemporaryDirectory(prefix="disk-", dir=ROOT / ".tools") as name:
        folder = Path(name)
        service = tiny_service(release, models.FULL, folder, arm="cpu+nvme", file_tier="evicting", max_context=2048)
        for file, text in take_away.files(service.settings, service.model).items():
            save(folder / "a 'run'" / file, text)
        path = f"{program(release).parent}:{os.environ['PATH']}"
        variables = {"PATH": path, "HOME": name, "PYTHONPATH": str(PLUGIN), "HF_HUB_OFFLINE": "1"}
        with started(service, ["sh", f"a 'run'/{take_away.COMMAND}"], variables, folder) as vllm:
            assert check_start(service, vllm.log(), str) == []
            _reply, files = caches.store(vllm, token_ids("taken away", 1024, models.VOCABULARY))
            assert {file.stat().st_size for file in files} == {service.model.geometry.file_bytes}
            assert os.listxattr(files[0]) == ["user.kvtier.checksum"]
