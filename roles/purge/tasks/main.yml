---
- name: Purge
  block:
    - name: Erase the cache, and verify that
      kvtier.offload.purge:
      register: __kvtier_purged
  always:
    - name: Mirror the record
      kvtier.offload.mirror:
        folder: services

- name: Report the purge
  when: not ansible_check_mode
  block:
    - name: Pass its record on
      ansible.builtin.set_fact:
        kvtier_out_purge: "{{ __kvtier_purged.record }}"

    - name: What was erased
      ansible.builtin.debug:
        msg: "{{ __kvtier_purged.summary }} Record: {{ __kvtier_purged.path }}"
