---
aap_image:
  name: kvtier
  organization: "{{ aap_site.organization }}"
controller_execution_environments:
  - "{{ aap_image | combine(aap_site.execution_environment) }}"

aap_project:
  name: kvtier
  description: The playbooks of the job templates, the inventory and the trace.
  organization: "{{ aap_site.organization }}"
  scm_type: git
  # A job template can only name a playbook that a sync has found.
  update_project: true
  wait: true
controller_projects:
  - "{{ aap_project | combine(aap_site.project) }}"

controller_inventories:
  - name: kvtier
    organization: "{{ aap_site.organization }}"

controller_inventory_sources:
  - name: kvtier
    organization: "{{ aap_site.organization }}"
    inventory: kvtier
    source: scm
    source_project: kvtier
    source_path: "{{ aap_site.inventory_file }}"
    overwrite: true
    overwrite_vars: true
    update_on_launch: true
