apiVersion: v1
kind: Service
metadata: {{- include "kmr.metadata" . | nindent 2 }}
spec:
  selector: {{- include "kmr.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: http}
{{- with .Values.metrics.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "kmr.name" $ }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "kmr.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "kmr.selector" $ | nindent 6 }}
  endpoints:
    # A job's namespace must not be overwritten with the operator's.
    - {port: metrics, interval: {{ .interval }}, honorLabels: true}
{{- end }}
{{- end }}
