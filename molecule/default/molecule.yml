---
# The assess and report playbooks on this machine, with real fio.
prerun: false
ansible:
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory
scenario:
  test_sequence: [cleanup, syntax, converge, idempotence, check, verify, cleanup]
