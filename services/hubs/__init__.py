"""The implementations of `footfall.core.hub.Hub`."""
