{{- /* (list $ PATH): the text of a file. */}}
{{- define "p4fleet.text" }}
  {{- $root := index . 0 }}
  {{- $path := index . 1 }}
  {{- $root.Files.Get $path | required (printf "the chart lacks %s; take it from a whole checkout, with its links" $path) }}
{{- end }}

{{- /* (list $ FOLDER): the objects that the folder's kustomization.yaml lists. */}}
{{- define "p4fleet.folder" }}
  {{- $root := index . 0 }}
  {{- $folder := index . 1 }}
  {{- $listing := include "p4fleet.text" (list $root (print $folder "/kustomization.yaml")) | fromYaml }}
  {{- range $listing.resources }}
    {{- if eq . "../crds/p4fleet_api/manifests" }}
      {{- include "p4fleet.folder" (list $root "sources/crds") }}
    {{- else if hasSuffix ".yaml" . }}
      {{- range include "p4fleet.text" (list $root (print $folder "/" .)) | splitList "\n---\n" }}
        {{- include "p4fleet.object" (list $root (fromYaml .)) }}
      {{- end }}
    {{- else }}
      {{- include "p4fleet.folder" (list $root (print $folder "/" .)) }}
    {{- end }}
  {{- end }}
{{- end }}

{{- /* (list $ OBJECT): one object, as the values want it. */}}
{{- define "p4fleet.object" }}
  {{- $root := index . 0 }}
  {{- $object := index . 1 }}
  {{- $name := print $object.kind "/" $object.metadata.name }}
  {{- if eq $name "Deployment/p4fleet-controller" }}
    {{- $_ := set $object.spec "replicas" $root.Values.controller.replicas }}
    {{- include "p4fleet.pod" (list $root "controller" $object.spec.template.spec) }}
  {{- else if eq $name "DaemonSet/p4fleet-agent" }}
    {{- include "p4fleet.pod" (list $root "agent" $object.spec.template.spec) }}
  {{- else if and (eq $name "RoleBinding/p4fleet-stream-proxy") (kindIs "slice" $root.Values.streams.subjects) }}
    {{- $_ := set $object "subjects" $root.Values.streams.subjects }}
  {{- else if eq $object.kind "CustomResourceDefinition" }}
    {{- /* Helm never upgrades what is in a crds/ folder. Deleting one would delete the users' programs. */}}
    {{- $_ := merge $object.metadata (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
  {{- end }}
  {{- /* The namespace that holds the release is there before it. */}}
  {{- if ne $name (print "Namespace/" $root.Release.Namespace) }}
---
{{ toYaml $object }}
  {{- end }}
{{- end }}
