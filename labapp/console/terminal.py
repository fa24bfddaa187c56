"""Plans and runs in words, for the terminal."""

from labapp.evidence.failures import terminal_rows
from labapp.evidence.summary import Summary
from labapp.labels.labelling import Standing
from labapp.lifecycle.controls import Proposal
from labapp.protocols.first_request import FirstRequest
from labapp.runs.models import Run, Status
from methods.core.spend import in_money, money
from methods.core.wording import count, first_few, undisguised

NEXT_LINE = "\n" + " " * 12
SHOWN_SLICES = 5


def _table(rows: dict[str, str]) -> str:
    return "\n".join(f"{name:<12}{text}" for name, text in rows.items())


def describe_plan(proposal: Proposal) -> str:
    plan = proposal.plan
    rows = {"Method": plan.method}
    if plan.goes_on:
        rows["Goes on"] = plan.goes_on
    if plan.dataset:
        rows["Data set"] = plan.dataset
    if plan.cases:
        rows["Cases"] = ", ".join(f"{n:,} {split}" for split, n in plan.cases.items() if n)
        rows["Cases"] += f", and {plan.set_aside:,} set aside" if plan.set_aside else ""
    if plan.changes:
        rows["Changes"] = first_few(plan.changes, 10)
    if plan.training_reached is not None:
        train = count(plan.cases["train"], "training case")
        rows["Reaches"] = f"about {plan.training_reached:,} of {train}"
    rows["Calls"] = f"about {plan.calls:,}, and {plan.tokens:,} tokens"
    if plan.reused_pairs:
        rows["Reuses"] = f"{count(plan.reused_pairs, 'recorded pair')}, at no cost"
    rows["Cost"] = (
        f"likely {money(plan.likely_usd)}, at worst {money(plan.worst_usd)}"
        if plan.likely_usd and plan.worst_usd
        else "unknown: a model has no prices"
    )
    if power := plan.power:
        rows["Look"] = f"{power.look}, at {count(power.groups, 'held-out group')}"
        gain = power.detectable_gain
        rows["Detects"] = (
            f"a gain of {gain * 100:.0f} points or more" if gain else "no gain reliably"
        )
        if least := power.shown_loss_limit:
            rows["Loss limit"] = f"at least {least:.3f} ({least * 100:.1f} points) could pass"
        if said := power.as_a_gate:
            rows["As a gate"] = NEXT_LINE.join(said)
    parts = [_table(rows), *(f"Warning: {warning}" for warning in plan.warnings)]
    if snippet := proposal.render_call:
        parts.append(
            f"\nA result that is more than prompt text needs the render call:\n\n{snippet}"
        )
    return "\n".join(parts)


def describe_request(request: FirstRequest) -> str:
    turns = (f"[{role}]\n{undisguised(text)}" for role, text in request.turns)
    return "\n".join([f"One request, for {request.of}:", request.settings, *turns])


