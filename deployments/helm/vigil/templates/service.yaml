apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
spec:
  type: {{ .Values.service.type }}
  selector:
    app.kubernetes.io/instance: {{ .Release.Name }}
    vigil/role: api
  ports:
    - {name: http, port: 8080, targetPort: http}
    {{- if .Values.mllp.enabled }}
    - {name: mllp, port: 2575, targetPort: mllp}
    {{- end }}
