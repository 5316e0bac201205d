"""The kinds of target. Each compares medians."""

from .model import GOPFS, Judge, Medians, Target


def at_most(text: str, value: float, limit: float) -> Target:
    return Target(text, f"{value:,.0f}" if value == int(value) else f"{value:.3f}", value <= limit)


def time_within(factor: float, peer: str, ours: str = GOPFS) -> Judge:
    return lambda medians: at_most(
        f"at most {factor:g} times the time of {peer}",
        medians[ours]["seconds"] / medians[peer]["seconds"],
        factor,
    )


def ahead_of_peers(factor: float = 1, ours: str = GOPFS) -> Judge:
    """At least `factor` times the rate of the fastest peer."""

    def judge(medians: Medians) -> Target:
        best = min(f["seconds"] for name, f in medians.items() if not name.startswith(GOPFS))
        lead = best / medians[ours]["seconds"]
        times = "" if factor == 1 else f" {factor:g} times"
        text = f"{ours}: at least{times} the best peer's rate"
        return Target(text.removeprefix(f"{GOPFS}: "), f"{lead:.3f}", lead >= factor)

    return judge


def ahead_of(factor: float, kind: str, ours: str = GOPFS) -> Judge:
    """The same, of the peers whose name has `kind` in it."""

    def judge(medians: Medians) -> Target:
        best = min(figures["seconds"] for name, figures in medians.items() if kind in name)
        lead = best / medians[ours]["seconds"]
        text = f"{ours}: at least {factor:g} times the best rate with {kind}"
        return Target(text.removeprefix(f"{GOPFS}: "), f"{lead:.3f}", lead >= factor)

    return judge


def share_of_fastest_within(factor: float, figure: str) -> Judge:
    def judge(medians: Medians) -> Target:
        peers = [name for name in medians if not name.startswith(GOPFS)]
        fastest = min(peers, key=lambda name: medians[name]["seconds"])
        return share_within(factor, figure, fastest)(medians)

    return judge


def share_within(factor: float, figure: str, peer: str) -> Judge:
    return lambda medians: at_most(
        f"at most {factor:g} times the {figure} of {peer}",
        medians[GOPFS][figure] / medians[peer][figure],
        factor,
    )


def count_within(limit: int, figure: str) -> Judge:
    return lambda medians: at_most(f"at most {limit} {figure}", medians[GOPFS][figure], limit)
