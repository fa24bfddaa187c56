"""The gateway: a local endpoint through which another program calls a frozen model."""
