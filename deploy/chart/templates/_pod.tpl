{{- /* (list $ "controller"|"agent" POD-SPEC): changes that spec, and prints nothing. */}}
{{- define "p4fleet.pod" }}
  {{- $root := index . 0 }}
  {{- $part := index . 1 }}
  {{- $pod := index . 2 }}
  {{- $values := index $root.Values $part }}
  {{- $container := first $pod.containers }}

  {{- $tag := $values.image.tag | default $root.Chart.AppVersion | toJson | trimAll "\"" }}
  {{- $_ := set $container "image" (print $values.image.repository ":" $tag) }}
  {{- $_ := set $container "imagePullPolicy" $values.image.pullPolicy }}
  {{- range $root.Values.imagePullSecrets }}
    {{- $_ := set $pod "imagePullSecrets" (append ($pod.imagePullSecrets | default list) (dict "name" .)) }}
  {{- end }}

  {{- range $field, $owner := dict "nodeSelector" $pod "tolerations" $pod "resources" $container }}
    {{- if not (kindIs "invalid" (index $values $field)) }}
      {{- $_ := set $owner $field (index $values $field) }}
    {{- end }}
  {{- end }}

  {{- $settings := deepCopy $values.settings }}
  {{- if eq $part "agent" }}
    {{- range $flag, $list := dict "ports" $values.ports "toolchains" $values.toolchains "image-pull-secrets" $root.Values.imagePullSecrets }}
      {{- if $list }}
        {{- $_ := set $settings $flag $list }}
      {{- end }}
    {{- end }}
    {{- range $name, $value := $values.env }}
      {{- $_ := set $container "env" (append $container.env (dict "name" $name "value" $value)) }}
    {{- end }}
  {{- end }}
  {{- /* Flags and not variables, as a misspelt variable would be ignored. */}}
  {{- range $flag, $value := $settings }}
    {{- if has $flag (list "namespace" "kubeconfig" "http-host" "http-port" "webhook-port" "identity" "state-dir" "image-dir" "node-name" "node-addresses" "pod-name" "in-pod") }}
      {{- fail (printf "%s.settings.%s cannot be set, as the manifests depend on its value" $part $flag) }}
    {{- end }}
    {{- if kindIs "slice" $value }}
      {{- $value = join "," $value }}
    {{- else if not (kindIs "string" $value) }}
      {{- $value = toJson $value }}{{/* Printed, a large number would get an exponent. */}}
    {{- end }}
    {{- $_ := set $container "args" (append ($container.args | default list) (printf "--%s=%s" $flag $value)) }}
  {{- end }}
{{- end }}
