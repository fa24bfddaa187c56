"""Serve the scripted agents, so that a real run can pair them with a real target model.

python -m tests.methods.mce.serve_agents
"""

import signal

from tests.methods.mce.scripted import agents
from tests.support.provider import ScriptedProvider

if __name__ == "__main__":
    print(ScriptedProvider(agents).url, flush=True)
    signal.pause()
