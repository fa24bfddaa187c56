"""Writes this folder's cases from sentence patterns. Their answers follow from how each was made.

The prompt does not give the dispatch system's conventions: a city is in capitals, a day is its
first three letters in capitals, or ANY, and crates are a number. No city is in two splits.
"""

import csv
import json
import random
from pathlib import Path

SIZES = {"train": 24, "validation": 12, "heldout": 48}
CITIES = """Lisbon Porto Madrid Seville Valencia Bilbao Paris Lyon Nantes Lille Bordeaux Toulouse
Berlin Hamburg Munich Leipzig Bremen Dresden Vienna Graz Prague Brno Warsaw Krakow Gdansk Budapest
Zagreb Split Belgrade Sofia Athens Rome Milan Turin Naples Genoa Bologna Zurich Geneva Basel
Brussels Ghent Antwerp Utrecht Rotterdam Amsterdam London Leeds Bristol Glasgow Cardiff Belfast
Dublin Cork Oslo Bergen Stockholm Uppsala Helsinki Turku Tallinn Riga Vilnius Copenhagen Aarhus
Toronto Ottawa Calgary Boston Denver Seattle Austin Chicago Lima Quito Santiago Nairobi Accra Dakar
Cairo Tunis Osaka Seoul Perth"""
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
IN_WORDS = {"two": 2, "three": 3, "five": 5, "six": 6, "eight": 8, "ten": 10, "a dozen": 12}
DATED = [
    "Send {n} crates to {city} on {day}.",
    "{city} needs {n} crates by {day}.",
    "Can you get {n} crates to {city} for {day}?",
    "{day} delivery: {n} crates, {city} depot.",
    "Our {city} shop ran out. We want {n} crates on {day}.",
    "For {day}, book {n} crates to {city} please.",
    "hi, {n} crates for {city}, {day} if you can",
    "Put {n} crates on the {day} lorry to {city}.",
]
UNDATED = [
    "Send {n} crates to {city}.",
    "{city} would like {n} crates, no rush.",
    "Please add {n} crates for the {city} shop.",
]


def case(city: str, rng: random.Random) -> tuple[str, str]:
    day = rng.choice(DAYS) if rng.random() < 0.8 else ""
    said = rng.choice(list(IN_WORDS)) if rng.random() < 0.4 else str(rng.randint(2, 60))
    crates = IN_WORDS.get(said) or int(said)
    order = rng.choice(DATED if day else UNDATED).format(n=said, city=city, day=day)
    expected = {"city": city.upper(), "crates": crates, "day": day[:3].upper() or "ANY"}
    return order, json.dumps(expected)


if __name__ == "__main__":
    rng = random.Random(1)
    cities = iter(rng.sample(CITIES.split(), sum(SIZES.values())))
    for split, size in SIZES.items():
        with Path(__file__).with_name(f"{split}.csv").open("w", newline="") as file:
            rows = [case(next(cities), rng) for _ in range(size)]
            csv.writer(file, lineterminator="\n").writerows([("input", "expected"), *rows])
