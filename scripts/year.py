#!/usr/bin/env python3
"""Plays a year of an agent's use through MCP, with planted repeats, near misses and corrections, and checks the memory.

With --scifact, it also replays half of that set's queries as usage, and scores the other half before and after.
Exits 1 on a miss.
"""

import argparse
import datetime
import json
import random
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import harness
from harness import Mcp, Rootnote, row

COLOURS = "amber azure bronze coral crimson ebony golden indigo ivory jade lilac maroon ochre olive pearl russet"
ANIMALS = (
    "badger bison crane dingo egret falcon gecko heron ibex jackal koala lemur marten newt osprey puffin "
    "quail raven stoat tapir urchin viper walrus yak zebra otter lynx moose finch trout"
)
TAIL = ", which the team confirmed while going through the runbook after the last review of its alerts."
# Title, statement, question, and a correction that shares no word with that question.
TOPICS = [
    ("port", "The {s} service listens on port {v}", "which port does the {s} service listen on?", "Clients use {v}."),
    ("backups", "Backups of the {s} service are kept for {v} days", "how long are {s} backups kept?", "Purge at {v}."),
    ("host", "The {s} service runs on the host node-{v}", "where does the {s} service run?", "Moved to node-{v}."),
    ("timeout", "Requests to the {s} service time out after {v} ms", "what is the {s} timeout?", "Give up at {v}."),
    ("audit", "The {s} service is audited again in {v}", "when is the {s} service audited?", "Put off until {v}."),
    ("cache", "The {s} service does {v}cache its responses", "does the {s} service cache?", "Reversed: {v}stored."),
]
REWORDINGS = [("confirmed", "also confirmed"), ("going through", "going over"), (", which", " which"), ("", "")]
WRITES_A_DAY = 10


@dataclass
class Fact:
    subject: str
    topic: int
    value: str
    path: str = ""
    is_corrected: bool = False
    texts: list[str] = field(default_factory=list)

    def statement(self) -> str:
        return TOPICS[self.topic][1].format(s=self.subject, v=self.value) + TAIL

    def question(self) -> str:
        return TOPICS[self.topic][2].format(s=self.subject)


class Year:
    def __init__(self, agent: Mcp, seed: int) -> None:
        self.agent, self.chance = agent, random.Random(seed)
        subjects = [f"{colour} {animal}" for colour in COLOURS.split() for animal in ANIMALS.split()]
        # Names that differ in one character are the hardest to keep apart.
        subjects += [f"svc-{number}" for number in range(100, 300)]
        self.untold = [(subject, topic) for subject in subjects for topic in range(len(TOPICS))]
        self.chance.shuffle(self.untold)
        self.facts: list[Fact] = []
        self.counts: Counter[str] = Counter()

    def value(self, topic: int, old: str | None = None) -> str:
        if TOPICS[topic][0] == "cache":
            return self.chance.choice([it for it in ("", "not ") if it != old])
        return str(self.chance.choice([it for it in self.chance.sample(range(2030, 2060), 2) if str(it) != old]))

    def write(self, fact: Fact, text: str, title: str, **fields: object) -> bool:
        written = self.agent.call("create_note", title=title, text=text, source="runbook", fields=fields)
        fact.path = written["path"]
        fact.texts.append(text)
        self.counts["writes"] += 1
        return bool(written.get("merged"))

    def tell(self) -> None:
        subject, topic = self.untold.pop()
        fact = Fact(subject, topic, self.value(topic))
        self.facts.append(fact)
        self.counts["distinct facts"] += 1
        self.counts["distinct facts merged away"] += self.write(fact, fact.statement(), f"{subject} {TOPICS[topic][0]}")

    def repeat(self) -> None:
        fact = self.chance.choice([it for it in self.facts if not it.is_corrected])
        text, original = fact.statement().replace(*self.chance.choice(REWORDINGS)), fact.path
        title = f"{TOPICS[fact.topic][0]} of {fact.subject}" + " again" * (len(fact.texts) - 1)
        is_merged = self.write(fact, text, title)
        self.counts["repeats"] += 1
        self.counts["repeats merged into their original"] += is_merged and fact.path == original
        self.counts["distinct facts merged away"] += is_merged and fact.path != original

    def correct(self, day: datetime.date) -> None:
        fact = self.chance.choice(self.facts)
        fact.value, fact.is_corrected = self.value(fact.topic, fact.value), True
        is_terse = self.chance.random() < 0.3
        text = TOPICS[fact.topic][3].format(v=fact.value) if is_terse else fact.statement()
        title = f"{'Change' if is_terse else fact.subject} {self.counts['writes']}"
        self.counts["corrections"] += 1
        fact.texts.clear()
        self.counts["distinct facts merged away"] += self.write(
            fact, text, title, supersedes=fact.path, valid_from=day.isoformat()
        )

    def ask(self, fact: Fact) -> str | None:
        hits = self.agent.call("recall", query=fact.question())["hits"]
        return str(hits[0]["path"]) if hits else None


