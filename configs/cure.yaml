# Clusters as scattered representatives, which may be long or unequal.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: cure, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/cure
