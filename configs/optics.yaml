# One ordering, reported at several values of eps.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster: {algorithm: optics, min_samples: 10, eps: 0.4, cuts: [0.2, 0.3, 0.4, 0.8]}
checks: {min_ari: 0.9}
output: ../out/optics
