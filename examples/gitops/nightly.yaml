# Each night, counts yesterday's requests by status and path.
apiVersion: kmr.dev/v1alpha1
kind: CronMapReduceJob
metadata:
  name: nightly
spec:
  schedule: 30 2 * * *
  timeZone: Europe/Paris
  jobTemplate:
    spec:
      image: python
      inputs:
        - path: s3://logs/$(previousDate)/*.log*
      files:
        - configMapRef: {name: nightly-code}
      map:
        command: [python3, hits.py]
      reduce: {builtin: Sum}
      output:
        path: s3://logs/hits/$(previousDate)
        ifExists: ReplaceIfChanged
      stores:
        # The Secret holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
        - {url: "s3://logs", secretRef: {name: s3}}
      activeDeadlineSeconds: 7200
