# Who hears that the pipeline has stalled. Only the compose file mounts this; setup.sh asks for the values.
apiVersion: 1
contactPoints:
  - orgId: 1
    name: condorscope
    receivers:
      - uid: condorscope-stalled
        type: $CONDORSCOPE_ALERT_TYPE
        # email reads the first; slack, teams and webhook read the second.
        settings:
          addresses: $CONDORSCOPE_ALERT_EMAIL
          url: $CONDORSCOPE_SECRET_ALERT_URL
policies:
  - orgId: 1
    receiver: condorscope
    group_by: [alertname]
