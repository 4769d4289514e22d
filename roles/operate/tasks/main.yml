---
- name: Apply the dashboards, alerts, retention and network policy
  kvtier.offload.step:
    name: operate
  register: __kvtier_operated

- name: Upload the monitoring files to the artifact store
  kvtier.offload.step:
    name: upload
    folder: services

- name: Set the role's output variables
  ansible.builtin.set_fact:
    kvtier_out_grafana_dashboard: "{{ __kvtier_operated.grafana }}"
    kvtier_out_monitoring_files: "{{ __kvtier_operated.files }}"
    kvtier_out_retention_log: "{{ __kvtier_operated.retention }}"

- name: Show the files to give to Grafana and Prometheus
  ansible.builtin.debug:
    var: kvtier_out_monitoring_files
