"""Each alert, firing and quiet, under promtool."""

import subprocess
from dataclasses import replace

import pytest
import yaml

from ansible_collections.kvtier.offload.plugins.module_utils._deploy.monitoring.alerts import alerts, rule_groups
from ansible_collections.kvtier.offload.plugins.module_utils._runtime._tier import series
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.errors import UserError
from ansible_collections.kvtier.offload.plugins.module_utils._runtime.common.vllm import PROMPT_SOURCES
from support import ROOT, save

MINUTES = 150


def counter(step, later=None):
    """It rises by `step` a minute, and by `later` in the last 45 minutes."""
    turn = MINUTES - 45
    later = step if later is None else later
    return f"0+{step}x{turn} {step * turn + later}+{later}x44"


def level(value):
    return f"{value}+0x{MINUTES}"


def histogram(make, name, edges, rates):
    """`rates` has, for each duration, how many are seen a minute."""
    found = {
        make(f"{name}_bucket", le=edge): counter(sum(n for took, n in rates.items() if took <= float(edge)))
        for edge in (*edges, "+Inf")
    }
    found[make(f"{name}_sum")] = counter(sum(took * n for took, n in rates.items()))
    return found | {make(f"{name}_count"): counter(sum(rates.values()))}


def named(name, labels):
    return name + "{" + ",".join(f'{key}="{value}"' for key, value in labels.items()) + "}"


def engine(ttft=None, gpu=(500,), computed=(300,), loads=(9,), deferred=None, queued=6, **place):
    def make(name, **labels):
        return named(f"vllm:{name}", {"namespace": "team-a", "llm_isvc_name": "llama", "pod": "p", **place, **labels})

    found = histogram(make, "time_to_first_token_seconds", series.TTFT_BUCKETS, ttft or {1: 60})
    for source, steps in (("gpu", gpu), ("restored", (0,)), ("computed", computed)):
        found[make("prompt_tokens_by_source_total", source=PROMPT_SOURCES[source])] = counter(*steps)
    found[make("num_requests_running")] = level(1)
    found[make("num_requests_waiting_by_reason", reason="deferred")] = deferred or level(0)
    # The seconds that requests waited, each minute.
    found[make("request_queue_time_seconds_sum")] = counter(queued)
    found[make("kv_offload_store_bytes_total")] = counter(9)
    return found | ({make("kv_offload_load_bytes_total"): counter(*loads)} if loads else {})


def volume(tier, reads=None, used=None, inodes=(0, 0), success=None, pod="a"):
    def make(name, **labels):
        return named(name, {"namespace": "team-a", series.SERVICE_LABEL: "llama", "tier": tier, "pod": pod, **labels})

    return histogram(make, series.PROBE_READ.name, series.PROBE_BUCKETS, reads or {0.01: 12}) | {
        make(series.USED_BYTES.name): used or level(700),
        make(series.CAPACITY_BYTES.name): level(1000),
        make(series.USED_INODES.name): level(inodes[0]),
        make(series.CAPACITY_INODES.name): level(inodes[1]),
        make(series.RETENTION_SUCCESS.name): success or counter(60),
        make(series.RETENTION_INTERVAL.name): level(3600),
    }


def evictor(tier, idle=None, success=None, pod="a", job="tiers", **counters):
    def make(name, **labels):
        place = {"namespace": "team-a", series.SERVICE_LABEL: "llama", "tier": tier, "pod": pod, "job": job}
        return named(name, place | labels)

    steps = {"STORED": (100,), "RESTORED": (50,), "DAMAGED": (0,), "SKIPPED": (0,), "IO_ERRORS": (0,), **counters}
    found = histogram(make, series.EVICTED_IDLE.name, series.IDLE_BUCKETS, idle or {900: 100})
    found |= {
        make(getattr(series, name).name): each if each[0] == "0" else counter(*each) for name, each in steps.items()
    }
    return found | {make(series.EVICTION_SUCCESS.name): success or counter(60)}