def year(binary: Path, scratch: Path, seed: int) -> bool:
    rootnote = Rootnote(binary, scratch / "year", scratch / "year-home")
    rootnote.run("init", str(rootnote.vault))
    rootnote.run("index", "--require-embeddings")
    play = Year(rootnote.mcp(), seed)
    for days_ago in range(365, 0, -1):
        for _ in range(WRITES_A_DAY):
            roll = play.chance.random() if len(play.facts) > 20 else 1
            if roll < 0.2:
                play.repeat()
            elif roll < 0.4:
                play.correct(datetime.date.today() - datetime.timedelta(days_ago))
            else:
                play.tell()
        for fact in play.chance.sample(play.facts, 4):
            if path := play.ask(fact):
                play.agent.call("read_note", note=path)
        if days_ago % 30 == 0:
            play.counts["notes that `dream` archived"] += len(rootnote.run("dream")["archived"])
    corrected = [fact for fact in play.facts if fact.is_corrected]
    first = sum(play.ask(fact) == fact.path for fact in corrected)
    lost = sum(text not in (rootnote.vault / fact.path).read_text() for fact in play.facts for text in fact.texts)
    play.agent.close()
    rootnote.stop()
    for name, count in play.counts.items():
        row(name.capitalize(), f"{count:,}")
    row("Texts that are not in their note", lost)
    row("Corrected facts whose current note comes first", f"{first} of {len(corrected)}, {first / len(corrected):.1%}")
    return first >= 0.95 * len(corrected) and lost + play.counts["distinct facts merged away"] == 0


def scifact(binary: Path, scratch: Path, source: Path) -> bool:
    rootnote = Rootnote(binary, scratch / "scifact", scratch / "scifact-home")
    rootnote.vault.mkdir()
    for document in map(json.loads, (source / "corpus.jsonl").open()):
        (rootnote.vault / f"{document['_id']}.md").write_text(f"# {document['title']}\n\n{document['text']}\n")
    queries = {query["_id"]: query["text"] for query in map(json.loads, (source / "queries.jsonl").open())}
    answers: dict[str, list[str]] = {}
    for line in (source / "qrels/train.tsv").read_text().splitlines()[1:]:
        query, document = line.split("\t")[:2]
        answers.setdefault(query, []).append(f"{document}.md")
    # SciFact pairs a claim with its negation, so a split by query would warm the other half's answers.
    replayed = [query for query, notes in answers.items() if int(notes[0][:-3]) % 2]
    questions = scratch / "held-out.jsonl"
    held_out = [{"question": queries[it], "notes": answers[it]} for it in answers if it not in set(replayed)]
    questions.write_text("".join(json.dumps(it) + "\n" for it in held_out))

    def score() -> float:
        return float(rootnote.run("eval", str(questions), "--mode", "hybrid")["results"][0]["ndcg_at_10"])

    rootnote.run("index", "--require-embeddings")
    before, agent = score(), rootnote.mcp()
    for query in replayed:
        for hit in agent.call("recall", query=queries[query])["hits"][:1]:
            agent.call("read_note", note=hit["path"])
    agent.close()
    after = score()
    rootnote.stop()
    row(f"nDCG@10 on {len(held_out)} SciFact queries, after {len(replayed)} others", f"{before:.4f} to {after:.4f}")
    return after >= before - 0.005


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, default=harness.RELEASE_BINARY)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--scifact", type=Path, metavar="FOLDER", help="the set, in BEIR layout")
    arguments = parser.parse_args()
    row(harness.hardware(), "")
    row("---", "---")
    with tempfile.TemporaryDirectory() as scratch:
        passed = [year(arguments.binary, Path(scratch), arguments.seed)]
        passed += [scifact(arguments.binary, Path(scratch), arguments.scifact)] if arguments.scifact else []
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
