# Single linkage that outliers can't break.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster: {algorithm: agglomerative, linkage: genie, n_clusters: 4}
checks: {min_ari: 0.8}
output: ../out/genie
