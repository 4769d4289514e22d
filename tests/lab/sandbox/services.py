"""kube-proxy and CoreDNS."""

from __future__ import annotations

import json

from lab.layout import DNS_BIN, NODE_ADDRESS, Scratch
from lab.sandbox.control_plane import fetch
from lab.sandbox.processes import Processes, listens

COREFILE = """\
cluster.local:53 {{
    bind {address}
    errors
    kubernetes {{
        kubeconfig {kubeconfig} lab
    }}
}}
"""


def start(processes: Processes, scratch: Scratch) -> None:
    processes.wait_for("kube-apiserver", lambda: fetch(scratch, "/readyz"))
    proxy = {
        "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
        "kind": "KubeProxyConfiguration",
        "clientConnection": {"kubeconfig": str(scratch.direct_kubeconfig)},
        "mode": "iptables",
        # Replies then pass the node again, whether or not the kernel filters bridges.
        "iptables": {"masqueradeAll": True, "localhostNodePorts": False, "minSyncPeriod": "100ms"},
        "oomScoreAdj": 0,
        # Zero leaves the host's sysctls alone.
        "conntrack": {"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
    }
    processes.start("kube-proxy", "kube-proxy", f"--config={scratch.write('kube-proxy.json', json.dumps(proxy))}")
    corefile = scratch.write("Corefile", COREFILE.format(address=NODE_ADDRESS, kubeconfig=scratch.direct_kubeconfig))
    processes.start("coredns", DNS_BIN / "coredns", "-conf", corefile)
    processes.wait_for("coredns", lambda: listens(NODE_ADDRESS, 53))
    processes.wait_for("kube-proxy", lambda: listens("127.0.0.1", 10256))
