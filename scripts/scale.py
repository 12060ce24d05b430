#!/usr/bin/env python3
"""Times search and edits on generated vaults, by exact scan and by approximate index, and prints a Markdown table.

The notes are made of the sentences of a real folder. Embedding a million passages would take an hour, so a server on
loopback synthesises each one's vector from its sentences' real vectors. Queries get the real model through it.
Needs `pip install numpy onnxruntime 'tokenizers>=1'`.
"""

import argparse
import base64
import json
import os
import random
import re
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import harness
from harness import Mcp, Rootnote, milliseconds, row, spread, timed

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
import numpy
import onnxruntime
import tokenizers

MODEL = harness.MODELS / "Xenova" / "all-MiniLM-L6-v2"
MOST_SENTENCES = 40_000
# A note draws on this many neighbouring sentences, so that it has a subject.
SENTENCES_OF_A_SUBJECT = 200
PASSAGES_A_NOTE = 10
QUERIES = 200
PAUSE = 0.005


class Embedder:
    def __init__(self, sentences: list[str]) -> None:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(str(MODEL / "onnx" / "model_quantized.onnx"), options)
        self.tokenizer = tokenizers.Tokenizer.from_file(str(MODEL / "tokenizer.json")).compile()
        self.known = {sentence: self.real(sentence) for sentence in sentences}

    def real(self, text: str) -> numpy.ndarray:
        ids = numpy.array([self.tokenizer.encode(text, padding=None).ids])
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": numpy.zeros_like(ids)}
        vector = self.session.run(None, inputs)[0][0].mean(0)
        return vector / numpy.linalg.norm(vector)

    def embed(self, text: str) -> str:
        parts = [self.known[it] for it in text.split(". ") if it in self.known]
        return base64.b64encode((sum(parts[1:], parts[0]) if len(parts) > 1 else self.real(text)).tobytes()).decode()

    def serve(self) -> str:
        embed = self.embed

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self) -> None:
                texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
                body = json.dumps({"data": [{"embedding": embed(text)} for text in texts]}).encode()
                self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}/v1"


def sentences_of(folder: Path) -> list[str]:
    pattern = re.compile(r"(?:^|(?<=\. ))[A-Z][a-z]*(?:,? [A-Za-z]+){7,30}(?=\.\s)", re.MULTILINE)
    texts = (note.read_text(errors="replace") for note in harness.notes_in(folder))
    sentences = list(dict.fromkeys(found for text in texts for found in pattern.findall(text)))[:MOST_SENTENCES]
    if len(sentences) < 10 * SENTENCES_OF_A_SUBJECT:
        raise SystemExit(f"{folder} has too little prose to make notes from")
    return sentences


def generate(vault: Path, sentences: list[str], count: int) -> None:
    chance = random.Random(2027)
    for number in range(count):
        start = chance.randrange(len(sentences) - SENTENCES_OF_A_SUBJECT)
        subject = sentences[start : start + SENTENCES_OF_A_SUBJECT]
        text = f"# {' '.join(chance.choice(subject).split()[1:4])} {number}\n"
        for part in range(PASSAGES_A_NOTE):
            text += f"\n## Part {part}\n\n{'. '.join(chance.sample(subject, 3))}. See [[n{chance.randrange(count)}]]\n"
        note = vault / str(number // 500) / f"n{number}.md"
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(text)
    harness.commit_all(vault)


def use(rootnote: Rootnote, vectors: str) -> None:
    settings = rootnote.vault / ".rootnote" / "config.toml"
    settings.parent.mkdir(exist_ok=True)
    settings.write_text(f'[search]\nvectors = "{vectors}"\n')


def ask(agent: Mcp, query: str, mode: str, limit: int = 10) -> set[str]:
    answer = agent.call("recall", query=query, mode=mode, limit=limit)
    if "degraded" in answer:
        raise RuntimeError(answer["degraded"])
    return {hit["cite"] for hit in answer["hits"]}


def measure(rootnote: Rootnote, endpoint: str, queries: list[str], notes: int) -> dict[str, str]:
    figures = {}
    use(rootnote, "exact")
    rootnote.run("model", "use", "synthesised", "--endpoint", endpoint)
    seconds, indexed = timed(lambda: rootnote.run("index", "--no-embed"))
    figures["Passages"] = f"{indexed['passages']:,}"
    figures["First keyword index"] = f"{seconds:.1f} s"
    rootnote.run("index", "--require-embeddings")
    disk = harness.disk_megabytes(rootnote.home)
    figures["Index on disk"] = f"{disk:,.0f} MB"

    agent, nearest = rootnote.mcp(), {}
    for vectors in ["exact", "approximate"]:
        use(rootnote, vectors)
        seconds = timed(lambda: rootnote.run("index"))[0]
        os.sync()
        nearest[vectors] = [ask(agent, query, "semantic", 20) for query in queries[QUERIES:]]
        times = milliseconds(lambda query: ask(agent, query, "hybrid"), queries[:QUERIES], PAUSE)
        figures[f"Warm hybrid `recall`, {vectors}, p50 / p95"] = spread(times)
    shares = [len(found & exact) / len(exact) for exact, found in zip(*nearest.values(), strict=True) if exact]
    figures["Approximate recall@20 against exact"] = f"{sum(shares) / len(shares):.3f}"
    figures["Building the forest"] = f"{seconds:.0f} s, {harness.disk_megabytes(rootnote.home) - disk:,.0f} MB"

    use(rootnote, "exact")
    paths = [f"{at // 500}/n{at}.md" for at in (number * 7919 % notes for number in range(200))]

    def find(number: int) -> None:
        if not ask(agent, f"edited{number}x", "keyword"):
            raise RuntimeError("a stale answer")

    def save(number: int) -> None:
        with (rootnote.vault / paths[number]).open("a") as note:
            note.write(f"\nedited{number}x\n")
        find(number)

    def write(number: int) -> None:
        agent.call("append", note=paths[number], text=f"edited{number}x")
        find(number)

    figures["A write, committed and found, p50 / p95"] = spread(milliseconds(write, range(100), 0.05))
    figures["An editor's save until it is found, p50 / p95"] = spread(milliseconds(save, range(100, 200), 0.05))
    agent.close()
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="English notes to take sentences and queries from")
    parser.add_argument("--notes", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        Rootnote(arguments.binary, Path(scratch), Path(scratch)).fetch_model()
    sentences, queries = sentences_of(arguments.folder), harness.sample_queries(arguments.folder, 2 * QUERIES)
    endpoint, columns = Embedder(sentences).serve(), []
    for notes in arguments.notes:
        with tempfile.TemporaryDirectory() as scratch:
            rootnote = Rootnote(arguments.binary, Path(scratch) / "vault", Path(scratch) / "home")
            generate(rootnote.vault, sentences, notes)
            time.sleep(2)
            try:
                columns.append(measure(rootnote, endpoint, queries, notes))
            finally:
                rootnote.stop()
    row(harness.hardware(), *(f"{notes:,} notes" for notes in arguments.notes))
    row(*["---"] * (len(columns) + 1))
    for label in columns[0]:
        row(label, *(column[label] for column in columns))


if __name__ == "__main__":
    main()
