.PHONY: packaging aap

packaging: .tools/packaging/ready .tools/newest/ready .tools/oldest/ready  ## The archive, installs of it, and aap/
	$(NEWEST)/pytest tests/packaging

# On the core that Automation Platform's own images have.
aap: lab-setup .tools/oldest/ready  ## Every job template through ansible-runner, on the lab
	$(IN_LAB) '$(OLDEST)/pytest -n 0 tests/cluster/test_aap.py'

.tools/packaging/ready: locks/packaging.txt .tools/python-3.13/ready
	$(UV) venv --quiet --clear --python .tools/python-3.13/bin/python $(@D)
	$(UV) pip sync --quiet --require-hashes --python $(@D)/bin/python $<
	@touch $@

lock: packaging-lock
.PHONY: packaging-lock
packaging-lock: .venv/ready
	$(COMPILE) --python-version 3.13 locks/packaging.in -o locks/packaging.txt
