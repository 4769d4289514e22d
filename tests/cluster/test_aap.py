"""Every job template, as Automation Platform runs it: no shared disk, no kubeconfig, and answers as text or blank."""

import json
import os
from base64 import b64encode
from types import SimpleNamespace

import pytest
import yaml
from aap_support import asked, definitions, injected, launch, workflow_nodes
from cluster_support import eventually, get, kubectl, writes

from support import ROOT, snapshot

HF_TOKEN = "hf_plantedTokenOfTheLab0123456789"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    lab, parent, jobs = dict(os.environ), tmp_path_factory.mktemp("jobs"), []
    keys = {"access_key": lab["LAB_S3_ACCESS_KEY"], "secret_key": lab["LAB_S3_SECRET_KEY"]}
    in_env = injected("kvtier S3 keys", **keys)
    env = {
        "K8S_AUTH_HOST": lab["LAB_API"],
        "K8S_AUTH_API_KEY": lab["LAB_TOKEN"],
        "K8S_AUTH_VERIFY_SSL": "True",
        "K8S_AUTH_SSL_CA_CERT": lab["LAB_CA"],
        **injected("kvtier Hugging Face token", token=HF_TOKEN),
        **in_env,
        **{name: lab[name] for name in ("LAB_MODEL", "LAB_TRACE")},
    }
    group = yaml.safe_load((ROOT / "tests/lab/inventory/hosts.yml").read_text())["kvtier"]
    bucket = {"endpoint": lab["LAB_S3_ENDPOINT"], "bucket": lab["LAB_S3_BUCKET"], **keys}
    usual = {
        "mirror": f"s3://{lab['LAB_S3_BUCKET']}/runs",
        "mirror_endpoint": lab["LAB_S3_ENDPOINT"],
        "cephfs_provider": "none",
        "tiers": [{"name": "nvme", "storage_class": "lvms-kvtier-nvme"}, {"name": "rgw", "s3": bucket}],
        "arms": "cpu+nvme",
        # Out of reach, so that even trials this short give a verdict.
        "min_gain": 100,
        "replay_engine": "builtin",
        "fio_size": "4Mi",
        "sizing": False,
    }

    def run(name, status="successful", settings=None, without=(), **more):
        variables = group["vars"] | {f"kvtier_{key}": value for key, value in (usual | (settings or {})).items()}
        given = {key: value for key, value in env.items() if key not in without}
        job = launch(f"kvtier {name}", parent, {"kvtier": {**group, "vars": variables}}, given, **more)
        jobs.append((f"kvtier {name}", job))
        assert job.status == status, job.stdout[-6000:]
        return job

    return SimpleNamespace(
        run=run, jobs=jobs, secrets=[lab["LAB_TOKEN"], HF_TOKEN, *keys.values()], passed={}, keys=in_env
    )


def last(site, name):
    return dict(site.jobs)[f"kvtier {name}"]


def test_the_workflow_goes_from_an_empty_cluster_to_an_operated_service(site):
    (workflow,) = definitions()["workflows"]
    answers = dict.fromkeys(asked(workflow), "") | {"kvtier_concurrency": "2", "kvtier_duration": "2s"}
    before = len(writes())
    for node in workflow_nodes():
        if node["identifier"] == "approve-changes":
            assert "would create Subscription" in last(site, "changes").stdout
            assert writes()[before:] == []
        if "approval_node" in node:
            continue
        name, passed = node["unified_job_template"].removeprefix("kvtier "), node.get("extra_data", {})
        passed = passed | site.passed | answers
        if name == "benchmark":
            site.run(name, "canceled", passed=passed, cancel_at="[2/3]")
        site.passed |= site.run(name, passed=passed).artifacts

    resumed, run_id = last(site, "benchmark"), last(site, "assess").artifacts["kvtier_out_run_id"]
    assert "Run fio as Jobs" not in resumed.stdout
    assert ("[1/3]" in resumed.stdout, "[2/3]" in resumed.stdout) == (False, True)
    assert site.passed["kvtier_out_run_id"] == run_id
    assert {"arm": "none", "basis": "measured"}.items() <= site.passed["kvtier_out_verdict"].items()
    (service,) = get("llminferenceservices").values()
    assert "kv-transfer-config" not in json.dumps(service["spec"])


def test_the_service_is_changed_audited_and_purged(site):
    run_id = site.passed["kvtier_out_run_id"]
    site.run("serve", run_id=run_id, arm="cpu+nvme", retention_age="12h", allow_downtime="true")
    site.run("operate", retention_age="12h")
    (schedule,) = definitions()["schedules"]
    assert "pass  configuration" in site.run(schedule["unified_job_template"].removeprefix("kvtier ")).stdout
    assert "kvtier_allow_purge" in site.run("purge", "failed").stdout
    purged = site.run("purge", allow_purge="true")
    assert '"kvtier-serving/kvtier/purge-' in purged.stdout, "its record was mirrored"


def test_the_report_outlasts_teardown_in_a_bucket_and_on_a_pvc(site):
    run_id, measured = site.passed["kvtier_out_run_id"], last(site, "benchmark")
    claim = {"mirror": "pvc://runs/kept", "mirror_class": "lvms-kvtier-nvme"}
    site.run("report", settings=claim | {"results_dir": str(measured.results)}, run_id=run_id)
    site.run("teardown", run_id=run_id, remove="service, storage")
    assert not get("llminferenceservices")

    def files(job):
        return {name: content for name, (content, _time) in snapshot(job.results / run_id).items() if name[0] != "."}

    literals = [f"--from-literal={name}={key}" for name, key in site.keys.items()]
    kubectl("create", "secret", "generic", "keys", "-nkvtier", *literals)
    for settings in (claim, {"mirror_secret": "keys"}):
        report = site.run("report", settings=settings, without=site.keys, passed=site.passed)
        assert files(report) == files(measured)
        assert report.artifacts == site.passed
    assert json.loads(files(report)["results.json"])["arms"][0]["measured"]["completed"] > 0
    eventually(lambda: not kubectl("get", "jobs,pods", "-nkvtier", "-oname"))


def test_every_template_has_run_and_shown_no_secret(site):
    assert set(dict(site.jobs)) == {each["name"] for each in definitions()["templates"]}
    forms = [form for secret in site.secrets for form in (secret.encode(), b64encode(secret.encode()).rstrip(b"="))]
    for _name, job in site.jobs:
        left = job.left_behind()
        assert any("job_events" in path.parts for path in left)
        assert [path for path, content in left.items() if any(form in content for form in forms)] == []
