# Elliptical clusters, with each row's probability of belonging.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: gaussian_mixture, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/mixture
