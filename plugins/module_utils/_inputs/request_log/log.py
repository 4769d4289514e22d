"""Reads a request log of any format. No message here may quote a value: any field can hold a user's words."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..._runtime.common.errors import UserError
from ..trace.imported import is_header
from .answers import Answer, Usage, read_answer, read_usage
from .bodies import chat_of
from .cells import length_of_time, moment, quantity, token_count
from .columns import Columns, every, first
from .files import records
from .messages import Message, an_object, objects, parsed
from .spans import is_spans, span_rows
from .webui import chat_rows, is_chat

# In LiteLLM's call types and OpenTelemetry's operations. An agent's span adds up the calls inside it.
_NOT_GENERATING = re.compile(
    "embed|rerank|image|video|speech|transcri|realtime|moderation|ocr|search|retriev|batch|file|get_|count"
    "|mcp|tool|agent|chain|workflow"
)
_RESPONSES_FIELDS = ("instructions", "max_output_tokens", "previous_response_id", "tools", "stream")
# What LiteLLM leaves of a text that it may not log, or that is too long for a logger.
_WITHHELD = re.compile(r"redacted-by-litellm|\.\.\.truncated by litellm, ")
# In LiteLLM's metadata, which is many times as long as the rest of a row, and in a span is not JSON.
_CACHED = re.compile(r"""cached_tokens["']: ?(\d{1,8})\b""")
_PROVIDER = re.compile(r"^(hosted_vllm|openai|vllm|litellm_proxy|text-completion-openai)/")
_NO_ANSWER = Answer()


class Entry(NamedTuple):
    """One prompt that the server answered. It has messages, a prompt, or only the counts in its answer's usage."""

    place: str
    time: float
    seconds: float | None
    kind: str
    # As the server knows it, and as a gateway's clients do.
    model: str
    alias: str
    # Hashes, or 0 if the log has none.
    identity: int
    session: int
    user: int
    request: Mapping[str, Any]
    answer: Answer
    messages: list[Message]
    prompt: str | list[int]

    @property
    def has_text(self) -> bool:
        return bool(self.messages or self.prompt)


def _seconds(row: Mapping[str, Any], time: float) -> float | None:
    for meaning, unit in (("duration", 1), ("duration_ms", 0.001)):
        if (amount := length_of_time(*first(row, meaning))) is not None:
            return amount * unit
    end, name = first(row, "end")
    return None if end is None else moment(end, name) - time


def _is_failure(status: object) -> bool:
    """A code may have its reason after it, as in 503 Service Unavailable."""
    word = str(status).strip().lower().partition(" ")[0]
    return word in ("error", "failed", "failure") or (word[:1].isdigit() and (quantity(word) or 0) >= 400)


def _hash(*names: object) -> int:
    return hash(str(names)) if any(name is not None for name in names) else 0


def _usage(row: Mapping[str, Any], answer: Answer) -> Usage:
    """A row's own columns come before those of its response."""
    (given, name), logged = first(row, "input_tokens"), answer.usage
    tokens, cached = token_count(given, name), token_count(*first(row, "cached_tokens"))
    if "cache_read_input_tokens" in row or "cache_creation_input_tokens" in row:
        parts = {part: token_count(row.get(part), part) for part in row if part.endswith("_input_tokens")}
        tokens, _output, cached = read_usage({name: tokens, **parts})
    if tokens and cached and cached > tokens:
        raise UserError(f"cached_tokens exceeds {name}, which must count the whole prompt. Add the two in the export.")
    if cached is None and (metadata := row.get("metadata")):
        if isinstance(metadata, dict):
            metadata = metadata.get("usage_object") or metadata.get("additional_usage_values")
        cached = int(found[1]) if (found := _CACHED.search(str(metadata))) else None
    output = token_count(*first(row, "output_tokens"))
    return Usage(
        tokens or logged.input_tokens,
        logged.output_tokens if output is None else output,
        logged.cached_tokens if cached is None else cached,
    )


def _filled(value: object) -> Any:
    """LiteLLM writes an empty object for what it does not store."""
    return None if value == "{}" else value


def _request(record: Mapping[str, Any], row: Mapping[str, Any]) -> Any:
    body = parsed(_filled(row.get("request")) or _filled(row.get("proxy_server_request")))
    if isinstance(body, dict) and isinstance(body.get("body"), dict):
        body = body["body"]
    # The body comes first: a prompt beside it may be only a preview.
    if isinstance(body, dict) and (body.get("messages") or body.get("prompt") or body.get("input")):
        return body
    if messages := _filled(row.get("messages")):
        beside = an_object(parsed(row["model_parameters"])) if "model_parameters" in row else record
        # LiteLLM's payload has a completion's prompt, or the text of an input, as its messages.
        is_bare = "model_parameters" in row and isinstance(messages, str) and not messages.startswith("[")
        return {**beside, "messages": [{"role": "user", "content": messages}] if is_bare else messages}
    return record if record.get("prompt") or record.get("input") else body or {}


def _is_token_list(prompt: object) -> bool:
    return isinstance(prompt, list) and all(type(token) is int and 0 <= token < 2**32 for token in prompt)


def _prompts(prompt: Any) -> list[str | list[int]]:
    """The server treats each prompt of a batch as a request."""
    batch = prompt if isinstance(prompt, list) and not _is_token_list(prompt) else [prompt]
    if not all(isinstance(each, str) or _is_token_list(each) for each in batch):
        raise UserError("prompt is neither text, token ids nor a list of those. Repair or remove the line.")
    return batch


