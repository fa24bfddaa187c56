from labapp.console.pace import Pace


def test_the_time_left_follows_the_calls_that_were_made_since_resuming():
    now, made = 0, 100
    pace = Pace(400, lambda: made, lambda: now)
    said = []
    for now, made in [(5, 104), (10, 100), (20, 110), (200, 380), (300, 400)]:  # noqa: B007
        said.append(pace.time_left())
    assert said == ["", "", " (about 10 min left)", " (about 1 min left)", ""]
