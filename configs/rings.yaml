# Rings and moons, which DBSCAN gets right and k-means does not. The report compares them.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster:
  - {algorithm: dbscan, eps: 0.35, min_samples: 8}
  - {algorithm: kmeans, n_clusters: 4}
checks: {min_ari: 0.9}
output: ../out/rings
