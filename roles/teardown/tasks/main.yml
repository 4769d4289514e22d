---
- name: Remove what the collection made
  kvtier.offload.cluster_teardown:
  register: __kvtier_teardown

- name: Pass on what remains
  ansible.builtin.set_fact:
    kvtier_out_remaining: "{{ __kvtier_teardown.remaining }}"

- name: What remains, besides the results
  ansible.builtin.debug:
    msg: "{{ kvtier_out_remaining | default('Nothing of ours.', true) }}"
