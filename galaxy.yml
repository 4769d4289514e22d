---
namespace: kvtier
name: offload
version: 1.0.0
readme: README.md
authors:
  - The kvtier.offload contributors
description: Find out whether tiered KV cache offloading in vLLM pays for your model, traffic and storage.
license:
  - GPL-3.0-or-later
tags: [ai, storage, infrastructure, vllm, openshift]
# Galaxy requires an address. The project has no public one yet, so this is a reserved example name.
repository: https://example.org/kvtier/offload
build_ignore:
  - .*
  - "*.tar.gz"
  - "*kubeconfig*"
  - "my-*.yml"
  - Makefile
  - aap/my-*.yml
  - ansible.cfg
  - context
  - locks
  - molecule
  - pyproject.toml
  - results
  - site.yml
  - tests
  - tools
