# Dense regions of any shape, with nothing to tune.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster: {algorithm: hdbscan}
checks: {min_ari: 0.9}
output: ../out/hdbscan
