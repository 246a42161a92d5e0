# The operator names the scheduler's service covey-scheduler.
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata: {name: covey}
spec:
  scheduler:
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: scheduler
          image: covey
          args: [dask, scheduler]
          ports:
            - {name: tcp-comm, containerPort: 8786, protocol: TCP}
            - {name: http-dashboard, containerPort: 8787, protocol: TCP}
          readinessProbe: {httpGet: {port: http-dashboard, path: /health}, periodSeconds: 5}
          resources: {requests: {cpu: "1", memory: 2Gi}, limits: {memory: 4Gi}}
          securityContext: {allowPrivilegeEscalation: false}
    service:
      type: ClusterIP
      selector: {dask.org/cluster-name: covey, dask.org/component: scheduler}
      ports:
        - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
        - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
  worker:
    replicas: 4
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 10001}
      containers:
        - name: worker
          image: covey
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "4", --memory-limit, 8GiB, --no-dashboard]
          envFrom: [{secretRef: {name: covey}}]
          resources: {requests: {cpu: "4", memory: 8Gi}, limits: {memory: 8Gi}}
          securityContext: {allowPrivilegeEscalation: false}
