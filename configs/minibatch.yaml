# k-means from random batches.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: minibatch_kmeans, n_clusters: 3}
checks: {min_ari: 0.5}
output: ../out/minibatch
