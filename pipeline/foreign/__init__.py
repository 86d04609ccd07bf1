"""Lines from Filebeat, Vector, Fluent Bit and rsyslog, made into what our own shipper would have sent."""
