"""Runs one of the worlds through the product, look after look, against a scripted provider."""

import asyncio
import json
import re
from dataclasses import replace
from random import Random

import aiohttp
from django.contrib.auth.models import User

from labapp.labels.labelling import give_labels, open_pairs
from labapp.lifecycle.controls import queue
from tests.labapp.engine.worlds import BY_CHANCE, NEW, OLD, REWORDINGS
from tests.methods.core.scoring.judges.scripts import fenced_part, rating
from tests.support.provider import Http, Say
from tests.support.world import spelled


class Stage:
    """One world with one seed, on a project with no history."""

    def __init__(self, project, world, seed):
        self.project, self.world, self.rng = project, world, Random(seed)
        self.target = self.rng.choice(world.targets)
        self.stops_early = self.rng.random() < 0.3
        self.rows, self.outage_after = {}, None
        project.provider.script = self._reply
        project.model("scripted", cached_input_price=0.1, concurrency=32)
        project.model("other", concurrency=32)
        project.model("app", application=True, model="", base_url=f"{project.provider.url}/app")

    def looks(self, number):
        """The run of each look, until one keeps."""
        rows = self.world.before(self, self.world.draw(self.rng))
        run = None
        for look in range(number):
            if run and self.world.goes_on:
                run = self.project.resume(queue(self.world.goes_on(self, run, rows), None))
            else:
                run = self.run(rows, REWORDINGS[0] if look == 0 else self.rng.choice(REWORDINGS))
            yield run
            if run.verdict == "keep" or (self.world.goes_on and run.verdict != "inconclusive"):
                return
            if self.world in BY_CHANCE.values():
                rows = self._drawn_again(rows, 1000 * (look + 1))

    def _drawn_again(self, rows, offset):
        again = self.world.draw(self.rng)
        if self.world.fresh_cases:
            return [replace(row, number=row.number + offset) for row in again]
        return [replace(new, columns=old.columns) for old, new in zip(rows, again, strict=True)]

    def settings(self, rows, wording="{}", **changes):
        self.rows = {f"item{spelled(row.number)}": row for row in rows}
        cases = [row.case | {"input": wording.format(row.case["input"])} for row in rows]
        self.project.cases("heldout", cases)
        models = {"target": "app" if self.target in ("application", "gateway") else "scripted"}
        models |= {"gateway": "scripted"} if self.target == "gateway" else {}
        models |= (
            {"judge": "scripted"} if "criteria" in self.world.settings.get("scorer", "") else {}
        )
        other = {"model": "other"} if self.target == "other model" else {}
        decision = self.world.settings.get("decision", {}) | {"stop_early": self.stops_early}
        return {
            **self.world.settings,
            "models": models,
            "baseline": {"text": {self.world.prompt: OLD}},
            "candidate": {"text": {self.world.prompt: NEW}} | other,
            "data": {"heldout": "heldout.jsonl"},
            "decision": decision,
            "seed": self.rng.randrange(1000),
            **changes,
        }

    def protocol(self, rows, **changes):
        return self.project.protocol(**self.settings(rows, **changes))

    def run(self, rows, wording="{}", **changes):
        self.project.provider.requests.clear()
        self.outage_after = self.rng.randrange(5, 20) if self.rng.random() < 0.25 else None
        run = self.project.run(**self.settings(rows, wording, **changes))
        self.outage_after = None
        for _ in range(6):  # After the outage, each notice of the output cap, and labels.
            self._label_evenly(run)
            run = self.project.resume(run) if run.status == "paused" else run
        assert run.status == "finished", run.reason
        return run

    def _label_evenly(self, run):
        choices = {
            pair.name: "left" if pair.candidate_is_left == (n % 2 == 0) else "right"
            for n, pair in enumerate(open_pairs(run))
        }
        if choices:
            person, _ = User.objects.get_or_create(username="labeller", is_superuser=True)
            give_labels(run, person, choices)

    async def _reply(self, seen):
        if self.outage_after and len(self.project.provider.requests) > self.outage_after:
            return Http(401)
        if seen.shape:
            return rating(seen, int(fenced_part(seen, "work") == "good"))
        row = self.rows[re.search(r"item[a-z]+", seen.text)[0]]
        answer = row.new if "with care" in seen.text else row.old
        if "model" not in seen.body:
            return await self._as_an_application(seen, answer)
        await asyncio.sleep(answer.seconds)
        usage = {"prompt_tokens": answer.read, "completion_tokens": answer.written}
        usage["prompt_tokens_details"] = {"cached_tokens": answer.cached}
        ending = "length" if answer.cut_off else "stop"
        if answer.reads:
            return Say(tool_calls=[("read_file", {"path": answer.reads})])
        calls = [(name, {}) for name in answer.calls]
        return Say(answer.text, ending, usage=usage if answer.has_usage else None, tool_calls=calls)

    async def _as_an_application(self, seen, answer):
        await asyncio.sleep(answer.seconds)
        if (gateway := seen.body.get("gateway")) and not answer.skips_gateway:
            prompt = OLD if answer.ignores_files else seen.body["files"]["p.md"]
            asked = f"{prompt} {seen.body['input']}"
            async with aiohttp.ClientSession() as session:
                await session.post(
                    f"{gateway['base_url']}/chat/completions",
                    json={"model": "any", "messages": [{"role": "user", "content": asked}]},
                    headers={"Authorization": f"Bearer {gateway['api_key']}"},
                )
        usage = {"usage": {"input_tokens": answer.read, "output_tokens": answer.written}}
        return Http(200, json.dumps({"answer": answer.text} | (usage if answer.has_usage else {})))
