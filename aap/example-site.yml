---
# An example to copy, for aap/apply.yml. Secrets come from the environment here; Ansible Vault does as well.
aap_hostname: aap.example.org
aap_token: "{{ lookup('ansible.builtin.env', 'AAP_TOKEN') }}"

aap_site:
  organization: Default
  # These two take any other key of infra.aap_configuration's, such as the name of an existing `credential`.
  execution_environment:
    # Built from aap/execution-environment.yml.
    image: registry.example.org/kvtier-ee:1.0.0
  project:
    # Your repository: this aap/ folder, your inventory and your trace.
    scm_url: https://git.example.org/kvtier-site.git
    scm_branch: main
  inventory_file: my-cluster.yml
  # audit_rrule: DTSTART:20260101T060000Z RRULE:FREQ=DAILY;INTERVAL=1

  # Every job template gets all of these. Leave out those that you do not need.
  credentials:
    - name: kvtier cluster
      credential_type: OpenShift or Kubernetes API Bearer Token
      inputs:
        host: https://api.cluster.example.org:6443
        bearer_token: "{{ lookup('ansible.builtin.env', 'K8S_AUTH_API_KEY') }}"
        # Without a CA, jobs do not verify the cluster's certificate.
        verify_ssl: true
        ssl_ca_cert: "{{ lookup('ansible.builtin.file', lookup('ansible.builtin.env', 'K8S_AUTH_SSL_CA_CERT')) }}"
    - name: kvtier Hugging Face
      credential_type: kvtier Hugging Face token
      inputs:
        token: "{{ lookup('ansible.builtin.env', 'HF_TOKEN') }}"
    - name: kvtier mirror
      credential_type: kvtier S3 keys
      inputs:
        access_key: "{{ lookup('ansible.builtin.env', 'AWS_ACCESS_KEY_ID') }}"
        secret_key: "{{ lookup('ansible.builtin.env', 'AWS_SECRET_ACCESS_KEY') }}"
