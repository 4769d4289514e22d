"""What Ansible shows of the collection, and that its own checks leave every value to ours."""

import json
import re

import pytest
import yaml
from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.kvtier.offload.plugins.module_utils._inputs.settings.resolve import resolve
from support import FAST_TIER, ROOT, ansible, playbook

ROLES = sorted(path.name for path in (ROOT / "roles").iterdir())
PUBLIC = "cluster_wait crossover model_info pressure_info replay_info results storage_probe trace_import trace_info"


def options_of(role):
    spec = yaml.safe_load((ROOT / f"roles/{role}/meta/argument_specs.yml").read_text())
    return spec["argument_specs"]["main"]["options"]


@pytest.mark.parametrize("value", ["", " ", None, "Yes", "OpenShift", "5Gi", "1,2", 8, 0.5, True, [None], FAST_TIER])
def test_an_argument_spec_refuses_nothing_before_our_parsers_do(value):
    options = {name: option for role in ROLES for name, option in options_of(role).items()}
    assert [options[f"kvtier_{name}"]["type"] for name in ("weights", "target", "cpu_size")] == ["str", "str", "raw"]
    assert ArgumentSpecValidator(options).validate(dict.fromkeys(options, value)).error_messages == []


def test_a_typed_option_takes_blanks_and_any_case_and_echoes_no_secret(tmp_path):
    blanks = {"model": None, "weights": "", "odf_disks": " ", "target": " OpenShift", "vllm_version": None}
    done = playbook("disconnected", tmp_path, "--check", **blanks)
    assert (done.returncode, "odf-operator" in done.flat) == (0, True), done.stdout
    refused = playbook(
        "disconnected", tmp_path, "-vvv", env={"KEY": "planted"}, model={"key": "{{ lookup('env', 'KEY') }}"}
    )
    assert "kvtier_model: a mapping is not text" in refused.flat
    assert "planted" not in refused.stdout


@pytest.mark.parametrize("role", ROLES)
def test_the_defaults_that_a_role_shows_are_the_real_ones(role):
    text = (ROOT / f"roles/{role}/defaults/main.yml").read_text()
    assert yaml.safe_load(text) is None
    shown = yaml.safe_load("\n".join(re.findall(r"^# (kvtier_\w+:.*)", text, re.MULTILINE)))
    assert list(shown) == list(options_of(role))
    names = [name.removeprefix("kvtier_") for name in shown]
    assert resolve(shown, "a", True).variables(names) == resolve({}, "a", True).variables(names)


def test_ansible_doc_marks_the_internal_modules_and_states_check_and_diff_mode(tmp_path):
    listed = json.loads(ansible("ansible-doc", "--json", "--list", "kvtier.offload", cwd=tmp_path).stdout)
    public = [name.removeprefix("kvtier.offload.") for name, text in listed.items() if not text.startswith("Internal.")]
    assert (sorted(public), len(listed) - len(public)) == (PUBLIC.split(), 3)
    for name, about in json.loads(ansible("ansible-doc", "--json", *listed, cwd=tmp_path).stdout).items():
        for mode in ("check_mode", "diff_mode"):
            assert about["doc"]["attributes"][mode].keys() >= {"description", "support"}, name
