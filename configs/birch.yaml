# One pass into a tree of small clusters, which are then merged.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: birch, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/birch
