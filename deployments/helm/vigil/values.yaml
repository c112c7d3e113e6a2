image:
  # Build it from deployments/Dockerfile.
  repository: vigil
  # Empty means the chart's appVersion.
  tag: ""
  pullSecrets: []

# Flags of `vigil serve`, by their variables without VIGIL_. A file's path may point into /run/vigil/files.
settings: {}
#  KAFKA: kafka-0:9093,kafka-1:9093
#  KAFKA_CA: /run/vigil/files/ca.pem
#  TEMPORAL: temporal-frontend:7233
#  PAGE_FALLBACK: Switchboard

# A Secret of yours. Each key listed is a setting, which Vigil reads from a mounted file.
secret:
  name: vigil
  keys: [POSTGRES, AMQP, PAGE_WEBHOOK, PAGE_SECRET]

# A Secret with certificates and keys, mounted at /run/vigil/files.
filesSecret: ""

# The hospital's policy; see `vigil policy`.
policy: {}

# Each entry is a Deployment. Add more to give some groups processes of their own.
deployments:
  api: {role: api, replicas: 2}
  relay: {role: relay, replicas: 2}
  consumers: {role: consumers, replicas: 2, groups: []}
  worker: {role: worker, replicas: 2}
  pager: {role: pager, replicas: 2}

# An entry above may have `resources` of its own. Consumers need about 100 MB for each 1,000 beds that they serve.
resources:
  requests: {cpu: 250m, memory: 256Mi}
  limits: {memory: 1Gi}

# HL7 v2. It needs MLLP_CA, MLLP_CERT and MLLP_KEY among the settings.
mllp:
  enabled: false

service:
  type: ClusterIP
