apiVersion: keda.sh/v1alpha1
kind: ScaledJob
metadata:
  name: worker
  namespace: jobs
spec:
  triggers:
    - type: cron
      metadata: {timezone: UTC, start: "0 6 * * *", end: "0 20 * * *", desiredReplicas: "2"}
  jobTargetRef:
    template:
      metadata:
        labels:
          team: data
      spec:
        containers:
          - name: worker
            image: worker
