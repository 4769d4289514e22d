.PHONY: packaging packaging-lock

packaging: .tools/packaging/ready .tools/newest/ready .tools/oldest/ready  ## The archive, installs of it, and aap/
	$(NEWEST)/pytest tests/packaging

.tools/packaging/ready: locks/packaging.txt .tools/python-3.13/ready
	$(UV) venv --quiet --clear --python .tools/python-3.13/bin/python $(@D)
	$(UV) pip sync --quiet --require-hashes --python $(@D)/bin/python $<
	@touch $@

lock: packaging-lock
packaging-lock: .venv/ready
	$(COMPILE) --python-version 3.13 locks/packaging.in -o locks/packaging.txt
