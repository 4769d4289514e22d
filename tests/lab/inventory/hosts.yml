---
kvtier:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
  vars:
    kvtier_target: openshift
    kvtier_cluster: 00000000-0000-4000-8000-0000000000ab
    kvtier_wait_seconds: 240
    kvtier_nvme_nodes: [lab-node]
    kvtier_nvme_disks: [/dev/disk/by-id/nvme-lab-cache-0]
    kvtier_odf_nodes: [lab-node]
    kvtier_odf_disks: [/dev/disk/by-id/nvme-lab-odf-0, /dev/disk/by-id/nvme-lab-odf-1, /dev/disk/by-id/nvme-lab-odf-2]
    kvtier_probe_image: localhost/kvtier-probe:lab
    kvtier_allow_shared_load: true
    kvtier_fio_seconds: 2
    kvtier_fio_size: 128Mi
    kvtier_model: meta-llama/Llama-3.2-1B
    kvtier_cpu_size: 1Gi
    kvtier_concurrency: 8
    kvtier_duration: 120
