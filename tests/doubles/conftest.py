from __future__ import annotations

import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest
from doubles.running import Vllm


@pytest.fixture(scope="session")
def lab_model(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("model")
    subprocess.run([sys.executable, Path(__file__).with_name("lab_model.py"), folder], check=True)
    return folder


@pytest.fixture
def vllm(tmp_path: Path) -> Iterator[Callable[..., Vllm]]:
    started: list[Vllm] = []

    def start(*arguments: str, **variables: str) -> Vllm:
        started.append(Vllm(tmp_path / f"{len(started)}.log", list(arguments), variables))
        return started[-1]

    yield start
    for server in started:
        server.remove()


@pytest.fixture
def serve(vllm: Callable[..., Vllm], lab_model: Path) -> Callable[..., Vllm]:
    def start(*arguments: str, **variables: str) -> Vllm:
        usual = ["serve", str(lab_model), "--enable-prompt-tokens-details"]
        return vllm(*usual, *arguments, **{"VLLM_SERVER_DEV_MODE": "1", **variables})

    return start
