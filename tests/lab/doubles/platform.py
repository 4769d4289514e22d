"""What OpenShift itself runs: the gateway controller, the service CA and user workload monitoring."""

from __future__ import annotations

import yaml

from lab.doubles.cluster import Cluster
from lab.doubles.objects import Object, condition, dig, idle_workload, name_of, namespace_of, new, observed
from lab.layout import NODE_ADDRESS

GATEWAY_CONTROLLER = "openshift.io/gateway-controller/v1"
CERTIFICATE_REQUEST = "service.beta.openshift.io/serving-cert-secret-name"


def gateway_classes(cluster: Cluster) -> list[Object]:
    return [each for each in cluster.all("GatewayClass") if each["spec"]["controllerName"] == GATEWAY_CONTROLLER]


def program_gateways(cluster: Cluster) -> None:
    accepted = [each for each in gateway_classes(cluster) if cluster.settled(each, 0.5)]
    for gateway_class in accepted:
        cluster.set_status(gateway_class, conditions=[condition("Accepted", True, **observed(gateway_class))])
    for gateway in cluster.all("Gateway"):
        if gateway["spec"]["gatewayClassName"] in map(name_of, accepted) and cluster.settled(gateway):
            programmed = condition("Programmed", True, **observed(gateway))
            addresses = [{"type": "IPAddress", "value": NODE_ADDRESS}]
            if cluster.fault("gateway-no-address"):
                message = f"address pending for the load balancer of {name_of(gateway)}"
                programmed = condition("Programmed", False, "AddressNotAssigned", message, **observed(gateway))
                addresses = []
            conditions = [condition("Accepted", True, **observed(gateway)), programmed]
            cluster.set_status(gateway, conditions=conditions, addresses=addresses or None)


def issue_certificates(cluster: Cluster) -> None:
    secrets = []
    for service in cluster.all("Service"):
        name = dig(service, "metadata", "annotations", CERTIFICATE_REQUEST)
        if name and cluster.settled(service, 0.5):
            pair = {"tls.crt": cluster.scratch.certificate.read_text(), "tls.key": cluster.scratch.key.read_text()}
            secrets.append(new("Secret", name, namespace_of(service), type="kubernetes.io/tls", stringData=pair))
    cluster.keep("service-ca", "Secret", secrets)


def monitor_user_workloads(cluster: Cluster) -> None:
    config_map = cluster.get("ConfigMap", "cluster-monitoring-config", "openshift-monitoring")
    settings = yaml.safe_load(dig(config_map, "data", "config.yaml", default=""))
    labels = {"app.kubernetes.io/name": "prometheus"}
    prometheus = idle_workload("StatefulSet", "prometheus-user-workload", "openshift-user-workload-monitoring", labels)
    cluster.keep("monitoring", "StatefulSet", [prometheus] if dig(settings, "enableUserWorkload") is True else [])
