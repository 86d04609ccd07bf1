from stringzilla import contains

from pipeline.settings.core import LogSettings
from shippers.redact import Redactor


def redactor_for(settings: LogSettings) -> Redactor:
    """The shipper's own redaction, with the site's attributes and a faster search than the shipper can afford."""
    return Redactor(settings.attributes, settings.site_attribute, contains)
