# A nightly job for the compose file's services. Put each day's Parquet files under its input path.
input: s3://covey/customers/date={run_date}/*.parquet
cluster: {algorithm: kmeans, n_clusters: 8}
checks: {min_rows: 100}
output: s3://covey/segments
keep_runs: 30
compute: {scheduler: "tcp://covey-scheduler:8786"}
schedule: {cron: "0 3 * * *", timezone: UTC}
