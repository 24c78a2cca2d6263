"""An OpenAI-compatible server on loopback whose abilities and faults a test chooses. Its model copies the prompt."""

import json
import math
import random
import re
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAULTS = ("429", "500", "error in 200", "garbage", "empty", "drop")


def next_characters(text):
    """A model of characters: what followed the longest earlier match of the end of the text."""
    for length in range(min(24, len(text) - 1), -1, -1):
        ending = re.escape(text[len(text) - length :])
        if counts := Counter(re.findall(f"(?={ending}(.))", text, re.DOTALL)):
            return {"~": 1e-6} | {character: count / counts.total() for character, count in sorted(counts.items())}
    return {" ": 0.9, "~": 0.1}


class FakeServer(ThreadingHTTPServer):
    daemon_threads, request_queue_size = True, 64

    def __init__(self, abilities=("plain", "next tokens"), fault_rate=0.0, faults=FAULTS, context=None, delay=0.0):
        super().__init__(("127.0.0.1", 0), Handler)
        self.abilities, self.fault_rate, self.faults, self.context, self.delay = (
            abilities,
            fault_rate,
            faults,
            context,
            delay,
        )
        self.requests, self.random, self.busy, self.most_busy = [], random.Random(0), 0, 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up is no news."""

    def plain(self, body):
        prompt, text, rivals = body["prompt"], "", []
        draw = random.Random(body.get("seed"))
        for _ in range(body["max_tokens"]):
            odds = next_characters(prompt + text)
            sampling = body.get("temperature") and "sampling" in self.abilities
            text += draw.choices(list(odds), odds.values())[0] if sampling else max(odds, key=odds.get)
            rivals.append({character: math.log(chance) for character, chance in odds.items()})
        logprobs = None
        if body.get("echo") and "echo" in self.abilities:
            text = prompt + text
            each = [math.log(next_characters(text[:i]).get(text[i], 1e-9)) for i in range(1, len(text))]
            logprobs = {"tokens": list(text), "token_logprobs": [None, *each]}
        elif body.get("logprobs") and "next tokens" in self.abilities:
            each = [odds[character] for odds, character in zip(rivals, text, strict=True)]
            logprobs = {"tokens": list(text), "token_logprobs": each, "top_logprobs": rivals}
        return prompt, {"text": text, "logprobs": logprobs}

    def chat(self, body):
        prompt, logprobs = body["messages"][-1]["content"], None
        text = f" word {body.get('seed', 0)}"
        if options := re.findall(r"^([A-T])\. (.*)$", prompt, re.MULTILINE):
            weights = {label: prompt.count(option) - 0.999 for label, option in options}
        else:
            weights = {"A": 1, "B": 1}
        if body.get("logprobs") and "labels" in self.abilities:
            halves = {
                form: weight / sum(weights.values()) / 2
                for label, weight in weights.items()
                for form in (label, f" {label.lower()}")
            }
            top = [{"token": token, "logprob": math.log(chance)} for token, chance in halves.items()]
            logprobs = {"content": [{**top[0], "top_logprobs": top}]}
        if "response_format" in body and "schema" in self.abilities:
            allowed = body["response_format"]["json_schema"]["schema"]["properties"]["next"]["enum"]
            odds = [max(prompt.count(option) - 1, 1e-9) for option in allowed]
            text = json.dumps({"next": random.Random(body.get("seed")).choices(allowed, odds)[0]})
        if "thinks" in self.abilities:
            text = "<think>Let me see." + ("</think>\n" + text if body["max_completion_tokens"] > 1000 else "")
        return prompt, {"message": {"content": text}, "logprobs": logprobs}


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_POST(self):
        server, body = self.server, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append((dict(self.headers), body))
        server.busy += 1
        server.most_busy = max(server.most_busy, server.busy)
        time.sleep(server.delay)
        server.busy -= 1
        if server.random.random() < server.fault_rate:
            return self.fail(server.random.choice(server.faults))
        chat = "chat" in self.path
        if ("chat" if chat else "plain") not in server.abilities:
            return self.reply(404, {"error": {"message": "no such route"}})
        if "thinks" in server.abilities and {
            "max_tokens",
            "reasoning_effort",
            "temperature",
            "logprobs",
            "top_k",
        } & set(body):
            return self.reply(400, {"error": {"message": "unsupported parameter"}})
        prompt, choice = (server.chat if chat else server.plain)(body)
        usage = {"prompt_tokens": min(len(prompt), server.context or math.inf), "completion_tokens": 1}
        self.reply(200, {"choices": [choice], "usage": usage})

    def fail(self, fault):
        if fault == "slow":
            time.sleep(0.5)
        if fault.isdigit():
            self.reply(int(fault), {"error": {"message": f"no luck, {self.headers['Authorization']}"}})
        elif fault not in ("drop", "slow"):
            self.reply(
                200,
                {"error in 200": {"error": {"code": 502}}, "garbage": b"<html>\xff", "empty": {"choices": []}}[fault],
            )

    def reply(self, status, body):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in (("Content-Type", "application/json"), ("Content-Length", len(data)), ("retry-after-ms", 1)):
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)
