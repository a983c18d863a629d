"""Finds the native counters behind a set, by following the formulas of --query-metrics."""

import re

from .measuring import succeed

NAME = re.compile(r"[a-z]\w*__[\w.]+")
# A suffix behind brackets belongs to each name inside.
WITH_SUFFIX = re.compile(r"\((.*)\)(\.[\w.]+)")
DURATION, DURATION_COUNTER = "timer__duration", "gpu__time_duration.sum"


def describe(machine, chip, choice):
    """The match and the formula of each metric, in acu's order."""
    run = succeed(machine.acu("--query-metrics", "--chip", chip, choice))
    rows = [re.split(" {2,}", line.strip()) for line in run.out.splitlines()]
    return {row[0]: (row[3], row[4]) for row in rows if NAME.fullmatch(row[0])}


def operands_of(formula):
    bracketed = WITH_SUFFIX.fullmatch(formula)
    names, suffix = bracketed.groups() if bracketed else (formula, "")
    return [name + suffix for name in NAME.findall(names)]


def add_operands(machine, chip, described):
    while True:
        operands = {name for _, formula in described.values() for name in operands_of(formula)}
        unknown = operands - {*described, DURATION}
        if not unknown:
            return
        found = describe(machine, chip, "--metrics=" + ",".join(unknown))
        described.update({name: found[name] for name in unknown})


def counters_behind(name, described):
    if name == DURATION:
        return [DURATION_COUNTER]
    match, formula = described[name]
    # Properties of the launch and of the device have no suffix, and need no counter.
    if match == "native" and "." in name:
        return [name]
    return [x for operand in operands_of(formula) for x in counters_behind(operand, described)]


def native_counters(machine, chip, set_name, collected):
    """In the order in which acu plans them, since CUPTI's number of passes depends on it."""
    described = describe(machine, chip, f"--set={set_name}")
    metrics = [name for name in described if name in collected]
    add_operands(machine, chip, described)
    return list(dict.fromkeys(x for name in metrics for x in counters_behind(name, described)))
