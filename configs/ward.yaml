# A tree, cut where the silhouette is best. `covey predict -k` cuts it elsewhere.
input: {path: data/penguins.csv, id: penguin, truth: species}
describe: [island, sex, year]
cluster: {algorithm: agglomerative, linkage: ward, n_clusters: {min: 2, max: 8}}
checks: {min_silhouette: 0.4}
output: ../out/ward
