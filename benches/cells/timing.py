# What the other cell scripts here share. speed.py puts it in front of each.
import statistics
import time

MIB = 1 << 20


def emit(metric, value):
    print(metric, value, sep="\t")


def median_seconds(action, budget=1.0, least=5):
    action()
    action()
    samples, deadline = [], time.perf_counter() + budget
    while len(samples) < least or time.perf_counter() < deadline:
        start = time.perf_counter()
        action()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)
