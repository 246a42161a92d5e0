# A mixed table under Gower's distance, every night. Each cluster's centre is a real penguin.
input: {path: data/penguins.csv, id: penguin, truth: species}
columns:
  bill_length_mm: {type: interval, weight: 2}
  bill_depth_mm: interval
  flipper_length_mm: interval
  body_mass_g: ratio
  island: {type: nominal, weight: 0.5}
describe: [sex]
cluster: {algorithm: kmedoids, metric: gower, n_clusters: 3}
checks: {min_rows: 300, min_silhouette: 0.3}
output: ../out/mixed
keep_runs: 30
schedule: {cron: "0 3 * * *", timezone: Antarctica/Palmer}
