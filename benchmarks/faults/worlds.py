"""A protocol of each kind, and the scripted models, application and colleague that they need."""

import json
from functools import partial

from aiohttp import ClientError, ClientSession

from benchmarks.faults.storm import TIMEOUT_SECONDS
from labapp.labels.labelling import give_labels, open_pairs
from labapp.lifecycle.controls import excuse_failures
from labapp.runs.models import Run
from tests.methods.rewrite import world as inns
from tests.releases.scripts import MODELS
from tests.support.provider import Http
from tests.support.world import PROMPT, QUEUES, RULES, spelled, tickets

KINDS = ("ace", "fewshot", "evolve", "gepa", "race", "compare", "gateway", "labels")
KINDS += ("mce", "research", "rewrite", "trim", "measure")
IDLE_RULE = "Mind the handbook, however long the day and whatever the weather, " * 8 + "\n"


def script(seen):
    return MODELS.get(seen.body["model"], MODELS["small"])(seen)


async def application(seen):
    way, prompt = seen.body["gateway"], "".join(seen.body["files"].values())
    turns = [{"role": "system", "content": prompt}, {"role": "user", "content": seen.body["input"]}]
    try:
        async with ClientSession(headers={"Authorization": f"Bearer {way['api_key']}"}) as client:
            body = {"model": way["model"], "messages": turns}
            reply = await client.post(f"{way['base_url']}/chat/completions", json=body)
            answer = (await reply.json())["choices"][0]["message"]["content"]
    except (TimeoutError, ClientError, KeyError):
        return Http(502)
    return Http(200, json.dumps({"answer": answer}))


def prepare(project, shop, number, heldout, kind=None, **changes):
    """A prompt and cases of its own, so that runs share neither a file nor a look."""
    kind, path = kind or KINDS[number % len(KINDS)], f"desk{number}/route.md"
    project.commit({path: PROMPT + (RULES + IDLE_RULE) * (kind == "trim")})
    data = {}
    for split, size in {"train": 32, "validation": 12, "heldout": heldout}.items():
        # In the word that varies, since rows that differ by a constant affix are the same rows.
        project.cases(f"{split}{number}", tickets(f"{split}{spelled(number)}", size))
        data[split] = f"{split}{number}.jsonl"
    usual = {
        "method": kind,
        "baseline": {"repo": "app", "files": [path]},
        "data": data,
        "budget": {"calls": 20_000, "usd": 20},
        "seed": number,
    }
    if kind in ("compare", "gateway", "labels"):
        usual |= {"method": "compare", "candidate": {"text": {path: PROMPT + RULES}}}
    protocol = usual | _particular(project, shop, number, kind) | changes
    patient = {"retries": 10, "timeout": TIMEOUT_SECONDS}
    for name in set(protocol.get("models", {}).values()) - {"shop"} or ["scripted"]:
        project.model(name, concurrency=24, max_output_tokens=900, **patient)
    return partial(project.freeze, **protocol)


def _particular(project, shop, number, kind):
    match kind:
        case "gateway":
            unpriced = {"input_price": None, "output_price": None, "retries": 10}
            project.model("shop", application=True, base_url=f"{shop.url}/answer", **unpriced)
            return {"models": {"target": "shop", "gateway": f"behind-{number}"}}
        case "labels":
            return {"scorer": "human"}
        case "mce":
            models = {"target": "copier", "optimizer": "builder"}
            return {"models": models, "options": {"iterations": 1}}
        case "research":
            bare = {"baseline": None, "data": None, "options": {"literature": False}}
            return bare | {"models": {"agent": "scientist"}}
        case "rewrite":
            turns = (
                t | {"Question": f"{t['Question'][:-1]}, desk {spelled(number)}x{spelled(n)}?"}
                for n, t in enumerate(inns.records())
            )
            files = {"corpus.jsonl": inns.jsonl(inns.passages()), "qrels.txt": inns.qrels()}
            project.write(files | {f"turns{number}.jsonl": inns.jsonl(turns)})
            split = {"validation": 0.25, "heldout": 0.75}
            return {
                "models": {"target": "rewriter"},
                "options": {"corpus": "corpus.jsonl", "qrels": "qrels.txt"},
                "baseline": None,
                "data": {"file": f"turns{number}.jsonl", "split": split},
            }
        case "trim":
            return {"decision": {"loss_limit": 0.2}, "options": {"keep_untested": False}}
    return {}


def attend(colleague):
    """What a person would do for the runs that wait for one. Gives those that can go on."""
    for run in Run.objects.filter(status="failed", reason__contains="without finishing a step"):
        print(f"Run {run} had to be resumed by hand. {run.reason}")
        yield run
    for run in Run.objects.filter(status__in=["paused", "failed"], reason__contains="No space"):
        print(f"Run {run} was resumed after the full disk. {run.reason}")
        yield run
    for run in Run.objects.filter(status="paused"):
        if pairs := list(open_pairs(run)):
            vague = QUEUES["white"]
            choices = {p.name: "right" if p.left == vague else "left" for p in pairs}
            give_labels(run, colleague, choices)
            yield run
        elif "--excuse-failures" in run.reason:
            excuse_failures(run, colleague)
            yield run
