---
- name: Read the settings
  kvtier.offload.step:
    name: settings
    run: new
  register: __kvtier_checked

- name: Check the model, the trace and the other inputs
  kvtier.offload.assess_step:
    name: plan
    settings: "{{ __kvtier_checked.settings }}"
  register: __kvtier_plan
  delegate_to: localhost
  become: false
  vars:
    ansible_python_interpreter: "{{ ansible_playbook_python }}"

- name: Lock the run against other playbooks
  kvtier.offload.step:
    name: lock
    run_id: "{{ __kvtier_checked.settings.run_id }}"
  when: "'run_id' not in __kvtier_checked.settings.play.unset"

- name: Tell later jobs the run's id, even if this one fails
  ansible.builtin.set_stats:
    aggregate: false
    data:
      kvtier_out_run_id: "{{ __kvtier_checked.settings.run_id }}"
  when: not ansible_check_mode

- name: Probe the directories
  ansible.builtin.import_tasks: directories.yml

- name: Probe the cluster's storage
  ansible.builtin.import_tasks: cluster.yml
  when: __kvtier_plan.cluster_probes | length > 0

- name: Compute the crossovers, predict each configuration and search for plans
  kvtier.offload.step:
    name: predict
    run_id: "{{ __kvtier_checked.settings.run_id }}"
  when: __kvtier_plan.all_probed or not ansible_check_mode

- name: Upload the assessment to the artifact store
  kvtier.offload.step:
    name: upload
    folder: "{{ __kvtier_checked.settings.run_id }}"
  when: __kvtier_checked.settings.mirror is truthy

- name: Set kvtier_out_run_id
  ansible.builtin.set_fact:
    kvtier_out_run_id: "{{ __kvtier_checked.settings.run_id }}"
    __kvtier_unrecorded: "{{ ansible_check_mode }}"
