"""The ways that a command ends early without mtqe being at fault."""


class UserError(ValueError):
    """A mistake in a file, a setting or an argument. The message names the cause and the cure."""


class Stopped(KeyboardInterrupt):
    """A run was asked to stop, and has. The message says how to go on."""


class NodeFailed(RuntimeError):
    """Another process of the run crashed or was killed. The message says where its log is."""
