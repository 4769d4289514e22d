---
# Only reads, so it is safe on a cluster in use. Run it with: ANSIBLE_INVENTORY=/path/to/yours make own-cluster
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
scenario:
  test_sequence: [syntax, converge, idempotence]
