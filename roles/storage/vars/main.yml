---
__kvtier_settings: "{{ __kvtier_checked.settings }}"
__kvtier_nvme: "{{ __kvtier_preflight.storage.nvme }}"
__kvtier_odf: "{{ __kvtier_preflight.storage.odf }}"
__kvtier_lso_namespace: "{{ __kvtier_operators.namespaces['local-storage-operator'] }}"
__kvtier_single_copy: "{{ __kvtier_settings.cephfs_copies == 1 }}"
# One copy needs a filesystem of its own: as an added pool it would stall ODF's main one.
__kvtier_filesystem: "{{ __kvtier_settings.cephfs_name if __kvtier_single_copy else __kvtier_odf.name ~ '-cephfilesystem' }}"
__kvtier_pool: "{{ 'data' if __kvtier_single_copy else __kvtier_settings.cephfs_name }}"
__kvtier_disk_hint: >-
  Check that each named disk is on its node and empty. kvtier_allow_disk_wipe erases one that holds data; to change
  that or the disks, first run teardown with kvtier_remove=storage.
__kvtier_opened_luks: /dev/disk/by-id/dm-uuid-CRYPT-
