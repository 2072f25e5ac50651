"""The gRPC services of `proto/`, and their client."""

import os

# gRPC's core reads these once. Its fork handlers, which only serve children that go on using gRPC
# without an exec, write to stderr as subprocesses start; so does each failure that it also returns.
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
