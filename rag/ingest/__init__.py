"""Keeps the base in step with its sources: sync, its report, forgetting and upkeep."""
