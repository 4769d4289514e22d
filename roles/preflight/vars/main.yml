---
__kvtier_on_cluster: "{{ __kvtier_checked.settings.target == 'openshift' or __kvtier_checked.settings.cluster is not none }}"
__kvtier_will_provision: "{{ 1 if __kvtier_checked.settings.provision or not __kvtier_for_poc | default(false) else 0 }}"
