---
# On the lab: check mode, an install from nothing, a second run, and a full teardown.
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
    - syntax
    - side_effect check_mode.yml
    - converge
    - idempotence
    - verify
    - side_effect
