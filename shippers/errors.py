class UserError(Exception):
    """A fault in the input, the settings or a server. The command prints the message as one line and exits 1."""


class ShipError(UserError):
    """Such a fault in the shipper's settings, its state folder or Kafka."""
