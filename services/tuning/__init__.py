"""`footfall sweep`: a search over settings and seeds. Start reading at `sweep.py`."""
