{{- /* The Operator ignores the pods' prometheus.io annotations. */}}
{{- if .Capabilities.APIVersions.Has "monitoring.coreos.com/v1" }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name }}
  labels: {{ toJson .Values.podMonitor.labels }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels:
      app.kubernetes.io/name: vigil
      app.kubernetes.io/instance: {{ quote .Release.Name }}
  podMetricsEndpoints:
    - {port: metrics, interval: 10s}
{{- end }}
