---
- name: Have the dashboards, alerts, retention and network policy
  kvtier.offload.operate:
  register: __kvtier_operated

- name: Mirror the dashboard's file
  kvtier.offload.mirror:
    folder: services

- name: Pass the dashboard's file and retention's log on
  ansible.builtin.set_fact:
    kvtier_out_grafana_dashboard: "{{ __kvtier_operated.grafana }}"
    kvtier_out_retention_log: "{{ __kvtier_operated.retention }}"

- name: The dashboard to import into Grafana
  ansible.builtin.debug:
    var: kvtier_out_grafana_dashboard
