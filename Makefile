# make assess                                  the default model, workload and disk
# make assess ARGS='-e @site.yml'              your own settings, from a file
# make assess kvtier_concurrency=16,32         or one by one
PYTHON ?= python3
MAKEFLAGS += --no-print-directory
.DELETE_ON_ERROR:
.SECONDARY:
export ANSIBLE_CONFIG := $(CURDIR)/ansible.cfg

UV := .venv/bin/uv
# conda-forge builds fio for x86-64 Linux. Elsewhere the probe uses the system's.
FIO := $(if $(filter Linux-x86_64,$(shell uname -s)-$(shell uname -m)),.venv/bin/fio)
NEWEST := .tools/newest/bin
OLDEST := .tools/oldest/bin
# Values travel in the environment, so that neither make nor the shell reads them.
GIVEN := $(filter kvtier_%,$(.VARIABLES))
TYPED := $(foreach name,$(GIVEN),$(if $(findstring command,$(origin $(name))),$(name)))
$(foreach name,$(GIVEN),$(eval override $(name) := $$(value $(name)))$(eval export $(name)))
settings = $(foreach name,$(1),-e '{"$(name)": "{{ lookup(\"env\", \"$(name)\") }}"}')

.PHONY: help setup test test-all quick lint sanity unit integration monitoring doubles host molecule own-cluster
.PHONY: unit-newest unit-oldest integration-newest integration-oldest cluster bench soak kernels generate lock clean

help:  ## List the targets
	@awk -F':.*## ' '/^[a-z_-]+:.*## / {printf "  make %-12s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

setup: .venv/ready $(FIO)  ## Install Ansible, the libraries and fio into this checkout

