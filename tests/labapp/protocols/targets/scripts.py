from tests.support.world import QUEUES, colour_of, scripted_model

LENIENT = {"loss_limit": 0.2}


def by_model(seen):
    """`tiny` knows only the rules that it is shown, and the others know every queue."""
    if seen.body["model"] != "tiny" and not seen.shape:
        return QUEUES[colour_of(seen.last)] if seen.last.endswith(" form") else "Hm."
    return scripted_model(seen)