def describe_run(run: Run, has_token: bool = False) -> str:
    summary, usage = Summary(run), run.usage
    rows = {
        "Run": f"{run.id} ({run.method})",
        "Question": run.question,
        **({"Data set": str(run.dataset)} if run.dataset else {}),
        **({"Follows": f"run {run.continues}"} if run.continues else {}),
        "Verdict" if run.verdict else "Status": run.outcome,
    }
    if why := summary.reason if run.reason else run.progress.get("text"):
        rows[""] = why
    if (waiting := summary.waiting) and waiting.on != "cases":  # The inbox has a row of its own.
        rows["Waiting"] = waiting.text
    if run.reason and not run.verdict and (text := run.progress.get("text")):
        share = run.progress.get("share")
        rows["Got to"] = text + (f", {share:.0%} of that stage" if share else "")
    if findings := summary.findings:
        rows["Findings"] = NEXT_LINE.join(map(str, findings))
    if result := summary.result:
        unsealed = "" if result.sealed else ", unsealed"
        is_pairwise = run.protocol.frozen.is_pairwise
        scores = "none, since people compared the replies" if is_pairwise else "unknown"
        if result.baseline is not None:
            scores = f"baseline {result.baseline:.1%}, candidate {result.candidate:.1%}"
        rows["Scores"] = f"{scores} (look {result.look}{unsealed})"
        if result.untested:
            rows["Set aside"] = ", and ".join(result.untested)
        if flaws := summary.unusable:
            each = (f"{n:,} {flaw.replace('_', ' ')} of the {side}'s" for side, flaw, n in flaws)
            rows["Unusable"] = ", ".join(each)
        by_loss = sorted(result.slices, key=lambda each: each.gain)
        if by_loss:
            rows["Slices"] = first_few(list(map(str, by_loss)), SHOWN_SLICES, NEXT_LINE)
    if found := summary.measurements.measurement:
        for name, parts in (("Slices", found.slices), ("Checks", found.checks)):
            if weakest := [str(each) for each in sorted(parts, key=lambda each: each.score or 0)]:
                rows[name] = first_few(weakest, SHOWN_SLICES, NEXT_LINE)
    rows |= {name: NEXT_LINE.join(lines) for name, lines in terminal_rows(summary).items()}
    rows |= {name: NEXT_LINE.join(lines) for name, lines in summary.task_report.items()}
    if controls := summary.measurements.controls:
        each = (f"{c.name}, with no model: {c.score:.1%} ({c.split})" for c in controls)
        rows["Control"] = NEXT_LINE.join(each)
    if notes := summary.notes:
        rows["Notes"] = NEXT_LINE.join(notes)
    if run.sealed:
        rows["Changes"] = ", ".join(run.sealed.changes)
    if (change := getattr(run, "change", None)) and change.unproven:
        rows["Review"] = f"{change.get_state_display().lower()}, as unproven"
    if run.verdict == "keep" and summary.render_call():
        rows["To use it"] = "your application needs the render call, which the run's page shows"
    rows["Spent"] = (
        f"{count(usage.calls, 'call')}, {usage.input_tokens:,} tokens in, "
        f"{usage.output_tokens:,} out, {summary.cost}"
    )
    if usage.cached_tokens:
        saved = usage.saved_picodollars
        rows["Cached"] = f"{usage.cached_tokens:,} of those input tokens"
        rows["Cached"] += f", which saved {in_money(saved)}" if saved > 0 else ""
    if summary.reused:
        rows["Reused"] = summary.reused
    if run.unknown_calls:
        rows["Unknown"] = (
            f"{count(run.unknown_calls, 'call')} of those, charged at the worst case: "
            f"{in_money(usage.unknown_picodollars)}"
        )
    if summary.inbox_status:
        rows["Inbox"] = summary.inbox_status
    steps = [f"{step.text}{NEXT_LINE}  {step.command}" for step in summary.next_steps]
    if steps := list(filter(None, [*steps, _next_step(run, has_token)])):
        rows["Next"] = NEXT_LINE.join(steps)
    return _table(rows)


def _next_step(run: Run, has_token: bool) -> str | None:
    if Standing.of(run).left:
        return f"label in the browser, or: assay labels {run.id} --export pairs.csv"
    if run.status in (Status.PAUSED, Status.FAILED):
        return f"assay resume {run.id}"
    if run.dataset and run.is_over and run.kind == "generation":
        return f"check them in the browser, at {run.dataset.get_absolute_url()}check/"
    change = getattr(run, "change", None)
    review = "--reason R" if has_token else "--user U --reason R"
    if change and change.state == "approved" and not change.has_files:
        return None
    if change and change.state == "unproven" and run.verdict in ("keep", "inconclusive"):
        return f"to ship it anyway: assay approve {run.id} --accept-unproven {review}"
    if change and (push := change.push) and push.state == "open":
        return f"merge {push.pull_request or f'the branch {push.branch} into {push.base}'}"
    return {
        "waiting": f"review it in the browser, or: assay approve {run.id} {review}",
        "approved": f"assay apply {run.id}",
        "applied": f"nothing; to undo it: assay rollback {run.id}",
    }.get(change.state if change else "")
