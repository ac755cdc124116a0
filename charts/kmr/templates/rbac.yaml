{{- define "kmr.rules.operator" -}}
# Schedules create jobs, and delete them past the history limit.
- {apiGroups: [kmr.dev], resources: [mapreducejobs], verbs: [list, watch, create, delete]}
- {apiGroups: [kmr.dev], resources: [cronmapreducejobs], verbs: [list, watch]}
- {apiGroups: [kmr.dev], resources: [mapreducejobs/status, cronmapreducejobs/status], verbs: [update]}
- {apiGroups: [batch], resources: [jobs], verbs: [get, list, watch, create, patch, delete]}
# A claim's access mode decides where pods may run. Warning events say why a pod cannot start.
- {apiGroups: [""], resources: [pods, persistentvolumeclaims, events], verbs: [list, watch]}
# Workers log their progress.
- {apiGroups: [""], resources: [pods/log], verbs: [get]}
- {apiGroups: [events.k8s.io], resources: [events], verbs: [create]}
{{- end -}}

{{- define "kmr.rules.election" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ include "kmr.name" . }}], verbs: [get, patch]}
{{- end -}}

apiVersion: v1
kind: ServiceAccount
metadata: {{- include "kmr.metadata" . | nindent 2 }}

{{- range include "kmr.namespaces" . | fromJsonArray | default (list "") }}
{{- include "kmr.grant" (dict "root" $ "name" "operator" "namespace" .) }}
{{- end }}

{{- if gt (int .Values.replicas) 1 }}
{{- include "kmr.grant" (dict "root" . "name" "election" "namespace" .Release.Namespace) }}
{{- end }}
