"""Random mixes of all that a window records or closes on, against a model of the arrays.

ACU_RANDOM_SEEDS=FIRST-LAST chooses the scripts.
"""

import json
import os
import random

import pytest
from harness import cuda_script
from replay_checks import INPUT, METRICS

FIRST_SEED, LAST_SEED = map(int, os.environ.get("ACU_RANDOM_SEEDS", "1-8").split("-"))
OPTIONS = [[], ["--replay-window=3"], ["--section=LaunchStats"], ["--cache-control=all"]]


class Model:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pinned = "p" * (seed % 2)
        self.values = dict.fromkeys("abc" + self.pinned, 0)
        self.words = [f"alloc:{x}" for x in "abc"] + ["alloc:p:pinned"] * len(self.pinned)
        self.inputs, self.said = [], []

    def launch(self, name, verb="launch"):
        kernel, count = self.random.choice(["increment", "advance"]), self.random.choice([1, 2, 9])
        self.words.append(f"{verb}:{kernel}:{name}:{count}")
        self.inputs += [(kernel, self.values[name] + i) for i in range(count)]
        self.values[name] += count

    def assign(self, word, name, value):
        self.words.append(word)
        self.values[name] = value

    def show(self, name):
        self.words.append(f"print:{name}")
        self.said.append(f"{name} = {self.values[name]}")

    def step(self):
        name, other = self.random.sample("abc", 2)
        value = self.random.randrange(3)
        steps = [lambda: self.launch(name)] * 6 + [
            lambda: self.launch(name, "events"),
            lambda: self.assign(f"fill:{name}:{value}", name, value),
            lambda: self.assign(f"upload:{name}:{value}", name, value),
            lambda: self.assign(f"copy:{name}:{other}", name, self.values[other]),
            lambda: self.assign(f"alloc:{name}", name, 0),
            lambda: self.words.append(f"hand-over:{value}"),
            lambda: self.words.append(self.random.choice(["sync"] * 3 + ["host-function"])),
            lambda: self.show(name),
            lambda: self.assign(f"sync free:{name} alloc:{name}", name, 0),
        ]
        if self.pinned:
            steps += [
                lambda: self.launch("p"),
                lambda: self.assign(f"copy:p:{name}", "p", self.values[name]),
                lambda: self.assign(f"upload-later:{name}:p", name, self.values["p"]),
                lambda: self.assign(f"sync write:p:{value}", "p", value),
            ]
        self.random.choice(steps)()


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_results_and_inputs_are_the_models(double, seed):
    model = Model(seed)
    for _ in range(40):
        model.step()
    for name in model.values:
        model.show(name)
    kernel = model.random.choice([None, None, "advance"])
    options = OPTIONS[seed // 2 % len(OPTIONS)] + ["-k", kernel] * bool(kernel)
    script = cuda_script(" ".join(model.words))
    run = double.acu(
        "-o", "r", "--metrics", METRICS, *options, *script, env={"DOUBLE_SEED": str(seed)}
    )
    assert run.status == 0 and "WARNING" not in run.err, run.err
    assert [line for line in run.said if " = " in line] == model.said
    (report,) = json.loads(double.acu("-i", "r", "--json").out)["reports"]
    found = [(x["name"], x["metrics"][INPUT]["value"]) for x in report["kernels"]]
    assert found == [x for x in model.inputs if kernel in (None, x[0])]
