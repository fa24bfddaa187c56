"""A method, a task and a scorer that use nothing but the `assay` package."""

from assay import Method, Outcome, Prompt, Request, Score, Scorer, Task, TrialSize, Work


class Remind(Method, frozen=True):
    """Add each of some lines to the prompt, and keep those that help."""

    name = "remind"
    shares_a_run = True

    lines: list[str] = []

    def work(self, train, validation):
        return Work(trials=validation * (1 + len(self.lines)))

    async def search(self, lab, baseline):
        await lab.validate("baseline", baseline)
        path = baseline.prompts[0]
        for number, line in enumerate(self.lines):
            longer = lab.best.with_text(path, f"{lab.best.text(path)}{line}\n")
            await lab.validate(f"line/{number}", longer, parent=lab.best)
        lab.report("reminders", len(self.lines))
        return lab.best

    @classmethod
    def notes(cls, metrics):
        return [f"It tried {metrics['reminders']} reminders."] if "reminders" in metrics else []


class SecondTry(Task, frozen=True):
    """Asks twice, and scores the second reply."""

    name: str = "second_try"

    def harness(self, scorer):
        return AskTwice(scorer)


class AskTwice:
    def __init__(self, scorer):
        self.scorer = scorer

    async def load(self, steps, key, bundle, cases):
        async def trial(steps, key, case):
            request = Request(Prompt(bundle).messages(case.input))
            await steps.ask(f"{key}/first", "target", request)
            reply = await steps.ask(f"{key}/second", "target", request)
            score = self.scorer.score(reply.text, case.expected)
            return Outcome(score.value, reply.text, score.extracted, reply_key=f"{key}/second")

        return trial

    def size(self, bundle, cases):
        return [TrialSize("target", 2, bundle.size, 20)]


class FirstWord(Scorer, frozen=True):
    """The answer starts with the expected word."""

    def compare(self, answer, expected):
        word = answer.partition(" ")[0]
        return Score(float(word == expected), word, "")
