"""Runs inside LiteLLM's proxy, and writes to RECORDER_FOLDER what a site could export from it.

The spend logs are built by the function that fills LiteLLM's database. Spans arrive over OTLP, from LiteLLM and from
vLLM, and are written as a collector's file exporter writes them, but for their ids, which stay in base64.
"""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy.spend_tracking.spend_tracking_utils import get_logging_payload
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

FOLDER = Path(os.environ["RECORDER_FOLDER"])


def write(name, record):
    with (FOLDER / f"{name}.jsonl").open("a") as file:
        file.write(json.dumps(record, default=str) + "\n")


class Recorder(CustomLogger):
    async def async_log_success_event(self, kwargs, response_obj, start_time, end_time):
        for name, stored in (("spend", "false"), ("spend-with-prompts", "true")):
            os.environ["STORE_PROMPTS_IN_SPEND_LOGS"] = stored
            write(name, get_logging_payload(kwargs, response_obj, start_time, end_time))
        write("payload", kwargs["standard_logging_object"])


class Collector(BaseHTTPRequestHandler):
    def do_POST(self):
        spans = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
        write(f"spans-{self.path.strip('/').partition('/')[0]}", MessageToDict(spans, use_integers_for_enums=True))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_arguments):
        pass


recorder = Recorder()
collector = ThreadingHTTPServer(("127.0.0.1", int(os.environ["RECORDER_PORT"])), Collector)
threading.Thread(target=collector.serve_forever, daemon=True).start()
