{{- if and .Values.rbac.aggregate (not .Values.namespaced) }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kmr.roleName" . }}:view
  labels:
    {{- include "kmr.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [kmr.dev], resources: [mapreducejobs, cronmapreducejobs], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "kmr.roleName" . }}:edit
  labels:
    {{- include "kmr.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [kmr.dev]
    resources: [mapreducejobs, cronmapreducejobs]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
{{- end }}
