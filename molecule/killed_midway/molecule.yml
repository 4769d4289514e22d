---
# On the lab: both roles are killed at several points, and then started again.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${ANSIBLE_INVENTORY}
  playbooks:
    converge: ../shared/converge.yml
    side_effect: ../shared/teardown.yml
scenario:
  # No `prepare` step: molecule remembers it from an earlier run, and skips it.
  test_sequence:
    - side_effect kill.yml
    - converge
    - idempotence
    - side_effect
