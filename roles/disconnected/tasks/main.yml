---
- name: Work out what must be mirrored
  kvtier.offload.disconnected:
  register: __kvtier_listed

- name: Pass the lists on
  ansible.builtin.set_fact:
    kvtier_out_needs: "{{ __kvtier_listed.needs }}"

- name: What to mirror
  ansible.builtin.debug:
    msg: "{{ __kvtier_listed.lines }}"
