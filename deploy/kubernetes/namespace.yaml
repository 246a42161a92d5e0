apiVersion: v1
kind: Namespace
metadata: {name: covey}
---
# A Dask scheduler runs any code it is sent, so only this namespace and the operator's may reach its pods.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: covey}
spec:
  podSelector: {}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector: {}
        - namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: dask-operator}}
