---
- name: Check mode shows what would be made, and writes nothing
  hosts: kvtier
  gather_facts: false
  tasks:
    - name: Run both roles in check mode
      ansible.builtin.command: ansible-playbook --check --diff ../shared/converge.yml
      environment:
        ANSIBLE_FORCE_COLOR: "0"
        ANSIBLE_NOCOLOR: "1"
      register: __kvtier_check
      changed_when: false

    - name: Check the diff, and the API server's list of writes
      ansible.builtin.assert:
        that:
          - "'+  channel: stable-3.5' in __kvtier_check.stdout_lines"
          - "'+        - /dev/disk/by-id/nvme-lab-cache-0' in __kvtier_check.stdout_lines"
          - "'+  pool: ocs-storagecluster-cephfilesystem-kvtier-cephfs' in __kvtier_check.stdout_lines"
          - "'enableUserWorkload: true' in __kvtier_check.stdout"
          - __kvtier_requests | select('search', 'dryRun=All') | list | length > 0
          - __kvtier_requests | reject('search', 'dryRun=All|selfsubjectaccessreviews') | list == []
      vars:
        __kvtier_requests: "{{ lookup('file', lookup('env', 'LAB_WRITES')).splitlines() }}"
