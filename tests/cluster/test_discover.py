"""`discover` reads real vLLM in a service that somebody else made."""

import os

import pytest
import yaml
from cluster.test_operate import NVME
from cluster_support import create, eventually, get, kubectl, stop, succeed, writes

THEIRS = ("-n", "theirs")
SERVICE = f"""
{{apiVersion: v1, kind: Namespace, metadata: {{name: theirs}}}}
---
{{apiVersion: v1, kind: ServiceAccount, metadata: {{name: viewer, namespace: theirs}}}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{name: viewer, namespace: theirs}}
rules: [{{apiGroups: ["", apps], resources: [pods, deployments], verbs: [get, list]}}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{name: viewer, namespace: theirs}}
roleRef: {{apiGroup: rbac.authorization.k8s.io, kind: Role, name: viewer}}
subjects: [{{kind: ServiceAccount, name: viewer, namespace: theirs}}]
---
apiVersion: serving.kserve.io/v1alpha2
kind: LLMInferenceService
metadata: {{name: chat, namespace: theirs}}
spec:
  model: {{uri: "hf://meta-llama/Llama-3.1-8B:main", name: chat}}
  kvCacheOffloading:
    cpu: 1Gi
    secondary:
      - fileSystem:
          pvc:
            spec:
              storageClassName: {NVME["storage_class"]}
              accessModes: [ReadWriteOnce]
              resources: {{requests: {{storage: 2Gi}}}}
  template:
    volumes: [{{name: dshm, emptyDir: {{medium: Memory, sizeLimit: 2Gi}}}}]
    containers:
      - name: main
        env:
          - {{name: USER, value: vllm}}
          - name: VLLM_ADDITIONAL_ARGS
            value: --max-model-len 4096 --kv-cache-memory-bytes 8388608 --api-key planted-key
        resources: {{limits: {{nvidia.com/gpu: "1"}}}}
"""
# The lab has no such operator, so its pod is the other service's, with the labels that KServe would give it.
INFERENCE_SERVICE = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: inferenceservices.serving.kserve.io}
spec:
  group: serving.kserve.io
  scope: Namespaced
  names: {kind: InferenceService, plural: inferenceservices}
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: older, namespace: theirs}
spec: {predictor: {model: {storageUri: "hf://meta-llama/Llama-3.1-8B"}}}
"""
# The lab's inventory gives these, and a site that runs `discover` has not.
UNTYPED = dict.fromkeys(("model", "cpu_size", "trace", "concurrency"), "")
UNTYPED |= {"service_namespace": "theirs", "metrics_interval": 0}
CURRENT = {"tensor_parallel": 1, "replicas": 1, "kv_cache_dtype": "auto", "arm": "cpu+local", "cpu_size": "1Gi"}


@pytest.fixture(scope="module", autouse=True)
def _their_service():
    if NVME["storage_class"] not in get("storageclass"):
        succeed("storage", cephfs_provider="none")
        succeed("platform")
    create(SERVICE)
    eventually(lambda: get("deployment").get("chat-kserve", {}).get("status", {}).get("readyReplicas"))


def discovered(folder, target, **more):
    before = len(writes())
    done = succeed("discover", "-vvv", discover=target, site_file=folder / "site.yml", **UNTYPED | more)
    text = (folder / "site.yml").read_text()
    assert (writes()[before:], "planted" in text + done.stdout) == ([], False)
    return yaml.safe_load(text), " ".join(text.replace("#", "").split())


def test_all_three_kinds_give_the_same_site(tmp_path):
    site, text = discovered(tmp_path, "llmisvc/chat")
    (node,) = site.pop("kvtier_nodes")
    assert (node["count"], node["gpus"], node["ram"][-2:]) == (1, 1, "Gi")
    assert site == {
        **{"kvtier_model": "meta-llama/Llama-3.1-8B", "kvtier_gpu": "h100", "kvtier_vllm_version": "0.24.0"},
        **{
            "kvtier_max_context": 4096,
            "kvtier_gpu_memory_utilization": 0.92,
            "kvtier_current": CURRENT | {"gpu_kv_tokens": 8192},
        },
        "kvtier_tiers": [{**NVME, "name": "local", "shared": False, "size": "2Gi"}],
        "kvtier_target": "openshift",
    }
    assert "7 idle GPUs" in text
    create(INFERENCE_SERVICE)
    kubectl("label", "pods", "--all", *THEIRS, "serving.kserve.io/inferenceservice=older", "component=predictor")
    for target in ("Deployment/chat-kserve", "InferenceService/older"):
        assert discovered(tmp_path, target)[0] == site | {"kvtier_nodes": [node]}


def test_its_storage_is_named_for_a_probe_only_with_the_opt_in(tmp_path):
    site, text = discovered(tmp_path, "llmisvc/chat", allow_shared_load=False)
    assert site["kvtier_tiers"] == []
    assert f"(class {NVME['storage_class']}), since a probe would load the live service" in text


def test_an_account_that_sees_only_pods_gets_what_their_spec_says(tmp_path):
    token = kubectl("create", "token", "viewer", *THEIRS).strip()
    env = {
        "K8S_AUTH_HOST": os.environ["LAB_API"],
        "K8S_AUTH_API_KEY": token,
        "K8S_AUTH_SSL_CA_CERT": os.environ["LAB_CA"],
    }
    site, text = discovered(tmp_path, "deploy/chat-kserve", env=env, cluster="")
    assert (site["kvtier_current"], site["kvtier_max_context"], site["kvtier_gpu"]) == (CURRENT, 4096, "unknown")
    assert [gap for gap in ("pods/proxy", "log says", "nodes' RAM", "kvtier_vllm_version") if gap not in text] == []


def test_a_wrong_name_or_cluster_stops_it(tmp_path):
    site = {**UNTYPED, "site_file": tmp_path / "site.yml"}
    stop("discover", "has no Deployment theirs/absent", discover="deploy/absent", **site)
    stop("discover", "wrong cluster", discover="llmisvc/chat", cluster="another", **site)
    assert not site["site_file"].exists()
