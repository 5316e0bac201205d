"""The other ways to read video. Each function with a `watch` is a job: see worker.py."""
