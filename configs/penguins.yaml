# The Palmer penguins: 344 birds of three species. The data's credit is in data/README.md.
input:
  path: data/penguins.csv
  id: penguin
  truth: species            # only for scoring the result
columns:
  bill_length_mm: interval
  bill_depth_mm: interval
  flipper_length_mm: interval
  body_mass_g: interval
describe: [island, sex]
cluster: {algorithm: kmeans, n_clusters: 3}
checks: {min_silhouette: 0.3}
output: ../out/penguins
