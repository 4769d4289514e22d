---
- name: Serve the model
  kvtier.offload.serve:
  register: __kvtier_served

- name: Pass its address on
  ansible.builtin.set_fact:
    kvtier_out_urls: "{{ __kvtier_served.urls }}"

- name: Where it answers
  ansible.builtin.debug:
    msg: "{{ __kvtier_served.model | default('The model') }} answers at {{ kvtier_out_urls | join(', ') }}"
  when: kvtier_out_urls | length > 0
