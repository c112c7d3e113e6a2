image:
  # What `docker build -f deployments/Dockerfile -t vigil .` makes. No registry has it: push it to yours, and name that here.
  repository: vigil
  tag: latest
  pullPolicy: IfNotPresent
  pullSecrets: []

# Flags of `vigil serve`, by their variables without VIGIL_. A file's path may point into /run/vigil/files.
# Write each as on the command line, and quote text that looks like a number.
settings: {}
#  KAFKA: kafka-0:9093,kafka-1:9093
#  KAFKA_CA: /run/vigil/files/ca.pem
#  TEMPORAL: temporal-frontend:7233
#  PAGE_FALLBACK: Switchboard
#  PAGE_FALLBACK_PHONE: "2222"
#  OIDC_ROLES: ward-nurses=nurse;ward-doctors=physician

# Other variables, such as AWS_REGION, as a container lists them.
env: []

# An account of yours, such as one that has a role for S3.
serviceAccountName: ""

# A Secret of yours. Each key listed is a setting, which Vigil reads from a mounted file.
# For Slack, Teams, PagerDuty and the like, add PAGE_CHANNEL, with a URL on each line.
secret:
  name: vigil
  keys: [POSTGRES, AMQP, PAGE_WEBHOOK, PAGE_SECRET]

# A Secret with certificates and keys, mounted at /run/vigil/files.
filesSecret: ""

# The hospital's policy, as the text of its file: --set-file policy=hospital.yaml, or a block after `policy: |`.
# A mapping is taken too, unless it has a name that Helm reads as something else, such as a ward called N or 007.
policy:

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

# Where the Prometheus Operator is installed, the chart makes a PodMonitor. Give it the labels that your Prometheus selects.
podMonitor:
  labels: {}
