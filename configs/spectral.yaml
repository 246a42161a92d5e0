# A known number of clusters of any shape, from the graph of nearest neighbours.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster: {algorithm: spectral, n_clusters: 4}
checks: {min_ari: 0.8}
output: ../out/spectral
