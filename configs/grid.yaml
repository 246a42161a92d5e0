# Dense cells joined to their neighbours, after one counting pass.
input: {path: data/shapes.csv, truth: shape}
prepare: {scale: none}
cluster: {algorithm: grid, cell_size: 0.4, min_samples: 4}
checks: {min_ari: 0.8}
output: ../out/grid
