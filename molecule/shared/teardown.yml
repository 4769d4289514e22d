---
- name: Tear everything down
  hosts: kvtier
  gather_facts: false
  vars:
    kvtier_remove: [storage, platform]
    kvtier_allow_odf_removal: true
  roles:
    - kvtier.offload.teardown
  tasks:
    - name: Look for what the roles made, or had the operators make
      ansible.builtin.command: >-
        kubectl get --all-namespaces --output=name
        subscriptions,clusterserviceversions,storageclasses,persistentvolumes,gateways,gatewayclasses,storageclusters,lvmclusters,localvolumes,clusterpolicies,nodefeaturediscoveries,kuadrants,datascienceclusters,dscinitializations
      register: __kvtier_left
      changed_when: false

    - name: Look for the collection's marks
      ansible.builtin.command: kubectl get namespaces,nodes,configmaps,operatorgroups --all-namespaces --output=json
      register: __kvtier_marks
      changed_when: false

    - name: Check that only the CRDs remain
      ansible.builtin.assert:
        that:
          - __kvtier_left.stdout_lines == []
          - "'kvtier.offload/' not in __kvtier_marks.stdout"
          - "'cluster.ocs.openshift.io' not in __kvtier_marks.stdout"
          - kvtier_out_remaining | length == 1
          - "'CRDs' in kvtier_out_remaining[0]"
