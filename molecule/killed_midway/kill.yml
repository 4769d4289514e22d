---
- name: Kill the roles midway
  hosts: kvtier
  gather_facts: false
  tasks:
    # When grep has seen the line, the namespace's first process ends, and the kernel kills the rest of it.
    - name: Run until a line is printed
      ansible.builtin.command:
        argv:
          - unshare
          - --pid
          - --fork
          - --mount-proc
          - bash
          - -c
          - grep --max-count=1 "$0" < <(ansible-playbook ../shared/converge.yml)
          - "{{ __kvtier_line }}"
      environment:
        PYTHONUNBUFFERED: "1"
      changed_when: true
      loop_control:
        loop_var: __kvtier_line
      loop:
        - create OperatorGroup openshift-local-storage
        - add to Node
        - add to StorageCluster
        - create ClusterPolicy
        - add to Service
