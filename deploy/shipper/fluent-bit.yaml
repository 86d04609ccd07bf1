# For Fluent Bit 3.2 or newer. Change the pool, the time zone, the broker and the login: see docs/other-shippers.md.
pipeline:
  inputs:
    - name: tail
      tag: condor
      path: /var/log/condor/ShadowLog*,/var/log/condor/SchedLog*,/var/log/condor/StartLog*,/var/log/condor/StarterLog*,/var/log/condor/MasterLog*
      exclude_path: "*.gz,*.bz2,*.xz,*.zst"
      path_key: file
      offset_key: offset
      read_from_head: on
      refresh_interval: 1
      buffer_max_size: 256k
      skip_long_lines: on
      db: /var/lib/condorscope-fluent-bit.db  # Fluent Bit makes the file, but no folder for it

  filters:
    - name: record_modifier
      match: condor
      record:
        - host ${HOSTNAME}
        - pool main
        - timezone America/Chicago

  outputs:
    - name: kafka
      match: condor
      brokers: kafka1.example.org:9092
      topics: condorscope.raw
      message_key_field: host
      # Fluent Bit counts a line as sent once librdkafka has it, so neither may ever give up.
      retry_limit: no_limits
      queue_full_retries: 0
      rdkafka.message.timeout.ms: 0
      rdkafka.enable.idempotence: true
      rdkafka.security.protocol: sasl_ssl
      rdkafka.ssl.ca.location: /etc/condorscope/ca.pem
      rdkafka.sasl.mechanism: PLAIN
      rdkafka.sasl.username: shipper
      rdkafka.sasl.password: ${CONDORSCOPE_KAFKA_PASSWORD}
