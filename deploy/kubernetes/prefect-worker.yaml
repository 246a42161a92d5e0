# Each run's driver is a process in this pod. It holds summaries and models, never the table.
apiVersion: apps/v1
kind: Deployment
metadata: {name: prefect-worker}
spec:
  replicas: 1
  selector: {matchLabels: {app: prefect-worker}}
  template:
    metadata: {labels: {app: prefect-worker}}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: worker
          image: covey
          args: [prefect, worker, start, --pool, covey, --type, process, --limit, "2"]
          envFrom: [{secretRef: {name: covey}}]
          resources: {requests: {cpu: "2", memory: 4Gi}, limits: {memory: 8Gi}}
          securityContext: {allowPrivilegeEscalation: false}
