"""From a log to an assessment, and the first-day check, as a user runs them."""

import json

from traffic_support import known_log, metrics_page, save_tokenizer, serving

from support import FAST_TIER, LLAMA, ansible, lines, playbook, save


def test_a_log_is_imported_with_the_models_tokenizer_and_assessed(tmp_path):
    save(save_tokenizer(tmp_path / "model") / "config.json", LLAMA)
    save(tmp_path / "log.jsonl", lines(known_log()))
    site = {"model": "model", "request_log": "log.jsonl", "trace": "out/site.jsonl.gz"}
    first, second = (playbook("import_trace", tmp_path, "-vvv", **site) for _time in range(2))
    assert "12 requests in 4 conversations" in first.flat, first.stdout
    assert ("changed=1" in first.flat, "changed=0" in second.flat) == (True, True)
    small = {"tiers": [FAST_TIER], "concurrency": 4, "duration": 60, "run_id": "a", "workload": "site", "sizing": False}
    assessed = playbook("assess", tmp_path, **site, **small)
    assert assessed.returncode == 0, assessed.stdout
    trace = json.loads((tmp_path / "results/a/results.json").read_text())["trace"]
    assert (trace["conversations"], trace["distinct_blocks"], trace["mean_pause_seconds"]) == (4, 50, 15)
    written = [path.read_text() for path in (tmp_path / "results").rglob("*") if path.is_file()]
    assert " zq1" not in first.stdout + assessed.stdout + "".join(written)


def test_a_table_with_no_text_needs_only_its_columns_names(tmp_path):
    save(tmp_path / "calls.csv", "When;Tokens;Login;model\n1793700000;1600;zq;a\n1793700009;3200;zq;a\n9;9;zq;b\n")
    site = {"request_log": "calls.csv", "trace": "site.jsonl", "log_model": "a"}
    done = playbook("import_trace", tmp_path, **site, log_columns="time=When,input_tokens=Tokens,user=Login")
    assert "2 requests in 1 conversation" in done.flat, done.stdout
    assert "inferred from each user's growing prompts" in done.flat


def test_pressure_reads_a_url_and_keeps_its_token_to_itself(tmp_path):
    def answer(_path, headers):
        return (200, metrics_page(preemptions=9)) if headers["Authorization"] == "Bearer s3cret" else (401, "")

    with serving(answer) as address:
        options = {"metrics": f"http://{address}/metrics", "metrics_interval": 0}
        done = playbook("pressure", tmp_path, "-vvv", "--check", env={"KVTIER_METRICS_TOKEN": "s3cret"}, **options)
    assert "The KV cache is under pressure" in done.flat, done.stdout
    assert "s3cret" not in done.stdout


def test_the_pressure_module_works_alone(tmp_path):
    save(tmp_path / "metrics.txt", metrics_page())
    done = ansible(
        "ansible", "localhost", "-m", "kvtier.offload.pressure_info", "-a", "metrics=metrics.txt", cwd=tmp_path
    )
    assert "no_pressure" in done.flat, done.stdout