HEALTHY = engine() | volume("cephfs") | volume("nvme") | evictor("cephfs") | evictor("nvme")


def but(changes, without=None):
    return {name: values for name, values in (HEALTHY | changes).items() if not (without and without in name)}


# What is scraped, and the one alert that must fire, with its tier. Every other must be quiet.
CASES = {
    "healthy": (HEALTHY, None),
    "a slow tail": (but(engine({1: 54, 30: 6})), "KVTierTTFTOverTarget"),
    "just over the target": (but(engine({13: 60})), "KVTierTTFTOverTarget"),
    "just under it, in the same bucket": (but(engine({11: 60})), None),
    "a few slow requests, scraped twice": (but(engine({99: 1.5}) | engine({99: 1.5}, job="twin")), None),
    "another namespace's trouble": (but(engine({99: 600}, namespace="team-b")), None),
    "another service's trouble": (but(engine({99: 600}, llm_isvc_name="qwen", pod="q")), None),
    "hits fall": (but(engine(gpu=(500, 50), computed=(300, 750))), "KVTierHitsCollapsed"),
    "hits were always few": (but(engine(gpu=(30, 0))), None),
    "traffic stops": (but(engine(gpu=(500, 0), computed=(300, 0))), None),
    "no load counter yet": (but({}, "kv_offload_load"), "KVTierStoresWithoutLoads"),
    "loads have stopped": (but(engine(loads=(0,))), "KVTierStoresWithoutLoads"),
    "no offloading": (but({}, "kv_offload"), None),
    "one node's volume is full": (but(volume("nvme", used=level(900), pod="b")), "KVTierFilling nvme"),
    "inodes run out": (but(volume("nvme", inodes=(90, 100))), "KVTierFilling nvme"),
    "no inode limit": (but(volume("cephfs", inodes=(10**6, 0))), None),
    "filling fast": (but(volume("cephfs", used=counter(0, 16))), "KVTierFilling cephfs"),
    "one node's tail": (but(volume("nvme", {0.01: 11.7, 0.1: 0.3}, pod="b")), "KVTierStorageTooSlow nvme"),
    "the same tail, on a tier that can afford it": (but(volume("cephfs", {0.01: 11.7, 0.1: 0.3})), None),
    "reads hang": (but(volume("cephfs", {999: 4})), "KVTierStorageTooSlow cephfs"),
    "too few reads for a p99": (but(volume("cephfs", {9: 1})), None),
    "retention is late on one node": (but(volume("nvme", success=level(0), pod="b")), "KVTierRetentionNotRunning nvme"),
    "retention has missed one run": (but(volume("nvme", success=level(3000))), None),
    "nothing reports": (but({}, 'tier="cephfs"'), "KVTierRetentionNotRunning cephfs"),
    "no server is scraped": (but({}, "vllm:"), "KVTierServerDown"),
    "a request hangs": (but(engine(deferred=level(1))), "KVTierRequestsStayDeferred p"),
    "it hangs beside a busy replica": (
        but(engine(deferred=level(1)) | engine(queued=600, pod="q")),
        "KVTierRequestsStayDeferred p",
    ),
    "many are deferred, each briefly": (but(engine(deferred=level(7), queued=8 * 60)), None),
    "one has hung for 3 minutes": (but(engine(deferred=f"0+0x{MINUTES - 4} 1+0x3")), None),
}
ONE_FILE = f"0+0x{MINUTES - 20} 1+0x19"
EVICTING_CASES = {
    "it evicts": (HEALTHY, None),
    "it warms up, and fills its share": (but(volume("cephfs", used=counter(0, 20))), None),
    "others fill the volume": (but(volume("nvme", used=level(970))), "KVTierFilling nvme"),
    "retention's old series are late": (but(volume("nvme", success=level(0))), None),
    "one server's evictor stops": (but(evictor("cephfs", success=level(0), pod="b")), "KVTierEvictionStopped cephfs"),
    "its last turn was a moment ago": (but(evictor("nvme", success=f"0+60x{MINUTES - 4} 8760+0x3")), None),
    "no evictor reports": (but({}, 'tier="nvme"'), "KVTierEvictionStopped nvme"),
    "blocks go after a minute": (but(evictor("nvme", {50: 70, 900: 30})), "KVTierEvictingTooSoon nvme"),
    "a third of them do": (but(evictor("nvme", {50: 30, 900: 70})), None),
    "a few do, scraped twice": (but(evictor("nvme", {50: 2}) | evictor("nvme", {50: 2}, job="twin")), None),
    "nothing is evicted": (but(evictor("nvme", {50: 0})), None),
    "one file is damaged": (but(evictor("cephfs", DAMAGED=ONE_FILE)), "KVTierDamagedFiles cephfs"),
    "one was, two hours ago": (but(evictor("cephfs", DAMAGED=f"0+0x20 1+0x{MINUTES - 21}")), None),
    "stores are skipped": (but(evictor("nvme", SKIPPED=(0, 40))), "KVTierTransfersFailing nvme"),
    "all writes fail": (but(evictor("nvme", STORED=(0,), IO_ERRORS=(40,))), "KVTierTransfersFailing nvme"),
    "a few fail among many": (but(evictor("nvme", IO_ERRORS=(10,))), None),
}


