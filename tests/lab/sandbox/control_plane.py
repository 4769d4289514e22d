"""etcd, the API server, the controller manager and the scheduler."""

from __future__ import annotations

import json
import secrets
import ssl
import sys
import urllib.request

from lab.layout import (
    API_SERVER_PORT,
    API_SERVICE_ADDRESS,
    NODE_ADDRESS,
    SERVICE_NETWORK,
    STRICT_API_PORT,
    Scratch,
    api_url,
)
from lab.sandbox.processes import Processes, listens, run

# OpenShift holds ordinary pods to its restricted-v2 constraints in every namespace. This is the nearest thing.
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1",
    "kind": "AdmissionConfiguration",
    "plugins": [
        {
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted"},
            },
        }
    ],
}


def make_credentials(scratch: Scratch) -> str:
    """Writes one certificate for every purpose, and the kubeconfigs. Returns the administrator's token."""
    names = f"IP:127.0.0.1,IP:{NODE_ADDRESS},IP:{API_SERVICE_ADDRESS},DNS:localhost,DNS:kubernetes.default.svc"
    run(
        *("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", "/CN=kvtier-lab"),
        *("-addext", f"subjectAltName={names}"),
        *("-addext", "keyUsage=digitalSignature,keyEncipherment,keyCertSign"),
        *("-keyout", scratch.key, "-out", scratch.certificate),
    )
    token = secrets.token_hex(16)
    scratch.write("tokens.csv", f"{token},lab-admin,lab-admin,system:masters\n")
    for path, port in ((scratch.kubeconfig, STRICT_API_PORT), (scratch.direct_kubeconfig, API_SERVER_PORT)):
        cluster = {"server": api_url(port), "certificate-authority": str(scratch.certificate)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "lab-admin", "user": {"token": token}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": "lab-admin"}}],
            "current-context": "lab",
        }
        path.write_text(json.dumps(kubeconfig))
    return token


def fetch(scratch: Scratch, path: str) -> str:
    """What the API server has at a path; empty if it has nothing yet."""
    token = json.loads(scratch.direct_kubeconfig.read_text())["users"][0]["user"]["token"]
    request = urllib.request.Request(api_url(API_SERVER_PORT) + path, headers={"Authorization": f"Bearer {token}"})
    try:
        trust = ssl.create_default_context(cafile=scratch.certificate)
        with urllib.request.urlopen(request, context=trust, timeout=10) as response:
            return response.read().decode()
    except OSError:
        return ""


def start(processes: Processes, scratch: Scratch) -> None:
    processes.start(
        "etcd",
        "etcd",
        "--data-dir=/run/etcd",
        "--listen-client-urls=http://127.0.0.1:2379",
        "--advertise-client-urls=http://127.0.0.1:2379",
        "--listen-peer-urls=http://127.0.0.1:2380",
    )
    processes.start("strict-api", sys.executable, "-m", "lab.sandbox.strict_api", scratch.root)
    processes.wait_for("etcd", lambda: listens("127.0.0.1", 2379))
    processes.start(
        "kube-apiserver",
        "kube-apiserver",
        "--etcd-servers=http://127.0.0.1:2379",
        f"--secure-port={API_SERVER_PORT}",
        f"--advertise-address={NODE_ADDRESS}",
        f"--tls-cert-file={scratch.certificate}",
        f"--tls-private-key-file={scratch.key}",
        f"--token-auth-file={scratch.root / 'tokens.csv'}",
        "--authorization-mode=RBAC",
        f"--admission-control-config-file={scratch.write('admission.json', json.dumps(ADMISSION))}",
        f"--service-account-key-file={scratch.key}",
        f"--service-account-signing-key-file={scratch.key}",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-cluster-ip-range={SERVICE_NETWORK}",
        "--allow-privileged",
        "--kubelet-preferred-address-types=InternalIP",
        f"--kubelet-client-certificate={scratch.certificate}",
        f"--kubelet-client-key={scratch.key}",
    )
    processes.wait_for("kube-apiserver", lambda: fetch(scratch, "/readyz"))
    common = (f"--kubeconfig={scratch.direct_kubeconfig}", "--leader-elect=false", "--secure-port=0")
    processes.start("kube-scheduler", "kube-scheduler", *common)
    processes.start(
        "kube-controller-manager",
        "kube-controller-manager",
        *common,
        f"--service-account-private-key-file={scratch.key}",
        f"--root-ca-file={scratch.certificate}",
        f"--flex-volume-plugin-dir={scratch.root / 'volume-plugins'}",
        # Emptying a namespace takes a request for every kind, which is slow at the default rate.
        "--kube-api-qps=200",
        "--kube-api-burst=400",
        "--pvclaimbinder-sync-period=2s",
    )
    processes.wait_for(
        "kube-controller-manager", lambda: fetch(scratch, "/api/v1/namespaces/default/serviceaccounts/default")
    )
    processes.wait_for("strict-api", lambda: listens("127.0.0.1", STRICT_API_PORT))
