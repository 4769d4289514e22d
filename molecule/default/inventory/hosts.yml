---
kvtier:
  hosts:
    localhost:
      ansible_connection: local
      ansible_python_interpreter: "{{ ansible_playbook_python }}"
      kvtier_results_dir: "{{ lookup('env', 'MOLECULE_PROJECT_DIRECTORY') }}/.tools/molecule-results"
      kvtier_run_id: molecule
      kvtier_fio_seconds: 1
      kvtier_fio_size: 128Mi
      kvtier_concurrency: 8
      kvtier_peak_concurrency: 8
