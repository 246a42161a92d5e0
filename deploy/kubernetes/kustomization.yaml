# Needs the Dask operator, a Prefect server, and a secret named covey: see docs/prefect.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: covey
resources: [namespace.yaml, dask-cluster.yaml, prefect-worker.yaml]
images:
  - {name: covey, newName: registry.example.com/covey, newTag: "0.1.0"}
