"""Runs a sweep: the planner's orders go to slots, and their reports go to the journal."""
