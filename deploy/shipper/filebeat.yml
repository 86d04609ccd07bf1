# For Filebeat 8.12 or newer. Change the pool, the broker and the login: see docs/other-shippers.md.
filebeat.inputs:
  - type: filestream
    id: condorscope
    paths:
      - /var/log/condor/ShadowLog*
      - /var/log/condor/SchedLog*
      - /var/log/condor/StartLog*
      - /var/log/condor/StarterLog*
      - /var/log/condor/MasterLog*
    prospector.scanner.exclude_files: ['\.(gz|bz2|xz|zst)$']
    prospector.scanner.check_interval: 1s
    backoff.init: 500ms
    backoff.max: 1s
    # Rotation reuses inodes, so files are known by their first bytes. A file is not read until it has that many:
    # 128 reach the banner's second line, and the default of 1,024 would hold a short log back.
    prospector.scanner.fingerprint: {enabled: true, offset: 0, length: 128}
    file_identity.fingerprint: ~
    fields:
      pool: main

processors:
  - add_locale: {}

output.kafka:
  hosts: ["kafka1.example.org:9092"]
  version: 2.1.0  # Kafka 4 refuses Filebeat 8's default
  topic: condorscope.raw
  key: "%{[host.name]}"
  required_acks: -1
  ssl.certificate_authorities: [/etc/condorscope/ca.pem]
  sasl.mechanism: SCRAM-SHA-512
  username: shipper
  password: ${CONDORSCOPE_KAFKA_PASSWORD}
