---
# In the collection's folder:
#   ansible-galaxy collection build
#   ansible-builder build --file aap/execution-environment.yml --tag REGISTRY/kvtier-ee:1.0.0
version: 3

images:
  base_image:
    name: registry.redhat.io/ansible-automation-platform-26/ee-minimal-rhel9:latest

additional_build_files:
  - src: ../kvtier-offload-1.0.0.tar.gz
    dest: archives

dependencies:
  galaxy:
    collections:
      - name: archives/kvtier-offload-1.0.0.tar.gz
        type: file
  # A job never probes its own disk, and UBI's repositories have no fio.
  exclude:
    system: [fio]

options:
  package_manager_path: /usr/bin/microdnf
