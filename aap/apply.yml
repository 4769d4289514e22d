---
# ansible-playbook aap/apply.yml -e @aap/my-site.yml
- name: Give Automation Platform the project, credentials, job templates, workflow and schedule
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Require the site's own values
      ansible.builtin.assert:
        that: aap_site[item] | default('') | length > 0
        fail_msg: aap_site.{{ item }} is not set. Fill in a copy of aap/example-site.yml, and give it with -e @FILE.
        quiet: true
      loop: [organization, execution_environment, project, inventory_file, credentials]

    - name: Read the definitions
      ansible.builtin.include_vars:
        dir: "{{ playbook_dir }}/config"

    - name: Apply them
      ansible.builtin.include_role:
        name: infra.aap_configuration.dispatch
