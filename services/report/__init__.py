"""`footfall report`: runs as one HTML page."""
