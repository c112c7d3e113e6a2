{{/* Helm reads values as YAML 1.1, where off and N are false and every number is a float. These undo that, or refuse. */}}

{{- define "vigil.policy" }}
{{- if kindIs "string" .Values.policy }}
{{- .Values.policy }}
{{- else if .Values.policy }}
{{- $text := regexReplaceAll `(?m)^(\s*(extreme|critical|warning)_(low|high)): false$` (toYaml .Values.policy) "${1}: off" }}
{{- $rest := regexReplaceAll `(?m)^\s*(shadow|name_patients): (true|false)$` $text "" }}
{{- $changed := regexFind `(?m)^.*(: (true|false)$|(- |callback: )(true|false|[-0-9.e+]+)$|"(true|false|[-0-9.e+]+)":)` $rest }}
{{- if $changed }}
{{- fail (printf "Helm may have changed a word or a number of the policy, at `%s`. Give the file as it is: --set-file policy=FILE" (trim $changed)) }}
{{- end }}
{{- $text }}
{{- end }}
{{- end }}

{{- define "vigil.setting" }}
{{- $name := index . 0 }}
{{- $value := index . 1 }}
{{- $isText := regexMatch "(AUDIENCE|BUCKET|CLAIM|FALLBACK|GROUPS|_ID|KEY|NAMESPACE|PASSWORD|PHONE|PREFIX|SCOPES|SECRET|USER)$" $name }}
{{- if kindIs "string" $value }}
{{- /* Kubernetes would expand $(NAME), and halve $$. */}}
{{- replace "$" "$$" $value }}
{{- else if or $isText (kindIs "map" $value) (kindIs "slice" $value) }}
{{- fail (printf "settings.%s must be text, as on the command line: quote it, or use --set-string" $name) }}
{{- else }}
{{- toJson $value }}
{{- end }}
{{- end }}

{{- define "vigil.image" }}
{{- if kindIs "float64" .tag }}
{{- fail "image.tag must be text: quote it" }}
{{- end }}
{{- .repository }}:{{ .tag | default "latest" }}
{{- end }}
