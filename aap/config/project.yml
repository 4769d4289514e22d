---
controller_execution_environments:
  - name: kvtier
    organization: "{{ aap_site.organization }}"
    image: "{{ aap_site.image }}"
    credential: "{{ aap_site.registry_credential | default(omit) }}"

controller_projects:
  - name: kvtier
    description: The playbooks of the job templates, the inventory and the trace.
    organization: "{{ aap_site.organization }}"
    scm_type: git
    scm_url: "{{ aap_site.project_url }}"
    scm_branch: "{{ aap_site.project_branch | default(omit) }}"
    credential: "{{ aap_site.project_credential | default(omit) }}"
    # A job template can only name a playbook that a sync has found.
    update_project: true
    wait: true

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
