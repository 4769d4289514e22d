"""A host's service behind a key, and its purge."""

import json
import urllib.request

import pytest
from cluster_support import eventually
from host.test_host import Site

from ansible_collections.kvtier.offload.plugins.module_utils._runtime.supervisor.machine import free_ports

KEY = "planted-key-0123456789"


def test_a_purge_leaves_no_block_and_the_key_reaches_no_file(disk):
    site, (port,) = Site(disk), free_ports("127.0.0.1", [0])
    # A short form of the loopback address, which counts as any other name: nothing listens beyond this machine.
    site.settings |= {"port": port, "listen": "127.1", "block_size": 16}
    keyed = {"VLLM_API_KEY": KEY}

    def cached(key=KEY):
        body = json.dumps({"prompt": list(range(200)), "max_tokens": 2}).encode()
        headers = {"Authorization": f"Bearer {key}"}
        request = urllib.request.Request(f"http://127.0.0.1:{port}/v1/completions", body, headers)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
            return (json.load(reply)["usage"].get("prompt_tokens_details") or {}).get("cached_tokens", 0)

    def blocks():
        return [len(list(tier.rglob("*.bin"))) for tier in site.tiers]

    try:
        assert KEY not in site.run("serve", "-vvv", env=keyed).stdout
        with pytest.raises(OSError, match="401"):
            cached("another")
        # Besides those of the tiers' proofs.
        held = [12 + before for before in blocks()]
        eventually(lambda: cached() and blocks() == held)
        assert "VLLM_API_KEY" in site.run("purge", status=2, allow_purge=True).flat
        assert blocks() == held
        assert f"erased {sum(held) + 4} files; none is left" in site.run("purge", env=keyed, allow_purge=True).flat
        assert (blocks(), cached()) == ([0, 0], 0)
        assert {path.stat().st_mode & 0o777 for tier in site.tiers for path in tier.iterdir()} == {0o700}
        assert not [path for path in site.folder.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
        (record,) = site.folder.glob("services/*/kvtier/purge-*.json")
        assert json.loads(record.read_text())["verified"]
    finally:
        site.run("serve", service_state="absent")
