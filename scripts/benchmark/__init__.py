"""Measures gopfs beside its peers. scripts/bench runs it, and rows/ holds what is measured."""
