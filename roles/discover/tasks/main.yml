---
- name: Read the service and its metrics
  kvtier.offload.step:
    name: discover
  register: __kvtier_discovered

- name: Set kvtier_out_site and kvtier_out_not_learned
  ansible.builtin.set_fact:
    kvtier_out_site: "{{ __kvtier_discovered.site }}"
    kvtier_out_not_learned: "{{ __kvtier_discovered.unknown }}"

- name: Show the settings
  ansible.builtin.debug:
    msg: "{{ __kvtier_discovered.lines }}"
