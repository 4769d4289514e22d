"""The settings for serving a model, and for measuring and judging the configurations."""

from __future__ import annotations

import shlex
from dataclasses import dataclass

from ..._runtime.common import values
from ..._runtime.common.errors import UserError
from .cluster import object_name, pairs_of, word
from .parsers import counts, list_of, listed, matching, one_of
from .setting import opt_in, setting

_MODEL_NAME = matching(r"\w[\w./:+-]{0,199}", "letters, digits and . / : + - _")
_CONFIGURATION = matching(r"none|cpu(\+[\w.-]+)*", "none, cpu, or cpu+ and the name of a tier")


def words_of(value: object) -> list[str]:
    """A list, or a command line."""
    if isinstance(value, str) and not value.lstrip().startswith(("[", "- ")):
        try:
            return shlex.split(value)
        except ValueError:
            raise UserError("a quote is not closed. Close it, or give a list.") from None
    return [values.text(item) for item in listed(value)]


def _share(value: object) -> float:
    written = values.text(value)
    share = values.number(written.removesuffix("%")) / (100 if written.endswith("%") else 1)
    if share > 1:
        raise UserError(f"{values.shown(value)} is above 1. Give a fraction or a percentage, such as 0.1 or 10%.")
    return share


def _gain(value: object) -> float:
    return values.number(values.text(value).removesuffix("x"), 0.5, 100)


@dataclass(frozen=True)
class ServerSettings:
    weights: str | None = setting(
        values.text,
        None,
        "Where the server finds the weights: `pvc://name/folder`, `hf://`, `s3://`, `oci://`, or a folder on a host."
        " If unset, `kvtier_model` is used.",
    )
    model_revision: str | None = setting(
        matching(r"\w[\w./-]{0,99}", "letters, digits and . / - _"),
        None,
        "The model's commit on the Hub, or the latest if unset. For other weights it is any word: change it when you"
        " replace them in place.",
    )
    served_name: str | None = setting(
        _MODEL_NAME, None, "The model's name in requests. If unset, it is the model's id or the name of its folder."
    )
    trust_remote_code: bool = setting(
        values.boolean, False, "Whether vLLM may run the checkpoint's own code, as Nemotron needs."
    )
    file_tier: str | None = setting(
        one_of("evicting", "stock"),
        None,
        "The code behind a storage tier: [ours, which evicts](tier.md), or vLLM's own. If unset, a service keeps the "
        "one it has, and a new one gets `evicting` on the releases that have it.",
    )
    vllm_args: list[str] = setting(
        words_of, [], "More arguments for `vllm serve`. Every configuration gets the same ones."
    )
    vllm_env: dict[str, str] = setting(pairs_of, {}, "More environment variables for vLLM. Do not put secrets here.")
    vllm_image: str | None = setting(
        word, None, "On OpenShift, the image to use in place of the one that OpenShift AI ships."
    )
    hf_token_secret: str | None = setting(
        object_name,
        None,
        "On OpenShift, a Secret with `HF_TOKEN` for a gated model. If unset, the controller's `HF_TOKEN` is passed on.",
    )
    weights_secret: str | None = setting(
        object_name,
        None,
        "On OpenShift, a Secret for `s3://` weights. It has `AWS_ACCESS_KEY_ID`, `AWS_SECRET_ACCESS_KEY` and, "
        "outside AWS, the URL in `AWS_S3_ENDPOINT`.",
    )
    server_memory: int | None = setting(
        values.size,
        None,
        "On OpenShift, a replica's memory besides its CPU tier. If unset, it is 16Gi plus 8Gi for each GPU.",
    )
    server_cpus: float | None = setting(
        lambda value: values.number(value, 0.01, 1024),
        None,
        "On OpenShift, the cores that a replica requests. If unset, it is 4 plus 2 for each GPU.",
    )
    host_dir: str = setting(
        values.text,
        "~/.kvtier",
        "On a host, the folder for vLLM, AIPerf, logs and the servers' state. `~` and `$NAME` are expanded there.",
    )
    vllm_command: list[str] | None = setting(
        words_of,
        None,
        "On a host, the command that runs vLLM. If unset, the `vllm` on the PATH is used if it matches "
        "`kvtier_vllm_version`. Otherwise one is installed for you.",
    )


