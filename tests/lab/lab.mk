# The command travels in the environment, unexpanded, so that only the lab's bash reads it.
unexport CMD
lab: export LAB_COMMAND := $(value CMD)
LAB := PYTHONPATH=tests $(PYTHON) -m lab

.PHONY: lab lab-check lab-setup lab-lock

# With pdeathsig, the lab also ends when make itself is killed.
lab: lab-setup  ## Run CMD='...' beside a disposable cluster (needs root)
	@exec setpriv --pdeathsig TERM .tools/lab/bin/python -m lab run "$${LAB_COMMAND:-bash}"

lab-check:
	@$(LAB) check

lab-setup:
	@$(LAB) install
	@$(MAKE) --silent setup .tools/lab/ready .tools/lab-kubernetes/ready .tools/lab-image/ready

.tools/lab/ready: locks/lab.txt | .venv/ready
	$(UV) venv --quiet --clear --python .venv/bin/python $(@D)
	$(UV) pip sync --quiet --compile-bytecode --require-hashes --python $(@D)/bin/python $<
	@cd $(@D)/lib/python3*/site-packages && echo "$(CURDIR)/tests" > lab.pth
	@touch $@

lock: lab-lock
lab-lock: .venv/ready
	$(COMPILE) --python-version 3.11 locks/lab.in -o locks/lab.txt
	.venv/bin/python tools/conda.py lock locks/lab-image.conda.txt fio=3.41 python=3.12
	.venv/bin/python tools/conda.py lock locks/lab-kubernetes.conda.txt etcd \
	  kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34
