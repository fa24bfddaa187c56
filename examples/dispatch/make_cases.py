"""Writes this folder's cases from sentence patterns. Their answers follow from how each was made.

The prompt does not give the dispatch system's conventions: a country is its two-letter code, a day
is its first three letters, or "any", and crates are a number. No country is in two cases.
"""

import csv
import json
import random
from pathlib import Path

SIZES = {"train": 12, "validation": 8, "heldout": 32}
COUNTRIES = """Portugal PT, Spain ES, France FR, Germany DE, Austria AT, Poland PL, Hungary HU,
Croatia HR, Serbia RS, Bulgaria BG, Greece GR, Italy IT, Switzerland CH, Belgium BE, Ireland IE,
Norway NO, Sweden SE, Finland FI, Estonia EE, Latvia LV, Lithuania LT, Denmark DK, Canada CA,
Peru PE, Ecuador EC, Chile CL, Kenya KE, Ghana GH, Senegal SN, Egypt EG, Tunisia TN, Japan JP,
Australia AU, Brazil BR, Mexico MX, India IN, China CN, Turkey TR, Romania RO, Argentina AR,
Colombia CO, Nigeria NG, Morocco MA, Thailand TH, Vietnam VN, Indonesia ID, Malaysia MY,
Singapore SG, Ukraine UA, Iceland IS, Pakistan PK, Luxembourg LU"""
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
IN_WORDS = {"two": 2, "three": 3, "five": 5, "six": 6, "eight": 8, "ten": 10, "a dozen": 12}
DATED = [
    "Send {n} crates to {country} on {day}.",
    "{country} needs {n} crates by {day}.",
    "Can you get {n} crates to {country} for {day}?",
    "{day} delivery: {n} crates, {country} depot.",
    "Our shop in {country} ran out. We want {n} crates on {day}.",
    "For {day}, book {n} crates to {country} please.",
    "hi, {n} crates for {country}, {day} if you can",
    "Put {n} crates on the {day} flight to {country}.",
]
UNDATED = [
    "Send {n} crates to {country}.",
    "{country} would like {n} crates, no rush.",
    "Please add {n} crates for the shop in {country}.",
]


def case(country: str, code: str, rng: random.Random) -> tuple[str, str]:
    day = rng.choice(DAYS) if rng.random() < 0.8 else ""
    said = rng.choice(list(IN_WORDS)) if rng.random() < 0.4 else str(rng.randint(2, 60))
    crates = IN_WORDS.get(said) or int(said)
    order = rng.choice(DATED if day else UNDATED).format(n=said, country=country, day=day)
    return order, json.dumps({"country": code, "crates": crates, "day": day[:3] or "any"})


if __name__ == "__main__":
    rng = random.Random(1)
    countries = iter(rng.sample(COUNTRIES.split(","), sum(SIZES.values())))
    for split, size in SIZES.items():
        with Path(__file__).with_name(f"{split}.csv").open("w", newline="") as file:
            rows = [case(*next(countries).split(), rng) for _ in range(size)]
            csv.writer(file, lineterminator="\n").writerows([("input", "expected"), *rows])
