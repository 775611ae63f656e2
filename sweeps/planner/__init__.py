"""Decides what a sweep trains next, from its history alone. `docs/search.md` gives the rules."""

from toprung.sweeps.planner.planner import Order, Planner

__all__ = ["Order", "Planner"]