@dataclass(frozen=True)
class ServiceSettings:
    service_name: str = setting(
        matching(r"[a-z]([a-z0-9-]{0,28}[a-z0-9])?", "up to 30 lower-case letters, digits and dashes, from a letter"),
        "kvtier",
        "The name of the service.",
    )
    arm: str | None = setting(
        _CONFIGURATION,
        None,
        "The configuration to serve: `none`, `cpu` or `cpu+<tier>`. If unset, it is the measured recommendation of "
        "`kvtier_run_id`. One of the two is required.",
    )
    service_state: str = setting(
        one_of("present", "previous", "absent"),
        "present",
        "`previous` goes back to the spec from before the last change. `absent` removes the service and its cache.",
    )
    listen: str = setting(word, "127.0.0.1", "On a host, the address to listen on.")
    port: int = setting(lambda value: values.integer(value, 1, 65000), 8000, "On a host, the first replica's port.")
    allow_downtime: bool = opt_in("restart or remove a production service.")


@dataclass(frozen=True)
class BenchmarkSettings:
    provision: bool = setting(
        values.boolean, False, "Whether `poc` first runs `storage` and `platform` on the cluster."
    )
    arms: list[str] | None = setting(
        list_of(_CONFIGURATION),
        None,
        "The configurations to measure, such as `cpu` and `cpu+nvme`. `none` is always measured. If unset, all are.",
    )
    repeats: int = setting(
        lambda value: values.integer(value, 1, 20),
        1,
        "How many times to measure each configuration, each time with the next seed.",
    )
    replay_engine: str = setting(
        one_of("auto", "aiperf", "builtin"),
        "auto",
        "The load generator. `builtin` sends token ids, and needs no image or tokenizer. `auto` uses AIPerf where it"
        " is available.",
    )
    replay_image: str | None = setting(word, None, "On OpenShift, the image built from `images/replay/Containerfile`.")
    aiperf_command: list[str] | None = setting(
        words_of,
        None,
        "On a host, the command that runs AIPerf. If unset, the `aiperf` on the PATH is used if it is 0.13.0. "
        "Otherwise one is installed for you.",
    )
    grace: float | None = setting(
        lambda value: values.seconds(value, 0, 3600),
        None,
        "How long the last requests of a trial may take. If unset, it is a fifteenth of `kvtier_duration`, and at "
        "least 30 s.",
    )
    calibration_repeats: int = setting(
        lambda value: values.integer(value, 1, 50),
        3,
        "How many times calibration measures TTFT for each prefix length and source.",
    )
    deadline: float = setting(
        lambda value: values.seconds(value, 10, 86400),
        600,
        "The cluster or the host frees the GPUs this long after it last heard from the controller.",
    )


@dataclass(frozen=True)
class CriteriaSettings:
    min_gain: float = setting(
        _gain,
        1.2,
        "The least throughput that is worth having, as a multiple of that with no offload. Under 1, a lower TTFT is "
        "enough.",
    )
    target_context: list[int] | None = setting(
        lambda value: counts(value, 10**8),
        None,
        "The prefix lengths at which restoring must beat recomputing, at the storage's p99 latency. If unset, it is "
        "the trace's median reusable prefix.",
    )
    max_ttft_regression: float = setting(_share, 0.1, "The share by which mean TTFT may exceed that with no offload.")
    planned_replicas: int | None = setting(
        values.count, None, "The number of replicas to judge at. If unset, it is the highest that is measured."
    )
    planned_concurrency: int | None = setting(
        values.count,
        None,
        "The concurrent sessions to judge at. If unset, it is the highest number at which some configuration meets "
        "the SLOs.",
    )
    max_failed_share: float = setting(
        _share, 0.01, "The share of requests that may fail or be cut short before a trial is invalid."
    )
    max_cancelled_share: float = setting(
        _share, 0.1, "The share of requests that may be unanswered at the end before a trial is invalid."
    )
