"""Keeping the base up from the service: its sources and its gaps."""
