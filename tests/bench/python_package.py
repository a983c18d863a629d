"""What the Python package costs."""

import made_up
from harness import TESTS
from python_programs import misranked_pairs, run_python, run_with_torch

STARTS = "early", "late"
LAUNCHES = 100_000


def python_blocks(machine):
    bare = run_with_torch(machine, "late", "bare")["speeds"]
    is_met = True
    for start in STARTS:
        result = run_with_torch(machine, start, "latency")
        long, short = (own / base - 1 for own, base in zip(result["speeds"], bare))
        print(f"  {start} import: the first block takes {result['first']:.2f} s,", end=" ")
        print(f"and later ones {result['later']:.2f} s (target: 0.5)")
        print(f"    between blocks, long launches {long:+.2%} and short {short:+.2%} (target: 1%)")
        is_met &= result["later"] < 0.5 and max(long, short) < 0.01
    return is_met


def python_sweep(machine):
    is_met = True
    for start in STARTS:
        result = run_with_torch(machine, start, "sweep")
        wrong = misranked_pairs(result)
        print(f"  {start} import: 20 configurations take {result['seconds']:.1f} s", end=" ")
        print(f"(target: 10), and {len(wrong)} pairs are ranked unlike do_bench's")
        is_met &= result["seconds"] < 10 and not wrong
    return is_met


def python_frame(machine):
    """The launches of an H100's report with the default set, many times over. It needs no GPU."""
    bodies = list(made_up.bodies((TESTS / "data/reports/faults-default.acurep").read_bytes()))
    places = [i for i, body in enumerate(bodies) if body[0] >> 3 == made_up.KERNEL]
    frames = [made_up.frame(body) for body in bodies]
    launches = [frames[places[i % len(places)]] for i in range(LAUNCHES - len(places))]
    end = places[-1] + 1
    with open(machine.folder / "large.acurep", "wb") as report:
        report.writelines([made_up.HEADER, *frames[:end], *launches, *frames[end:]])
    source = """
        import acu, pandas, time
        start, before = time.perf_counter(), sum(os.times()[:4])
        shape = acu.load("large").to_pandas().shape
        print(json.dumps([time.perf_counter() - start, sum(os.times()[:4]) - before, *shape]))
    """
    seconds, cpu_seconds, rows, columns = min(run_python(machine, source) for _ in range(3))
    print(f"  {rows} launches with {columns} columns take {seconds:.2f} s (target: 3),", end=" ")
    print(f"and {cpu_seconds:.2f} s of CPU time")
    return rows == LAUNCHES and seconds < 3
