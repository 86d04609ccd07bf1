from shippers.errors import UserError

__all__ = ["UserError"]
