SYSTEMD_HOST := PYTHONPATH=tests $(PYTHON) -m systemd

.PHONY: systemd systemd-check systemd-setup systemd-test-host

systemd: systemd-test-host  ## Crashes and reboots of a host, under real systemd in namespaces (needs root)
systemd-test-host: systemd-setup .tools/newest/ready doubles-setup
	$(NEWEST)/pytest -n 0 tests/systemd

systemd-check:
	@$(SYSTEMD_HOST) check

systemd-setup:
	@$(SYSTEMD_HOST) install
