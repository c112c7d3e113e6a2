{{- range $name, $spec := .Values.deployments }}
{{- $api := eq $spec.role "api" }}
{{- $labels := dict "app.kubernetes.io/name" "vigil" "app.kubernetes.io/instance" $.Release.Name "app.kubernetes.io/component" $name }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ $spec.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels: {{ toJson $labels }}
  template:
    metadata:
      labels: {{ merge (dict "vigil/role" $spec.role) $labels | toJson }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
        checksum/policy: {{ include "vigil.policy" $ | sha256sum | quote }}
    spec:
      {{- with $.Values.serviceAccountName }}
      serviceAccountName: {{ quote . }}
      {{- end }}
      automountServiceAccountToken: false
      # A Service named vigil would otherwise set VIGIL_* variables.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{ toJson $labels }}
      containers:
        - name: vigil
          image: {{ include "vigil.image" $.Values.image | quote }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args:
            - serve
            - --roles={{ $spec.role }}
            {{- with $spec.groups }}
            - --groups={{ join "," . }}
            {{- end }}
            {{- if and $api $.Values.mllp.enabled }}
            - --mllp-listen=0.0.0.0:2575
            {{- end }}
            {{- if $.Values.policy }}
            - --config=/run/vigil/policy/policy.yaml
            {{- end }}
          env:
            {{- range $setting, $value := $.Values.settings }}
            {{- if not (kindIs "invalid" $value) }}
            - {name: VIGIL_{{ trimPrefix "VIGIL_" $setting }}, value: {{ include "vigil.setting" (list $setting $value) | toJson }}}
            {{- end }}
            {{- end }}
            {{- range $.Values.secret.keys }}
            - {name: VIGIL_{{ trimPrefix "VIGIL_" . }}_FILE, value: /run/vigil/secrets/{{ . }}}
            {{- end }}
            {{- range $.Values.env }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 9464}
            {{- if $api }}
            - {name: http, containerPort: 8080}
            - {name: mllp, containerPort: 2575}
            {{- end }}
          # A process listens only once it has migrated, which may mean waiting for Postgres.
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 450
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 8
          {{- if and $api (semverCompare ">=1.30-0" $.Capabilities.KubeVersion.Version) }}
          # The Service goes on sending requests for a moment after a pod is told to stop.
          lifecycle: {preStop: {sleep: {seconds: 5}}}
          {{- end }}
          resources: {{ $spec.resources | default $.Values.resources | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: secrets, mountPath: /run/vigil/secrets, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: policy, mountPath: /run/vigil/policy, readOnly: true}
            {{- if $.Values.filesSecret }}
            - {name: files, mountPath: /run/vigil/files, readOnly: true}
            {{- end }}
      volumes:
        - {name: secrets, secret: {secretName: {{ $.Values.secret.name | quote }}, defaultMode: 288}}
        - {name: tmp, emptyDir: {}}
        - {name: policy, configMap: {name: {{ $.Release.Name }}-policy}}
        {{- with $.Values.filesSecret }}
        - {name: files, secret: {secretName: {{ quote . }}, defaultMode: 288}}
        {{- end }}
{{- if gt (int $spec.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{ toJson $labels }}
{{- end }}
{{- end }}
