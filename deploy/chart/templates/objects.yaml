{{- /*
The chart has no manifests of its own. It reads those that deploy/kustomization.yaml lists, through the links in
sources/, and changes in them what the values ask for.
*/}}
{{- include "p4fleet.folder" (list $ "sources/deploy") }}
{{- if .Values.controller.handOff }}
{{- include "p4fleet.folder" (list $ "sources/deploy/hand-off") }}
{{- end }}
