# A tree from the top down (DIANA).
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: divisive, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/divisive