def evicting(service):
    return replace(service, retention="eviction", idle_target_seconds=300)


@pytest.mark.parametrize("case", CASES | EVICTING_CASES)
def test_exactly_the_right_alert_fires(tmp_path, service, case):
    scraped, expected = (CASES | EVICTING_CASES)[case]
    name, _space, where = (expected or "").partition(" ")
    label, spec = "pod" if "Deferred" in name else "tier", rule_groups(service if case in CASES else evicting(service))
    checks = []
    for rule in spec["groups"][0]["rules"]:
        notes = {key: said.replace(f"{{{{ $labels.{label} }}}}", where) for key, said in rule["annotations"].items()}
        firing = {"exp_labels": rule["labels"] | ({label: where} if where else {}), "exp_annotations": notes}
        wanted = [firing] if rule["alert"] == name else []
        checks.append({"eval_time": f"{MINUTES}m", "alertname": rule["alert"], "exp_alerts": wanted})
    inputs = [{"series": each, "values": values} for each, values in scraped.items()]
    test = {"interval": "1m", "input_series": inputs, "alert_rule_test": checks}
    save(tmp_path / "rules.yml", yaml.safe_dump(spec))
    save(tmp_path / "test.yml", {"rule_files": ["rules.yml"], "evaluation_interval": "5m", "tests": [test]})
    done = subprocess.run(["promtool", "test", "rules", "test.yml"], cwd=tmp_path, capture_output=True, check=False)
    assert done.returncode == 0, (done.stdout + done.stderr).decode()


def test_each_alert_has_a_case_and_a_runbook(service):
    names = {alert.name for each in (service, evicting(service)) for alert in alerts(each)}
    assert names == {expected.split()[0] for _scraped, expected in (CASES | EVICTING_CASES).values() if expected}
    assert [name for name in names if f"### {name}\n" not in (ROOT / "docs/operating.md").read_text()] == []


def test_an_alert_that_cannot_be_judged_is_left_out(service):
    assert len(alerts(replace(service, ttft_target_seconds=None, break_even_p99_seconds={"nvme": None}))) == 6
    assert len(alerts(replace(service, break_even_p99_seconds={}))) == 5


@pytest.mark.parametrize("change", [{"name": 'a"b'}, {"place": ""}, {"ttft_target_seconds": float("nan")}])
def test_a_bad_name_or_level_is_refused(service, change):
    with pytest.raises(UserError):
        replace(service, **change)
