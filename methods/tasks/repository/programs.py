"""The coding agents that Assay can start, and where each looks for its instructions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

PROGRAM = "ASSAY_AGENT"
"""The variable that holds the program's path, which is no part of a protocol."""

# Agents look at their work with git. Its files stay out of the workspace, in one pack.
ONE_COMMIT = """(
export GIT_AUTHOR_DATE=2000-01-01T00:00Z GIT_COMMITTER_DATE=2000-01-01T00:00Z
git config --global user.name Agent && git config --global user.email agent@sandbox &&
git config --global safe.directory '*' && git init -q -b main --separate-git-dir /tmp/git . &&
git -c core.bigFileThreshold=1 -c core.compression=1 add -Af && git commit -qm Start
) >/dev/null 2>&1 </dev/null
"""


@dataclass(frozen=True)
class Kind:
    instructions: str = "AGENTS.md"
    skills: str = ".agents/skills"
    shadows: Sequence[str] = ()
    """Files that it would read in the place of its instructions, or as more of them.

    Only the first placing hides them.
    """
    arguments: str = '"$@"'
    """For the shell. The task comes on standard input."""
    env: Mapping[str, str] = field(default_factory=dict)
    own_bytes: int = 10_000
    """Its system prompt and tools, for estimates."""


KINDS = {
    "codex": Kind(
        shadows=["AGENTS.override.md"],
        # Assay's sandbox takes the place of its own, and the gateway does the retrying.
        arguments="""exec --skip-git-repo-check --ephemeral --sandbox danger-full-access \
-c approval_policy=never -c 'projects={"/workspace"={trust_level="trusted"}}' \
-c analytics.enabled=false -c features.plugins=false \
--color never --model "$ASSAY_MODEL" -c model_provider=assay -c model_providers.assay.name=Assay \
-c "model_providers.assay.base_url=$OPENAI_BASE_URL" -c model_providers.assay.wire_api=responses \
-c model_providers.assay.env_key=OPENAI_API_KEY -c model_providers.assay.request_max_retries=0 \
-c model_providers.assay.stream_max_retries=0 \
-c model_providers.assay.stream_idle_timeout_ms=86400000 "$@" -""",
        env={"CODEX_HOME": "/dev/shm"},  # It installs no `apply_patch` under /tmp.
        own_bytes=41_000,
    ),
    "claude-code": Kind(
        instructions="CLAUDE.md",
        skills=".claude/skills",
        shadows=["CLAUDE.local.md"],
        arguments='--print --dangerously-skip-permissions --model "$ASSAY_MODEL" "$@"',
        env={
            "API_TIMEOUT_MS": "86400000",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "IS_SANDBOX": "1",
        },
        own_bytes=50_000,
    ),
    "command": Kind(),
}
INSTRUCTIONS = {kind.instructions for kind in KINDS.values()}


class Program(BaseModel, frozen=True):
    """A registered agent, as a protocol pins it."""

    name: str
    kind: str
    version: str
    sha256: str
    """Of all its files."""
    arguments: list[str]

    def __str__(self) -> str:
        return f"{self.name} ({self.version or 'a command'}, fingerprint {self.sha256[:12]})"

    @property
    def argv(self) -> list[str]:
        start = f'{ONE_COMMIT}exec "${PROGRAM}" {KINDS[self.kind].arguments}'
        return ["sh", "-c", start, self.name, *self.arguments]
