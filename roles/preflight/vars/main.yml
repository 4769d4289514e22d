---
__kvtier_serves_on_cluster: "{{ __kvtier_checked.settings.target == 'openshift' }}"
__kvtier_has_cluster: "{{ __kvtier_serves_on_cluster or __kvtier_checked.settings.cluster is not none }}"
# Alone, preflight looks ahead to every playbook. Within `poc`, only to what that will run.
__kvtier_is_alone: "{{ __kvtier_for_poc is not defined }}"
__kvtier_install_stages: "{{ ['storage', 'platform'] if __kvtier_is_alone or __kvtier_checked.settings.provision else [] }}"
