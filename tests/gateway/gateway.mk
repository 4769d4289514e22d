# Real LiteLLM in front of real vLLM with no GPU.
.PHONY: gateway gateway-lock

gateway: .tools/newest/ready .tools/litellm/ready $(lastword $(VLLM_RELEASES:%=.tools/vllm-%/ready)) doubles-setup  ## Importing the logs of real LiteLLM and vLLM
	$(NEWEST)/pytest -n 0 -s tests/gateway

.tools/litellm/ready: locks/litellm.txt .tools/python-3.13/ready
	$(UV) venv --quiet --clear --python .tools/python-3.13/bin/python $(@D)
	$(UV) pip sync --quiet --require-hashes --python $(@D)/bin/python $<
	@touch $@

lock: gateway-lock
gateway-lock: .venv/ready
	$(filter-out --universal,$(COMPILE)) --python-version 3.13 --python-platform x86_64-manylinux_2_34 \
	  locks/litellm.in -o locks/litellm.txt
