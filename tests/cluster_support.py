"""Helpers for the tests that run inside the lab."""

import json
import os
import subprocess
import time
from pathlib import Path

from support import ROOT, playbook

DISK = "/dev/disk/by-id/nvme-lab-"


def kubectl(*arguments, given=None):
    done = subprocess.run(["kubectl", *arguments], input=given, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def get(kind):
    return {each["metadata"]["name"]: each for each in json.loads(kubectl("get", kind, "-A", "-ojson"))["items"]}


def eventually(condition):
    deadline = time.monotonic() + 240
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.5)
    return result


def create(manifests):
    """Tries again while an operator's CRDs are on their way."""
    command = ["kubectl", "apply", "--server-side", "-f-"]
    eventually(lambda: not subprocess.run(command, input=manifests, text=True, check=False).returncode)


def subscription(package, channel, namespace, own=True, source="redhat-operators"):
    return f"""
---
{{apiVersion: v1, kind: Namespace, metadata: {{name: {namespace}}}}}
---
apiVersion: operators.coreos.com/v1
kind: OperatorGroup
metadata: {{name: theirs, namespace: {namespace}}}
spec: {{{f"targetNamespaces: [{namespace}]" if own else ""}}}
---
apiVersion: operators.coreos.com/v1alpha1
kind: Subscription
metadata: {{name: their-{package}, namespace: {namespace}}}
spec: {{name: {package}, channel: "{channel}", source: {source}, sourceNamespace: openshift-marketplace}}
"""


def set_fault(name, value):
    kubectl("patch", "configmap", "faults", "-n", "lab", "-p", json.dumps({"data": {name: value}}))


def writes():
    requests = Path(os.environ["LAB_WRITES"]).read_text().splitlines()
    return [line for line in requests if "dryRun=All" not in line and "selfsubjectaccessreviews" not in line]


def run(name, *arguments, **settings):
    return playbook(name, ROOT, *arguments, **settings)


def succeed(name, *arguments, **settings):
    done = run(name, *arguments, **settings)
    assert done.returncode == 0, done.stdout
    return done


def stop(name, *messages, **settings):
    """Runs a playbook that must fail with these messages. Returns the writes that it made."""
    before = len(writes())
    done = run(name, **settings)
    assert done.returncode != 0, done.stdout
    assert [message for message in messages if message not in done.flat] == [], done.stdout
    assert "Traceback" not in done.stdout
    return writes()[before:]
