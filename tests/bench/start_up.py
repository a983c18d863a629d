"""What acu adds to a program that launches one kernel."""

from harness import ACU, WORKLOADS

from .measuring import measure

TARGET_SECONDS = 0.5


def start_up(machine):
    acu = [ACU, "-f", "-o", "r", "--metrics=ppu__time_duration.sum"]
    variants = [], acu, [*acu, "--counter-access=context"]
    command = [WORKLOADS / "accumulate", 0, 0]
    rounds = [[measure(machine, *x, *command)["wall"] for x in variants] for _ in range(3)]
    bare, timed, counted = (min(seconds) for seconds in zip(*rounds))
    print(
        f"  bare {bare:.2f} s; acu adds {timed - bare:.2f} s (target: {TARGET_SECONDS}),", end=" "
    )
    print(f"and {counted - bare:.2f} s with counters")
    return timed - bare <= TARGET_SECONDS
