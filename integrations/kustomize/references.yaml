images:
  - {kind: MapReduceJob, path: spec/image}
  - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/image}
nameReference:
  - kind: ConfigMap
    fieldSpecs:
      - {kind: MapReduceJob, path: spec/inputs/configMapRef/name}
      - {kind: MapReduceJob, path: spec/files/configMapRef/name}
      - {kind: MapReduceJob, path: spec/envFrom/configMapRef/name}
      - {kind: MapReduceJob, path: spec/env/valueFrom/configMapKeyRef/name}
      - {kind: MapReduceJob, path: spec/podTemplate/spec/volumes/configMap/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/inputs/configMapRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/files/configMapRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/envFrom/configMapRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/env/valueFrom/configMapKeyRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/podTemplate/spec/volumes/configMap/name}
  - kind: Secret
    fieldSpecs:
      - {kind: MapReduceJob, path: spec/stores/secretRef/name}
      - {kind: MapReduceJob, path: spec/envFrom/secretRef/name}
      - {kind: MapReduceJob, path: spec/env/valueFrom/secretKeyRef/name}
      - {kind: MapReduceJob, path: spec/podTemplate/spec/volumes/secret/secretName}
      - {kind: MapReduceJob, path: spec/podTemplate/spec/imagePullSecrets/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/stores/secretRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/envFrom/secretRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/env/valueFrom/secretKeyRef/name}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/podTemplate/spec/volumes/secret/secretName}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/podTemplate/spec/imagePullSecrets/name}
  - kind: ServiceAccount
    fieldSpecs:
      - {kind: MapReduceJob, path: spec/serviceAccountName}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/serviceAccountName}
  - kind: MapReduceJob
    fieldSpecs:
      - {kind: MapReduceJob, path: spec/dependsOn}
      - {kind: CronMapReduceJob, path: spec/jobTemplate/spec/dependsOn}