PLAYBOOKS := $(basename $(notdir $(wildcard playbooks/*.yml)))
.PHONY: $(PLAYBOOKS)
# The last -e wins: what was typed beats ARGS, which beats the environment.
$(PLAYBOOKS): setup
	@.venv/bin/ansible-playbook playbooks/$@.yml $(call settings,$(filter-out $(TYPED),$(GIVEN))) $(ARGS) $(call settings,$(TYPED))
assess:  ## Size, probe, predict and report
report:  ## Rebuild a run's results and report from its raw results
preflight:  ## Read a cluster, and list what would stop the other playbooks
storage:  ## Provide the NVMe and CephFS classes
platform:  ## Provide the GPU stack and OpenShift AI serving
serve:  ## Serve one model with the chosen tiers
benchmark:  ## Assess, then calibrate and measure every configuration on the GPUs
poc:  ## Preflight, provisioning if asked for, and the benchmark
teardown:  ## Remove what the collection made
discover:  ## Read a running service, and write its settings to site.yml
pressure:  ## Say whether a running service's cache is under pressure
import_trace:  ## Turn a request log into a trace
operate:  ## Dashboards, alerts and retention for a service
audit:  ## Check a live service against its approved run
disconnected:  ## List what a disconnected site must mirror
purge:  ## Erase a service's cached prompt state

include tests/nogpu/nogpu.mk tests/ssh/ssh.mk tests/gateway/gateway.mk tests/systemd/systemd.mk

# The lab's tests often wait, so groups run side by side: the longest first, each beside one that only computes.
JOBS ?= 3
EVERYDAY := lab-test-smoke integration-newest unit-newest lint
THE_REST := $(firstword $(SSH_TESTS)) lab-test-poc sanity $(filter-out $(firstword $(SSH_TESTS)),$(SSH_TESTS)) \
  lab-test-host lab-test-real_vllm lab-test-aap integration-oldest lab-test-operate $(VLLM_TESTS) unit-oldest \
  lab-test-itself lab-test-probe_jobs lab-test-refusals lab-test-killed lab-test-empty lab-test-shared_cluster \
  systemd-test-host gateway packaging monitoring molecule doubles
REAL_VLLM := $(VLLM_RELEASES:%=.tools/vllm-%/ready) .tools/nogpu/ready

# Runs groups $(1), without those that need a part in $(2) which this machine cannot run. Set-up comes before them all:
# make would send a group that waits for it to the back of the queue.
define run_groups
	@without=; for part in $(2); do \
	  if why=$$($(MAKE) --silent $$part-check 2>&1); then $(MAKE) $$part-setup || exit; \
	  else echo "Left out: $$part-test-*. $$why"; test -z "$(REQUIRE_LAB)" || exit; without="$$without $$part-test-%"; fi; \
	done; \
	$(MAKE) --jobs=$(JOBS) --output-sync=target --keep-going --assume-old=lab-setup --assume-old=ssh-setup \
	  --assume-old=systemd-setup groups WANTED="$(1)" WITHOUT="$$without"
endef
.PHONY: groups
groups: $(filter-out $(WITHOUT) $(EXCEPT),$(WANTED))
# Where there is no lab, the host's tests run on this disk.
groups: $(if $(filter $(WITHOUT),$(filter lab-test-host,$(filter-out $(EXCEPT),$(WANTED)))),host)

test: setup .tools/newest/ready .tools/python-3.9/ready  ## Lint, types, unit and playbook tests, and one lab
	+$(call run_groups,$(EVERYDAY),lab)

test-all: test .tools/oldest/ready .tools/packaging/ready .tools/litellm/ready doubles-setup $(REAL_VLLM)  ## That, and all the rest
	+$(call run_groups,$(THE_REST),lab ssh systemd)

quick: .tools/newest/ready .tools/python-3.9/ready  ## For everyday work: ruff and the core's tests
	$(NEWEST)/ruff check
	$(NEWEST)/ruff format --check
	$(NEWEST)/pytest tests/unit

lint: .tools/newest/ready  ## ruff, import-linter, mypy and ansible-lint
	$(NEWEST)/ruff check
	$(NEWEST)/ruff format --check
	$(NEWEST)/lint-imports --no-cache
	$(NEWEST)/python tools/in_collection_tree.py mypy
	$(NEWEST)/python tools/in_collection_tree.py ansible-lint --offline

# Its one allowed shebang, `python`, is not on every machine that runs the fakes.
SANITY := ansible-test sanity --local --exclude tests/fakes/bin/
sanity: .tools/newest/ready .tools/oldest/ready  ## ansible-test sanity, on the oldest and newest core
	$(OLDEST)/python tools/in_collection_tree.py $(SANITY) --python 3.10
	@echo 'Left out on the newest core: pylint, which it pins to a download from outside the package index.'
	$(NEWEST)/python tools/in_collection_tree.py $(SANITY) --python 3.13 --skip-test pylint

unit: unit-oldest unit-newest  ## The core's tests
integration: integration-oldest integration-newest  ## Playbooks and modules, with real fio
unit-newest unit-oldest: unit-%: .tools/%/ready .tools/python-3.9/ready
	.tools/$*/bin/pytest $(if $(filter oldest,$*),-m "not once") tests/unit
integration-newest integration-oldest: integration-%: .tools/%/ready .tools/python-3.9/ready
	.tools/$*/bin/pytest $(if $(filter oldest,$*),-m "not once") tests/playbooks

monitoring: .tools/newest/ready doubles-setup $(firstword $(REAL_VLLM)) .tools/nogpu/ready  ## Dashboards and alerts, with real Prometheus
	$(NEWEST)/pytest -n 0 tests/monitoring

doubles: .tools/newest/ready .tools/python-3.9/ready doubles-setup  ## The fake vLLM's traps
	$(NEWEST)/pytest -n 0 tests/fakes

host: .tools/oldest/ready doubles-setup  ## Serving and measuring on a host, with the fake vLLM and real AIPerf
	$(OLDEST)/pytest -n 0 tests/host

MOLECULE := PATH="$(CURDIR)/$(NEWEST):$$PATH" MOLECULE_GLOB="molecule/*/molecule.yml" molecule test --scenario-name
molecule: .tools/newest/ready  ## The molecule scenario that needs no cluster
	$(MOLECULE) default

own-cluster: .tools/newest/ready  ## The read-only scenario, on the cluster of ANSIBLE_INVENTORY
	@test -n "$$ANSIBLE_INVENTORY" || { echo "Set ANSIBLE_INVENTORY to your inventory's absolute path."; exit 2; }
	$(MOLECULE) own_cluster

# Each group has a lab of its own.
IN_LAB := .tools/lab/bin/python -m lab run
LAB_GROUPS := $(filter lab-test-%,$(EVERYDAY) $(THE_REST))
.PHONY: $(LAB_GROUPS)
cluster: $(filter-out lab-test-real_vllm,$(LAB_GROUPS))  ## Every test that needs the lab and no real vLLM
$(LAB_GROUPS): lab-setup .tools/newest/ready
lab-test-aap lab-test-shared_cluster lab-test-host: .tools/oldest/ready
lab-test-smoke lab-test-poc lab-test-operate lab-test-refusals lab-test-probe_jobs: lab-test-%:
	$(IN_LAB) '$(NEWEST)/pytest -n 0 tests/cluster/test_$*.py'
lab-test-aap lab-test-shared_cluster: lab-test-%:
	$(IN_LAB) '$(OLDEST)/pytest -n 0 tests/cluster/test_$*.py'
lab-test-real_vllm: $(REAL_VLLM)
	$(IN_LAB) $(VLLM_RELEASES:%=--vllm %) '$(NEWEST)/pytest -n 0 tests/cluster/test_real_vllm.py tests/cluster/test_discover.py tests/cluster/test_watch.py'
lab-test-host:
	$(IN_LAB) '$(OLDEST)/pytest -n 0 tests/host'
lab-test-empty:
	$(IN_LAB) '$(MOLECULE) own_cluster && $(MOLECULE) empty_cluster'
lab-test-killed:
	$(IN_LAB) '$(MOLECULE) killed_midway'
lab-test-itself:
	$(NEWEST)/pytest -n 0 tests/lab

bench: setup $(REAL_VLLM)  ## Print the accuracy, speed, restore and eviction figures that the docs quote
	@.venv/bin/python tests/bench_restores.py
	@.venv/bin/python tests/bench_tier.py
	@.venv/bin/python ../shared/tools/score.py ../shared/data/benchmarks/cases.json
	@.venv/bin/python tests/bench_accuracy.py
	@.venv/bin/python tests/bench_import.py
	@.venv/bin/python tests/bench_fit.py
	@.venv/bin/python tests/bench.py
	@.venv/bin/python tests/bench_plans.py
	@if why=$$($(MAKE) --silent lab-check 2>&1); then \
	  $(MAKE) --silent soak && $(IN_LAB) '.venv/bin/python tests/bench_tier.py limited'; \
	else echo "Left out: the soak, and a disk with a limited rate. $$why"; fi

soak: lab-setup $(REAL_VLLM)  ## The evicting tier under load and faults, on the lab's XFS and CephFS
	@$(IN_LAB) '.venv/bin/python tests/bench_tier.py soak'

generate: .venv/ready  ## Rewrite the argument specs and the settings reference
	.venv/bin/python tools/generate.py

kernels: .tools/kernels/ready  ## Fit the kernels' curves to NVIDIA's timings again
	.tools/kernels/bin/python tools/fit_kernels.py

COMPILE := $(UV) pip compile --quiet --universal --generate-hashes --no-header --no-annotate --upgrade
lock: .venv/ready  ## Move every lock file to the newest versions
	$(COMPILE) --python-version 3.11 locks/installer.in -o locks/installer.txt
	$(COMPILE) --python-version 3.11 locks/runtime.in -o locks/runtime.txt
	$(COMPILE) --python-version 3.10 locks/oldest.in -o locks/oldest.txt
	$(COMPILE) --python-version 3.13 locks/newest.in -o locks/newest.txt
	$(COMPILE) --python-version 3.11 locks/bench.in -o locks/bench.txt
	$(COMPILE) --python-version 3.13 locks/kernels.in -o locks/kernels.txt
	.venv/bin/python tools/conda.py lock locks/fio.conda.txt fio
	for version in 3.9 3.10 3.13; do \
	  .venv/bin/python tools/conda.py lock locks/python-$$version.conda.txt python=$$version || exit; done

clean:  ## Remove what set-up installed; results stay
	rm -rf .venv .tools

# Installs lock file $(2) into environment $(1), and this checkout as its kvtier.offload.
define fill
	$(UV) pip sync --quiet --compile-bytecode --require-hashes --python $(1)/bin/python $(2)
	@cd $(1)/lib/python3*/site-packages && mkdir -p ansible_collections/kvtier \
	  && ln -sfnr "$(CURDIR)" ansible_collections/kvtier/offload
	@touch $(1)/ready
endef

$(UV):
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Set-up needs Python 3.11 or later: make setup PYTHON=/path/to/python3.11")'
	$(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --require-hashes -r locks/installer.txt

.venv/ready: locks/runtime.txt | $(UV)
	$(call fill,.venv,$<)

.venv/bin/fio: .tools/fio/ready
	@ln -sfr .tools/fio/bin/fio $@ && touch $@

.tools/oldest/ready: .tools/python-3.10/ready
.tools/newest/ready: .tools/python-3.13/ready
.tools/oldest/ready .tools/newest/ready: .tools/%/ready: locks/%.txt | .tools/fio/ready
	$(UV) venv --quiet --clear --python $(dir $(filter %/ready,$^))bin/python $(@D)
	@ln -sfr .tools/fio/bin/fio $(@D)/bin/fio
	$(call fill,$(@D),$<)

.tools/kernels/ready: locks/kernels.txt .tools/python-3.13/ready
	$(UV) venv --quiet --clear --python .tools/python-3.13/bin/python $(@D)
	$(call fill,$(@D),$<)

.tools/%/ready: locks/%.conda.txt | .venv/ready
	.venv/bin/python tools/conda.py install $< $(@D)
	@# Some Pythons come with no bytecode, and a pod cannot write it. Each start would compile the library anew.
	@test ! -e $(@D)/bin/python || $(@D)/bin/python -m compileall -qq -x '/test/|/tests/' $(@D)/lib/python3.*[0-9]/
	@touch $@
include tests/lab/lab.mk tests/packaging/packaging.mk