def _is_embedding(request: Mapping[str, Any], answer: Answer) -> bool:
    """It has an input, as a request of the Responses API does."""
    if not request.get("input") or request.get("messages") or request.get("prompt"):
        return False
    has_answer = answer.text is not None or answer.usage.output_tokens
    return not (has_answer or objects(request["input"]) or any(name in request for name in _RESPONSES_FIELDS))


def _with_text(entry: Entry, request: object, response: object) -> list[Entry]:
    """Empty if the log has no text for it that can be used."""
    if not isinstance(request, dict):
        raise UserError("request is not a JSON object. Log the whole body of each request, uncut.")
    if request.get("previous_response_id"):
        return []
    if request.get("messages") or (request.get("input") and not request.get("prompt")):
        messages = chat_of(request)
        return [] if _WITHHELD.search(messages[-1]["content"]) else [entry._replace(messages=messages)]
    prompts = _prompts(request["prompt"]) if request.get("prompt") else []
    if len(prompts) == 1:
        return [] if _WITHHELD.search(str(prompts[0])) else [entry._replace(prompt=prompts[0])]
    # A batch's usage is the total of its prompts.
    choices = int(quantity(request.get("n")) or 1) or 1
    return [
        entry._replace(identity=0, prompt=prompt, answer=Answer(read_answer(response, index * choices).text))
        for index, prompt in enumerate(prompts)
        if prompt
    ]


def _entries(place: str, record: Mapping[str, Any], row: Mapping[str, Any]) -> list[Entry] | str:
    """Or why the row is left out."""
    response = _filled(row.get("response")) or (record if "usage" in record or "choices" in record else None)
    answer = read_answer(response) if response else _NO_ANSWER
    if answer.failed or any(map(_is_failure, every(row, "status"))):
        return "failed"
    if str(row.get("cache_hit")).lower() in ("true", "t", "1"):
        return "from_gateway"
    kind = str(row.get("call_type") or "").strip().lower()
    if _NOT_GENERATING.search(kind):
        return "other"
    answer, request = answer._replace(usage=_usage(row, answer)), _request(record, row)
    body, usage = an_object(request), answer.usage
    if _is_embedding(body, answer):
        return "other"
    if not request and not usage.input_tokens:
        return "uncounted"
    time = moment(*first(row, "time"))
    user = _hash(*every(row, "user"), an_object(row.get("metadata")).get("user_api_key_hash"), body.get("user"))
    entry = Entry(
        place,
        time,
        _seconds(row, time),
        kind,
        _PROVIDER.sub("", str(row.get("model") or body.get("model") or "").strip()),
        str(row.get("model_group") or ""),
        _hash(row.get("request_id")),
        # A trace seldom lasts a whole conversation, so a user is the better guide.
        _hash(first(row, "session")[0]) or (0 if user else _hash(row.get("trace_id"))),
        user,
        body,
        answer,
        [],
        "",
    )
    try:
        entries = _with_text(entry, request, response) if request else []
    except UserError:
        # Loggers cut a long body anywhere. Its counts then stand for it.
        if not usage.input_tokens:
            raise
        entries = []
    if entries or not usage.input_tokens:
        return entries or "uncounted"
    return "other" if usage.output_tokens == 0 else [entry]


class Log:
    def __init__(self, files: list[Path], columns: Mapping[str, str] | None) -> None:
        self._files, self._columns, self._usual = files, Columns(columns), Columns(None)

    def _rows(self, place: str, record: object) -> Iterator[tuple[str, Mapping[str, Any], Mapping[str, Any]]]:
        """Each with its place, as it was written, and by the usual names."""
        if not isinstance(record, dict):
            raise UserError("this is not a JSON object. Give one for each request, with its time.")
        if is_header(record):
            raise UserError("this is a trace, not a request log. Give it as kvtier_trace, and keep it apart from logs.")
        if "data" in record and "resultType" in an_object(record["data"]):
            raise UserError(
                "this is the answer to a Prometheus query, which has no single requests. Give it to make pressure, as "
                "kvtier_metrics."
            )
        if isinstance(record.get("data"), list) and "timestamp" not in record:
            # A page from LiteLLM's or Jaeger's API.
            for index, item in enumerate(record["data"], 1):
                yield from self._rows(f"{place}, item {index} of data", item)
        elif is_spans(record) or is_chat(record):
            noun, rows = ("call", span_rows(record)) if is_spans(record) else ("answer", chat_rows(record))
            for index, row in enumerate(rows, 1):
                yield f"{place}, {noun} {index}", row, self._usual.row(row)
        else:
            yield place, self._columns.unnamed(record), self._columns.row(record)

    def entries(self, left_out: Counter[str]) -> Iterator[Entry]:
        """Counts in `left_out` the rows that give none, by the reason."""
        for path in self._files:
            for start, record in records(path, self._columns):
                place = start
                # Not `about`, which would cost as much as a short row does.
                try:
                    for place, written, row in self._rows(start, record):
                        found = _entries(place, written, row)
                        if isinstance(found, str):
                            left_out[found] += 1
                        else:
                            yield from found
                except UserError as error:
                    raise UserError(f"{place}: {error}") from None
        self._columns.check_all_seen()
