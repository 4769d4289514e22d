---
__kvtier_settings: "{{ __kvtier_checked.settings }}"
__kvtier_nvme: "{{ __kvtier_preflight.storage.nvme }}"
__kvtier_odf: "{{ __kvtier_preflight.storage.odf }}"
__kvtier_lso_namespace: "{{ __kvtier_operators.namespaces['local-storage-operator'] }}"
__kvtier_disk_hint: >-
  Check that each named disk is on its node and empty. kvtier_allow_disk_wipe erases one that holds data; to change
  that or the disks, first run teardown with kvtier_remove=storage.
