"""The two generation endpoints: what they accept, and the shapes of their replies."""

from __future__ import annotations

import secrets
import time
from typing import Any

from vllm_double import VERSION, tokens
from vllm_double.engine import Request
from vllm_double.model import Model
from vllm_double.wire import Exchange

Json = dict[str, Any]
Output = list[tuple[int, float]]

FINGERPRINT = f"vllm-{VERSION}-00000000"


class RefusalError(Exception):
    def __init__(self, message: str, param: str | None = None, code: int = 400) -> None:
        kind = {400: "BadRequestError", 404: "NotFoundError", 500: "InternalServerError"}[code]
        self.code, self.document = code, {"error": {"message": message, "type": kind, "param": param, "code": code}}


class Completion:
    prefix, whole_kind, piece_kind = "cmpl", "text_completion", "text_completion"

    def __init__(self, exchange: Exchange, body: Json, model: Model, name: str, shows_cached: bool) -> None:
        self.exchange, self.body, self.model, self.shows_cached = exchange, body, model, shows_cached
        self.name, self.id, self.created = name, f"{self.prefix}-{secrets.token_hex(8)}", int(time.time())
        prompt = self.prompt()
        max_tokens = self.max_tokens(len(prompt))
        if not prompt:
            raise RefusalError("The decoder prompt cannot be empty")
        if len(prompt) + max(max_tokens, 1) > model.max_tokens:
            raise RefusalError(
                f"This model's maximum context length is {model.max_tokens} tokens. However, you requested "
                f"{max_tokens} output tokens and your prompt contains {len(prompt)} input tokens, for a total of "
                f"{len(prompt) + max_tokens} tokens. Please reduce the length of the input prompt or the number of "
                f"requested output tokens. (parameter=input_tokens, value={len(prompt)})",
                "input_tokens",
            )
        if max_tokens < 1:
            raise RefusalError(f"max_tokens must be at least 1, got {max_tokens}.", "max_tokens")
        if body.get("stream_options") and not body.get("stream"):
            raise RefusalError("Stream options can only be defined when `stream=True`.", "stream_options")
        salt = body.get("cache_salt")
        if salt is not None and not (salt and isinstance(salt, str)):
            raise RefusalError("Parameter 'cache_salt' must be a non-empty string if provided.")
        self.request = Request(
            name=f"{self.id}-0-{secrets.token_hex(4)}",
            prompt=prompt,
            max_tokens=max_tokens,
            salt=salt or "",
            is_greedy=body.get("temperature") == 0,
            ignores_eos=bool(body.get("ignore_eos")) or (body.get("min_tokens") or 0) >= max_tokens,
            is_abandoned=exchange.is_abandoned,
        )

    def require_tokenizer(self) -> None:
        if not self.model.has_tokenizer:
            raise RefusalError("Tokenizer not available when `skip_tokenizer_init=True`")

    def prompt(self) -> list[int]:
        prompt = self.body["prompt"]
        if len(prompt) == 1 and not isinstance(prompt[0], int):
            prompt = prompt[0]
        if isinstance(prompt, str):
            self.require_tokenizer()
            return tokens.encode(prompt)
        if not all(isinstance(token, int) and token >= 0 for token in prompt):
            raise RefusalError("prompt must be one text or one list of token ids", "prompt")
        return prompt

    def max_tokens(self, prompt_tokens: int) -> int:
        asked = self.body.get("max_tokens", 16)
        return self.model.max_tokens - prompt_tokens if asked is None else int(asked)

    def text(self, output: Output) -> str:
        return "".join(tokens.letter(token) for token, _unused in output) if self.model.has_tokenizer else ""

    def if_asked(self, ids: list[int]) -> list[int] | None:
        return ids if self.body.get("return_token_ids") else None

    def logprobs(self, output: Output) -> Json | None:
        if self.body.get("logprobs") is None:
            return None
        as_ids = self.body.get("return_tokens_as_token_ids")
        if not as_ids:
            self.require_tokenizer()
        names = [f"token_id:{token}" if as_ids else tokens.letter(token) for token, _unused in output]
        values = [logprob for _unused, logprob in output]
        return {
            "text_offset": list(range(len(output))),
            "token_logprobs": values,
            "tokens": names,
            "top_logprobs": [{name: value} for name, value in zip(names, values)],
        }

    def choice(self, output: Output, reason: str | None, is_first: bool, is_whole: bool) -> Json:
        return {
            "index": 0,
            "text": self.text(output),
            "logprobs": self.logprobs(output),
            "finish_reason": reason,
            "stop_reason": None,
            "prompt_token_ids": self.if_asked(self.request.prompt) if is_first else None,
            "token_ids": self.if_asked([token for token, _unused in output]),
            **({"prompt_logprobs": None, "routed_experts": None} if is_whole else {}),
        }

    def opening(self) -> list[Json]:
        return []

    def document(self, kind: str, choices: list[Json], **more: Any) -> Json:
        return {"id": self.id, "object": kind, "created": self.created, "model": self.name, "choices": choices, **more}

    def usage(self, is_whole: bool) -> Json:
        prompt, generated = len(self.request.prompt), self.request.generated
        usage: Json = {"prompt_tokens": prompt, "total_tokens": prompt + generated, "completion_tokens": generated}
        if self.shows_cached:
            more = {"multimodal_tokens": None} if is_whole else {}
            usage["prompt_tokens_details"] = {"cached_tokens": self.request.cached, **more}
        elif is_whole:
            usage["prompt_tokens_details"] = None
        return usage

    async def answer(self) -> None:
        exchange, is_stream = self.exchange, self.body.get("stream")
        if is_stream:
            exchange.start_events()
        output: Output = []
        reason = None
        while not reason:
            if not (produced := await self.request.output.get()):
                raise ConnectionAbortedError
            token, logprob, reason = produced
            output.append((token, logprob))
            if is_stream:
                is_first = len(output) == 1
                for choice in [
                    *(self.opening() if is_first else []),
                    self.choice(output[-1:], reason, is_first, False),
                ]:
                    exchange.event(self.document(self.piece_kind, [choice]))
        closing = {"usage": self.usage(not is_stream), "system_fingerprint": FINGERPRINT}
        if is_stream:
            if (self.body.get("stream_options") or {}).get("include_usage"):
                exchange.event(self.document(self.piece_kind, [], **closing))
            exchange.end_events()
        else:
            whole = self.document(self.whole_kind, [self.choice(output, reason, True, True)], **closing)
            exchange.reply_json(200, {**whole, "service_tier": None, "kv_transfer_params": None})


class Chat(Completion):
    prefix, whole_kind, piece_kind = "chatcmpl", "chat.completion", "chat.completion.chunk"

    def prompt(self) -> list[int]:
        self.require_tokenizer()
        return tokens.encode_chat(self.body["messages"])

    def max_tokens(self, prompt_tokens: int) -> int:
        asked = self.body.get("max_completion_tokens", self.body.get("max_tokens"))
        return self.model.max_tokens - prompt_tokens if asked is None else int(asked)

    def opening(self) -> list[Json]:
        return [{"index": 0, "delta": {"role": "assistant", "content": ""}, "logprobs": None, "finish_reason": None}]

    def choice(self, output: Output, reason: str | None, is_first: bool, is_whole: bool) -> Json:
        content = {"content": self.text(output)}
        return {
            "index": 0,
            **({"message": {"role": "assistant", **content}} if is_whole else {"delta": content}),
            "logprobs": None,
            "finish_reason": reason,
            "stop_reason": None,
            "token_ids": self.if_asked([token for token, _unused in output]),
        }
