# k-means as a tree of splits.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: bisecting_kmeans, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/bisecting
