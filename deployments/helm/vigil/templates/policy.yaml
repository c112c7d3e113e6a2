apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-policy
data:
  policy.yaml: {{ include "vigil.policy" . | toJson }}
