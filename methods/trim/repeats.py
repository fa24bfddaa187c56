"""The usual search, which removes a rule only if the cases have shown that they depend on it.

When nothing is lost without a rule, it may be useless, or no case may have called for it. Scores
cannot tell these apart, and neither can shared words. They can tell when a rule does the work of
another, so that is the rule that goes.
"""

from collections.abc import Sequence

from methods.trim.results import Worth
from methods.trim.search import Search
from methods.trim.words import alike, says_more, words_of


class RepeatsOnly(Search):
    """It takes every rule out as `Search` does, to find those that are needed. Most go back."""

    async def remove(self, group: Sequence[int]) -> None:
        await super().remove(group)
        if len(group) == 1 and self.results[group[0]].status == "needed":
            await self._find_repeats(group[0])

    async def name_twins(self) -> None:
        """Each was named as soon as it could be, in case the tests run out."""

    def settle(self) -> None:
        self.removals = [[position] for position in sorted(self.leaving)]
        super().settle()

    @property
    def leaving(self) -> set[int]:
        return set(self.among("repeats"))

    def _without_loss(self, position: int, measured: Worth) -> None:
        self.results[position].status, self.results[position].worth = "untested", measured

    async def _find_repeats(self, needed: int) -> None:
        """Of the rules that can stand in for each other, the one that says most stays."""
        twins = [needed]
        for other in alike(self.parts, needed, self.among("untested")):
            if not (measured := await self._worth_in_place_of(needed, other)):
                break
            self.results[other].worth = measured
            twins.append(other)
        stays = max(twins, key=lambda position: len(words_of(self.parts[position].text)))
        for position in twins:
            finding = self.results[position]
            if position == stays:
                finding.status = "needed"
                continue
            more = says_more(self.parts[position], self.parts[stays], self.cases)
            finding.status = "says_more" if more else "repeats"
            finding.twin = self.parts[stays].text

    async def _worth_in_place_of(self, needed: int, other: int) -> Worth | None:
        """Only if it does as well as the needed rule, and better than neither, beyond chance."""
        if not (swapped := await self._swapped(needed, other)):
            return None
        measured = self._worth(swapped, await self._score({*self.gone, needed}), together=1)
        return measured if measured.lower > 0 else None
