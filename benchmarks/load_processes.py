"""How the load generator scales over processes: python -m benchmarks.load_processes

A load can grow until its busiest process fills a core. That is measured in CPU time, so it needs no spare cores.
"""

import sys

from benchmarks.load import MANY_STREAMS, closed_loop, users

LEAST_GAIN = 0.7  # for each process


def main() -> int:
    print("| Processes | Tokens per CPU-second of the busiest | Gain | Calls counted, served |\n|--:|--:|--:|--:|")
    paces, missed = {}, False
    for processes in (1, 2, 4):
        run = closed_loop(users(MANY_STREAMS, processes=processes), pinned=False)
        paces[processes] = run.truth["tokens"] / max(run.loaded_cpu_s)
        gain, counts = paces[processes] / paces[1], (run.figures["requests"], run.truth["requests"])
        print(f"| {processes} | {paces[processes]:,.0f} | {gain:.1f}x | {counts[0]:,}, {counts[1]:,} |", flush=True)
        missed |= gain < LEAST_GAIN * processes or counts[0] != counts[1]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
