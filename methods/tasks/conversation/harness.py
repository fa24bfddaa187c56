"""One trial of a conversation: the user and the agent take turns until one of them ends it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from statistics import fmean

from methods.core.bundle import Bundle
from methods.core.cases import Case
from methods.core.chat import Reply
from methods.core.framework.harness import Outcome, Trial, TrialSize, pair_of, score_trajectory
from methods.core.roles import USER
from methods.core.scoring.base import Scorer
from methods.core.steps import Steps
from methods.core.trajectory import Trajectory, Turn
from methods.tasks.conversation.agents import Agent, Ended
from methods.tasks.conversation.cases import Scene
from methods.tasks.conversation.users import ScriptedUser, SimulatedUser, User

LIKELY_TURNS = 8
"""Until a trial is measured, a simulated user is taken to use half of `max_turns`, up to this."""
USER_BYTES, AGENT_BYTES = 120, 300

NewAgent = Callable[[Steps, str, Case, Scene], Agent]


class Agents(ABC):
    """Makes a bundle's agent for each trial."""

    @abstractmethod
    async def of(self, steps: Steps, key: str, bundle: Bundle) -> NewAgent: ...

    @abstractmethod
    def size(self, bundle: Bundle, cases: Sequence[Case], turns: float) -> TrialSize:
        """Of the agent's calls in a conversation of so many turns."""


async def converse(user: User, agent: Agent) -> tuple[Trajectory, str]:
    """Also the agent's flaw, if that is what ended it."""
    so_far: list[tuple[str, str]] = []
    try:
        while not (move := await user.move(so_far)).ending:
            so_far.append((move.text, await agent.hear(len(so_far) + 1, move.text)))
        last = [Turn(role="user", text=move.text)] if move.text else []
        ending, why, flaw = move.ending, move.why, ""
    except Ended as ended:
        last, ending, why, flaw = [], ended.ending, ended.why, ended.flaw
    trajectory = Trajectory(
        turns=(*agent.turns, *last),
        state=await agent.final_state(),
        reports_calls=agent.reports_calls,
        ending=ending,
        why=why,
    )
    return trajectory, flaw


@dataclass
class ConversationHarness:
    scorer: Scorer
    agents: Agents
    brief: str
    closing: str
    max_turns: int
    _first_sides: dict[str, dict[str, Reply]] = field(default_factory=dict)
    """The user's replies in each pair whose second side is still to come."""

    async def load(self, steps: Steps, key: str, bundle: Bundle, cases: Sequence[Case]) -> Trial:
        new_agent = await self.agents.of(steps, key, bundle)

        async def trial(steps: Steps, key: str, case: Case) -> Outcome:
            scene = Scene.of(case)
            with closing(new_agent(steps, key, case, scene)) as agent:
                trajectory, flaw = await converse(self._user(steps, key, scene), agent)
            outcome = await score_trajectory(steps, key, self.scorer, case, trajectory)
            return replace(outcome, flaw=flaw or outcome.flaw)

        return trial

    def _user(self, steps: Steps, key: str, scene: Scene) -> User:
        if scene.user_turns:
            return ScriptedUser(scene.user_turns)
        replies: dict[str, Reply] = {}
        pair, repeat = pair_of(key)
        if pair in self._first_sides:
            replies = self._first_sides.pop(pair)
        elif pair:
            self._first_sides[pair] = replies
        settings = self.brief, self.closing, self.max_turns
        return SimulatedUser(steps, pair or key, replies, scene.scenario, repeat, *settings)

    def size(self, bundle: Bundle, cases: Sequence[Case]) -> list[TrialSize]:
        scenes, likely = list(map(Scene.of, cases)), min(LIKELY_TURNS, (self.max_turns + 1) // 2)
        turns = fmean(len(scene.user_turns) or likely for scene in scenes)
        sizes = [self.agents.size(bundle, cases, turns)]
        if played := [scene.scenario for scene in scenes if not scene.user_turns]:
            read = len(self.brief) + fmean(len(each.encode()) for each in played)
            read += likely / 2 * (USER_BYTES + AGENT_BYTES)
            # One more call ends it, and another asks how it stood.
            share = len(played) / len(cases)
            sizes.append(TrialSize(USER, (likely + 2) * share, read, USER_BYTES, shared=share))
        return sizes
